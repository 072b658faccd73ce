"""The look-ups that snapshots and writers share."""

import json
import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, starmap, takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

from retrieval.errors import ArgumentError, DamagedIndexError, StoreError
from retrieval.images.places import Place
from retrieval.store import layout
from retrieval.store.layout import Content, Entry, PackedEntry, StoredPart, numbered
from retrieval.store.manifest import Manifest
from retrieval.store.transaction import Transaction

if TYPE_CHECKING:
    import numpy as np

    from retrieval.extraction.fingerprint import Fingerprint


class Totals(NamedTuple):
    images: int  # ids
    contents: int  # distinct files
    features: int
    parts: int  # of containers


class Occurrence(NamedTuple):
    """A picture in a file: the file's entry, and the place in it unless the file is that picture."""

    entry: Entry
    place: Place | None


class Reader:
    """One state of the index. A slot means something only within it, since `compact` renumbers them."""

    def __init__(self, transaction: Transaction, manifest: Manifest) -> None:
        self.transaction = transaction
        self.manifest = manifest

    def __len__(self) -> int:
        """The number of ids."""
        return self.manifest.images

    def __bool__(self) -> bool:
        return True

    @property
    def format(self) -> int:
        return read_format(self.transaction)

    def totals(self) -> Totals:
        manifest = self.manifest
        return Totals(manifest.images, manifest.contents - manifest.inner_pictures, manifest.features, manifest.parts)

    def entry(self, id: str) -> Entry | None:
        key = layout.id_key(id)
        value = self.transaction.get(key)
        return None if value is None else layout.unpack_entry(key, value)

    def entries(self, prefix: str = "", after: str | None = None) -> Iterator[Entry]:
        """In the order of the ids' first 400 bytes; `after` is the last id of the previous page."""
        start = b"" if after is None else layout.id_key(after) + b"\0"
        for key, value in self.transaction.items(_id_prefix(prefix), start):
            entry = layout.unpack_entry(key, value)
            if entry.id.startswith(prefix):
                yield entry

    def ids(self, prefix: str = "") -> list[str]:
        """In the order of `entries`, from the keys alone unless an id is too long for its key."""
        ids = [
            layout.decode_text(key[1:]) if len(key) <= 1 + layout.ID_KEY_BYTES else self._entry_at(key).id
            for key in self.transaction.keys(_id_prefix(prefix))
        ]
        return [id for id in ids if id.startswith(prefix)]

    def stamps(self, prefix: str = "") -> dict[str, tuple[int, int, int, int] | None]:
        """Every id with this prefix, at a fraction of the cost of `entries`. The tuples equal Stamps."""
        stamps: dict[str, tuple[int, int, int, int] | None] = {}
        unpack, no_inode = layout.ENTRY_STAMP.unpack_from, bytes(layout.ENTRY_INODE.size)
        for key, value in self.transaction.items(_id_prefix(prefix)):
            if len(key) <= layout.ID_KEY_BYTES:  # it holds the whole id
                head = value if value[0] & layout.HAS_INODE else value[: layout.ENTRY_HEAD.size] + no_inode
                stamps[layout.decode_text(key[1:])] = unpack(head) if value[0] & layout.STAMPED else None
            elif (entry := layout.unpack_entry(key, value)).id.startswith(prefix):
                stamps[entry.id] = entry.stamp
        return stamps

    def packed_entry(self, id: str) -> PackedEntry | None:
        value = self.transaction.get(key := layout.id_key(id))
        return None if value is None else layout.split_entry(key, value)

    def packed_entries(self, prefix: str) -> Iterator[PackedEntry]:
        """As `entries`, without the cost of parsing each one's metadata."""
        entries = starmap(layout.split_entry, self.transaction.items(_id_prefix(prefix)))
        return (entry for entry in entries if entry[0].startswith(prefix))

    @property
    def id_changes(self) -> int:
        """Equal in two states of a generation only if their entries are. Negative in format 1, which logs nothing."""
        return self.manifest.id_changes if self.format > 1 else -self.transaction.id

    def changed_ids(self, since: int) -> list[str] | None:
        """The id of each change after `id_changes` was `since`; None if the log does not reach back so far."""
        if since < max(0, self.id_changes - layout.LOGGED_CHANGES):
            return None
        keys = map(layout.change_key, range(since, self.id_changes))
        return [layout.decode_text(self.transaction.view(key).tobytes()) for key in keys]

    def entries_of(self, slot: int) -> list[Entry]:
        """The ids that share a content, in order."""
        return list(self.each_entry_of(slot))

    def each_entry_of(self, slot: int) -> Iterator[Entry]:
        prefix = numbered(layout.NAMES, slot)
        return (self._entry_at(name[len(prefix) :]) for name in self.transaction.keys(prefix))

    def sole_entries(self, slots: Iterable[int]) -> dict[int, Entry]:
        """Of the contents that have exactly one id, as most do. It is several times as fast as asking for each."""
        names = self.transaction.sole_keys([numbered(layout.NAMES, slot) for slot in slots])
        keys = [name[len(layout.NAMES) + layout.NUMBER.size :] for name in names]
        return {entry.slot: entry for entry in map(layout.unpack_entry, keys, self.transaction.values(keys))}

    def files_showing(self, slot: int) -> Iterator[tuple[int, Sequence[Place | None]]]:
        """The slot of each file that shows a picture, with the places where it does: None if it is that picture."""
        if self.transaction.has_prefix(numbered(layout.NAMES, slot)):
            yield slot, [None]
            return
        prefix = numbered(layout.HOLDERS, slot)
        held = (key[len(prefix) :] for key in self.transaction.keys(prefix))
        for container, keys in groupby(held, lambda key: int.from_bytes(key[: layout.NUMBER.size])):
            parts = (StoredPart.unpack(self.transaction.view(layout.PARTS + key).tobytes()) for key in keys)
            yield container, [part.place for part in _ordered(parts)]

    def occurrences(self, slot: int) -> list[Occurrence]:
        """Every id that shows a picture, with every place where it does."""
        return [
            Occurrence(entry, place)
            for file, places in self.files_showing(slot)
            for entry in self.each_entry_of(file)
            for place in places
        ]

    def parts(self, container: int) -> list[StoredPart]:
        """In the order in which they are read from the file."""
        rows = self.transaction.items(numbered(layout.PARTS, container)) if self.manifest.parts else ()
        return _ordered(StoredPart.unpack(value) for _, value in rows)

    def part(self, container: int, place: Place) -> StoredPart | None:
        """The one with this place's route."""
        value = self.transaction.get(numbered(layout.PARTS, container) + layout.part_key(place))
        return None if value is None else StoredPart.unpack(value)

    def slots(self, first: int = 0, end: int = layout.MAX_SLOTS) -> list[int]:
        """The slots that hold a content of any kind, in order."""
        rows = self.transaction.items(layout.CONTENTS, numbered(layout.CONTENTS, first))
        return list(takewhile(lambda slot: slot < end, (int.from_bytes(key[1:]) for key, _ in rows)))

    def incomplete(self) -> list[int]:
        """The slots of the files that may hold parts that are not stored yet."""
        if self.format == 1:
            return self.slots()
        return [int.from_bytes(key[1:]) for key in self.transaction.keys(layout.INCOMPLETE)]

    def picture_of(self, digest: bytes) -> int | None:
        """The slot of the inner picture that `add_part` was given this digest for."""
        return self.slot_of(layout.inner_digest(digest))

    def slot_of(self, digest: bytes) -> int | None:
        value = self.transaction.get(layout.DIGESTS + digest)
        return None if value is None else int.from_bytes(value)

    def digest_of(self, slot: int) -> bytes:
        return self.content(slot).digest

    def content(self, slot: int) -> Content:
        return Content.unpack(self.transaction.view(numbered(layout.CONTENTS, slot)).tobytes())

    def contents(self, slots: Iterable[int]) -> list[Content]:
        return list(map(Content.unpack, self.transaction.values([numbered(layout.CONTENTS, slot) for slot in slots])))

    def forward_record(self, slot: int) -> bytearray:
        key = numbered(layout.FORWARD, slot)
        if self.transaction.peek(key) is None and self.content(slot).is_container:
            raise ArgumentError("this file holds no picture; name one that does")
        return bytearray(self.transaction.view(key))

    def fingerprint(self, slot: int) -> "Fingerprint":
        """It owns its memory, and so outlives the transaction."""
        from retrieval.store.forward import unpack_fingerprint

        return unpack_fingerprint(self.forward_record(slot))

    def miniature(self, slot: int) -> tuple["np.ndarray", "np.ndarray"]:
        """A fingerprint's luma and chroma. They are not verified, since the checksum covers the features too."""
        from retrieval.store.forward import unpack_miniature

        try:
            luma, chroma = unpack_miniature(self.transaction.peek(numbered(layout.FORWARD, slot)) or bytearray())
        except (struct.error, TypeError, ValueError, StoreError):  # the verified read names the cause
            luma, chroma = unpack_miniature(self.forward_record(slot))
        return luma.copy(), chroma.copy()

    def shades_of(self, slot: int) -> bytes:
        """From a picture's miniature. Zeros if that is damaged, which must not stand in the way of removing it."""
        from retrieval.extraction.fingerprint import shades_of

        try:
            return shades_of(self.miniature(slot)[0]).tobytes()
        except DamagedIndexError:
            return bytes(layout.SHADES_BYTES)

    def thumbnail(self, slot: int) -> bytes | None:
        return self.transaction.get(numbered(layout.THUMBNAILS, slot))

    def setting(self, name: str, default: Any = None) -> Any:
        """A JSON value."""
        value = self.transaction.get(layout.SETTINGS + layout.encode_text(name))
        return default if value is None else json.loads(value)

    def orphans(self, prefix: bytes = b"") -> Iterator[tuple[bytes, Any]]:
        """JSON values that a sync keeps for files that have left, with their keys. `compact` erases them."""
        return ((key[1:], json.loads(value)) for key, value in self.transaction.items(layout.ORPHANS + prefix))

    def has_tombstone(self, path: str) -> bool:
        return self.manifest.tombstones > 0 and self.transaction.get(layout.tombstone_key(path)) is not None

    def tombstone_count(self) -> int:
        return self.manifest.tombstones

    def _entry_at(self, key: bytes) -> Entry:
        return layout.unpack_entry(key, self.transaction.view(key).tobytes())


def read_format(transaction: Transaction) -> int:
    """An error unless this version reads it."""
    version, path = transaction.get(layout.VERSION), transaction.path
    if version is None:
        raise StoreError(f"{path} is damaged or is another program's LMDB: name an index's folder.")
    if not (version.isdigit() and 1 <= int(version) <= layout.FORMAT):
        raise StoreError(
            f"The index in {path.parent} has format {version.decode(errors='replace')}, and this version reads up to "
            f"format {layout.FORMAT}: upgrade retrieval."
        )
    return int(version)


def read_manifest(transaction: Transaction) -> Manifest:
    read_format(transaction)  # a later version may have migrated the index since it was opened
    return Manifest.unpack(transaction.view(layout.MANIFEST).tobytes())


def _ordered(parts: Iterable[StoredPart]) -> list[StoredPart]:
    return sorted(parts, key=lambda part: part.place.route)


def _id_prefix(prefix: str) -> bytes:
    return layout.IDS + layout.encode_text(prefix)[: layout.ID_KEY_BYTES]
