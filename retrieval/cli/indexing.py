"""`retrieve index`."""

import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Any

import typer

from retrieval.cli.options import DEFAULT_INDEX, Cluster, IndexPath, Json, Quiet, Workers, open_index
from retrieval.cli.output import emit, say, warn
from retrieval.cli.progress import Bar
from retrieval.common.filesystem import is_in_cloud
from retrieval.common.wording import count, install_advice, quoted
from retrieval.errors import ArgumentError, PathError
from retrieval.indexing.reports import SyncReport

KINDS_SHOWN = 8


def index(
    paths: Annotated[list[str] | None, typer.Argument(metavar="PATH", help="Folders or files.")] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Leave out what matches, now and later. Can be repeated.")
    ] = None,
    reset_excludes: Annotated[bool, typer.Option("--reset-excludes", help="Forget the earlier patterns.")] = False,
    only: Annotated[
        str | None,
        typer.Option(
            metavar="KINDS", help="Read only these, now and later: pictures,documents,archives,videos or all."
        ),
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep following the folders, until Ctrl-C.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Drop PATH's missing files even if it seems offline.")] = False,
    train: Annotated[bool, typer.Option("--train", help="Fit a new index's forest to these photos.")] = False,
    index_path: IndexPath = DEFAULT_INDEX,
    cluster: Cluster = None,
    workers: Workers = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Make the index agree with folders of photos and other files.

    It looks inside videos, documents and archives too. Only new and changed files are read. With no PATH, it follows
    every folder that was indexed before.

    \b
    Example:
      retrieve index ~/Pictures --exclude '*.png'
    """
    from retrieval.indexing.rules import as_kinds

    paths, exclude = paths or [], exclude or []
    if not paths and (prune or train):
        raise ArgumentError(f"--{'prune' if prune else 'train'} needs a PATH")
    if watch and prune:
        raise ArgumentError("--prune is for one run; use it without --watch first")
    options: dict[str, Any] = {
        "exclude": exclude,
        "reset_excludes": reset_excludes,
        "only": as_kinds(only),
        "cluster": cluster,
    }
    if paths:
        _create(index_path, paths, exclude, train, quiet)
    with open_index(index_path, writable=True, workers=workers) as opened, closing(Bars(quiet)) as bars:
        if watch:
            reports: Iterable[SyncReport] = opened.watch(*paths, progress=bars, **options)
        else:
            reports = [opened.sync(*paths, prune=prune, progress=bars, **options)]
        said: set[str] | None = None
        for report in reports:
            bars.close()
            problems = _problems(report, paths)
            news = [line for line in problems if said is None or line not in said]
            for line in news:
                warn(line)
            if said is None or news or report.added + report.updated + report.moved + report.removed:
                if as_json:
                    emit(report.to_json() | {"index": os.path.abspath(index_path)})
                lines = [_counts(report)]
                if said is None:
                    lines += _passed_over(report)
                    lines += [f"The index in {os.path.abspath(index_path)} holds {count(len(opened), 'image')}."]
                    lines += ["Watching for changes; Ctrl-C stops."] * watch
                for line in () if quiet else lines:
                    (warn if as_json else say)(line)
                sys.stdout.flush()
            said = set(problems)


class Bars:
    """A progress callback that shows a bar of its own for each pass of a watch."""

    def __init__(self, quiet: bool) -> None:
        self._quiet, self._opened = quiet, ExitStack()
        self._bar: Bar | None = self._opened.enter_context(Bar("Indexing", quiet, "files"))

    def __call__(self, done: float, total: int) -> None:
        self._bar = self._bar or self._opened.enter_context(Bar("Indexing", self._quiet, "files"))
        self._bar(done, total)

    def close(self) -> None:
        self._opened.close()
        self._bar = None


def _create(index_path: Path, paths: list[str], exclude: list[str], train: bool, quiet: bool) -> None:
    """Make the index if it is missing, but not for the sake of a mistyped path."""
    from retrieval.index import Index
    from retrieval.indexing.rules import list_pictures
    from retrieval.store import Store

    if Store.exists(index_path):
        if train:
            raise ArgumentError(f"--train needs a new index, and {index_path} holds one; choose another with --index")
        return
    for path in paths:
        if not os.path.exists(path):
            raise PathError.missing(path)
    if not train:
        Index(index_path).close()
        return
    with Bar("Training", quiet) as bar:
        files = [file for path in paths for file in list_pictures(path, exclude) if not is_in_cloud(file)]
        Index.train(index_path, files, progress=bar).close()


def _problems(report: SyncReport, paths: list[str]) -> list[str]:
    lines = [f"Skipped {path}: {reason}" for path, reason in report.skipped]
    lines += [f"Damaged, indexed as far as it can be read: {path}: {reason}" for path, reason in report.damaged]
    lines += [f"No features, too little detail to search by: {path}" for path in report.featureless]
    for number, noun, step in (
        (report.need_extra, "skipped file", install_advice("formats")),
        (report.need_video, "video", install_advice("video")),
        (report.in_cloud, "online-only file", "download them"),
    ):
        if number:
            lines.append(f"To read {count(number, noun)}, {step}, and index again.")
    for folder in report.offline:
        state = "is unreadable or has lost most of its files" if os.path.exists(folder) else "is missing"
        lines.append(
            f"Offline: {folder} {state}, so its images were kept. If they moved, run: retrieve relocate "
            f"{quoted(folder)} NEW. If they are gone for good, run: retrieve index --prune {quoted(folder)}"
        )
    found = report.added + report.updated + report.moved + report.removed + report.unchanged
    if not (found or lines):
        lines.append(f"No pictures to index in {', '.join(paths) or 'any folder'}; name a folder that holds some.")
    return lines


def _counts(report: SyncReport) -> str:
    return (
        f"{report.added:,} added, {report.updated:,} updated, {report.moved:,} moved, {report.removed:,} removed, "
        f"{report.unchanged:,} unchanged, {len(report.skipped):,} skipped."
    )


def _passed_over(report: SyncReport) -> list[str]:
    others = report.passed_over
    kinds = ", ".join(f"{n:,} {kind or 'without extension'}" for kind, n in others.most_common(KINDS_SHOWN))
    more = ", and more" if len(others) > KINDS_SHOWN else ""
    return [f"Passed over {count(others.total(), 'file')} of other kinds: {kinds}{more}."] if others else []
