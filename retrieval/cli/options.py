"""The options that several commands share."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retrieval.cli.compiling import attend_compiling
from retrieval.common.paths import AnyPath
from retrieval.common.wording import quoted
from retrieval.errors import ArgumentError, MissingIndexError
from retrieval.search.results import Effort

if TYPE_CHECKING:
    from retrieval.cluster.shards import Shards
    from retrieval.index import Index

DEFAULT_INDEX = Path("index_data")
INDEX_VARIABLE = "RETRIEVAL_INDEX"


def _attend(context: typer.Context, quiet: bool) -> bool:
    context.with_resource(attend_compiling(quiet, lambda: context.params.get("workers")))
    return quiet


IndexPath = Annotated[Path, typer.Option("--index", envvar=INDEX_VARIABLE, metavar="DIR", help="The index's folder.")]
IndexPaths = Annotated[
    list[Path] | None,
    typer.Option(
        "--index",
        metavar="DIR",
        help=f"The index's folder: ${INDEX_VARIABLE} or {DEFAULT_INDEX} if unset. Repeat it to search several.",
    ),
]
Cluster = Annotated[
    str | None,
    typer.Option("--cluster", metavar="ADDRESS", help="Use the workers of this Dask scheduler, as in tcp://head:8786."),
]
Workers = Annotated[
    int | None,
    typer.Option("--workers", min=1, metavar="N", help="How many threads to keep busy; one per core if unset."),
]
EffortLevel = Annotated[Effort, typer.Option(help="How hard to look for other viewpoints.")]
Json = Annotated[bool, typer.Option("--json", help="Print the results as lines of JSON.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", callback=_attend, help="Print only results and problems.")]
Html = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Also write a report with pictures.")]
Under = Annotated[Path | None, typer.Option("--under", metavar="DIR", help="Only images in or below this folder.")]
Where = Annotated[
    str | None,
    typer.Option("--where", metavar="JSON", help='Only images whose metadata passes, as in {"price": {"$lt": 9}}.'),
]


def parse_where(text: str | None) -> dict[str, Any] | None:
    """Checked at once, so that a mistake is one error and not one for each query."""
    if text is None:
        return None
    from retrieval.search.filtering import expect_one_filter
    from retrieval.search.selection import Selection

    expect_one_filter()
    try:
        where = json.loads(text)
    except (ValueError, RecursionError):
        where = None
    # In double quotes, a shell turns "$lt" into "".
    if not isinstance(where, dict) or any(isinstance(test, dict) and "" in test for test in where.values()):
        example = quoted('{"price": {"$lt": 9}}')
        raise ArgumentError(f"--where takes a JSON object, quoted as in --where {example}, and got {text[:200]!r}")
    Selection.parse(None, where)
    return where


def check_outputs(outputs: Mapping[str, AnyPath | None], inputs: Sequence[object] = ()) -> None:
    """The files to write, by their options. They are checked before the work, so that none of it is lost."""
    from retrieval.images import check_output

    given = [output for output in outputs.values() if output is not None]
    if len(set(map(os.path.realpath, given))) < len(given):
        raise ArgumentError(f"{' and '.join(outputs)} name the same file; give each its own")
    for output in given:
        check_output(output, inputs)


def refuse_arguments(context: typer.Context, option: str) -> None:
    """For a command that people give a folder, though it works on the index. `option` is the one that takes it."""
    if context.args:
        command, given = context.info_name, context.args[0]
        folder = quoted(given) if os.path.isdir(given) else "DIR"
        raise ArgumentError(
            f"{command} reads the index and takes no argument; for one folder, run "
            f"`retrieve index {folder}` and then `retrieve {command} {option} {folder}`"
        )


def open_index(path: Path, *, writable: bool = False, workers: int | None = None) -> "Index":
    """An index that must exist already."""
    from retrieval.index import Index

    try:
        return Index(path, readonly=not writable, create=False, workers=workers)
    except MissingIndexError as error:
        if path != DEFAULT_INDEX:
            raise
        raise MissingIndexError(f"{error} If yours is elsewhere, name it with --index or ${INDEX_VARIABLE}.") from None


def open_indexes(paths: list[Path] | None, cluster: str | None, workers: int | None) -> "Index | Shards":
    """For searching. The variable is read here, since a repeatable option would split it into several paths."""
    paths = paths or [Path(os.environ.get(INDEX_VARIABLE) or DEFAULT_INDEX)]
    if len(paths) == 1 and cluster is None:
        return open_index(paths[0], workers=workers)
    from retrieval.cluster.shards import Shards

    return Shards(paths, cluster=cluster, workers=workers)
