"""Features sorted by cell, and the blocks that they are cut into.

A block's value is its sketches, then their owners (slot << 8 | the cell's low byte), then a directory: where each
bucket of 2**shift cells begins, and where the last one ends; then padding. Its fence says everything else about it.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from retrieval.store import layout
from retrieval.store.manifest import Segment
from retrieval.store.prefetching import prefetch_chunks
from retrieval.store.reader import Reader
from retrieval.store.transaction import CHECKSUM_BYTES, Transaction

BLOCK_BYTES = 65_520  # with LMDB's 16-byte header, a whole number of pages of any size
BUCKETS = 512  # a directory is as fine as this many allow: under 2% of the block
MAX_SHIFT = 8  # but no coarser than an owner's low byte can resolve
SKETCH_BYTES, OWNER_BYTES, BUCKET_BYTES = 16, 4, 2
SLOT_SHIFT = 8  # an owner is its slot shifted by this, plus the low byte of its cell
FEATURE_BYTES = SKETCH_BYTES + OWNER_BYTES
WINDOW = 16  # sketches or owners that a kernel reads at once, from anywhere up to their end
PADDING = bytes(WINDOW * OWNER_BYTES)

FENCE = np.dtype([("first_cell", "<i4"), ("last_cell", "<i4"), ("features", "<u2"), ("shift", "u1")])
FENCES_PER_CHUNK = 1487  # fills four 4 KB pages


class Block(NamedTuple):
    """A FENCE: what a reader knows of a block without touching it. With arrays for fields, of many."""

    first_cell: int
    last_cell: int
    features: int
    shift: int

    def buckets(self) -> int:
        return (self.last_cell >> self.shift) - (self.first_cell >> self.shift) + 1

    def stored_bytes(self) -> int:
        return self.features * FEATURE_BYTES + (self.buckets() + 1) * BUCKET_BYTES + len(PADDING) + CHECKSUM_BYTES


class Postings(NamedTuple):
    """n entries of the inverted file: features of any number of images."""

    cells: np.ndarray  # (n,) uint32
    slots: np.ndarray  # (n,) uint32
    sketches: np.ndarray  # (n, 2) uint64

    @classmethod
    def join(cls, parts: Iterable["Postings"]) -> "Postings":
        nothing = cls(np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty((0, 2), np.uint64))
        return cls._make(map(np.concatenate, zip(nothing, *parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Postings":
        return Postings._make(column.take(rows, axis=0) for column in self)

    def part(self, begin: int, end: int) -> "Postings":
        return Postings._make(column[begin:end] for column in self)

    def between(self, first_cell: int, end_cell: int) -> "Postings":
        """Of sorted features, those in a range of cells."""
        return self.part(*self.cells.searchsorted(np.array([first_cell, end_cell], np.uint32)))

    def sorted(self) -> "Postings":
        """By cell, keeping the order within each. Sorting packed words is several times as fast as argsort."""
        packed = self.cells.astype(np.int64) << 32
        packed |= np.arange(len(packed))
        packed.sort()
        packed &= 0xFFFFFFFF
        return self.take(packed)


def forward_postings(reader: Reader, slots: Iterable[int]) -> Postings:
    """The features of some contents, unsorted."""
    prints = ((slot, reader.fingerprint(slot)) for slot in slots if reader.content(slot).features)
    return Postings.join(Postings(p.cells, np.full(len(p), slot, np.uint32), p.sketches) for slot, p in prints)


def pack_blocks(features: Postings) -> Iterator[tuple[Block, bytes]]:
    """Cut sorted features into blocks."""
    owners = features.slots << SLOT_SHIFT | features.cells & 0xFF
    begin = 0
    while begin < len(owners):
        end = begin + _fitting(features.cells[begin:])
        cells = features.cells[begin:end]
        block = Block(int(cells[0]), int(cells[-1]), len(cells), 0)
        while block.shift < MAX_SHIFT and block.buckets() > BUCKETS:
            block = Block(*block[:3], block.shift + 1)
        directory = np.bincount((cells >> block.shift) - (block.first_cell >> block.shift) + 1).cumsum()
        parts = features.sketches[begin:end], owners[begin:end], directory.astype(np.uint16)
        yield block, b"".join([*(part.data for part in parts), PADDING])
        begin = end


def _fitting(cells: np.ndarray) -> int:
    """How many of these features the next block holds. Where they are sparse, the directory takes more of it."""
    room = BLOCK_BYTES - CHECKSUM_BYTES - len(PADDING) - BUCKET_BYTES
    cells = cells[: (room - BUCKETS * BUCKET_BYTES) // FEATURE_BYTES]
    first_bucket = int(cells[0]) >> MAX_SHIFT
    if (int(cells[-1]) >> MAX_SHIFT) - first_bucket < BUCKETS:
        return len(cells)
    sizes = np.arange(1, len(cells) + 1) * FEATURE_BYTES + ((cells >> MAX_SHIFT) - first_bucket + 1) * BUCKET_BYTES
    return int(sizes.searchsorted(room, "right"))


def read_block(transaction: Transaction, segment: Segment, number: int, fence: np.void) -> Postings:
    """Checked. The sketches are a view of the map."""
    block, value = Block._make(fence.item()), transaction.view(layout.block_key(segment.number, number))
    sketches = np.frombuffer(value, np.uint64, 2 * block.features).reshape(-1, 2)
    owners = np.frombuffer(value, np.uint32, block.features, block.features * SKETCH_BYTES)
    directory = np.frombuffer(value, np.uint16, block.buckets() + 1, block.features * FEATURE_BYTES)
    buckets = np.arange(block.first_cell >> block.shift, (block.last_cell >> block.shift) + 1, dtype=np.uint32)
    cells = (buckets << block.shift).repeat(directory[1:] - directory[:-1]) | owners & 0xFF
    return Postings(cells, owners >> SLOT_SHIFT, sketches)


def read_fences(transaction: Transaction, segment: Segment) -> np.ndarray:
    """A FENCE for every block that the segment has had. They are kept apart because LMDB loads what a scan passes."""
    chunks = range(-(-segment.end_block // FENCES_PER_CHUNK))
    prefetch_chunks(transaction, layout.numbered(layout.FENCES, segment.number), len(chunks))
    return np.frombuffer(b"".join(transaction.view(layout.fences_key(segment.number, n)) for n in chunks), FENCE)


def append_fences(transaction: Transaction, segment: int, first_block: int, added: list[Block]) -> None:
    for chunk, rows in groupby(enumerate(added, first_block), lambda row: row[0] // FENCES_PER_CHUNK):
        key = layout.fences_key(segment, chunk)
        transaction.put(key, (transaction.get(key) or b"") + np.array([block for _, block in rows], FENCE).tobytes())
