"""Answers in JSON, and the status that each error gets."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from retrieval.errors import ImageError, ReadOnlyError, RetrievalError, StoreError, TooLargeError, UnknownIdError
from retrieval.reports.previews import UnavailableError

RETRY_SOON = {"Retry-After": "1"}
_STATUSES = (  # the first that fits
    (UnknownIdError, 404),
    (TooLargeError, 413),
    (ImageError, 415),
    (ReadOnlyError, 403),
    (StoreError, 503),
    (RetrievalError, 400),
)


def json_response(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # In ASCII, because a file name that is not UTF-8 has surrogates, which only an escape can carry.
    return Response(json.dumps(value, separators=(",", ":")), status, headers, "application/json")


def error_response(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return json_response({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, UnavailableError):
        return json_response({"error": str(error), "reason": error.reason}, 404)
    if isinstance(error, ClientDisconnect):
        return json_response({"error": "the upload was cut short"}, 400)
    for kind, status in _STATUSES:
        if isinstance(error, kind):
            return json_response({"error": str(error)}, status)
    return json_response({"error": "the server failed; its log has the cause"}, 500)
