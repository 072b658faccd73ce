"""Paths as the index spells them: absolute, with links resolved."""

import os
from collections.abc import Container, Iterator

from retrieval.errors import ArgumentError

AnyPath = str | os.PathLike[str]


def canonical(path: AnyPath) -> str:
    """The one spelling of a path, which need not exist."""
    try:
        if name := os.fsdecode(path):
            return os.path.realpath(name)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{path!r} is not a possible path") from error
    raise ArgumentError("a path is empty; write . for the current folder")


def as_prefix(folder: str) -> str:
    """What the paths of everything in a folder begin with."""
    return folder if folder.endswith(os.sep) else folder + os.sep


def is_within(path: str, folder: str) -> bool:
    """Whether a path is the folder itself, or lies somewhere below it."""
    return path == folder or path.startswith(as_prefix(folder))


def lineage(path: str) -> Iterator[str]:
    """A path, then its folder, and so on up to the top."""
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def nearest(path: str, folders: Container[str]) -> str | None:
    """The innermost of these folders that a path is within."""
    return next((folder for folder in lineage(path) if folder in folders), None)


def rebased(path: str, old: str, new: str) -> str:
    """Where a path is after `old` has moved to `new`."""
    if path == old:
        return new
    return as_prefix(new) + path.removeprefix(as_prefix(old)) if is_within(path, old) else path
