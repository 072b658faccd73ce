"""`duplicates` from its arguments to its groups."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, get_args

from retrieval.common.paths import as_prefix
from retrieval.duplicates.contents import IndexedContents
from retrieval.duplicates.dismissals import Marks, read_marks
from retrieval.duplicates.groups import Group, Mode
from retrieval.duplicates.proof import Prover
from retrieval.duplicates.spares import find_stars, spare_group
from retrieval.duplicates.work import Work
from retrieval.errors import ArgumentError
from retrieval.indexing.reports import Progress
from retrieval.store import Store
from retrieval.store.verdicts import Verdicts

if TYPE_CHECKING:
    from retrieval.extraction.extractor import Extractor


def find_duplicates(
    store: Store,
    extractor: Callable[[], Extractor],
    verdicts: Verdicts,
    mode: Mode,
    under: str | None,
    keep: Sequence[str],
    workers: int,
    progress: Progress | None,
) -> list[Group]:
    """The groups that free most space come first. The folders are canonical."""
    if mode not in get_args(Mode):
        raise ArgumentError(f"mode must be one of {', '.join(get_args(Mode))}, not {mode!r}")
    with store.snapshot() as snapshot:
        for folder in filter(None, [*keep, under]):  # a mistyped one would list the very files that it was to protect
            if not (any(snapshot.entries(as_prefix(folder))) or os.path.isdir(folder)):
                raise ArgumentError(f"{folder} is not a folder; check its name")
    indexed = IndexedContents(store, under, keep)
    with store.snapshot() as snapshot:
        marks = read_marks(snapshot, indexed.entries)
    if mode in ("copies", "views"):
        from retrieval.duplicates.similar import STAGES, SimilarGroups
        from retrieval.search.graph import MatchGraph

        work = Work(workers, progress, len(indexed.contents), STAGES)
        graph = MatchGraph(store, extractor(), indexed.pictures)
        groups = SimilarGroups(indexed, graph, Prover(verdicts, work.check_in), marks, mode == "views").groups(work)
    else:
        work = Work(workers, progress, len(indexed.contents), stages=1)
        groups = _spare_groups(indexed, Prover(verdicts, work.check_in), marks, mode == "identical", work)
    work.finish()
    return sorted(groups, key=lambda group: (-group.wasted_bytes, group.images[0].id))


def _spare_groups(
    indexed: IndexedContents, prover: Prover, marks: Mapping[str, Marks], identical: bool, work: Work
) -> list[Group]:
    clusters = [[digest] for digest in indexed.contents] if identical else indexed.clusters()
    crowded = [cluster for cluster in clusters if not indexed.is_single_file(cluster)]
    work.advance(len(indexed.contents) - sum(map(len, crowded)))
    found = work.map(lambda cluster: find_stars(indexed, cluster, prover.holds, marks), crowded, size=len)
    return [group for stars in found for star in stars if (group := spare_group(star))]
