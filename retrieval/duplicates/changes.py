"""How and where two files of one picture differ, for a person to look at."""

from collections.abc import Callable

import numpy as np

from retrieval.common.paths import AnyPath
from retrieval.duplicates.files import Disk, File
from retrieval.duplicates.proof import Prover
from retrieval.extraction.extractor import Extractor
from retrieval.geometry.transforms import grid_scaling
from retrieval.images import Source, decode
from retrieval.search.graph import MatchGraph
from retrieval.search.lookup import require
from retrieval.store import Store
from retrieval.verification.differences import Difference
from retrieval.verification.pixels import COMPARED_AREA, Changes, compare_pixels

_COARSE: set[Difference] = {"frame", "content", "sharpness"}  # the proof stops at the first of these that it meets


def find_changes(first: Source, second: Source, homography: np.ndarray | None) -> Changes:
    """Without a homography, the whole of one is laid on the whole of the other."""
    ours, theirs = decode(first, COMPARED_AREA), decode(second, COMPARED_AREA)
    stretched = grid_scaling(theirs.width / ours.width, theirs.height / ours.height)
    return compare_pixels(ours, theirs, stretched if homography is None else homography)


def between_entries(store: Store, extractor: Extractor, first: AnyPath, second: AnyPath) -> Changes:
    with store.snapshot() as snapshot:
        entries = [require(snapshot, name) for name in (first, second)]
        files = [Disk().file(one.id, one.stamp, snapshot.content(one.slot), None) for one in entries]
    ours, theirs = (file.source for file in files)
    if not (ours and theirs):
        return Changes(["unavailable"], None, [], [])
    if any(file.content.is_container for file in files):
        return Changes([] if ours.digest == theirs.digest else ["pages"], None, [], [])
    match = MatchGraph(store, extractor, ()).between(ours.digest, theirs.digest)
    return find_changes(ours, theirs, match.shared.homography if match else None)


def explain(prover: Prover, keeper: File, other: File, homography: Callable[[], np.ndarray | None]) -> set[Difference]:
    """Why the other is not spare beside the keeper; empty if it is."""
    found = prover.differences(keeper, other)
    if found & _COARSE:
        seen = prover.ask("changes", lambda a, b: find_changes(a, b, homography()).differences, keeper, other)
        if seen and not (keeper.content.width < other.content.width and "sharpness" in found):
            found -= _COARSE
        found |= seen
    return found
