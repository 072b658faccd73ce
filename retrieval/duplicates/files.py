"""An id's file as it is now, and what it has that is not in its bytes."""

import json
import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from retrieval.common.filesystem import file_status, is_in_cloud, user_attributes
from retrieval.common.paths import is_within
from retrieval.duplicates.companions import Companions, links_in
from retrieval.errors import ImageError
from retrieval.images import Source, load
from retrieval.store import Content, Stamp
from retrieval.store.stamps import load_unchanged
from retrieval.verification.differences import Difference


@dataclass(eq=False)
class File:
    id: str
    content: Content
    metadata: Any
    source: Source | None  # None unless the file is there with the bytes that were indexed
    status: os.stat_result | None
    companions: list[str]
    is_preferred: bool  # it lies in a folder to keep

    @property
    def inode(self) -> object:
        """Equal for hard links. Some network drives number no file."""
        return (self.status.st_dev, self.status.st_ino) if self.status and self.status.st_ino else self.id

    @property
    def standing(self) -> tuple[bool, bool, bool]:
        """The part of `rank` that comes before what a file holds."""
        return not self.source, bool(self.content.damage), not self.is_preferred

    @property
    def rank(self) -> tuple[Any, ...]:
        """The lowest is kept first. Age does not count for a file with companions: they must all rank alike."""
        content, (folder, name) = self.content, os.path.split(self.id)
        age = 0 if self.companions or not self.status else self.status.st_mtime_ns
        size = -content.width * content.height, -content.size, content.digest
        extras = not self.companions, self.metadata is None, -self.status.st_nlink if self.status else 0
        return self.standing, *size, *extras, age, len(name.split(".")[0]), folder, name

    def is_intact(self) -> bool:
        """It hashes the file: a stamp would not show bytes that a disk has spoilt, or that it can no longer read."""
        try:
            return bool(self.source and load_unchanged(self.id, None, self.content.digest))
        except ImageError:
            return False

    def beyond(self, other: "File") -> set[Difference]:
        """What this file has outside its bytes that the other lacks."""
        if not (self.source and other.source):
            return {"unavailable"}
        found: set[Difference] = set()
        if not _is_contained(self.metadata, other.metadata) or not self._attributes <= other._attributes:
            found.add("metadata")
        if self.companions and not (other.companions and self._companion_bytes <= other._companion_bytes):
            found.add("companion")
        return found

    @cached_property
    def _companion_bytes(self) -> set[bytes | str]:
        """The digest of each companion. A link, or one that cannot be read, equals no other."""
        digests: set[bytes | str] = set()
        for path in self.companions:
            try:
                digests.add(path if os.path.islink(path) or is_in_cloud(path) else load(path).digest)
            except ImageError:
                digests.add(path)
        return digests

    @cached_property
    def _attributes(self) -> set[tuple[str, bytes]]:
        return user_attributes(self.id)


class Disk:
    """Looks at files for one run. Threads may share it."""

    def __init__(self, keep: Sequence[str] = (), roots: Iterable[str] = ()) -> None:
        """A symbolic link in one of the `roots` counts as a companion of its file, which must stay where it is."""
        self._keep, self._roots, self._companions = keep, list(roots), Companions()

    @cached_property
    def _links(self) -> dict[str, list[str]]:
        return links_in(self._roots)

    def file(self, id: str, stamp: Stamp | None, content: Content, metadata: Any) -> File:
        """A path that has become a symbolic link has no file: the link may lead to the very file that is to go."""
        is_preferred = any(is_within(id, folder) for folder in self._keep)
        with suppress(OSError, ImageError):
            status = file_status(id, follow_symlinks=False) if stamp else None
            if status and stat.S_ISREG(status.st_mode) and load_unchanged(id, stamp, content.digest):
                source = Source(content.digest, id, status.st_size, None, status.st_mtime_ns)  # holds no bytes
                companions = self._companions.of(id) + self._links.get(id, [])
                return File(id, content, metadata, source, status, companions, is_preferred)
        return File(id, content, metadata, None, None, [], is_preferred)


def _is_contained(ours: Any, theirs: Any) -> bool:
    """For JSON values: an object may have further keys, and anything else must be equal."""
    if isinstance(ours, dict) and (isinstance(theirs, dict) or not ours):
        return all(key in theirs and _is_contained(value, theirs[key]) for key, value in ours.items())
    return ours is None or json.dumps(ours, sort_keys=True) == json.dumps(theirs, sort_keys=True)
