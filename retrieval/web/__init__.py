"""The web page and the HTTP API. They need the extra: pip install 'retrieval[web]'."""

from retrieval.web.app import create_app

__all__ = ["create_app"]
