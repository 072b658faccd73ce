"""Groups of edited copies, or of views of one scene, for a person to look through."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

import cv2
import numpy as np

from retrieval.duplicates.changes import explain, find_changes
from retrieval.duplicates.contents import IndexedContents
from retrieval.duplicates.dismissals import Exclusions, Marks
from retrieval.duplicates.files import File
from retrieval.duplicates.groups import Group
from retrieval.duplicates.proof import Prover
from retrieval.duplicates.spares import Star, find_stars, form_group
from retrieval.duplicates.work import Work
from retrieval.errors import ImageError
from retrieval.images import load
from retrieval.images.decoding import decode_exact
from retrieval.search.findings import ImageMatch
from retrieval.search.graph import MatchGraph
from retrieval.search.plans import plan_for
from retrieval.search.results import Kind

STAGES = 3
MATCHES = 6  # sought for each picture. A group that has this many is asked for more
WHOLE = 0.7  # coverage, both ways. Such copies stay together, even if one does not match the group's first
BACKDROPS = (255, 0)  # on which programs lay transparency


class SimilarGroups:
    """Finds the groups of one run, when `groups` is called."""

    def __init__(
        self, indexed: IndexedContents, graph: MatchGraph, prover: Prover, marks: Mapping[str, Marks], views: bool
    ) -> None:
        self._indexed, self._graph, self._prover, self._marks = indexed, graph, prover, marks
        self._views, self._plan = views, plan_for("normal" if views else "fast")
        self._edges: dict[bytes, dict[bytes, Kind]] = defaultdict(dict)
        self._whole: set[frozenset[bytes]] = set()

    def groups(self, work: Work) -> list[Group]:
        indexed, spare_ids = self._indexed, set()
        for stars in work.map(self._saved_again, list(indexed.clusters()), size=len):
            for keeper, file in ((star.keeper, file) for star in stars for file in star.others):
                self._join(keeper.content.digest, file.content.digest, "copy", is_whole=True)
                if self._prover.holds(keeper, file):
                    spare_ids.add(file.id)
        transparent = [indexed.pictures[row] for row in indexed.candidates.with_backdrop()]
        for digest, others in zip(transparent, work.map(self._flattened, transparent, size=lambda _: 0), strict=True):
            for other in others:
                self._join(digest, other, "copy", is_whole=True)
        search = partial(self._graph.of, top=MATCHES, plan=self._plan)
        for digest, matches in zip(indexed.pictures, work.map(search, indexed.pictures), strict=True):
            self._note(digest, matches)
        linked = self._edges.keys() | {digest for digest in indexed.contents if not indexed.is_single_file([digest])}
        files = sorted(indexed.files(linked), key=lambda file: (file.standing, file.id in spare_ids))
        work.advance(len(indexed.contents) - len(linked))
        found = list(self._stars(files, work))
        return list(filter(None, work.map(self._group, found, size=lambda item: 1 + len(item[0].others))))

    def _saved_again(self, cluster: list[bytes]) -> list[Star]:
        return find_stars(self._indexed, cluster, self._prover.shows, {})

    def _flattened(self, digest: bytes) -> list[bytes]:
        """The pictures that are this one with its transparency laid on white or black."""
        indexed, found = self._indexed, []
        source = indexed.files([digest])[0].source
        with suppress(ImageError):
            if source and (pixels := decode_exact(source)).rgb.shape[2] == 4:
                for level in BACKDROPS:
                    opacity = pixels.rgb[..., 3].astype(np.float32)
                    colour = np.ascontiguousarray(pixels.rgb[..., :3])
                    flat = load(cv2.blendLinear(colour, np.full_like(colour, level), opacity, 255 - opacity))
                    for other in indexed.files(indexed.like(flat)):
                        if other.source and set(find_changes(flat, other.source, None).differences) <= {"sharpness"}:
                            found.append(other.content.digest)
        return found

    def _note(self, digest: bytes, matches: Mapping[bytes, ImageMatch]) -> None:
        for other, match in matches.items():
            is_whole = match.kind == "copy" and min(match.shared.query_coverage, match.shared.coverage) >= WHOLE
            if self._views or match.kind == "copy":
                self._join(digest, other, match.kind, is_whole)

    def _join(self, one: bytes, other: bytes, kind: Kind, is_whole: bool) -> None:
        if self._edges[one].get(other) != "copy":
            self._edges[one][other] = self._edges[other][one] = kind
        if is_whole:
            self._whole.add(frozenset((one, other)))

    def _stars(self, files: list[File], work: Work) -> Iterator[tuple[Star, dict[bytes, Kind]]]:
        """The first file that is in no group yet starts one."""
        waiting: dict[bytes, list[File]] = defaultdict(list)
        for file in files:
            waiting[file.content.digest].append(file)
        for first in files:
            if first not in waiting[first.content.digest]:
                continue
            waiting[first.content.digest].remove(first)
            star, companions = Star(first, Exclusions(self._marks)), set(first.companions)
            kinds = self._reach(first.content.digest, waiting, work)
            for digest in kinds:
                refused = []
                for file in waiting[digest]:
                    if star.exclusions.refuses(file.id) or file.id in companions:
                        refused.append(file)
                    else:
                        star.add(file)
                        companions.update(file.companions)
                waiting[digest] = refused
            yield star, kinds

    def _reach(self, first: bytes, waiting: Mapping[bytes, list[File]], work: Work) -> dict[bytes, Kind]:
        """The waiting contents that match the first, and their whole copies, each with what it is to the first."""
        kinds: dict[bytes, Kind] = {first: "copy"}
        queue, tried = [first], {first}
        while queue:
            member = queue.pop()
            for other in [other for other in self._edges[member] if other not in kinds and waiting.get(other)]:
                work.advance(0)
                if frozenset((member, other)) in self._whole:
                    kinds[other] = self._edges[first].get(other, kinds[member])
                elif other not in tried:
                    tried.add(other)
                    if other not in self._edges[first] and (match := self._graph.between(first, other)):
                        self._note(first, {other: match})
                    if other in self._edges[first]:
                        kinds[other] = self._edges[first][other]
                if other in kinds:
                    queue.append(other)
            if not queue and len(kinds) > MATCHES:  # a crowd fills each other's lists, and may hide more of its kind
                known = len(self._edges[first])
                self._note(first, self._graph.of(first, kinds.keys() | self._edges[first], len(kinds), self._plan))
                if len(self._edges[first]) > known:
                    queue.append(first)
        return kinds

    def _group(self, found: tuple[Star, dict[bytes, Kind]]) -> Group | None:
        star, kinds = found

        def homography(file: File) -> np.ndarray | None:
            match = self._graph.between(star.keeper.content.digest, file.content.digest)
            return match.shared.homography if match else None

        others = [
            (file, kinds[file.content.digest], explain(self._prover, star.keeper, file, partial(homography, file)))
            for file in star.others
        ]
        return form_group(star.keeper, others, "it is the largest")
