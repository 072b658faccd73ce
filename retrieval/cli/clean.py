"""`retrieve clean`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from retrieval.cli.duplicates import Keep, find_groups, print_groups, spare_count, summary
from retrieval.cli.options import DEFAULT_INDEX, IndexPath, Json, Quiet, Under, Workers, open_index, refuse_arguments
from retrieval.cli.output import emit, say, warn
from retrieval.cli.progress import Bar
from retrieval.common.wording import count, size
from retrieval.errors import ArgumentError

if TYPE_CHECKING:
    from retrieval.duplicates.trash import CleanReport


def clean(
    context: typer.Context,
    under: Under = None,
    keep: Keep = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Move the files without asking.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Put the last run's files back.")] = False,
    index_path: IndexPath = DEFAULT_INDEX,
    workers: Workers = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Move the spare files to a trash folder on their own disk.

    They are those that `retrieve duplicates` lists. It asks first. Without a terminal or --yes, it only prints what it
    would move. It deletes nothing.

    \b
    Example:
      retrieve clean --keep ~/Pictures/originals
      retrieve clean --undo
    """
    refuse_arguments(context, "--under")
    if undo and (under or keep):
        raise ArgumentError("--undo puts back the whole of the last run; leave out --under and --keep")
    with open_index(index_path, writable=True, workers=workers) as index:
        if undo:
            report = index.undo_clean()
            lines = [f"Put back {count(len(report.moved), 'file')}." if report.moved else "Nothing was put back."]
        else:
            groups = find_groups(index, "spare", under, keep, quiet)
            if not yes:
                print_groups(groups, as_json)
                if not (groups and sys.stdin.isatty() and _confirm(f"Move {count(spare_count(groups), 'file')}?")):
                    if not quiet:
                        warn(f"{summary(groups)}. Nothing was moved{'; add --yes to move them' if groups else ''}.")
                    return
            with Bar("Moving", quiet, "files") as bar:
                report = index.clean(groups=groups, progress=bar)
            lines = _describe(report)
    for path, reason in report.skipped:
        warn(f"Skipped {path}: {reason}")
    if as_json:
        emit(report.to_json())
    if not quiet:
        for line in lines:
            (warn if as_json else say)(line)
    raise typer.Exit(int(bool(report.skipped)))


def _confirm(question: str) -> bool:
    sys.stdout.flush()
    return typer.confirm(f"{question} They go to a trash folder, and --undo brings them back.", err=True)


def _describe(report: "CleanReport") -> list[str]:
    if not report.moved:
        return ["Nothing was moved."]
    return [
        f"Moved {count(len(report.moved), 'file')} to the trash. `retrieve clean --undo` brings them back.",
        f"To free {size(report.bytes)} for good, delete:",
        *(f"  {folder}" for folder in report.trash),
    ]
