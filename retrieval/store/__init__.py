"""The index on disk. Importing this loads neither numpy nor numba."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from retrieval.fingerprint import Fingerprint

DIGEST_BYTES = 16
FORMAT = 1


class Stamp(NamedTuple):
    """What tells that a file has not changed."""

    size: int
    mtime_ns: int
    ctime_ns: int


class Entry(NamedTuple):
    """One id. Ids with identical bytes share a slot."""

    id: str
    slot: int
    stamp: Stamp | None
    synced: bool  # found by a sync, which may drop it again; otherwise given to `add`
    metadata: Any


class Content(NamedTuple):
    """What is known of a slot without decoding its features."""

    digest: bytes
    size: int  # of the file, in bytes
    width: int
    height: int
    features: int


class Totals(NamedTuple):
    images: int  # ids
    contents: int
    features: int
    segments: int


class Reader:
    """The look-ups that a Snapshot and a Writer share."""

    def entry(self, id: str) -> Entry | None: ...
    def entries(self, prefix: str = "", after: str | None = None) -> Iterator[Entry]:
        """In the order of the ids' UTF-8 bytes; `after` is the last id of the previous page."""
    def stamps(self, prefix: str = "") -> dict[str, tuple[int, int, int] | None]:
        """Every id with this prefix, fast. The tuples equal Stamps."""
    def entries_of(self, slot: int) -> list[Entry]: ...
    def slot_of(self, digest: bytes) -> int | None: ...
    def digest_of(self, slot: int) -> bytes: ...
    def content(self, slot: int) -> Content: ...
    def fingerprint(self, slot: int) -> "Fingerprint": ...
    def thumbnail(self, slot: int) -> bytes | None: ...
    def setting(self, name: str, default: Any = None) -> Any:
        """A JSON value."""
    def has_tombstone(self, path: str) -> bool: ...
    def tombstone_count(self) -> int: ...
    def totals(self) -> Totals: ...
    def __len__(self) -> int:
        """The number of ids."""


class Snapshot(Reader):
    """One consistent state, as a context manager. Also: feature_counts, tiebreaks, feature_total, slots(), spans()."""


class Writer(Reader):
    """One transaction: durable when the `with` block ends, undone if it raises. It stays on its thread."""

    def add_content(self, digest: bytes, size: int, fingerprint: "Fingerprint", thumbnail: bytes | None = None) -> int:
        """Store a content unless its digest is known, and give its slot. One left without an id at commit goes."""
    def put(self, id: str, slot: int, *, stamp: Stamp | None = None, synced: bool = False, metadata: Any = None) -> None:
        """Create or replace an id. Slots are good only within the transaction that gave them (compact renumbers)."""
    def remove(self, id: str) -> bool:
        """Whether it was there. A content goes at commit if it has no id then, so a move may remove and then put."""
    def set_thumbnail(self, slot: int, thumbnail: bytes) -> None: ...
    def set_setting(self, name: str, value: Any) -> None: ...
    def add_tombstone(self, path: str) -> None:
        """Remember a hash of the path."""
    def remove_tombstone(self, path: str) -> bool: ...


class Store:
    """An open index folder, shared by threads; a context manager."""

    path: Path
    readonly: bool

    def __init__(self, path: str | PathLike[str], *, readonly: bool = False) -> None:
        """Open an index; MissingIndexError if the folder holds none."""
    @staticmethod
    def exists(path: str | PathLike[str]) -> bool:
        """False for a missing or empty folder; an error for the remains of an index or another program's LMDB."""
    @classmethod
    def create(cls, path: str | PathLike[str], model: bytes) -> "Store":
        """Make an index and open it; if one is there (another process won the race), open that."""
    def model(self) -> bytes: ...
    def disk_bytes(self) -> int: ...
    def snapshot(self) -> Snapshot: ...
    def write(self) -> AbstractContextManager[Writer]: ...
    def upkeep(self, *, bulk: bool = False) -> None:
        """Sort and merge what is due. Call after every commit: with bulk=True during a long run, without at its end
        and after a single add or remove. With nothing due it costs microseconds and loads no numba."""
    def check(self) -> list[str]:
        """Read everything; a line per fault, none if sound."""
    def compact(self) -> None: ...
    def merge(self, other: "Store") -> int:
        """Copy the other's contents and entries (its entry wins on the same id) and tombstones, not its settings;
        give the number of ids copied. StoreError if its model differs."""
    def close(self) -> None: ...
