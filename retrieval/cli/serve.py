"""`retrieve serve`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retrieval.cli.options import DEFAULT_INDEX, IndexPath, Quiet, Workers, open_index
from retrieval.cli.output import say, warn
from retrieval.common.wording import install_advice
from retrieval.errors import PathError, RetrievalError

if TYPE_CHECKING:
    import socket

TOKEN_BYTES = 24
SHUTDOWN_SECONDS = 5  # for open requests, after Ctrl-C
KEEP_ALIVE_SECONDS = 75  # longer than clients keep an idle connection, or they would send on one that is closing


def serve(
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="[FOLDER]...", help="Folders to index and follow while serving.")
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port; 0 takes any free one.")] = 8000,
    writable: Annotated[bool, typer.Option("--writable", help="Let the API add, change and remove images.")] = False,
    allow_clean: Annotated[
        bool, typer.Option("--allow-clean", help="Let the page and the API move duplicates to the trash, and back.")
    ] = False,
    allow_hosts: Annotated[
        list[str] | None,
        typer.Option("--allow-host", metavar="NAME", help="A further host name to answer to. Can be repeated."),
    ] = None,
    allow_origins: Annotated[
        list[str] | None,
        typer.Option("--allow-origin", metavar="URL", help="A site whose pages may call the API. Can be repeated."),
    ] = None,
    max_upload: Annotated[
        int | None, typer.Option(min=1, metavar="MIB", help="The largest upload, in MiB; 64 if unset.")
    ] = None,
    index_path: IndexPath = DEFAULT_INDEX,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Serve the web page and the HTTP API.

    If $RETRIEVAL_TOKEN is set, clients must send it. Other machines always need a token: without the variable, one is
    made and printed.

    \b
    Example:
      retrieve serve ~/Pictures
    """
    import secrets

    try:
        import uvicorn

        from retrieval.web.access import is_loopback
        from retrieval.web.app import MAX_UPLOAD, create_app
    except ImportError as error:
        raise RetrievalError(f"the server needs an extra: {install_advice('web')}") from error

    for folder in folders or []:
        if not folder.exists():
            raise PathError.missing(str(folder))
    with _bind(host, port) as listener:
        if not (writable or folders):
            open_index(index_path).close()  # which explains a missing one as the other commands do
        address, port = listener.getsockname()[:2]
        token, generated = os.environ.get("RETRIEVAL_TOKEN"), None
        if not token and not is_loopback(address):
            token = generated = secrets.token_urlsafe(TOKEN_BYTES)
        app = create_app(
            index_path,
            folders=folders or [],
            writable=writable,
            allow_clean=allow_clean,
            token=token,
            allow_hosts=[*(allow_hosts or []), *([host] if host and host != address and ":" not in host else [])],
            allow_origins=allow_origins or [],
            max_upload=max_upload << 20 if max_upload else MAX_UPLOAD,
            workers=workers,
        )
        say(_link(address, port, generated))
        sys.stdout.flush()
        if generated:
            warn(f"Token: {generated}")
        if allow_hosts and not token:
            warn("There is no token. If a proxy is to bring in other machines, set RETRIEVAL_TOKEN first.")
        if not quiet:
            modes = {"following the folders": folders, "writable": writable, "allowed to move files": allow_clean}
            mode = ", ".join(words for words, is_on in modes.items() if is_on) or "read-only"
            warn(f"Serving {index_path.absolute()}, {mode}. Ctrl-C stops.")
        config = uvicorn.Config(
            app,
            log_level="warning",
            ws="none",
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        uvicorn.Server(config).run([listener])


def _bind(host: str, port: int) -> "socket.socket":
    import socket

    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise RetrievalError(f"cannot listen on {host} port {port}: {error}; try another --port or --host") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits 40 ms behind its head
    return listener


def _link(address: str, port: int, token: str | None) -> str:
    name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"http://{f'[{name}]' if ':' in name else name}:{port}/{f'#token={token}' if token else ''}"
