"""What each route takes. Any value may come in the URL or as a form field; pictures come as multipart files."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any, TypeVar, get_origin
from urllib.parse import parse_qsl

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError, WithJsonSchema
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException
from starlette.requests import Request

from retrieval.errors import ArgumentError
from retrieval.grouping.groups import Mode
from retrieval.results import Effort

MAX_ITEMS = 1000  # in one answer
MAX_FIELDS = 16
LARGEST_PREVIEW = 2048
MAX_PLAIN_FORM = 1 << 20  # bytes, as Starlette allows a multipart field
MULTIPART_FORM, PLAIN_FORM = "multipart/form-data", "application/x-www-form-urlencoded"
SEND_A_FORM = "send options in the URL or a form, and pictures as multipart files, as curl -F image=@photo.jpg does"


def _text(value: Any) -> str:
    """Unlike pydantic's `str`, this lets through the surrogates of a file name that is not UTF-8."""
    if not isinstance(value, str) or not value:
        raise ValueError("must be text, and not empty")
    return value


def _file(value: Any) -> UploadFile:
    if not isinstance(value, UploadFile):
        raise ValueError(
            "must be an uploaded file, as from curl -F name=@FILE; the server opens no path and fetches no URL"
        )
    return value


def _json(value: Any) -> Any:
    try:  # some clients send every part of a form as a file
        return json.loads(value.file.read() if isinstance(value, UploadFile) else value)
    except (ValueError, RecursionError):
        raise ValueError("must be JSON") from None


def _region(value: Any) -> list[float]:
    try:
        x, y, width, height = map(float, _text(value).split(","))
    except ValueError:
        raise ValueError("must be four numbers: X,Y,W,H") from None
    return [x, y, width, height]


_STRING = WithJsonSchema({"type": "string"})
Text = Annotated[str, PlainValidator(_text), _STRING]
File = Annotated[UploadFile, PlainValidator(_file), WithJsonSchema({"type": "string", "format": "binary"})]
Json = Annotated[Any, BeforeValidator(_json), _STRING]
Region = Annotated[list[float], PlainValidator(_region), _STRING]


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Question(Parameters):
    image: File | None = None
    """The picture to search with."""
    id: Text | None = None
    """An indexed image to search with, in place of `image`. It is left out of the results."""
    region: Region | None = None
    """X,Y,W,H: search for this part of the picture only."""


class Query(Question):
    top: int = Field(10, ge=1, le=MAX_ITEMS)
    """The most results to give."""
    all: bool = False
    """Also give candidates that are not verified."""
    under: Text | None = None
    """Only images in this folder."""
    where: Json = None
    """A JSON object: only images whose metadata has all these values."""
    skip_self: bool = False
    """As on the command line. An upload has no file of its own, so this changes nothing."""
    effort: Effort = "normal"
    """How hard to look."""


class Evidence(Question):
    target: Text
    """The id of the indexed image to compare with."""


class Match(Parameters):
    a: File
    """The query."""
    b: File
    """The picture in which to find it."""
    method: Text | None = None
    """As `retrieve match --method`."""
    model: Text | None = None
    """As `retrieve match --model`."""


class Page(Parameters):
    limit: int = Field(100, ge=1, le=MAX_ITEMS)
    """The most items to give."""
    offset: int = Field(0, ge=0, lt=2**31)
    """Items to pass over first."""
    under: Text | None = None
    """Only images in this folder."""


class Listing(Page):
    after: Text | None = None
    """The previous page's `next`. Unlike `offset`, it is as quick on the last page as on the first."""


class Duplicates(Page):
    mode: Mode = "copies"
    """Identical files and edited copies; identical files only; or other shots too."""
    keep: list[Text] = Field(default_factory=list)
    """A folder whose files are kept in preference. May be repeated."""
    wait: float = Field(60, ge=0, le=600)
    """Seconds to wait for the groups before answering 503 with `done`, `total` and `run`."""
    run: Text | None = None
    """An earlier answer's `run`: stay with those groups, even if the index has changed since."""


class Addition(Parameters):
    image: File
    """The picture to add."""
    id: Text | None = None
    """Its name, replacing any image with that name. By default, the content's hash."""
    metadata: Json = None
    """Any JSON value, which results will carry."""
    thumbnail: bool = True
    """Keep a small JPEG for the page to show."""


class Named(Parameters):
    id: Text
    """The image's id, exactly as results and lists give it."""


class Thumbnail(Named):
    size: int = Field(400, ge=16, le=LARGEST_PREVIEW)
    """The longest side, in pixels."""


class Preview(Parameters):
    image: File
    """A picture in any format that the index reads."""
    size: int = Field(1600, ge=16, le=LARGEST_PREVIEW)
    """The longest side, in pixels."""


Given = TypeVar("Given", bound=Parameters)


def _parse_pairs(encoded: bytes, most: int | None = None) -> list[tuple[str, str]]:
    return parse_qsl(encoded.decode(errors="surrogateescape"), True, errors="surrogateescape", max_num_fields=most)


async def _read_plain_form(request: Request) -> FormData:
    """Starlette would take the unescaped UTF-8 of `curl -d` for Latin-1."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_PLAIN_FORM:
            raise ArgumentError(f"the form is too long; {SEND_A_FORM}")
    try:
        return FormData([*_parse_pairs(bytes(body), MAX_FIELDS)])
    except ValueError:
        raise ArgumentError(f"the form has too many fields; {SEND_A_FORM}") from None


@asynccontextmanager
async def _read_form(request: Request) -> AsyncIterator[FormData]:
    """Starlette takes any other body for an empty form, which would drop options sent as JSON without a word."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == PLAIN_FORM:
        yield await _read_plain_form(request)
        return
    if kind != MULTIPART_FORM:
        async for chunk in request.stream():  # a chunked body declares no length
            if chunk:
                raise ArgumentError(f"the body is not a form; {SEND_A_FORM}")
    try:
        form = await request.form(max_files=MAX_FIELDS, max_fields=MAX_FIELDS)
    except HTTPException as error:
        if not isinstance(error.__context__, MultiPartException):
            raise
        raise ArgumentError(f"the form cannot be read ({error.detail}); {SEND_A_FORM}") from None
    try:
        yield form
    finally:
        await form.close()


@asynccontextmanager
async def read_parameters(request: Request, model: type[Given]) -> AsyncIterator[Given]:
    """The request's values, checked. Uploads stay open until the block ends."""
    query = _parse_pairs(request.scope["query_string"])
    async with _read_form(request) as form:
        values: dict[str, Any] = {}
        for spelling, value in [*query, *form.multi_items()]:
            name = spelling.replace("-", "_")
            if name not in model.model_fields:
                raise ArgumentError(f"unknown parameter {name!r}; known are: {', '.join(model.model_fields) or 'none'}")
            if get_origin(model.model_fields[name].annotation) is list:
                values.setdefault(name, []).append(value)
            elif values.setdefault(name, value) != value:
                raise ArgumentError(f"{name} is given more than once")
        try:
            given = model.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            raise ArgumentError(f"{fault['loc'][0]}: {fault['msg'].removeprefix('Value error, ')}") from None
        yield given
