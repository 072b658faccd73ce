"""`retrieve query`."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from retrieval.cli.missing import list_missing
from retrieval.cli.options import (
    Cluster,
    EffortLevel,
    Html,
    IndexPaths,
    Json,
    Quiet,
    Under,
    Where,
    Workers,
    check_outputs,
    open_indexes,
    parse_where,
)
from retrieval.cli.output import emit, warn, warn_if_empty
from retrieval.cli.table import print_table
from retrieval.common.arguments import parse_region
from retrieval.errors import ArgumentError, ImageError, PathError, RetrievalError, StoreError
from retrieval.search.results import Hits

if TYPE_CHECKING:
    from retrieval.search.searchable import Searchable


class QueryInput(NamedTuple):
    name: str  # as given
    arguments: dict[str, Any] | RetrievalError  # the picture or the id, as `Index.query` takes it

    @property
    def picture(self) -> Any:
        return self.arguments.get("picture") if isinstance(self.arguments, dict) else None


def query(
    images: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="IMAGE", help="Pictures, videos, documents, folders of pictures, or - for standard input."
        ),
    ] = None,
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="ID", help="Search with an indexed image, leaving it out. Can be repeated."),
    ] = None,
    part_id: Annotated[
        str | None, typer.Option(metavar="PART", help="Search with one page or frame: a `part_id` from --json.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="The most results for each query.")] = 10,
    candidates: Annotated[bool, typer.Option("--all", help="Also show candidates that were not verified.")] = False,
    region: Annotated[
        str | None,
        typer.Option(metavar="X,Y,W,H", help="Search for this part: left, top, width and height, in pixels."),
    ] = None,
    under: Under = None,
    where: Where = None,
    group_by: Annotated[
        str | None, typer.Option(metavar="KEY", help="One result for each value of this key of the metadata.")
    ] = None,
    skip_self: Annotated[bool, typer.Option("--skip-self", help="Leave out the query's own file.")] = False,
    missing: Annotated[
        bool, typer.Option("--missing", help="List the files that no indexed one is proved to hold all of.")
    ] = False,
    effort: EffortLevel = "normal",
    html: Html = None,
    csv: Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Also write a row for each result.")] = None,
    index_paths: IndexPaths = None,
    cluster: Cluster = None,
    workers: Workers = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Find the indexed images that show the same thing.

    In the table, "inliers" are the points that agree, and "of query" and "of image" tell how much of each picture the
    other one shows.

    \b
    Example:
      retrieve query screenshot.png --top 3
    """
    from retrieval.common.parallel import ordered_map
    from retrieval.index import Index
    from retrieval.search.selection import Selection

    images, ids = images or [], ids or []
    if not images and not ids:
        raise ArgumentError("give an IMAGE to search with, or --id ID")
    if images.count("-") > 1:
        raise ArgumentError("standard input can be read only once; give - once")
    is_sharded = cluster is not None or len(index_paths or []) > 1
    if missing and any((ids, part_id, region, where, group_by, html, csv, "-" in images, is_sharded)):
        raise ArgumentError(
            "--missing takes files and folders and one index, without --id, --part-id, --region, --where, --group-by, "
            "--html or --csv"
        )
    conditions = parse_where(where)
    Selection.parse(under, None, group_by)  # a mistake is one error, and not one for each query
    options = {
        "part_id": part_id,
        "top": top,
        "candidates": candidates,
        "region": None if region is None else parse_region(region),
        "under": under,
        "where": conditions,
        "group_by": group_by,
        "skip_self": skip_self,
        "effort": effort,
    }
    failed = False
    with open_indexes(index_paths, cluster, workers) as index:
        warn_if_empty(index, under, conditions)
        if missing and isinstance(index, Index):
            raise typer.Exit(list_missing(index, images, under, as_json, quiet))
        inputs = [*_read_inputs(images), *(QueryInput(id, {"id": id}) for id in ids)]
        report = []
        if html or csv:
            from retrieval.reports.queries import Answer, write_query_csv, write_query_report

            check_outputs({"--html": html, "--csv": csv}, [given.picture for given in inputs])
        threads = min(index.workers, len(inputs))
        with closing(ordered_map(lambda given: _ask(index, given, options), inputs, threads)) as answers:
            for given, answer in zip(inputs, answers, strict=True):
                name = given.name
                if isinstance(answer, RetrievalError):
                    failed = True
                    warn(f"Error: {name}: {answer}{_advice(name) if type(answer) is ImageError else ''}")
                if as_json:
                    emit(_as_json(name, answer))
                elif not isinstance(answer, RetrievalError):
                    print_table(name, answer)
                sys.stdout.flush()
                if html or csv:
                    report.append(Answer(name, given.picture, answer))
        if csv:
            write_query_csv(csv, report)
        if html:
            write_query_report(html, index, report, options)
    raise typer.Exit(int(failed))


def _read_inputs(images: list[str]) -> Iterator[QueryInput]:
    from retrieval.images.holding import hold
    from retrieval.indexing.rules import list_pictures

    for image in images:
        if image == "-":
            held = hold(sys.stdin.buffer)  # a report needs it a second time
            yield QueryInput(image, held if isinstance(held, RetrievalError) else {"picture": held})
        elif files := list(list_pictures(image)):
            yield from (QueryInput(file, {"picture": file}) for file in files)
        else:
            yield QueryInput(image, PathError("the folder holds no pictures; name one that does"))


def _ask(index: "Searchable", given: QueryInput, options: dict[str, Any]) -> Hits | RetrievalError:
    if isinstance(given.arguments, RetrievalError):
        return given.arguments
    try:
        return index.query(**given.arguments, **options)
    except StoreError:
        raise
    except RetrievalError as error:
        return error


def _advice(name: str) -> str:
    """What to do about a picture that could not be read."""
    if name == "-":
        return "; pipe a picture's bytes to standard input"
    if os.path.exists(name):
        return "; check that it opens in a picture viewer"
    return "; download it first, as no address is fetched" if "://" in name else "; check the spelling"


def _as_json(name: str, answer: Hits | RetrievalError) -> dict[str, Any]:
    if isinstance(answer, RetrievalError):
        return {"query": name, "error": str(answer)}
    return {"query": name, "results": [hit.to_json() for hit in answer], "warnings": answer.warnings}
