"""The keys of every table, and the bytes of the small records."""

import hashlib
import json
import struct
from typing import Any, NamedTuple

from retrieval.errors import ArgumentError

FORMAT = 1
DIGEST_BYTES = 16
MAX_SLOTS = 1 << 24  # a block's entry has three bytes for its slot

# A table is the keys that start with one letter. Large values have the capitals, which sort first, because a scan
# that runs off the end of its table makes the binding load the next value.
BLOCKS, FENCES, FORWARD, MODEL, THUMBNAILS = b"B", b"E", b"F", b"M", b"T"
CONTENTS, DIGESTS, IDS, NAMES, SLOTS, SETTINGS, TOMBSTONES = b"c", b"d", b"i", b"n", b"s", b"u", b"x"
CATALOGUE, MODEL_DIGEST, VERSION = b"k", b"m", b"version"

NUMBER = struct.Struct(">I")  # big-endian, so that keys sort by it
SLOT_ROW = struct.Struct("<HI")  # feature count, first bytes of the digest
SLOTS_PER_CHUNK = 672  # fills a 4 KB page
ID_KEY_BYTES = 400  # of an id go into its key, which LMDB limits to 511

ENTRY_HEAD = struct.Struct("<B3qII")  # flags, stamp, slot, length of the part of the id that is not in the key
ENTRY_SLOT = struct.Struct("<25xI")  # the slot alone
STAMPED, SYNCED = 1, 2
_CONTENT = struct.Struct(f"<{DIGEST_BYTES}sQIIH")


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

    def pack(self) -> bytes:
        return _CONTENT.pack(*self)

    @classmethod
    def unpack(cls, value: bytes) -> "Content":
        return cls._make(_CONTENT.unpack(value))

    @property
    def tiebreak(self) -> int:
        return int.from_bytes(self.digest[:4], "little")


def numbered(table: bytes, number: int) -> bytes:
    """The key of a slot or a chunk; the prefix of a slot's names, or of a segment's blocks or fences."""
    return table + NUMBER.pack(number)


def block_key(segment: int, number: int) -> bytes:
    return BLOCKS + NUMBER.pack(segment) + NUMBER.pack(number)


def fences_key(segment: int, chunk: int) -> bytes:
    return FENCES + NUMBER.pack(segment) + NUMBER.pack(chunk)


def encode_text(text: str) -> bytes:
    """Every string has bytes of its own, file names that are not UTF-8 too, and they sort as the strings do."""
    return text.encode("utf-8", "surrogatepass")


def hashed(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:DIGEST_BYTES]


def id_key(id: str) -> bytes:
    name = encode_text(id)
    return IDS + (name if len(name) <= ID_KEY_BYTES else name[:ID_KEY_BYTES] + hashed(name))


def name_key(slot: int, id: str) -> bytes:
    return numbered(NAMES, slot) + id_key(id)


def tombstone_key(path: str) -> bytes:
    return TOMBSTONES + hashed(encode_text(path))


def pack_json(value: Any) -> bytes:
    try:
        return json.dumps(value, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise ArgumentError(f"Give a value that JSON can hold: {error}.") from error


def pack_entry(entry: Entry) -> bytes:
    flags = STAMPED * bool(entry.stamp) | SYNCED * entry.synced
    rest = encode_text(entry.id)[ID_KEY_BYTES:]
    metadata = b"" if entry.metadata is None else pack_json(entry.metadata)
    return ENTRY_HEAD.pack(flags, *(entry.stamp or (0, 0, 0)), entry.slot, len(rest)) + rest + metadata


def unpack_entry(key: bytes, value: bytes) -> Entry:
    flags, size, mtime_ns, ctime_ns, slot, rest = ENTRY_HEAD.unpack_from(value)
    end = ENTRY_HEAD.size + rest
    id = (key[1 : 1 + ID_KEY_BYTES] + value[ENTRY_HEAD.size : end]).decode("utf-8", "surrogatepass")
    stamp = Stamp(size, mtime_ns, ctime_ns) if flags & STAMPED else None
    return Entry(id, slot, stamp, bool(flags & SYNCED), json.loads(value[end:]) if len(value) > end else None)
