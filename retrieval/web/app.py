"""Put the routes, the guard and the pages together."""

import os
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

from fastapi import Depends, FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

import retrieval
from retrieval.common.arguments import as_count, checked
from retrieval.common.parallel import count_workers
from retrieval.common.paths import AnyPath, canonical_paths
from retrieval.errors import ArgumentError, RetrievalError
from retrieval.index import Index
from retrieval.web.access import Access
from retrieval.web.browsing import BrowsingRoutes
from retrieval.web.cleaning import CleaningRoutes
from retrieval.web.duplicates import DuplicateRoutes
from retrieval.web.guard import Guard
from retrieval.web.images import MERGE_PATCH, ImageRoutes
from retrieval.web.pages import add_pages
from retrieval.web.queues import WorkQueue
from retrieval.web.responses import CsvResponse, JpegResponse, Refusal, error_response
from retrieval.web.routing import Route
from retrieval.web.runs import Runs
from retrieval.web.search import SearchRoutes
from retrieval.web.status import Allowed, StatusRoutes, health
from retrieval.web.watching import BackgroundWatch

MAX_UPLOAD = 64 << 20  # holds a 200-megapixel JPEG and most RAW files
ERRORS = (
    "400 bad option, 401 no token, 403 refused, 404 no such image, 409 plan out of date, 413 too large, "
    "415 not a picture, 503 busy"
)


@checked
def create_app(
    index: Index | AnyPath,
    *,
    folders: AnyPath | Iterable[AnyPath] = (),
    writable: bool = False,
    allow_clean: bool = False,
    token: str | None = None,
    allow_hosts: Iterable[str] = (),
    allow_origins: Iterable[str] = (),
    trust_network: bool = False,
    max_upload: int = MAX_UPLOAD,
    workers: int | None = None,
) -> FastAPI:
    """The ASGI app for an open index, or for the folder of one.

    `folders` are indexed and followed while the app runs. `writable` lets clients change the index, and `allow_clean`
    lets them move files to the trash. `token` defaults to $RETRIEVAL_TOKEN. Without one, only this machine is served,
    unless `trust_network` says that a login of your own stands in front. `allow_hosts` are further names that the
    server answers to, and `allow_origins` sites whose pages may call it. `max_upload` is a request's most bytes, and
    `workers` the number of searches at a time.
    """
    access = Access(token or os.environ.get("RETRIEVAL_TOKEN") or None, allow_hosts, trust_network, allow_origins)
    threads, max_upload = count_workers(workers), as_count(max_upload, "max_upload")
    followed = canonical_paths([folders])
    commits = bool(writable or allow_clean or followed)
    if not isinstance(index, Index):
        background = threads if followed else max(1, threads // 2)  # duplicates leave the other cores to searches
        index = Index(index, readonly=not commits, create=bool(writable or followed), workers=background)
    if commits and index.readonly:
        raise ArgumentError("writable, allow_clean and folders need an index that is not opened with readonly=True")

    searches, pictures, writes = WorkQueue(threads), WorkQueue(threads), WorkQueue(threads)
    lookups, listings, moves = WorkQueue(1), WorkQueue(1), WorkQueue(1)
    runs, watch = Runs(index), BackgroundWatch(index, followed)
    search, images, browsing = SearchRoutes(index), ImageRoutes(index), BrowsingRoutes(index)
    duplicates, cleaning = DuplicateRoutes(index, runs), CleaningRoutes(index, runs, moves)
    status = StatusRoutes(index, Allowed(writable, allow_clean, commits, max_upload), watch, lambda: cleaning.progress)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        watch.start()
        yield
        for busy in (watch, searches, pictures, writes, lookups, listings, moves, runs):
            busy.finish()

    app = FastAPI(title="retrieval", version=retrieval.__version__, docs_url=None, redoc_url=None, lifespan=lifespan)
    app.router.route_class = Route
    token_in_schema = Security(HTTPBearer(scheme_name="token", auto_error=False))  # the guard does the checking

    def route(method: str, path: str, endpoint: Callable[..., Any], refusal: str | None = None, **more: Any) -> None:
        async def refuse() -> None:
            raise HTTPException(403, refusal)

        app.add_api_route(
            f"/api/{path}",
            endpoint,
            methods=[method],
            operation_id=endpoint.__name__,
            dependencies=[token_in_schema, *([Depends(refuse)] if refusal else [])],
            responses={"default": {"model": Refusal, "description": ERRORS}},
            **more,
        )

    no_writing = None if writable else "the server is read-only; start it with --writable (or writable=True)"
    no_moving = None if allow_clean else "the server moves no files; start it with --allow-clean (or allow_clean=True)"
    route("POST", "query", searches.endpoint(search.query))
    route("POST", "match", searches.endpoint(search.match))
    route("POST", "evidence", searches.endpoint(search.evidence))
    route("GET", "images", lookups.endpoint(images.images))
    route("PUT", "images", writes.endpoint(images.add), no_writing)
    route("PATCH", "images", writes.endpoint(images.patch), no_writing, openapi_extra=MERGE_PATCH)
    route("DELETE", "images", writes.endpoint(images.remove), no_writing)
    route("GET", "image", lookups.endpoint(images.image))
    route("GET", "thumbnail", pictures.endpoint(images.thumbnail), response_class=JpegResponse)
    route("POST", "preview", pictures.endpoint(images.preview), response_class=JpegResponse)
    route("GET", "folders", listings.endpoint(browsing.folders))
    route("GET", "browse", listings.endpoint(browsing.browse))
    route("GET", "duplicates", duplicates.duplicates)
    route("GET", "duplicates.csv", duplicates.duplicates_csv, response_class=CsvResponse)
    route("POST", "duplicates.csv", duplicates.duplicates_csv, include_in_schema=False)  # for more picks than fit a URL
    route("GET", "differences", searches.endpoint(duplicates.differences))
    route("POST", "missing", searches.endpoint(duplicates.missing))
    route("POST", "dismiss", writes.endpoint(duplicates.dismiss), None if commits else no_writing)
    route("POST", "clean", cleaning.clean, no_moving)
    route("POST", "discard", cleaning.discard, no_moving)
    route("POST", "undo_clean", moves.endpoint(cleaning.undo_clean), no_moving)
    route("GET", "last_clean", listings.endpoint(cleaning.last_clean))
    route("GET", "skipped", lookups.endpoint(status.skipped))
    route("GET", "info", lookups.endpoint(status.info))
    route("GET", "status", lookups.endpoint(status.status))
    app.add_api_route("/api/health", health, operation_id="health")
    app.add_api_route("/api/health", health, methods=["HEAD"], include_in_schema=False)
    add_pages(app, access)

    for kind in (HTTPException, RequestValidationError, RetrievalError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer_error)
    app.add_middleware(Guard, access=access, max_upload=max_upload)
    if access.origins:  # outside the guard: a preflight has no token, and those sites may read refusals too
        everything = {name: ["*"] for name in ("allow_methods", "allow_headers", "expose_headers")}
        app.add_middleware(CORSMiddleware, allow_origins=list(access.origins), **everything)  # type: ignore[arg-type]
    return app


async def _answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.detail in ("Not Found", "Method Not Allowed"):  # the router's words
        path, prefix = request.scope["path"], request.scope.get("root_path", "")
        error.detail = f"there is no route {request.method} {path}; {prefix}/docs lists the routes"
    return error_response(error)
