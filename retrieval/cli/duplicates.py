"""`retrieve duplicates`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retrieval.cli.options import (
    DEFAULT_INDEX,
    Html,
    IndexPath,
    Json,
    Quiet,
    Under,
    Workers,
    check_outputs,
    open_index,
    refuse_arguments,
)
from retrieval.cli.output import emit, say, warn, warn_if_empty
from retrieval.cli.progress import Bar
from retrieval.common.wording import count, size
from retrieval.errors import ArgumentError

if TYPE_CHECKING:
    from retrieval.duplicates.groups import Group, Mode
    from retrieval.index import Index

Keep = Annotated[list[Path] | None, typer.Option("--keep", metavar="DIR", help="Prefer this folder. Repeatable.")]


def duplicates(
    context: typer.Context,
    identical: Annotated[bool, typer.Option("--identical", help="Only files with the same bytes.")] = False,
    copies: Annotated[bool, typer.Option("--copies", help="Also crops and other edits, to look through.")] = False,
    views: Annotated[bool, typer.Option("--views", help="Also bursts and other shots of a scene.")] = False,
    under: Under = None,
    keep: Keep = None,
    dismiss: Annotated[bool, typer.Option("--dismiss", help="Never again group the ids that follow.")] = False,
    html: Html = None,
    csv: Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Also write a row for each file.")] = None,
    index_path: IndexPath = DEFAULT_INDEX,
    workers: Workers = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """List the files that are proved spare.

    Each stands under the file that holds all of it. It looks among the files that `retrieve index` has taken in, and
    changes none. `retrieve clean` moves them.

    \b
    Example:
      retrieve duplicates --keep ~/Pictures/originals --html duplicates.html
    """
    if dismiss:
        with open_index(index_path, writable=True) as index:
            index.dismiss(context.args)
        if as_json:
            emit({"dismissed": context.args})
        elif not quiet:
            say(f"These {count(len(context.args), 'file')} will not be grouped again.")
        return
    refuse_arguments(context, "--under")
    if identical + copies + views > 1:
        raise ArgumentError("give only one of --identical, --copies and --views")
    mode: Mode = "identical" if identical else "copies" if copies else "views" if views else "spare"
    with open_index(index_path, writable=True, workers=workers) as index:  # only to keep the verdicts
        if html or csv:
            from retrieval.reports.duplicates import write_duplicates_csv, write_duplicates_report

            check_outputs({"--html": html, "--csv": csv})
        groups = find_groups(index, mode, under, keep, quiet)
        print_groups(groups, as_json)
        if html:
            write_duplicates_report(html, index, groups, mode, under)
        if csv:
            write_duplicates_csv(csv, groups)
    if not quiet:
        advice = " `retrieve clean` moves them to a trash folder." if spare_count(groups) else ""
        more = " `--copies` also shows crops and other edits." if mode == "spare" else ""
        warn(f"{summary(groups)}. Nothing was deleted.{advice}" if groups else f"No duplicates.{more}")


def find_groups(
    index: "Index", mode: "Mode", under: Path | None, keep: list[Path] | None, quiet: bool
) -> list["Group"]:
    for folder in [*(keep or ()), *([under] if under else ())]:
        if folder.is_dir():  # the library refuses any other that holds nothing
            warn_if_empty(index, folder)
    warn_if_empty(index, None)
    with Bar("Comparing", quiet) as bar:
        return index.duplicates(mode=mode, under=under, keep=keep or (), progress=bar)


def spare_count(groups: list["Group"]) -> int:
    return sum(member.spare for group in groups for member in group.images)


def summary(groups: list["Group"]) -> str:
    wasted = size(sum(group.wasted_bytes for group in groups))
    return f"{count(len(groups), 'group')}, with {wasted} in {count(spare_count(groups), 'spare file')}"


def print_groups(groups: list["Group"], as_json: bool) -> None:
    for group in groups:
        if as_json:
            emit(group.to_json())
        else:
            say(*_lines(group), "")


def _lines(group: "Group") -> list[str]:
    lines = [f"{count(len(group.images), 'file')}, {size(group.wasted_bytes)} spare; first because {group.keep_reason}"]
    for member in group.images:
        label = "keep" if member.kind == "self" else "spare" if member.spare else member.kind
        dimensions = f"{member.width}x{member.height}" if member.width else ""
        note = f"  ({', '.join(member.differences)})" if member.differences else ""
        lines.append(f"  {label:<9} {dimensions:>11} {size(member.bytes):>9}  {member.id}{note}")
    return lines
