"""What readers keep in memory to reach the sketches: where each block is, and the sorted tail."""

from typing import NamedTuple

import numpy as np

from retrieval.errors import ArgumentError
from retrieval.extraction.fingerprint import CELL_BITS
from retrieval.store import blocks, layout, probing
from retrieval.store.blocks import Block
from retrieval.store.manifest import ALL_CELLS, Segment
from retrieval.store.prefetching import locate_values, prefetch_ranges, waits_for_disk
from retrieval.store.reader import Reader
from retrieval.store.transaction import Transaction

MAX_WIDTH = 1 << 16
LEAF_VALUE_BYTES = 1 << 14  # a value under half a page (LMDB's are at most 32 KB) lives in a leaf, which does move
FRESH_SLOTS = 16  # the newest contents are sorted apart, so that a query after each add does not sort the whole tail
FEW_BLOCKS = 256  # up to so many are looked up one by one
SAMPLES = 16  # of the visits are tried, to tell whether the disk cache is cold
GUIDE_BITS = 3  # a guide has about 2**3 items per block, so the first row tried is nearly always the right one


class Spans(NamedTuple):
    """For probe i, rows starts[i]:starts[i + 1] are the runs of features in its cells.

    The addresses hold while the snapshot is open, and need not be aligned. Removed contents may still have features
    here, and a damaged block may name any slot: check a slot against `feature_counts`, and against its length.
    """

    starts: np.ndarray  # (p + 1,) int64
    sketches: np.ndarray  # (m,) int64: the address of a run's sketches, two uint64 each
    owners: np.ndarray  # (m,) int64: the address of its owners, uint32 with the slot in the top 24 bits
    lengths: np.ndarray  # (m,) int64


class BlockMap:
    """The blocks of one segment, in the form that the kernels read."""

    def __init__(self, fences: np.ndarray) -> None:
        count = len(fences)
        self.rows = np.zeros(count + 1, probing.ROW)
        self.rows[list(Block._fields)][:count] = fences
        self.rows["first_cell"][count] = self.rows["last_cell"][count] = ALL_CELLS
        self._guide_shift = max(0, CELL_BITS - GUIDE_BITS - count.bit_length())
        reached = np.bincount((self.rows["last_cell"] >> self._guide_shift) + 1)
        self._guide = reached.cumsum(dtype=np.int32)

    def describe(self, first_cell: int = 0, end_cell: int = ALL_CELLS) -> tuple[int, ...]:
        """A probing.SEGMENT."""
        return self.rows.ctypes.data, self._guide.ctypes.data, self._guide_shift, first_cell, end_cell


class StoredMap(BlockMap):
    """A segment on disk. LMDB never moves a large value, so its address holds in every snapshot that lists it."""

    def __init__(self, transaction: Transaction, segment: Segment, shorter: "StoredMap | None") -> None:
        """`shorter` is the map of the same segment from earlier in the merge that writes it."""
        super().__init__(blocks.read_fences(transaction, segment))
        self.number, self.end_block = segment.number, segment.end_block
        self._copies: list[np.ndarray] = [] if shorter is None else shorter._copies
        self._is_located = False
        if shorter is not None:
            self.rows["address"][: shorter.end_block] = shorter.rows["address"][:-1]

    def look_up(self, transaction: Transaction, rows: np.ndarray) -> None:
        """Find the blocks whose ROWs are at these addresses. It is done on demand because it loads their pages."""
        numbers = (rows - self.rows.ctypes.data) // probing.ROW_BYTES
        wanted = np.zeros(len(self.rows), bool)
        wanted[numbers[(numbers >= 0) & (numbers < self.end_block)]] = True
        if not self._is_located and np.count_nonzero(wanted & (self.rows["address"] == 0)) > FEW_BLOCKS:
            self._locate(transaction)
        numbers = np.flatnonzero(wanted & (self.rows["address"] == 0))
        addresses = []
        for number, size in zip(numbers.tolist(), self._stored_bytes(numbers).tolist(), strict=True):
            value = transaction.peek(key := layout.block_key(self.number, number))
            if value is None or len(value) != size:
                raise transaction.damaged(key, "is not the size that its fence says")
            block = np.frombuffer(value, np.uint8)
            if size <= LEAF_VALUE_BYTES:
                self._copies.append(block := _in_memory(value))
            addresses.append(block.ctypes.data)
        self.rows["address"][numbers] = addresses

    def _locate(self, transaction: Transaction) -> None:
        """Find all the blocks that have pages of their own from LMDB's leaves, and one through LMDB for their base."""
        found = locate_values(transaction.path, layout.numbered(layout.BLOCKS, self.number))
        numbers, places, sizes = found[found[:, 0] < self.end_block].T
        is_sound = (sizes == self._stored_bytes(numbers)) & (places + sizes <= transaction.used_bytes())
        numbers, places = numbers[is_sound], places[is_sound]
        if len(numbers) and (value := transaction.peek(layout.block_key(self.number, int(numbers[-1])))):
            self.rows["address"][numbers] = np.frombuffer(value, np.uint8).ctypes.data - places[-1] + places
        self._is_located = True

    def _stored_bytes(self, numbers: np.ndarray) -> np.ndarray:
        return np.asarray(Block._make(self.rows[name][numbers] for name in Block._fields).stored_bytes())


class TailMap(BlockMap):
    """Contents that are in no segment yet, sorted into blocks in memory."""

    def __init__(self, reader: Reader, first_slot: int) -> None:
        self.first_slot, self.end_slot, self.commit = first_slot, reader.manifest.next_slot, reader.transaction.id
        packed = list(blocks.pack_blocks(blocks.forward_postings(reader, reader.slots(first_slot)).sorted()))
        self._values = [_in_memory(value) for _, value in packed]
        super().__init__(np.array([block for block, _ in packed], blocks.FENCE))
        self.rows["address"][:-1] = [value.ctypes.data for value in self._values]

    def serves(self, reader: Reader, first_slot: int) -> bool:
        """One made later may lack contents that this reader still has."""
        return self.first_slot == first_slot and self.commit <= reader.transaction.id


class SketchTables:
    """All the sketches of one state of the index. What an earlier state's tables know is taken over."""

    def __init__(self, reader: Reader, earlier: "SketchTables | None") -> None:
        known = {} if earlier is None else earlier._stored
        segments = reader.manifest.segments
        self._stored: dict[int, StoredMap] = {
            segment.number: _stored_map(reader, segment, known.get(segment.number)) for segment in segments
        }
        self._tail: list[TailMap] = _tail_maps(reader, [] if earlier is None else earlier._tail)
        described = [self._stored[s.number].describe(s.first_cell, s.end_cell) for s in segments]
        self._segments = np.array(described + [tail.describe() for tail in self._tail], probing.SEGMENT)

    def spans(self, transaction: Transaction, first_cells: np.ndarray, width: int) -> Spans:
        first_cells = np.require(first_cells, np.uint32, ["C", "W"])
        if not 0 < width <= MAX_WIDTH or width & (width - 1) or np.bitwise_or.reduce(first_cells) & (width - 1):
            raise ArgumentError(f"A probe's width is a power of two up to {MAX_WIDTH:,} that divides its first cell.")
        starts = np.empty(len(first_cells) + 1, np.int64)
        visits = np.empty(len(first_cells) * (len(self._segments) + 1), probing.VISIT)
        unknown = probing.find_blocks(first_cells, int(width), self._segments, starts, visits)
        if starts[-1] > len(visits):
            visits = np.empty(starts[-1], probing.VISIT)
            probing.find_blocks(first_cells, int(width), self._segments, starts, visits)
        visits = visits[: starts[-1]]
        if unknown:
            for stored in self._stored.values():
                stored.look_up(transaction, visits["row"])
        if waits_for_disk(lambda: _ranges(visits[:: len(visits) // SAMPLES + 1].copy(), False)[::2, 0]):
            for of_directories in True, False:
                prefetch_ranges(_ranges(visits, of_directories))
        runs = np.empty((3, len(visits)), np.int64)
        probing.find_runs(visits, starts, *runs)
        return Spans(starts, *runs[:, : starts[-1]])


def _in_memory(block: bytes | memoryview) -> np.ndarray:
    """A copy with room for a window of sketches after it, which the owners of a tiny block would not give."""
    return np.frombuffer(b"".join([block, bytes(blocks.WINDOW * blocks.SKETCH_BYTES)]), np.uint8)


def _ranges(visits: np.ndarray, of_directories: bool) -> np.ndarray:
    ranges = np.empty((len(visits), 2, 2), np.int64)
    probing.find_ranges(visits, of_directories, ranges)
    return ranges.reshape(-1, 2)


def _stored_map(reader: Reader, segment: Segment, known: StoredMap | None) -> StoredMap:
    """A map may list more blocks than this state has: they lie outside the segment's cells, and are never visited."""
    if known is not None and known.end_block >= segment.end_block:
        return known
    return StoredMap(reader.transaction, segment, known)


def _tail_maps(reader: Reader, known: list[TailMap]) -> list[TailMap]:
    first, end = reader.manifest.tail_slot, reader.manifest.next_slot
    if first == end:
        return []
    if not known or not known[0].serves(reader, first) or end - known[0].end_slot > FRESH_SLOTS:
        return [TailMap(reader, first)]
    older, fresh = known[0], known[-1]
    if older.end_slot == end:
        return [older]
    current = fresh.serves(reader, older.end_slot) and fresh.end_slot == end
    return [older, fresh if current else TailMap(reader, older.end_slot)]
