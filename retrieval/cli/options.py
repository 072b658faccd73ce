"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retrieval.cli.process import keep_opencv_on_one_thread
from retrieval.cli.progress import announce_compiling

if TYPE_CHECKING:
    from retrieval.index import Index

DEFAULT_INDEX = Path("index_data")


def _unless_quiet(context: typer.Context, quiet: bool) -> bool:
    if not quiet:
        context.with_resource(announce_compiling())
    return quiet


IndexPath = Annotated[
    Path, typer.Option("--index", envvar="RETRIEVAL_INDEX", metavar="DIR", help="The index's folder.")
]
Workers = Annotated[
    int | None,
    typer.Option("--workers", min=1, metavar="N", help="How many threads to keep busy; one per core if unset."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the results as lines of JSON.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", callback=_unless_quiet, help="Print only results and problems.")]
Html = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Also write a report with pictures.")]
Under = Annotated[Path | None, typer.Option("--under", metavar="DIR", help="Only images in or below this folder.")]


def open_index(path: Path, *, writable: bool = False, workers: int | None = None) -> "Index":
    """An index that must exist already."""
    from retrieval.index import Index

    keep_opencv_on_one_thread()
    return Index(path, readonly=not writable, create=False, workers=workers)
