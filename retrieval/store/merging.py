"""Sorting the tail into a segment and merging segments, in steps that are prepared outside the write lock."""

from dataclasses import dataclass

import numpy as np

from retrieval.store import blocks, catalogue
from retrieval.store.blocks import Features
from retrieval.store.catalogue import ALL_CELLS, Segment
from retrieval.store.snapshot import Snapshot
from retrieval.store.transaction import seal
from retrieval.store.writer import Writer

STEP_BLOCKS = 64  # 4 MB. LMDB reuses freed pages two commits later, so the file carries about three steps of slack.


@dataclass
class Step:
    """Blocks to add to one segment, and the blocks of others that they make needless."""

    output: Segment
    written: list[tuple[bytes, bytes]]  # keys and sealed values
    spent: dict[int, list[bytes]]  # keys, by the number of the input segment

    def apply(self, writer: Writer) -> None:
        """The segments must be as they were when the step was prepared. Contents may have come and gone since."""
        listed, output, segments = writer.catalogue, self.output, []
        if self.spent:
            live = sum(segment.live for segment in listed.segments if segment.number in self.spent)
        else:
            live = sum(writer.content(slot).features for slot in writer.slots(output.first_slot, output.end_slot))
        for segment in listed.segments:
            if segment.number in self.spent:
                for key in self.spent[segment.number]:
                    writer.transaction.delete(key)
                if output.end_cell < ALL_CELLS:
                    first_block = segment.first_block + len(self.spent[segment.number])
                    segments.append(segment._replace(first_cell=output.end_cell, first_block=first_block))
            elif segment.number != output.number:
                segments.append(segment)
        for key, stored in self.written:
            writer.transaction.put_sealed(key, stored)
        if output.stored or output.end_cell < ALL_CELLS:
            segments.append(output._replace(live=live))
        listed.segments = segments
        listed.tail_slot = max(listed.tail_slot, output.end_slot)
        listed.next_segment = max(listed.next_segment, output.number + 1)


def sort_tail(snapshot: Snapshot) -> Step:
    listed = snapshot.catalogue
    first, end = listed.tail_slot, min(listed.next_slot, listed.tail_slot + 2 * catalogue.TAIL_SLOTS)
    features = blocks.forward_features(snapshot, snapshot.slots(first, end))
    return _step(Segment(listed.next_segment, first, end), features, ALL_CELLS, {})


def merge_next_cells(snapshot: Snapshot, inputs: list[Segment], output: Segment) -> Step:
    transaction = snapshot.transaction
    heads = [blocks.block_keys(transaction, s, s.first_block, s.first_block + STEP_BLOCKS) for s in inputs]
    last_cells = np.sort(np.concatenate([keys["last_cell"] for keys in heads]))
    remaining = sum(segment.end_block - segment.first_block for segment in inputs)
    end_cell = int(last_cells[STEP_BLOCKS - 1]) + 1 if remaining > STEP_BLOCKS else ALL_CELLS
    parts, spent = [], {}
    for segment, keys in zip(inputs, heads, strict=True):
        while len(keys) < segment.end_block - segment.first_block and keys["first_cell"][-1] < end_cell:
            keys = blocks.block_keys(transaction, segment, segment.first_block, segment.first_block + 2 * len(keys))
        for key in keys[keys["first_cell"] < end_cell]:
            parts.append(blocks.read_block(transaction, key).between(output.end_cell, end_cell))
        spent[segment.number] = [key.tobytes() for key in keys[keys["last_cell"] < end_cell]]
    features = Features.join(parts)
    if any(segment.live < segment.stored for segment in inputs):
        features = features.take(np.flatnonzero(snapshot.feature_counts[features.slots]))
    return _step(output, features, end_cell, spent)


def _step(output: Segment, features: Features, end_cell: int, spent: dict[int, list[bytes]]) -> Step:
    written = []
    for number, (block, value) in enumerate(blocks.pack_blocks(features.sorted()), output.end_block):
        key = block.key(output.number, number)
        written.append((key, seal(key, value)))
    end_block, stored = output.end_block + len(written), output.stored + len(features.cells)
    return Step(output._replace(end_cell=end_cell, end_block=end_block, stored=stored), written, spent)
