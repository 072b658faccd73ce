"""The kinds of value that routes take. A field's docstring is its entry in the OpenAPI schema."""

import json
from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, WithJsonSchema
from starlette.datastructures import UploadFile

from retrieval.common.arguments import parse_region
from retrieval.errors import UnknownIdError
from retrieval.index import Index
from retrieval.indexing.records import Record

MAX_ITEMS = 1000  # in one answer


def _text(value: Any) -> str:
    """Unlike pydantic's `str`, this lets through the surrogates of a file name that is not UTF-8."""
    if not isinstance(value, str) or not value:
        raise ValueError("must be text, and not empty")
    return value


def _upload(value: Any) -> UploadFile:
    if not isinstance(value, UploadFile):
        raise ValueError(
            "must be an uploaded file, as from curl -F name=@FILE; the server opens no path and fetches no URL"
        )
    return value


def parse_json(value: Any) -> Any:
    try:  # some clients send every part of a form as a file
        return json.loads(value.file.read() if isinstance(value, UploadFile) else value)
    except (ValueError, RecursionError) as error:
        raise ValueError(f'must be JSON, as in {{"price": 4}} ({error})') from None


_STRING = WithJsonSchema({"type": "string"})
Text = Annotated[str, PlainValidator(_text), _STRING]
Upload = Annotated[Any, PlainValidator(_upload), WithJsonSchema({"type": "string", "format": "binary"})]
JsonText = Annotated[Any, BeforeValidator(parse_json), _STRING]
Region = Annotated[Any, PlainValidator(lambda value: parse_region(_text(value))), _STRING]


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


NoParameters = Annotated[Parameters, Query()]


class IdParameters(Parameters):
    id: Text
    """The image's id, exactly as results and lists give it."""


class PageParameters(Parameters):
    limit: int = Field(100, ge=1, le=MAX_ITEMS)
    """The most items to give."""
    offset: int = Field(0, ge=0, lt=2**31)
    """Items to pass over first."""


class FolderParameters(Parameters):
    under: Text | None = None
    """Only images in this folder."""


class FilterParameters(FolderParameters):
    where: JsonText = None
    """A JSON object: only images whose metadata passes it, as in {"price": {"$lt": 9}}."""


def require_record(index: Index, id: str) -> Record:
    """A client's id is never looked up on the disk."""
    if record := index.get(id, exact=True):
        return record
    raise UnknownIdError("no image in the index has that id; GET /api/images lists them")
