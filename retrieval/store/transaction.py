"""An LMDB transaction whose values carry checksums, whose errors are ours, and which threads may share."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

import lmdb

from retrieval.errors import DamagedIndexError, StoreError
from retrieval.store import database as databases
from retrieval.store.database import Database
from retrieval.store.locks import ByteLocks
from retrieval.store.pages import tree_faults

Result = TypeVar("Result")

CHECKSUM_BYTES = 4
_RESIDUE = 0x2144DF1C  # the CRC-32 of anything followed by its own CRC-32
_MAX_KEY_BYTES = 511
_PAGE_ROWS = 1024  # a scan holds the lock, and copies, this many at a time
_DAMAGE = (
    lmdb.CorruptedError,
    lmdb.PageNotFoundError,
    lmdb.InvalidError,
    lmdb.VersionMismatchError,
    lmdb.IncompatibleError,
    lmdb.CursorFullError,
    lmdb.BadTxnError,
    lmdb.BadValsizeError,  # no key that the store makes is too long
)


def damaged(path: Path, fault: str) -> DamagedIndexError:
    return DamagedIndexError(
        f"The index in {path.parent} is damaged ({fault}): restore a backup, or move it away and index again."
    )


def translated(path: Path, error: lmdb.Error | OSError) -> StoreError:
    if isinstance(error, _DAMAGE):
        return damaged(path, str(error))
    if isinstance(error, lmdb.MapFullError | lmdb.MapResizedError | lmdb.MemoryError):
        return StoreError(f"The index in {path.parent} needs more address space: raise `ulimit -v` and try again.")
    cause = error.strerror if isinstance(error, OSError) else error
    return StoreError(
        f"Cannot use the index in {path.parent} ({cause}): check its permissions, and that its disk is there with room."
    )


def seal(key: bytes, value: bytes) -> bytes:
    """The value as it is stored. Its checksum covers the key too."""
    return value + crc32(value, crc32(key)).to_bytes(CHECKSUM_BYTES, "little")


def is_intact(key: bytes, stored: bytes | bytearray | memoryview) -> bool:
    return crc32(stored, crc32(key)) == _RESIDUE


class Transaction:
    """No LMDB object outlives a call here, so that a forked child can drop the handle without aborting it."""

    def __init__(self, path: Path, writes: bool, restart: Callable[["Transaction", int], None]) -> None:
        """`restart(self, room)` begins it again in a map with that much room."""
        self.path = path
        self.writes = writes
        self.thread = threading.get_ident()
        self.lock = threading.Lock()
        self.id = 0
        self.cache: dict[Any, Any] = {}  # its environment's
        self._handle: Any = None
        self._turn: ByteLocks | None = None
        self._restart = restart
        self._changes: list[Callable[[Any], Any]] = []  # to repeat if the map fills up

    @property
    def is_open(self) -> bool:
        return self._handle is not None

    def wait_for_turn(self, database: Database) -> None:
        self._turn = database.wait_for_turn()

    def begin(self, database: Database, cache: dict[Any, Any]) -> None:
        self._database, self.cache, self._handle = database, cache, database.begin(self.writes)
        self.id = self._handle.id()

    def commit(self) -> None:
        self._change(lambda handle: handle.commit())

    def abort(self) -> None:
        with self.lock:
            if self._handle is not None:
                self._handle.abort()
            self.disown()

    def disown(self) -> None:
        """In a forked child, the binding frees an inherited handle without touching the parent's row as a reader."""
        self._handle, self._changes = None, []
        if self._turn is not None:
            self._turn.close()

    def is_overtaken(self) -> bool:
        """Whether writers may have reused the pages under this reader."""
        return self.is_open and self._call(lambda _: self._database.overtook(self.id))

    def used_bytes(self) -> int:
        return self._call(lambda _: self._database.used_bytes())

    def require_open(self) -> None:
        if self._handle is None:
            raise StoreError("This view of the index has ended: take a new one.")

    def _call(self, operation: Callable[[Any], Result]) -> Result:
        """A fork waits for the lock: one in the middle of a call would leave the child unable to close LMDB."""
        with self.lock:
            self.require_open()
            try:
                return operation(self._handle)
            except lmdb.Error as error:
                raise translated(self.path, error) from error

    def _change(self, operation: Callable[[Any], Result]) -> Result:
        """Where maps are tight, a write that fills its map starts over in a larger one. It keeps its turn meanwhile."""
        if not databases.FILE_IS_MAP:
            return self._call(operation)
        self._changes.append(operation)
        pending = [operation]
        while True:
            try:
                return [self._call(change) for change in pending][-1]
            except StoreError as error:
                if not isinstance(error.__cause__, lmdb.MapFullError):
                    raise
            room, pending = self._database.map_bytes - self._database.used_bytes(), self._changes
            with self.lock:
                self._handle.abort()
                self._handle = None
            try:
                self._restart(self, 2 * room + 1)
            except (lmdb.Error, OSError) as error:
                raise translated(self.path, error) from error

    def _step(self, prefix: bytes, operation: Callable[[Any], Result]) -> Result:
        self._check_tree(prefix[:1])
        return self._call(operation)

    def _check_tree(self, table: bytes = b"") -> None:
        """Before operations that step from a page to its neighbour, once in an environment: in one table, or in all."""
        if ("tree", table) not in self.cache and ("tree", b"") not in self.cache:
            with suppress(FileNotFoundError):  # compacted away, which read all of it
                if faults := tree_faults(self.path, table):
                    raise damaged(self.path, faults[0])
            self.cache["tree", table] = True

    def damaged(self, key: bytes, fault: str) -> DamagedIndexError:
        return damaged(self.path, f"record {key[:40]!r} {fault}")

    def peek(self, key: bytes) -> memoryview | None:
        """The stored bytes in place, unchecked. They dangle after the next write or the transaction's end."""
        return self._call(lambda handle: handle.get(key))

    def view(self, key: bytes) -> memoryview:
        """Like `peek`, for a record that must be there, with its checksum verified and cut off."""
        stored = self.peek(key)
        if stored is None:
            raise self.damaged(key, "is missing")
        return self._opened(key, stored)

    def values(self, keys: list[bytes]) -> list[bytes]:
        """As `view`, for many small records at once. They are copied."""
        found = self._call(lambda handle: [None if (view := handle.get(key)) is None else bytes(view) for key in keys])
        return [
            stored[:-CHECKSUM_BYTES] if stored and is_intact(key, stored) else self.view(key).tobytes()
            for key, stored in zip(keys, found, strict=True)
        ]

    def get(self, key: bytes) -> bytes | None:
        stored = self.peek(key)
        return None if stored is None else self._opened(key, stored).tobytes()

    def _opened(self, key: bytes, stored: memoryview) -> memoryview:
        if not is_intact(key, stored):
            raise self.damaged(key, "fails its checksum")
        return stored[:-CHECKSUM_BYTES]

    def put(self, key: bytes, value: bytes) -> None:
        self.put_sealed(key, seal(key, value))

    def put_sealed(self, key: bytes, stored: bytes) -> None:
        self._change(lambda handle: handle.put(key, stored))

    def delete(self, key: bytes) -> bool:
        self._check_tree()
        return self._change(lambda handle: handle.delete(key))

    def has_prefix(self, prefix: bytes) -> bool:
        """Whether any key begins with it."""

        def look(handle: Any) -> bool:
            cursor = handle.cursor()
            return cursor.set_range(prefix) and self._copy_key(cursor.key()).startswith(prefix)

        return self._step(prefix, look)

    def sole_keys(self, prefixes: list[bytes]) -> list[bytes]:
        """For each prefix that exactly one key has, that key. The prefixes must be of one table."""

        def read(handle: Any) -> list[bytes]:
            cursor, found = handle.cursor(), []
            for prefix in prefixes:
                is_there = cursor.set_range(prefix) and (key := self._copy_key(cursor.key())).startswith(prefix)
                if is_there and not (cursor.next() and cursor.key()[: len(prefix)] == prefix):
                    found.append(key)
            return found

        return self._step(prefixes[0], read) if prefixes else []

    def keys(self, prefix: bytes) -> Iterator[bytes]:
        """The keys with a prefix, in order."""

        def read(handle: Any) -> list[bytes]:
            cursor, page = handle.cursor(), []
            for view in islice(cursor.iternext(values=False), _PAGE_ROWS) if cursor.set_range(start) else ():
                if not (key := self._copy_key(view)).startswith(prefix):
                    break
                page.append(key)
            return page

        start = prefix
        while len(page := self._step(prefix, read)) == _PAGE_ROWS:
            yield from page
            start = self._after(start, page[-1])
        yield from page

    def items(self, prefix: bytes, start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        """The keys with a prefix from `start` on, and their checked values."""

        def read(handle: Any) -> list[tuple[bytes, bytes]]:
            cursor, page = handle.cursor(), []
            for view, stored in islice(cursor.iternext(), _PAGE_ROWS) if cursor.set_range(start) else ():
                if not (key := self._copy_key(view)).startswith(prefix):
                    break
                if crc32(stored := stored.tobytes(), crc32(key)) != _RESIDUE:
                    raise self.damaged(key, "fails its checksum")
                page.append((key, stored[:-CHECKSUM_BYTES]))
            return page

        start = max(prefix, start)
        while len(page := self._step(prefix, read)) == _PAGE_ROWS:
            yield from page
            start = self._after(start, page[-1][0])
        yield from page

    def _copy_key(self, view: memoryview) -> bytes:
        if len(view) > _MAX_KEY_BYTES:  # it may run past the end of the file
            raise damaged(self.path, "a key is too long")
        return view.tobytes()

    def _after(self, start: bytes, last: bytes) -> bytes:
        if last < start:  # the scan would go round for ever
            raise self.damaged(last, "is out of order")
        return last + b"\0"
