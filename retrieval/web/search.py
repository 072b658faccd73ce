"""The routes that search and compare. A handler's docstring is its entry in the OpenAPI schema."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import File, Query
from pydantic import Field

import retrieval
from retrieval.common.parallel import ordered_map
from retrieval.errors import ArgumentError, ImageError, UnknownIdError
from retrieval.index import Index
from retrieval.search.results import Effort, Hit
from retrieval.search.selection import Selection
from retrieval.web.parameters import (
    MAX_ITEMS,
    FilterParameters,
    JsonText,
    Parameters,
    Region,
    Text,
    Upload,
    require_record,
)

EITHER = "send either a picture, as the body or as the multipart field 'image', or an 'id'"


class QueryParameters(FilterParameters):
    id: list[Text] = []  # noqa: RUF012
    """An indexed image to search with, in place of `image`. It is left out of the results. May be repeated."""
    top: int = Field(10, ge=1, le=MAX_ITEMS)
    """The most results to give."""
    all: bool = False
    """Also give candidates that are not verified."""
    region: Region = None
    """X,Y,W,H: search for this part of the picture only."""
    part_id: Text | None = None
    """Search with this one part of a video or a document, as a result names it."""
    group_by: Text | None = None
    """A key of the metadata: one result for each of its values, so that `top` counts products."""
    skip_self: bool = False
    """As on the command line. An upload has no file of its own, so this changes nothing."""
    effort: Effort = "normal"
    """How hard to look."""
    many: bool = False
    """Answer with a list even for one picture."""


class EvidenceParameters(Parameters):
    target: Text
    """The id of the indexed image to compare with."""
    id: Text | None = None
    """An indexed image as the query, in place of `image`."""
    region: Region = None
    """X,Y,W,H: compare this part of the query only."""
    part_id: Text | None = None
    """A result's `query_part_id`."""
    target_part_id: Text | None = None
    """A result's `part_id`."""
    homography: JsonText = None
    """That of a result with a `via`, as JSON: the two pictures alone may not lead to it."""


class MatchParameters(Parameters):
    method: Text | None = None
    """As `retrieve match --method`."""
    model: Text | None = None
    """As `retrieve match --model`."""
    features: Text | None = None
    """As `retrieve match --features`."""
    effort: Effort = "normal"
    """How hard to look."""


@dataclass
class QueryResults:
    query: str
    results: list[Hit]
    warnings: list[str]


@dataclass
class QueryFailure:
    query: str
    error: str


@dataclass
class MatchingPoints:
    query_points: list[list[float]]
    points: list[list[float]]


class SearchRoutes:
    def __init__(self, index: Index) -> None:
        self._index = index

    def query(
        self,
        given: Annotated[QueryParameters, Query()],
        image: Annotated[list[Upload], File(description="The picture to search with. May be repeated.")] = [],  # noqa: B006
    ) -> QueryResults | list[QueryResults | QueryFailure]:
        """The indexed images that show the same thing as `image` or `id`, best first. Several pictures get a list."""
        if bool(image) == bool(given.id):
            raise ArgumentError(EITHER)
        Selection.parse(given.under, given.where, given.group_by)  # a mistake in these is no one picture's
        options = {name: value for name, value in given if name not in ("id", "all", "many")}
        search = partial(self._index.query, candidates=given.all, **options)
        is_list = given.many or len(image or given.id) > 1

        def answer(named: tuple[str, Upload]) -> QueryResults | QueryFailure:
            name, upload = named
            try:
                hits = search(picture=upload.file) if upload else search(id=require_record(self._index, name).id)
            except (ArgumentError, ImageError, UnknownIdError) as error:
                if is_list:
                    return QueryFailure(name, str(error))
                raise
            return QueryResults(name, hits, hits.warnings)

        queries = [(upload.filename, upload) for upload in image] + [(id, None) for id in given.id]
        answers = list(ordered_map(answer, queries, min(self._index.workers, len(queries))))
        return answers if is_list else answers[0]  # type: ignore[return-value]

    def match(
        self,
        given: Annotated[MatchParameters, Query()],
        a: Annotated[Upload, File(description="The query.")],
        b: Annotated[Upload, File(description="The picture in which to find it.")],
    ) -> Hit:
        """Compare two pictures: one result for `b`, with `a` as the query."""
        return retrieval.match(a.file, b.file, **dict(given)).to_json() | {"id": b.filename}  # type: ignore[return-value]

    def evidence(
        self,
        given: Annotated[EvidenceParameters, Query()],
        image: Annotated[Upload, File(description="The query.")] = None,
    ) -> MatchingPoints:
        """The points of `image` or `id`, and of `target`, that correspond and agree on one transform."""
        if bool(image) == bool(given.id):
            raise ArgumentError(EITHER)
        for id in filter(None, (given.target, given.id)):
            require_record(self._index, id)
        return MatchingPoints(*self._index.correspondences(picture=image and image.file, **dict(given)))
