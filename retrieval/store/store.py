"""An open index folder."""

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self, TypeVar

from retrieval.errors import ArgumentError, MissingIndexError, ReadOnlyError, StoreError
from retrieval.store import building, copying, environment, folder, layout
from retrieval.store.environment import Environment
from retrieval.store.reader import Reader, read_format
from retrieval.store.snapshot import Snapshot
from retrieval.store.transaction import Transaction
from retrieval.store.writer import Writer

Result = TypeVar("Result")


class Store:
    """Threads may share it, and it survives a fork. It follows the index when another process compacts it."""

    def __init__(self, path: str | os.PathLike[str], *, readonly: bool = False) -> None:
        """Open an index; MissingIndexError if the folder holds none."""
        self.path = Path(path).absolute()
        self.readonly = readonly
        self._environment: Environment | None = None
        self._generation = 0, self.path
        self._model_digest: bytes | None = None
        self._closed = False
        if folder.current_generation(self.path):
            folder.refuse_network(self.path)
        self.snapshot().close()

    @staticmethod
    def exists(path: str | os.PathLike[str]) -> bool:
        """False for a missing or empty folder; an error for one that holds something else."""
        return folder.holds_index(Path(path))

    @classmethod
    def create(cls, path: str | os.PathLike[str], model: bytes) -> Self:
        """Make an index and open it. If one is there, as when another process won the race, open that."""
        path = Path(path).absolute()
        try:
            if not cls.exists(path):
                folder.refuse_network(path)
                building.write_index(path, building.first_records(model), len(model))
        except StoreError:
            if not cls.exists(path):
                raise
        return cls(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Snapshots that are open stay usable."""
        with environment.lock:
            self._closed = True
            self._hold(None)

    def model(self) -> bytes:
        with self.snapshot() as snapshot:
            return snapshot.transaction.view(layout.MODEL).tobytes()

    def disk_bytes(self) -> int:
        with self.snapshot() as snapshot:
            return snapshot.transaction.used_bytes()

    def snapshot(self) -> Snapshot:
        """The latest committed state."""
        return self._begin(False, Snapshot)

    @contextmanager
    def write(self) -> Iterator[Writer]:
        """Wait for the write lock, and commit when the block ends."""
        with self._write() as (_, writer):
            yield writer

    def upkeep(self, *, bulk: bool = False, max_steps: int | None = None) -> None:
        """Sort and merge what is due; with nothing due it costs microseconds. Call it after every commit.

        During a long run pass `bulk`, which merges lazily, and leave it out at the end. `max_steps` bounds the wait
        (a step takes tens of milliseconds) and leaves the rest to later calls.
        """
        for done in itertools.islice(itertools.count(), max_steps):
            with self.snapshot() as snapshot:
                manifest = snapshot.manifest
                merge = manifest.merge_due(bulk)
                # The merge that ends a run takes the tail along, which would cost every probe a second look.
                is_last = merge is not None and not (bulk or done or max_steps)
                sort = manifest.tail_is_due(is_last) and not manifest.is_merging()
                if not (sort or merge):
                    return
                from retrieval.store import merging

                step = merging.merge_next_cells(snapshot, *merge) if merge and not sort else merging.sort_tail(snapshot)
            with self._write() as (current, writer):
                if current is snapshot.environment and writer.manifest.shape() == manifest.shape():
                    step.apply(writer)

    def check(self) -> list[str]:
        """Read everything: a line per fault, none if the index is sound."""
        from retrieval.store.checking import find_faults

        while True:
            with self.snapshot() as snapshot:
                try:
                    return find_faults(snapshot)
                except FileNotFoundError:  # compacted meanwhile
                    continue

    def compact(self) -> None:
        """Build the index anew from what is live, and switch to it. Readers carry on; writers wait."""
        with self.write() as old, folder.scratch(self.path) as scratch:
            number = folder.current_generation(self.path)
            with Store.create(scratch, old.transaction.view(layout.MODEL).tobytes()) as new:
                with new.write() as writer:
                    for key, value in old.transaction.items(layout.SETTINGS):
                        writer.transaction.put(key, value)
                    for key, _ in old.transaction.items(layout.TOMBSTONES):
                        writer.add_tombstone_key(key)
                new._copy_images(old)
            folder.publish(folder.generation_path(scratch, 1), self.path, number + 1)
        with self.write():  # lets go of the old generation, and sweeps it away
            pass

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copy the latest state to a missing or empty folder. Readers and writers carry on."""
        path = Path(path).absolute()
        if self.exists(path):
            raise ArgumentError(f"{path} holds an index already: back up to a new folder, then delete the old one.")
        if any(parent.exists() and parent.samefile(self.path) for parent in path.resolve().parents):
            raise ArgumentError(f"{path} lies inside the index's own folder, and would be lost with it: name another.")
        with self.snapshot() as snapshot:

            def records() -> Iterator[tuple[bytes, bytes]]:
                for key in snapshot.transaction.keys(b""):
                    if not key.startswith(layout.CHANGED_IDS):  # it names removed ids, and only open readers need it
                        yield key, snapshot.transaction.view(key).tobytes()
                snapshot.close()  # an error here must come before the copy becomes an index

            size = snapshot.transaction.used_bytes()
            building.write_index(path, records(), size)

    def require_mergeable(self, other: "Store") -> None:
        if other._model_digest != self._model_digest:
            raise StoreError(
                f"The indexes in {self.path} and {other.path} have different forests: index the images again instead."
            )
        if self.path.samefile(other.path):
            raise ArgumentError(f"{other.path} is the index itself: name another one to merge into it.")

    def merge(self, other: "Store") -> int:
        """Copy another index's images, and give their number. On the same id, the other's entry wins.

        Its tombstones are copied too, except for ids that are here. Its settings are not.
        """
        self.require_mergeable(other)
        with other.snapshot() as source:
            self._copy_images(source)
            with self.write() as writer:
                if writer.tombstone_count():
                    for id in source.ids():
                        writer.remove_tombstone(id)
                if source.tombstone_count():
                    present = set(map(layout.tombstone_key, writer.ids()))
                    for key, _ in source.transaction.items(layout.TOMBSTONES):
                        if key not in present:
                            writer.add_tombstone_key(key)
            return len(source)

    def _copy_images(self, source: Reader) -> None:
        for pieces in copying.plan_commits(source):
            with self.write() as writer:
                for piece in pieces:
                    copying.copy_piece(source, piece, writer)
            self.upkeep(bulk=True)
        self.upkeep()

    @contextmanager
    def _write(self) -> Iterator[tuple[Environment, Writer]]:
        if self.readonly:
            raise ReadOnlyError(f"The index in {self.path} is open for reading only: open it without `readonly`.")
        current, writer = self._begin(True, lambda current, transaction: (current, Writer(transaction)))
        try:
            yield current, writer
            writer.commit()
        except StoreError:
            current.failed = True
            raise
        finally:
            current.end(writer.transaction)
            current.release()

    def _begin(self, write: bool, make: Callable[[Environment, Transaction], Result]) -> Result:
        """Begin a transaction in the current generation. What `make` gives must end it and release its environment."""
        while True:
            number = folder.current_generation(self.path)
            if not number:
                raise MissingIndexError(f"There is no index in {self.path}: make one with `retrieve index FOLDER`.")
            current = transaction = None
            try:
                current = self._acquire(number)
                transaction = current.begin(write)
                self._adopt(current, transaction)
                if write:
                    if folder.current_generation(self.path) != number:
                        raise StoreError("The index was compacted while this writer waited.")
                    folder.sweep(self.path, number)
                return make(current, transaction)
            except BaseException as error:
                if current is not None:
                    if transaction is not None:
                        current.end(transaction)
                    current.release()
                if not isinstance(error, StoreError) or folder.current_generation(self.path) == number:
                    raise

    def _acquire(self, number: int) -> Environment:
        with environment.lock:
            if self._closed:
                raise StoreError(f"The index in {self.path} has been closed: open it again.")
            if self._generation[0] != number:
                self._generation = number, folder.generation_path(self.path, number)
            return environment.acquire(self._generation[1], self.readonly)

    def _adopt(self, current: Environment, transaction: Transaction) -> None:
        """Keep a generation open between transactions, once it has proved to be of a known format and this model."""
        if current is self._environment and "adopted" in current.cache:
            return
        read_format(transaction)
        digest = transaction.view(layout.MODEL_DIGEST).tobytes()
        if self._model_digest not in (None, digest):
            raise StoreError(f"The index in {self.path} was replaced by one with another forest: open it again.")
        self._model_digest = current.cache["adopted"] = digest
        with environment.lock:
            if not self._closed:
                self._hold(current)

    def _hold(self, current: Environment | None) -> None:
        previous, self._environment = self._environment, current
        if current is not None:
            current.users += 1
        if previous is not None:
            previous.release()
