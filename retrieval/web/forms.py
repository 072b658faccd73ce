"""From a request's URL and body to its route's checked parameters."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar, get_origin
from urllib.parse import parse_qsl

from pydantic import ValidationError
from python_multipart.exceptions import FormParserError
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from retrieval.errors import ArgumentError
from retrieval.web.parameters import Parameters

MAX_FIELDS = 16
MAX_PLAIN_FORM = 1 << 20  # bytes, as Starlette allows a multipart field
SEND_A_FORM = "send options in the URL or a form, and pictures as multipart files, as curl -F image=@photo.jpg does"

Given = TypeVar("Given", bound=Parameters)


@asynccontextmanager
async def read_parameters(request: Request, model: type[Given]) -> AsyncIterator[Given]:
    """Any value may come in the URL or as a form field. Uploads stay open until the block ends."""
    form = await _read_form(request)
    try:
        yield _validate(model, [*_parse_pairs(request.scope["query_string"]), *form.multi_items()])
    finally:
        await form.close()


def _validate(model: type[Given], pairs: list[tuple[str, str | UploadFile]]) -> Given:
    values: dict[str, Any] = {}
    for spelling, value in pairs:
        name = spelling.replace("-", "_")
        if name not in model.model_fields:
            raise ArgumentError(f"unknown parameter {name!r}; known are: {', '.join(model.model_fields) or 'none'}")
        if get_origin(model.model_fields[name].annotation) is list:
            values.setdefault(name, []).append(value)
        elif values.setdefault(name, value) != value:
            raise ArgumentError(f"{name} is given more than once")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ArgumentError(f"{fault['loc'][0]}: {fault['msg'].removeprefix('Value error, ')}") from None


async def _read_form(request: Request) -> FormData:
    """`request.form` takes any other body for an empty form, which would drop options sent as JSON without a word."""
    match request.headers.get("content-type", "").partition(";")[0].strip().lower():
        case "application/x-www-form-urlencoded":
            return await _read_plain_form(request)
        case "multipart/form-data":
            try:
                return await _WholeMultipart(request).parse()
            except (MultiPartException, FormParserError) as error:
                raise ArgumentError(f"the form cannot be read ({error}); {SEND_A_FORM}") from None
    async for chunk in request.stream():  # a chunked body declares no length
        if chunk:
            raise ArgumentError(f"the body is not a form; {SEND_A_FORM}")
    return FormData()


class _WholeMultipart(MultiPartParser):
    """Starlette accepts a body that stops before its closing boundary, and drops the last part."""

    def __init__(self, request: Request) -> None:
        super().__init__(request.headers, self._chunks(request), max_files=MAX_FIELDS, max_fields=MAX_FIELDS)
        self._has_ended = False

    def on_end(self) -> None:
        self._has_ended = True

    async def _chunks(self, request: Request) -> AsyncGenerator[bytes, None]:
        async for chunk in request.stream():
            yield chunk
        if not self._has_ended:  # raised inside `parse`, which then closes the files
            raise MultiPartException("it stops before its closing boundary")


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


def _parse_pairs(encoded: bytes, most: int | None = None) -> list[tuple[str, str]]:
    return parse_qsl(encoded.decode(errors="surrogateescape"), True, errors="surrogateescape", max_num_fields=most)
