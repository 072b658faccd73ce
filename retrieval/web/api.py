"""What the routes do. Each method runs on a worker thread, and its docstring is its entry in the OpenAPI page."""

import functools
from itertools import islice
from typing import Any

from starlette.responses import Response

import retrieval
from retrieval.errors import ArgumentError, UnknownIdError
from retrieval.images import Source, decode, encode_jpeg, load
from retrieval.index import Index
from retrieval.indexing.records import Record
from retrieval.reports.previews import file_stamp, preview_area, render, source_of
from retrieval.web import parameters

CACHED_THUMBNAILS = 512  # about 15 MB
LARGEST_CACHED = 400  # pixels on a side


class Api:
    def __init__(self, index: Index, writable: bool) -> None:
        self._index, self._writable = index, writable
        self._cached_thumbnail = functools.lru_cache(CACHED_THUMBNAILS)(self._render_thumbnail)

    def query(self, given: parameters.Query) -> dict[str, Any]:
        """The indexed images that show the same thing as `image` or `id`, best first, as `retrieve query --json`."""
        hits = self._index.query(
            self._upload(given),
            id=given.id,
            top=given.top,
            candidates=given.all,
            region=given.region,
            under=given.under,
            where=given.where,
            skip_self=given.skip_self,
            effort=given.effort,
        )
        name = given.image.filename if given.image else given.id
        return {"query": name, "results": [hit.to_json() for hit in hits], "warnings": hits.warnings}

    def match(self, given: parameters.Match) -> dict[str, Any]:
        """Compare two pictures: one result for `b`, with `a` as the query."""
        found = retrieval.match(
            given.a.file,
            given.b.file,
            method=given.method,
            model=given.model,
            features=given.features,
            effort=given.effort,
        )
        return found.to_json() | {"id": given.b.filename}

    def evidence(self, given: parameters.Evidence) -> dict[str, Any]:
        """The points of `image` or `id`, and of `target`, that correspond and agree on one transform."""
        target = self._record(given.target).id
        ours, theirs = self._index.correspondences(target, self._upload(given), id=given.id, region=given.region)
        return {"query_points": ours, "points": theirs}

    def images(self, given: parameters.Listing) -> dict[str, Any]:
        """A page of the indexed images, in the order of their ids. `total` is null with `under`."""
        records = self._index.records(under=given.under, after=given.after, limit=given.offset + given.limit + 1)
        page = list(islice(records, given.offset, given.offset + given.limit))
        return {
            "images": [record.to_json() for record in page],
            "next": page[-1].id if next(records, None) else None,
            "total": None if given.under else len(self._index),
        }

    def image(self, given: parameters.Named) -> dict[str, Any]:
        """What is known of one image."""
        return self._record(given.id).to_json()

    def add(self, given: parameters.Addition) -> dict[str, Any]:
        """Add or replace an image; it is durable and searchable on return. Only when the server is writable."""
        return {"id": self._index.add(given.image.file, given.id, given.metadata, thumbnail=given.thumbnail)}

    def remove(self, given: parameters.Named) -> dict[str, Any]:
        """Take an image out of the index, leaving its file alone. Only when the server is writable."""
        return {"id": given.id, "removed": self._index.remove(self._record(given.id).id)}

    def thumbnail(self, given: parameters.Thumbnail) -> Response:
        """An indexed image as a JPEG. A 404 for an id in the index has a `reason`: gone, changed or not_kept."""
        record = self._record(given.id)
        stamp = file_stamp(record.path)
        draw = self._cached_thumbnail if given.size <= LARGEST_CACHED else self._render_thumbnail
        jpeg = draw(record.id, given.size, (record.digest, stamp))
        return Response(
            jpeg, headers={"X-File-Gone": "1"} if record.path and not stamp else {}, media_type="image/jpeg"
        )

    def preview(self, given: parameters.Preview) -> Response:
        """An upload as a JPEG that browsers can show. X-Width and X-Height give its full upright size."""
        pixels = decode(load(given.image.file), preview_area(given.size))
        size = {"X-Width": str(pixels.width), "X-Height": str(pixels.height)}
        return Response(encode_jpeg(pixels.rgb, given.size), headers=size, media_type="image/jpeg")

    def info(self, given: parameters.Parameters) -> dict[str, Any]:
        """As `retrieve info --json`, and whether the server is writable."""
        return self._index.info() | {"writable": self._writable}

    def _render_thumbnail(self, id: str, size: int, _state: object) -> bytes:
        """`_state` is only the cache's key: a file that has changed or gone is not shown from memory."""
        return render(source_of(self._index, self._record(id)), size)

    def _upload(self, given: parameters.Question) -> Source | None:
        """The picture that was sent; None if an indexed image was named instead."""
        if given.image and not given.id:
            return load(given.image.file)
        if given.id and not given.image:
            self._record(given.id)
            return None
        raise ArgumentError("send either a picture as the multipart field 'image', or an 'id'")

    def _record(self, id: str) -> Record:
        if record := self._index.get(id, exact=True):
            return record
        raise UnknownIdError("no image in the index has that id; GET /api/images lists them")
