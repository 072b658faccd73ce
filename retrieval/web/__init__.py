"""The web page and the HTTP API. They need the `web` extra."""

from retrieval.web.app import create_app

__all__ = ["create_app"]
