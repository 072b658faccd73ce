"""Split images that are linked in any way into groups, each around the one most worth keeping."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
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
        self._collages: set[bytes] = set()

    def groups(self) -> Iterator[Group]:
        """Each round takes at least one file out of those that wait."""
        for digest in self._waiting:
            for other in self._setting.verified[digest]:
                self._rivalry(digest, other)
        for seed in sorted(self._waiting, key=self._promise, reverse=True):
            while self._waiting[seed]:
                keeper = self._climb(seed)
                shares = [share for other in self._around(lambda: keeper) if (share := self._share(keeper, other))]  # noqa: B023
                images = self._setting.images
                if group := form_group(Share(images[keeper].content, self._waiting[keeper], "identical"), shares):
                    yield group

    def _promise(self, digest: bytes) -> tuple[object, ...]:
        """A guess at who will be kept, which saves comparisons. Of a scene, it is the shot that most others match."""
        content, first = self._setting.images[digest].content, self._waiting[digest][0]
        matches = len(self._setting.likely[digest]) if self._setting.views else 0
        return first.standing, digest not in self._collages, matches, content.size, -first.modified_ns, digest

    def _around(self, centre: Callable[[], bytes]) -> Iterator[bytes]:
        """The waiting images that match the centre, which may move meanwhile. The search spreads only through those."""
        reached = [centre()]
        seen = set(reached)
        for digest in reached:
            for other in sorted(self._setting.likely[digest] - seen):
                seen.add(other)
                self._setting.check_in()
                link = self._links.either_way(centre(), other) if self._waiting[other] else None
                if link and (link.is_copy or self._setting.views):
                    reached.append(other)
                    yield other

    def _climb(self, seed: bytes) -> bytes:
        best = seed
        for other in self._around(lambda: best):
            if self._beats(other, best):
                best = other
        return best

    def _beats(self, challenger: bytes, holder: bytes) -> bool:
        rivalry, side = self._rivalry(challenger, holder), int(challenger > holder)
        if rivalry is None or not self._holds(challenger, holder):
            return False
        ours, theirs = self._waiting[challenger][0], self._waiting[holder][0]
        if ours.standing != theirs.standing:
            return ours.standing > theirs.standing
        outcome = rivalry.outcome()
        return outcome.winner == side if outcome else ours.modified_ns < theirs.modified_ns

    def _holds(self, keeper: bytes, other: bytes) -> bool:
        if (rivalry := self._rivalry(keeper, other)) is None:
            return False
        return rivalry.is_same_design if self._collages & {keeper, other} else rivalry.holds(int(keeper > other))

    def _share(self, keeper: bytes, other: bytes) -> Share | None:
        content, files = self._setting.images[other].content, self._waiting[other]
        if (rivalry := self._rivalry(keeper, other)) and self._holds(keeper, other):
            outcome = rivalry.outcome()
            ground = outcome and (outcome.ground if outcome.winner == int(keeper > other) else "outdone")
            return Share(content, files, "copy", ground)
        if self._setting.views and not self._collages & {keeper, other}:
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
        self._collages.update(d for d, kind in zip(digests, rivalry.surplus, strict=True) if kind is Surplus.FOREIGN)
        return rivalry
