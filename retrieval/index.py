"""The index that users hold."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

from retrieval.errors import ArgumentError, RetrievalError
from retrieval.images import Picture, Source, load
from retrieval.indexing import edits
from retrieval.indexing.additions import Request, add_all, check_metadata
from retrieval.indexing.intake import Intake, hold, path_of, upkeep_steps
from retrieval.indexing.library import Library
from retrieval.indexing.records import Record, read_info, read_records
from retrieval.indexing.reports import Progress, SyncReport
from retrieval.indexing.sync import Sync
from retrieval.parallel import count_workers, ordered_map
from retrieval.paths import AnyPath, as_prefix, canonical
from retrieval.results import Effort, Hits
from retrieval.store import Store

if TYPE_CHECKING:
    from retrieval.extraction.extractor import Extractor
    from retrieval.search.selection import Selector


class Index:
    """A searchable collection of pictures, kept in a folder.

    Threads may share one, and any number of processes may read and write the same folder. Every change is durable
    and searchable when its call returns. Wherever an id is taken, a file's path may be spelled in any way.
    """

    def __init__(
        self, path: AnyPath = "index_data", *, readonly: bool = False, create: bool = True, workers: int | None = None
    ) -> None:
        """Open the index in a folder, making it if it is missing, unless `readonly` or not `create`.

        `workers` is the number of threads for calls on many pictures; by default, one per core.
        """
        self.workers = count_workers(workers)
        if create and not readonly and not Store.exists(path):
            from retrieval.extraction import shipped_model

            self._store = Store.create(path, shipped_model())
        else:
            self._store = Store(path, readonly=readonly)
        self._loaded_extractor: Extractor | None = None
        self._selector: Selector | None = None

    @classmethod
    def train(
        cls, path: AnyPath, pictures: Sequence[Picture], *, workers: int | None = None, progress: Progress | None = None
    ) -> Self:
        """Make a new, empty index with a forest trained on a sample of these pictures in place of the shipped one."""
        if Store.exists(path):
            raise ArgumentError(f"training needs a new index, and {os.fspath(path)} holds one; choose another folder")
        from retrieval.extraction.training import train_model

        Store.create(path, train_model(pictures, progress=progress)).close()
        return cls(path, workers=workers)

    @classmethod
    def like(cls, other: Index, path: AnyPath) -> Self:
        """Open an index, making it with the other's forest if it is missing, so that the two can be merged."""
        Store.create(path, other._store.model()).close()
        return cls(path, workers=other.workers)

    @property
    def path(self) -> Path:
        return self._store.path

    @property
    def readonly(self) -> bool:
        return self._store.readonly

    @property
    def version(self) -> Hashable:
        """A value that changes with every commit, from any process: a key for caches of answers."""
        with self._store.snapshot() as snapshot:
            return snapshot.version

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Index({str(self.path)!r}, readonly={self.readonly})"

    def sync(
        self,
        *paths: AnyPath | Iterable[AnyPath],
        exclude: str | Iterable[str] = (),
        reset_excludes: bool = False,
        prune: bool = False,
        progress: Progress | None = None,
    ) -> SyncReport:
        """Make the index agree with these folders or files; with none, with all that were synced before.

        `exclude` patterns are remembered until `reset_excludes`. A folder that seems to be on an absent drive keeps
        its entries, unless it is named with `prune`. `progress(done, total)` is called after each commit.
        """
        named = list(dict.fromkeys(map(canonical, _flatten(paths))))
        if paths and not named:  # an empty list, as from a glob that matched nothing, does not mean "everything"
            return SyncReport()
        sync = Sync(self._store, Intake(self._store, self._extractor))
        sync.survey(named, [exclude] if isinstance(exclude, str) else list(exclude), reset_excludes, prune)
        return sync.apply(self.workers, progress or (lambda done, total: None))

    def add(self, picture: Picture, id: str | None = None, metadata: Any = None, *, thumbnail: bool = False) -> str:
        """Put in a picture, replacing any with that id, and give the id: by default its path, or else its hash.

        `metadata` is any JSON value. With `thumbnail`, a small JPEG is kept, for pictures that have no lasting file.
        """
        (outcome,) = self._add([Request(picture, id, metadata, thumbnail)], workers=1)
        if isinstance(outcome, RetrievalError):
            raise outcome
        return outcome

    def add_many(
        self,
        pictures: Iterable[Picture],
        ids: Iterable[str | None] | None = None,
        metadata: Iterable[Any] | None = None,
        *,
        thumbnail: bool = False,
    ) -> list[str | RetrievalError]:
        """`add` on all cores, committing as it goes. Gives, in order, each picture's id or the error that it met."""
        return self._add(
            (Request(hold(p), i, m, thumbnail) for p, i, m in _rows(pictures, ids, metadata)), self.workers
        )

    def query(
        self,
        picture: Picture | None = None,
        *,
        id: AnyPath | None = None,
        top: int = 10,
        candidates: bool = False,
        region: Sequence[float] | None = None,
        under: AnyPath | None = None,
        where: Mapping[str, Any] | None = None,
        skip_self: bool = False,
        effort: Effort = "normal",
    ) -> Hits:
        """The images that show the same thing as a picture, or as the stored image `id`, best first.

        `candidates` adds results that are not verified. `region` is (x, y, width, height) in the query's pixels.
        `under` keeps to a folder, and `where` to images whose metadata has all these values. `skip_self` leaves out
        the query's own file, as asking by `id` always does.
        """
        from retrieval.search.engine import search
        from retrieval.search.options import Options
        from retrieval.search.selection import Selection, Selector

        if (picture is None) == (id is None):
            raise ArgumentError("give either a picture or an id to search with")
        if isinstance(top, bool) or not hasattr(top, "__index__") or top < 1:
            raise ArgumentError(f"top must be a whole number of at least 1, not {top!r}")
        if effort not in get_args(Effort):
            raise ArgumentError(f"effort must be one of {', '.join(get_args(Effort))}, not {effort!r}")
        selection = Selection(None if under is None else canonical(under), {} if where is None else where)
        source = None if picture is None else load(picture)
        extractor = self._extractor()
        self._selector = self._selector or Selector()
        subject: Source | int
        own: str | None
        identical: int | None
        with self._store.snapshot() as snapshot:
            if source is None:
                entry = edits.require(snapshot, id or "")
                subject, own, identical = entry.slot, entry.id, entry.slot
            else:
                subject, own, identical = source, path_of(picture), snapshot.slot_of(source.digest)
            allowed = self._selector.allowed(snapshot, selection)
            skip_own = own is not None and (skip_self or source is None)
            options = Options(
                top=top + skip_own,
                candidates=candidates,
                effort=effort,
                region=region,
                allowed=allowed,
                identical=identical if allowed is None or (identical is not None and allowed[identical]) else None,
            )
            found, warnings = search(snapshot, extractor, subject, options)
            return Hits(islice(selection.name(snapshot, found, own, skip_own), top), warnings)

    def query_many(self, pictures: Iterable[Picture], **options: Any) -> list[Hits | RetrievalError]:
        """`query` on all cores, with its options. Gives, in order, each picture's hits or the error that it met."""

        def attempt(picture: Picture | RetrievalError) -> Hits | RetrievalError:
            try:
                return picture if isinstance(picture, RetrievalError) else self.query(picture, **options)
            except RetrievalError as error:
                return error.with_traceback(None)  # whose frames hold the picture

        return list(ordered_map(attempt, (hold(picture) for (picture,) in _rows(pictures)), self.workers))

    def correspondences(
        self,
        target: AnyPath,
        picture: Picture | None = None,
        *,
        id: AnyPath | None = None,
        region: Sequence[float] | None = None,
    ) -> tuple[list[list[float]], list[list[float]]]:
        """The points of a query, given as to `query`, and those of the image `target`, that agree on one transform."""
        from retrieval.search.compare import compare
        from retrieval.search.subject import Subject

        if (picture is None) == (id is None):
            raise ArgumentError("give either a picture or an id to compare with")
        extractor = self._extractor()
        with self._store.snapshot() as snapshot:
            image = Subject.stored(extractor, snapshot.fingerprint(edits.require(snapshot, target).slot))
            if id is not None:
                subject = Subject.stored(extractor, snapshot.fingerprint(edits.require(snapshot, id).slot), region)
        if picture is not None:
            subject = Subject.read(extractor, load(picture), region)
        _, ours, theirs, agree = compare(subject, image)
        return (ours[agree] + subject.origin).round(2).tolist(), theirs[agree].round(2).tolist()

    def get(self, id: AnyPath, *, exact: bool = False) -> Record | None:
        """What is known of an image, or None. With `exact`, as for a client's id, no path is looked up on disk."""
        with self._store.snapshot() as snapshot:
            entry = snapshot.entry(os.fspath(id)) if exact else edits.find(snapshot, id)
            return Record.read(snapshot, entry) if entry else None

    def records(
        self, *, under: AnyPath | None = None, after: str | None = None, limit: int | None = None
    ) -> Iterator[Record]:
        """The images in the order of their ids. For the next page of `limit`, pass the last one's id as `after`."""
        return read_records(self._store, "" if under is None else as_prefix(canonical(under)), after, limit)

    def follows(self, path: AnyPath) -> bool:
        """Whether a file or folder was synced or is indexed, or holds one that was or is."""
        with self._store.snapshot() as snapshot:
            return Library.load(snapshot).knows(snapshot, canonical(path))

    def thumbnail(self, id: AnyPath) -> bytes | None:
        """The JPEG that `add` was asked to keep, if it was."""
        with self._store.snapshot() as snapshot:
            return snapshot.thumbnail(edits.require(snapshot, id).slot)

    def set_metadata(self, id: AnyPath, metadata: Any) -> None:
        """Replace an image's metadata. That of a file stays with it when it is edited or moved."""
        check_metadata(metadata)
        with self._store.write() as writer:
            entry = edits.require(writer, id)
            writer.put(entry.id, entry.slot, stamp=entry.stamp, synced=entry.synced, metadata=metadata)

    def remove(self, *ids: AnyPath) -> int:
        """Take images out, and give how many there were. Files stay out of later syncs until they are named again.

        A `pathlib.Path` may also be a folder. A string never is, so an id from outside cannot empty the index.
        """
        with self._store.write() as writer:
            removed = edits.remove(writer, ids)
        self._store.upkeep(max_steps=upkeep_steps(removed))
        return removed

    def __len__(self) -> int:
        with self._store.snapshot() as snapshot:
            return len(snapshot)

    def __contains__(self, id: object) -> bool:
        return isinstance(id, str | os.PathLike) and self.get(id) is not None

    def __iter__(self) -> Iterator[str]:
        return (record.id for record in self.records())

    def info(self) -> dict[str, Any]:
        """What `retrieve info --json` prints: path, images, distinct, features, bytes, format and folders."""
        return read_info(self._store)

    def check(self) -> list[str]:
        """Read the whole index, and give a line for each fault: none if it is sound."""
        return self._store.check()

    def compact(self) -> None:
        """Give unused space back, and erase every trace of removed images. Others may have the index open."""
        self._store.compact()

    def relocate(self, old: AnyPath, new: AnyPath) -> int:
        """Follow a folder that has moved, without reading its files, and give the number of images in it."""
        with self._store.write() as writer:
            return edits.relocate(writer, old, new)

    def merge(self, *others: Index | AnyPath) -> int:
        """Copy in images and folders from indexes with the same forest, and count them. Of equal ids, theirs win."""
        with ExitStack() as opened:
            sources = [o if isinstance(o, Index) else opened.enter_context(Index(o, readonly=True)) for o in others]
            return edits.merge(self._store, [source._store for source in sources])

    def _add(self, requests: Iterable[Request], workers: int) -> list[str | RetrievalError]:
        return add_all(self._store, Intake(self._store, self._extractor), requests, workers)

    def _extractor(self) -> Extractor:
        """Made at first use, since it loads numba. Threads that race make one each, which does no harm."""
        if self._loaded_extractor is None:
            from retrieval.extraction.extractor import Extractor

            self._loaded_extractor = Extractor(self._store.model())
        return self._loaded_extractor


def _flatten(paths: Iterable[AnyPath | Iterable[AnyPath]]) -> Iterator[Any]:
    for path in paths:
        yield from path if isinstance(path, Iterable) and not isinstance(path, str | bytes) else [path]


def _rows(pictures: Iterable[Picture], *columns: Iterable[Any] | None) -> Iterator[tuple[Any, ...]]:
    """Each picture with its item of each column, or with None where a whole column is not given."""
    if any(isinstance(column, str | bytes | os.PathLike | dict) for column in (pictures, *columns)):
        raise ArgumentError("give pictures, ids and metadata as lists, with one item for each picture")
    given = [column for column in (pictures, *columns) if column is not None]
    uneven = ArgumentError("there must be as many ids and items of metadata as pictures")
    if len({len(column) for column in given if isinstance(column, Sequence)}) > 1:
        raise uneven
    iterators = [repeat(None) if column is None else iter(column) for column in columns]
    for picture in pictures:
        try:
            yield picture, *[next(iterator) for iterator in iterators]
        except StopIteration:
            raise uneven from None
