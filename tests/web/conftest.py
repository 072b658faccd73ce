"""Real servers on loopback, over a small library."""

import socket
import threading
from contextlib import ExitStack

import httpx
import pytest
import uvicorn

from retrieval.web import create_app
from tests.picture_files import encoded
from tests.scenes import edited, jpeg, write


@pytest.fixture
def library(index, photos):
    """Three scenes, and an edited and an identical copy of the first: their paths, by name."""
    files = {f"{seed}.jpg": jpeg(seed) for seed in range(3)} | {
        "edit.tif": encoded(edited(0), "TIFF"),
        "twin.jpg": jpeg(0),
    }
    paths = {name: write(photos / name, data) for name, data in files.items()}
    index.sync(photos)
    return paths


@pytest.fixture
def serve(index, monkeypatch):
    """Start a server with `create_app`'s options, or for a given app, and give a client of it."""
    monkeypatch.delenv("RETRIEVAL_TOKEN", raising=False)

    def start(app=None, **options):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app or create_app(index, **options), log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        return stack.enter_context(httpx.Client(base_url=address, timeout=300, trust_env=False))

    with ExitStack() as stack:
        yield start
