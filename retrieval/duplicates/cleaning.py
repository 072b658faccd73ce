"""The calls of an `Index` that find duplicates and clean them up."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from retrieval.common.paths import AnyPath, canonical, each_path
from retrieval.duplicates import dismissals, trash
from retrieval.duplicates.finding import find_duplicates
from retrieval.duplicates.groups import Group, Mode
from retrieval.duplicates.missing import Missing, find_missing
from retrieval.duplicates.proof import Prover
from retrieval.duplicates.trash import CleanReport
from retrieval.errors import ArgumentError, RetrievalError
from retrieval.images import Picture
from retrieval.indexing.reports import Progress
from retrieval.search.lookup import require
from retrieval.store import Store
from retrieval.store.verdicts import Verdicts

if TYPE_CHECKING:
    from retrieval.extraction.extractor import Extractor
    from retrieval.verification.pixels import Changes


class Cleaning(ABC):
    _store: Store
    workers: int

    def duplicates(
        self,
        mode: Mode = "spare",
        *,
        under: AnyPath | None = None,
        keep: AnyPath | Iterable[AnyPath] = (),
        progress: Progress | None = None,
    ) -> list[Group]:
        """Groups of a file to keep and those that are proved to add nothing to it. Files in a `keep` folder come first.

        `mode` may narrow that to "identical" bytes, or widen it to edited "copies" or other "views", to look through.
        """
        within, kept = None if under is None else canonical(under), list(map(canonical, each_path([keep])))
        return find_duplicates(self._store, self._extractor, self._verdicts, mode, within, kept, self.workers, progress)

    def dismiss(self, *ids: AnyPath | Iterable[AnyPath]) -> None:
        """Never group these files with each other again."""
        with self._store.write() as writer:
            dismissals.dismiss(writer, list(each_path(ids)))

    def differences(self, first: AnyPath, second: AnyPath) -> Changes:
        """How and where the pixels of two indexed pictures differ."""
        from retrieval.duplicates.changes import between_entries

        return between_entries(self._store, self._extractor(), first, second)

    def missing(
        self,
        *paths: AnyPath | Iterable[AnyPath],
        pictures: Mapping[str, Picture] | None = None,
        under: AnyPath | None = None,
        progress: Progress | None = None,
    ) -> list[Missing]:
        """Every file in these folders, and each of these named `pictures`, that no indexed file makes spare."""
        folders, within = list(map(os.fsdecode, each_path(paths))), None if under is None else canonical(under)
        if not (folders or pictures):  # an empty answer would say that nothing is missing
            raise ArgumentError("name a folder or a file to look for")
        return find_missing(self._store, self._verdicts, folders, pictures or {}, within, self.workers, progress)

    def clean(
        self,
        *,
        under: AnyPath | None = None,
        keep: AnyPath | Iterable[AnyPath] = (),
        groups: Iterable[Group] | None = None,
        progress: Progress | None = None,
    ) -> CleanReport:
        """Move spare files to the trash: all that `duplicates` lists, or those of `groups`, each proved again."""
        if groups is None:
            groups = self.duplicates(under=under, keep=keep)
        elif under is not None or keep != ():
            raise ArgumentError("give either groups, or the folders to find them in")
        pairs = [(group.images[0].id, member.id) for group in groups for member in group.images if member.spare]
        return trash.move_to_trash(self._store, pairs, Prover(self._verdicts).holds, progress)

    def discard(self, choices: Mapping[str, str], *, progress: Progress | None = None) -> CleanReport:
        """As `clean`, without a proof, for a person's choice: from each id that is to go, to the one kept for it."""
        with self._store.snapshot() as snapshot:
            pairs = [(require(snapshot, kept).id, require(snapshot, id).id) for id, kept in choices.items()]
        return trash.move_to_trash(self._store, pairs, lambda keeper, file: True, progress)

    def last_clean(self) -> CleanReport | None:
        """What `undo_clean` would put back, or None if there is no run to undo."""
        with self._store.snapshot() as snapshot:
            return found.in_trash if (found := trash.last_clean(snapshot)) else None

    def undo_clean(self) -> CleanReport:
        """Put back the files of the last `clean` or `discard`, with their entries. Again, it undoes the run before."""
        return trash.undo_last(self._store, self.add_many)

    @cached_property
    def _verdicts(self) -> Verdicts:
        return Verdicts(self._store.path, self._store.readonly)

    @abstractmethod
    def add_many(self, pictures: Iterable[Picture]) -> list[str | RetrievalError]: ...

    @abstractmethod
    def _extractor(self) -> Extractor: ...
