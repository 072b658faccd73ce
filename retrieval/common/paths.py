"""Paths as the index spells them: absolute, with links resolved, and in the letter case that the disk has."""

import ntpath
import os
import posixpath
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from pathlib import PurePath
from types import ModuleType

from retrieval.errors import ArgumentError

AnyPath = str | os.PathLike[str]

KEPT_LISTINGS = 32  # folders: enough for every step of the paths that one call goes through
# Thumbnail caches and waste baskets whose names have no leading dot.
CLUTTER = frozenset(
    {"@eaDir", "@__thumb", "@Recycle", "#recycle", "#snapshot", "$RECYCLE.BIN", "System Volume Information"}
    | {"$Recycle.Bin", "__MACOSX", "lost+found", "Thumbs.db", "desktop.ini"}
)


def canonical(path: AnyPath) -> str:
    """The one spelling of a path, which need not exist."""
    try:
        if name := os.fsdecode(path):
            return _as_listed(_resolved_on_windows(name) if os.name == "nt" else os.path.realpath(name))
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{path!r} is not a possible path") from error
    raise ArgumentError("a path is empty; write . for the current folder")


def _resolved_on_windows(path: str) -> str:
    try:
        return one_drive_spelling(os.path.realpath(path))
    except OSError:  # as for a share that is down or a drive that is locked, which are then offline
        return one_drive_spelling(os.path.abspath(path))


def one_drive_spelling(path: str) -> str:
    """An absolute Windows path without the prefix for long ones, with its drive in upper case or its share in lower."""
    path = re.sub(r"^\\\\\?\\(?:(UNC\\)|(?=.:))", lambda found: "\\\\" if found[1] else "", path, flags=re.IGNORECASE)
    drive, rest = ntpath.splitdrive(path)
    return (drive.upper() if drive.endswith(":") else drive.lower()) + (rest or "\\")


def _as_listed(path: str) -> str:
    """macOS and FAT open a name in any case, and macOS with accents composed or not. `realpath` leaves it as typed."""
    folder, *names = PurePath(path).parts
    for position, name in enumerate(names):
        if not os.path.lexists(os.path.join(folder, name)):
            return os.path.join(folder, *names[position:])
        folder = os.path.join(folder, _listed_name(folder, name))
    return folder


def _listed_name(folder: str, name: str) -> str:
    others = {name.upper(), name.lower(), *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))} - {name}
    if not any(os.path.lexists(os.path.join(folder, other)) for other in others):  # spares the listing
        return name
    try:
        spellings = _listing(folder, os.stat(folder).st_mtime_ns).get(folded(name), [name])
    except OSError:
        return name
    return name if name in spellings or len(spellings) > 1 else spellings[0]


@lru_cache(KEPT_LISTINGS)
def _listing(folder: str, modified_ns: int) -> dict[str, list[str]]:
    """A folder's names by their folded form. The time only tells the cache of changes."""
    listing: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        listing.setdefault(folded(name), []).append(name)
    return listing


def folded(name: str) -> str:
    """Equal for names that differ only in case or in Unicode form."""
    return unicodedata.normalize("NFD", name).casefold()


def is_hidden(name: str) -> bool:
    """Whether a name is the system's or a tool's, and not among what its user sees in a folder."""
    return name[0] == "." or name in CLUTTER or name.endswith(".lrdata")


def is_foreign(path: str) -> bool:
    """Whether a path is of the other kind of system, from which the index has come."""
    return path.startswith("/") if os.name == "nt" else path[:1] != "/" and (path[1:3] == ":\\" or path[:2] == "\\\\")


def _syntax(path: str) -> ModuleType:
    return ntpath if (os.name == "nt") != is_foreign(path) else posixpath


def as_prefix(folder: str) -> str:
    """What the paths of everything in a folder begin with."""
    separator = _syntax(folder).sep
    return folder if folder.endswith(separator) else folder + separator


def is_within(path: str, folder: str) -> bool:
    """Whether a path is the folder itself, or lies somewhere below it."""
    return path == folder or path.startswith(as_prefix(folder))


def lineage(path: str) -> Iterator[str]:
    """A path, then its folder, and so on up to the top."""
    yield path
    dirname = _syntax(path).dirname
    while (parent := dirname(path)) != path:
        yield (path := parent)


def nearest(path: str, folders: Container[str]) -> str | None:
    """The innermost of these folders that a path is within."""
    return next((folder for folder in lineage(path) if folder in folders), None)


def rebased(path: str, old: str, new: str) -> str:
    """Where a path is after `old` has moved to `new`."""
    if path == old:
        return new
    if not is_within(path, old):
        return path
    return as_prefix(new) + path.removeprefix(as_prefix(old)).replace(_syntax(old).sep, _syntax(new).sep)


def each_path(names: Iterable[AnyPath | Iterable[AnyPath]]) -> Iterator[AnyPath]:
    """Ids or paths that are given one by one, or in lists."""
    for given in names:
        for name in given if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]:
            if not isinstance(name, str | bytes | os.PathLike):
                raise ArgumentError(f"an id, a path or a pattern must be a string or a path object, not {name!r}")
            yield name


def canonical_paths(paths: Iterable[AnyPath | Iterable[AnyPath]]) -> list[str]:
    """Paths that are given as to `each_path`, each once."""
    return list(dict.fromkeys(map(canonical, each_path(paths))))
