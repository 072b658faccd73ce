"""The index that users hold."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from retrieval.common.arguments import as_count, checked, zip_pictures
from retrieval.common.merge_patch import merge_patch
from retrieval.common.paths import AnyPath, canonical, canonical_paths, each_path
from retrieval.duplicates.cleaning import Cleaning
from retrieval.duplicates.dismissals import copy_dismissals
from retrieval.errors import ArgumentError, RetrievalError
from retrieval.extraction import shipped_model
from retrieval.images import Picture
from retrieval.indexing import edits
from retrieval.indexing.additions import AddRequest, add_all, copy_metadata, warn_of_problems
from retrieval.indexing.intake import Intake, extract, upkeep_steps
from retrieval.indexing.library import Library
from retrieval.indexing.moves import set_metadata
from retrieval.indexing.records import Record, page_through, read_info, read_page
from retrieval.indexing.reports import Progress, SyncProgress, SyncReport, no_progress
from retrieval.indexing.rules import as_kinds
from retrieval.indexing.sync import follow, sync
from retrieval.search import lookup
from retrieval.search.corpus import Answering, Corpus
from retrieval.search.results import Hits
from retrieval.search.searchable import Result, Searchable
from retrieval.search.selection import Selection
from retrieval.store import Store

if TYPE_CHECKING:
    from retrieval.catalogue.adding import CatalogueReport
    from retrieval.cluster.connection import AnyCluster
    from retrieval.pairwise.pairs import Pairs


@checked
class Index(Searchable, Cleaning):
    """A searchable collection of pictures, kept in a folder.

    Threads may share one, and any number of processes may read and write the same folder. Every change is durable
    and searchable when its call returns. Wherever an id is taken, a file's path may be spelled in any way.
    """

    def __init__(
        self, path: AnyPath = "index_data", *, readonly: bool = False, create: bool = True, workers: int | None = None
    ) -> None:
        """Open the index in a folder, making it if that is missing or empty, unless `readonly` or not `create`.

        `workers` is the number of threads for calls on many pictures; by default, one per core.
        """
        super().__init__(workers)
        if create and not readonly and not Store.exists(path):
            self._store = Store.create(path, shipped_model())
        else:
            self._store = Store(path, readonly=readonly)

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
    def paths(self) -> list[Path]:
        """As for `Shards`."""
        return [self.path]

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

    def __repr__(self) -> str:
        return f"Index({str(self.path)!r}, readonly={self.readonly})"

    def sync(
        self,
        *paths: AnyPath | Iterable[AnyPath],
        exclude: AnyPath | Iterable[AnyPath] = (),
        reset_excludes: bool = False,
        only: str | Iterable[str] | None = None,
        prune: bool = False,
        cluster: AnyCluster | None = None,
        progress: SyncProgress | None = None,
    ) -> SyncReport:
        """Make the index agree with these folders or files; with none, with all that were synced before.

        `exclude` patterns are remembered until `reset_excludes`, and so are the kinds of file that `only` names. A
        folder that seems to be on an absent drive keeps its entries, unless it is named with `prune`.
        `progress(done, total)` is called after each commit, and several times a second inside a long file.
        With `cluster`, a Dask scheduler's address, a cluster or a client, its workers extract the features.
        """
        named = canonical_paths(paths)
        if paths and not named:  # an empty list, as from a glob that matched nothing, does not mean "everything"
            return SyncReport()
        if prune and not named:
            raise ArgumentError("pruning needs the path of the folder whose missing files are to be dropped")
        with self._following(named, exclude, reset_excludes, only, cluster) as intake:
            return sync(intake, named, progress or no_progress, prune=prune)

    def watch(
        self,
        *paths: AnyPath | Iterable[AnyPath],
        exclude: AnyPath | Iterable[AnyPath] = (),
        reset_excludes: bool = False,
        only: str | Iterable[str] | None = None,
        cluster: AnyCluster | None = None,
        progress: SyncProgress | None = None,
        stop: threading.Event | None = None,
    ) -> Generator[SyncReport, None, None]:
        """`sync` now and after each change on disk, yielding each pass's report, until `stop` is set.

        A report's counts are those of its pass; `skipped`, `offline` and `need_video` are all that hold at the time.
        """
        from retrieval.indexing.watch import watch  # watchfiles takes 50 ms to import

        named = canonical_paths(paths)
        if named or not paths:
            with self._following(named, exclude, reset_excludes, only, cluster) as intake:
                yield from watch(intake, named, progress or no_progress, stop or threading.Event())

    def add(
        self,
        picture: Picture,
        id: str | None = None,
        metadata: Any = None,
        *,
        thumbnail: bool = False,
        keep_metadata: bool = False,
    ) -> str:
        """Put in a picture, replacing any with that id, and give the id: by default its path, or else its hash.

        `metadata` is any JSON value. With `thumbnail`, a small JPEG is kept, for pictures that have no lasting file.
        With `keep_metadata` and no `metadata`, the id keeps what it had. A picture that is damaged or has no features
        is added with a PictureWarning.
        """
        (outcome,) = self._add([AddRequest(picture, id, metadata, thumbnail, keep_metadata)], workers=1)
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
        keep_metadata: bool = False,
    ) -> list[str | RetrievalError]:
        """`add` on all cores, committing as it goes. Gives, in order, each picture's id or the error that it met."""
        requests = (AddRequest(p, i, m, thumbnail, keep_metadata) for p, i, m in zip_pictures(pictures, ids, metadata))
        return self._add(requests, self.workers)

    def add_csv(
        self, path: AnyPath, *, thumbnail: bool = True, progress: Progress | None = None, **options: Any
    ) -> CatalogueReport:
        """Add a catalogue: a column `image` of paths from the file's folder, optionally `id`, and the metadata.

        Bad rows are skipped and reported. `options` are those of `retrieve add`: image_column, id_column, text,
        decimal and encoding. With `thumbnail`, a small JPEG is kept for each row that has an id.
        """
        from retrieval.catalogue.adding import add_catalogue
        from retrieval.catalogue.reading import read_catalogue

        return add_catalogue(self._intake(self.workers), read_catalogue(path, **options), thumbnail, progress)

    def pairs(
        self,
        top: int = 20,
        *,
        candidates: bool = False,
        root: AnyPath | None = None,
        all_names: bool = False,
        progress: Progress | None = None,
    ) -> Pairs:
        """Each image with its `top` verified neighbours, for structure from motion. `candidates` fills up with others.

        Only images in `root` take part; by default it is the innermost folder that holds them all. `all_names` keeps
        those whose names COLMAP's pair lists cannot hold.
        """
        from retrieval.pairwise.pairs import IndexedImage, find_pairs, name_images

        top, folder = as_count(top, "top"), None if root is None else canonical(root)
        plain = (record for record in self.records() if record.parts is None)
        images = {r.id: IndexedImage(bytes.fromhex(r.digest), r.features, bool(r.path)) for r in plain}
        named = name_images(images, [synced["path"] for synced in self.info()["folders"]], folder)
        return find_pairs(
            self._store,
            self._extractor(),
            *named,
            top=top,
            candidates=candidates,
            all_names=all_names,
            workers=self.workers,
            progress=progress,
        )

    def get(self, id: AnyPath, *, exact: bool = False) -> Record | None:
        """What is known of an image, or None. With `exact`, as for a client's id, no path is looked up on disk."""
        with self._store.snapshot() as snapshot:
            entry = snapshot.entry(os.fspath(id)) if exact else lookup.find(snapshot, id)
            return Record.read(snapshot, entry) if entry else None

    def records(
        self,
        *,
        under: AnyPath | None = None,
        where: Mapping[str, Any] | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Iterator[Record]:
        """The images in the order of their ids. For the next page of `limit`, pass the last one's id as `after`."""
        selection = Selection.parse(under, where)

        def read(after: str | None, limit: int) -> list[Record]:
            with self._store.snapshot() as snapshot:
                return read_page(snapshot, selection, after, limit)

        return page_through(read, after, limit)

    def ids(self) -> list[str]:
        """All ids of one moment, sorted, at a fraction of the cost of `records`."""
        with self._store.snapshot() as snapshot:
            return sorted(snapshot.ids())

    def follows(self, path: AnyPath) -> bool:
        """Whether a file or folder was synced or is indexed, or holds one that was or is."""
        with self._store.snapshot() as snapshot:
            return Library.load(snapshot).knows(snapshot, canonical(path))

    def set_metadata(self, id: AnyPath, metadata: Any) -> None:
        """Replace an image's metadata. That of a file stays with it when it is edited or moved."""
        metadata = copy_metadata(metadata)
        with self._store.write() as writer:
            set_metadata(writer, lookup.require(writer, id), metadata)

    def patch_metadata(self, id: AnyPath, patch: Any) -> None:
        """Merge a JSON value into an image's metadata in one commit, as in RFC 7396: None removes a key."""
        patch = copy_metadata(patch)
        with self._store.write() as writer:
            entry = lookup.require(writer, id)
            set_metadata(writer, entry, copy_metadata(merge_patch(entry.metadata, patch)))

    def remove(
        self, *ids: AnyPath | Iterable[AnyPath], where: Mapping[str, Any] | None = None, under: AnyPath | None = None
    ) -> int:
        """Take images out, and give how many there were. Files stay out of later syncs until they are named again.

        A `pathlib.Path` may also be a folder. A string never is, so an id from outside cannot empty the index.
        In place of ids, `where` removes what `records` lists for it and `under`. It must hold a condition.
        """
        names, selection = list(each_path(ids)), Selection.parse(under, where)
        if (where is not None or under is not None) and (ids or not selection.conditions):
            raise ArgumentError("to remove by filter, give where with at least one condition, and no ids")
        with self._store.write() as writer:
            if selection.conditions:
                from retrieval.search.filtering import first_ids

                with self._store.snapshot() as snapshot:  # the writer's own state, since it holds the lock
                    names += first_ids(snapshot, selection, None, len(snapshot))
            removed = edits.remove(writer, names)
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
        """What `retrieve info --json` prints."""
        return read_info(self._store)

    def check(self) -> list[str]:
        """Read the whole index, and give a line for each fault: none if it is sound."""
        return self._store.check()

    def compact(self) -> None:
        """Give unused space back, and erase every trace of removed images. Others may have the index open."""
        self._store.compact()
        self._verdicts.erase()

    def backup(self, path: AnyPath) -> None:
        """Copy one state of the index to a missing or empty folder, while others read and write."""
        self._store.backup(canonical(path))

    def relocate(self, old: AnyPath, new: AnyPath) -> int:
        """Follow a folder that has moved, without reading its files, and give the number of images in it."""
        with self._store.write() as writer:
            return edits.relocate(writer, old, new)

    def merge(self, *others: Index | AnyPath) -> int:
        """Copy in images and folders from indexes with the same forest, and count them. Of equal ids, theirs win."""
        with ExitStack() as opened:
            sources = [o if isinstance(o, Index) else opened.enter_context(Index(o, readonly=True)) for o in others]
            merged = edits.merge(self._store, stores := [source._store for source in sources])
            copy_dismissals(stores, self._store)
            return merged

    def _add(self, requests: Iterable[AddRequest], workers: int) -> list[str | RetrievalError]:
        outcomes = add_all(self._intake(workers), requests)
        warn_of_problems(self._store, outcomes)
        return outcomes

    def _intake(self, workers: int) -> Intake:
        return Intake(self._store, lambda picture: extract(self._extractor, picture), workers)

    @contextmanager
    def _following(
        self,
        paths: list[str],
        exclude: AnyPath | Iterable[AnyPath],
        reset_excludes: bool,
        only: str | Iterable[str] | None,
        cluster: AnyCluster | None,
    ) -> Iterator[Intake]:
        """Remember these roots and their options, and give what extracts their pictures."""
        patterns, kinds = list(map(os.fsdecode, each_path([exclude]))), as_kinds(only)
        with ExitStack() as opened:
            intake = self._intake(self.workers)
            if cluster is not None:
                from retrieval.cluster.connection import Connection
                from retrieval.cluster.intake import ClusterIntake

                intake = ClusterIntake(self._store, opened.enter_context(Connection(cluster)), self.workers)
            follow(self._store, paths, patterns, reset_excludes, kinds)
            yield intake

    def _model(self) -> bytes:
        return self._store.model()

    def _read(self, reading: Callable[[Corpus], Result]) -> Result:
        with self._store.snapshot() as snapshot:
            return reading(snapshot)

    def _answer(self, selection: Selection, answering: Answering) -> Hits:
        from retrieval.search.filtering import allowed_slots

        with self._store.snapshot() as snapshot:
            return answering(snapshot, allowed_slots(snapshot, selection))
