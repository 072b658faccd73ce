"""Split images that are linked in any way into groups, each around the one most worth keeping."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from typing import NamedTuple

from retrieval.grouping.collection import Graph, Image
from retrieval.grouping.files import File, look_up
from retrieval.grouping.forming import Share, form_group
from retrieval.grouping.groups import Group
from retrieval.grouping.links import Links
from retrieval.grouping.pixels import Viewer
from retrieval.grouping.rivalry import Copy, Rivalry
from retrieval.grouping.surplus import Surplus
from retrieval.search.overlap import overlap

CLOSE_RIVALS = 16  # in a crowd, each late change of leader means verifying all the others again
FEW_NEIGHBOURS = 10  # an image with no more is compared with them all
KEPT_RIVALRIES = 1024  # each holds two fingerprints, about 100 KB


class Setting(NamedTuple):
    """What all the families of a run share."""

    images: Mapping[bytes, Image]
    links: Links
    verified: Graph
    likely: Graph
    keep: Sequence[str]
    views: bool
    check_in: Callable[[], None]  # raises if the run was stopped


class Family:
    def __init__(self, setting: Setting, digests: Collection[bytes]) -> None:
        self._setting, self._links = setting, setting.links
        self._waiting: dict[bytes, list[File]] = {d: look_up(setting.images[d], setting.keep) for d in digests}
        paths = {digest: files[0].id for digest, files in self._waiting.items() if files[0].standing.available}
        self._viewer = Viewer(paths.get)
        self._rivalry_in_order = lru_cache(KEPT_RIVALRIES)(self._make_rivalry)
        self._places: dict[bytes, int] = {}  # in the order of their promise
        self._collages: dict[bytes, set[bytes]] = {}  # with the photographs that each is known to hold

    def groups(self) -> Iterator[Group]:
        """Each round takes at least one file out of those that wait."""
        verified, likely = self._setting.verified, self._setting.likely
        for digest in self._waiting:  # collages must be known before any group is formed
            for other in likely[digest] if len(likely[digest]) <= FEW_NEIGHBOURS else verified[digest]:
                self._rivalry(digest, other)
        self._places = {d: place for place, d in enumerate(sorted(self._waiting, key=self._promise, reverse=True))}
        for seed in self._places:
            while self._waiting[seed]:
                # Preferences can run in a circle, so the winner must face everyone again, on firm grounds alone.
                if group := self._gather(self._climb(self._climb(seed, CLOSE_RIVALS), 0)):
                    yield group
        self._rivalry_in_order.cache_clear()  # or its pixels would wait for the cycle collector

    def _gather(self, keeper: bytes) -> Group | None:
        shares = [share for other in self._around([keeper]) if (share := self._share(keeper, other))]
        return form_group(Share(self._setting.images[keeper].content, self._waiting[keeper], "identical"), shares)

    def _promise(self, digest: bytes) -> tuple[object, ...]:
        """A guess at who will be kept, which saves comparisons. Of a scene, it is the shot that most others match."""
        content, first = self._setting.images[digest].content, self._waiting[digest][0]
        matches = len(self._setting.likely[digest]) if self._setting.views else 0
        pixels, is_single = content.width * content.height, digest not in self._collages
        return first.standing, is_single, matches, pixels, content.size, -first.modified_ns, digest

    def _around(self, centres: list[bytes]) -> Iterator[bytes]:
        """The waiting images that match the last centre, which may change meanwhile; the most promising first."""
        seen, queue = set(centres), list[tuple[int, bytes]]()

        def spread(digest: bytes) -> None:
            for other in self._setting.likely[digest] - seen:
                seen.add(other)
                if self._waiting[other]:
                    heappush(queue, (self._places[other], other))

        spread(centres[-1])
        while queue:
            self._setting.check_in()
            _, other = heappop(queue)
            link = self._links.either_way(centres[-1], other)
            if link and (link.is_copy or self._setting.views):
                spread(other)
                yield other

    def _climb(self, seed: bytes, close_rivals: int) -> bytes:
        """The first `close_rivals` may win on any ground, and the others only on a firm one."""
        best = [seed]
        for place, other in enumerate(self._around(best)):
            if self._beats(other, best[-1], firm=place >= close_rivals):
                best.append(other)
        return best[-1]

    def _beats(self, challenger: bytes, holder: bytes, firm: bool) -> bool:
        rivalry, side = self._rivalry(challenger, holder), int(challenger > holder)
        if rivalry is None or not self._holds(challenger, holder):
            return False
        ours, theirs = self._waiting[challenger][0], self._waiting[holder][0]
        if ours.standing != theirs.standing:
            return ours.standing > theirs.standing
        outcome = rivalry.outcome()
        if outcome is None:
            return not firm and ours.modified_ns < theirs.modified_ns
        return outcome.winner == side and (outcome.is_firm or not firm)

    def _holds(self, keeper: bytes, other: bytes) -> bool:
        if (rivalry := self._rivalry(keeper, other)) is None:
            return False
        parts = self._collages.get(other, set()) - {keeper}
        if keeper in self._collages or not all(self._links.either_way(keeper, part) for part in parts):
            return rivalry.is_same_design
        return rivalry.holds(int(keeper > other))

    def _share(self, keeper: bytes, other: bytes) -> Share | None:
        content, files = self._setting.images[other].content, self._waiting[other]
        if (rivalry := self._rivalry(keeper, other)) and self._holds(keeper, other):
            outcome = rivalry.outcome() if files[0].standing.raw == self._waiting[keeper][0].standing.raw else None
            ground: str | None = outcome.ground if outcome else None
            if outcome and outcome.winner != int(keeper > other):
                ground = "outdone" if files[0].standing < self._waiting[keeper][0].standing else None
            return Share(content, files, "copy", ground)
        if self._setting.views and not self._collages.keys() & {keeper, other}:
            return Share(content, files, "view", "view")
        return None

    def _rivalry(self, one: bytes, other: bytes) -> Rivalry | None:
        """None unless they are copies. The lower digest is side 0."""
        return self._rivalry_in_order(*sorted((one, other)))

    def _make_rivalry(self, *digests: bytes) -> Rivalry | None:
        """Also notes a collage, which from then on goes only with copies of the whole of itself."""
        self._setting.check_in()
        link = self._links.either_way(*digests)
        if not (link and link.is_copy):
            return None
        ours, theirs = map(self._links.picture, digests)
        if not (ours and theirs and (shared := overlap(link.homography, ours, theirs))):
            return None
        sizes = [self._setting.images[digest].content.size for digest in digests]
        rivalry = Rivalry((Copy(digests[0], ours, sizes[0]), Copy(digests[1], theirs, sizes[1])), shared, self._viewer)
        for side in (0, 1):
            if rivalry.surplus[side] is Surplus.FOREIGN and rivalry.surplus[1 - side] is not Surplus.PHOTOGRAPH:
                self._collages.setdefault(digests[side], set()).add(digests[1 - side])
        return rivalry
