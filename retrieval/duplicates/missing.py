"""What a card or an old disk holds alone: every file on it that is not proved spare beside an indexed one."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from retrieval.common.paths import canonical, is_within
from retrieval.duplicates.contents import IndexedContents
from retrieval.duplicates.files import Disk, File
from retrieval.duplicates.proof import Prover
from retrieval.duplicates.work import Work
from retrieval.errors import ImageError, PathError
from retrieval.images import Picture, Source, holds_parts, kind_of_file, load
from retrieval.indexing.reports import Progress
from retrieval.store import Content, Store
from retrieval.store.stamps import take_stamp
from retrieval.store.verdicts import Verdicts
from retrieval.verification.differences import Difference, in_order

FOLDER_CACHES = frozenset({".DS_Store", "Thumbs.db", "desktop.ini"})  # the only files that go unlisted


@dataclass(frozen=True)
class Missing:
    """A file that the indexed ones do not make spare."""

    path: str
    reason: Literal["absent", "differs", "unhandled", "unreadable"]
    nearest: str | None = None  # for "differs": the indexed file that comes closest
    differences: list[Difference] = field(default_factory=list)
    error: str | None = None  # for "unreadable"

    def to_json(self) -> dict[str, Any]:
        """The fields as `json.dumps` takes them."""
        return asdict(self)


def find_missing(
    store: Store,
    verdicts: Verdicts,
    paths: Sequence[str],
    pictures: Mapping[str, Picture],
    under: str | None,
    workers: int,
    progress: Progress | None,
) -> list[Missing]:
    for path in paths:
        if not os.path.lexists(path):
            raise PathError.missing(path)
    listed = [*(item for path in paths for item in _every_file(path)), *pictures]
    indexed, cards = IndexedContents(store, under), [canonical(path) for path in paths]
    work = Work(workers, progress, len(listed), stages=1)
    prover = Prover(verdicts, work.check_in)

    def likely(file: File, source: Source) -> Iterator[bytes]:
        """Its own bytes first, which spares decoding."""
        if source.digest in indexed.contents:
            yield source.digest
        if not file.content.is_container:
            yield from indexed.like(source)

    def look_for(name: str, source: Source) -> Missing | None:
        file, tried = _as_file(indexed.disk, source), []
        for other in (other for digest in likely(file, source) for other in indexed.files([digest])):
            # What lies on the card itself, under any path, goes when the card is formatted.
            is_itself = other.inode == file.inode and other.status is not None and other.status.st_nlink == 1
            if is_itself or any(is_within(other.id, card) for card in cards):
                continue
            if prover.holds(other, file):
                if not other.is_intact():
                    return Missing(name, "differs", other.id, ["unavailable"])
                return None
            tried.append(other)
        if not tried:
            return Missing(name, "absent")
        return Missing(name, "differs", tried[0].id, in_order(prover.differences(tried[0], file)))

    def attempt(item: str | Missing) -> Missing | None:
        if isinstance(item, Missing):
            return item
        try:
            if item in pictures or kind_of_file(item):
                return look_for(item, load(pictures.get(item, item)))
            return Missing(item, "unhandled")
        except ImageError as error:
            return Missing(item, "unreadable", error=str(error))

    return list(filter(None, work.map(attempt, listed)))


def _as_file(disk: Disk, source: Source) -> File:
    """As an entry with these bytes would be. A proof does not need its width and height."""
    content = Content(source.digest, source.size, parts=0 if holds_parts(source) else None)
    if source.path is None:
        return File("", content, None, source, None, [], False)
    path = canonical(source.path)
    return disk.file(path, take_stamp(path), content, None)


def _every_file(path: str) -> Iterator[str | Missing]:
    """Hidden ones too. A link to a folder is listed and not followed."""
    if not os.path.isdir(path):
        yield path
        return
    errors: list[OSError] = []
    for parent, folders, files in os.walk(path, onerror=errors.append):
        folders.sort()
        yield from (os.path.join(parent, name) for name in sorted(files) if name not in FOLDER_CACHES)
        links = filter(os.path.islink, (os.path.join(parent, name) for name in folders))
        yield from (Missing(link, "unhandled") for link in links)
    yield from (Missing(error.filename, "unreadable", error=f"cannot list it: {error.strerror}") for error in errors)
