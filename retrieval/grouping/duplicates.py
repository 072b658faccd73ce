"""Groups of identical files, edited copies and other shots, with no step that compares every image with every other."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, get_args

from retrieval.errors import ArgumentError
from retrieval.grouping.collection import Image, Work, components, read_images
from retrieval.grouping.files import look_up
from retrieval.grouping.forming import Share, form_group
from retrieval.grouping.groups import Group, Mode
from retrieval.paths import AnyPath, canonical
from retrieval.store import Store

if TYPE_CHECKING:
    from retrieval.extraction.extractor import Extractor


def find_duplicates(
    store: Store,
    extractor: Callable[[], Extractor],
    mode: Mode,
    under: AnyPath | None,
    keep: AnyPath | Iterable[AnyPath],
    workers: int,
    progress: Callable[[int, int], object] | None,
) -> list[Group]:
    """The groups that free most space come first."""
    if mode not in get_args(Mode):
        raise ArgumentError(f"mode must be one of {', '.join(get_args(Mode))}, not {mode!r}")
    kept = [canonical(folder) for folder in ([keep] if isinstance(keep, str | os.PathLike) else keep)]
    images = read_images(store, None if under is None else canonical(under))
    if mode == "identical" or len(images) < 2:
        found = Work(1, progress, len(images), stages=1).map(lambda image: _identical(image, kept), images.values())
    else:
        work = Work(workers, progress, len(images), stages=2)
        found = _similar(store, extractor(), images, kept, mode == "views", work)
    groups = [group for some in found for group in some]
    return sorted(groups, key=lambda group: (-group.wasted_bytes, group.images[0].id))


def _identical(image: Image, keep: Sequence[str]) -> list[Group]:
    share, groups = Share(image.content, look_up(image, keep) if len(image.entries) > 1 else [], "identical"), []
    while share.files:
        if group := form_group(share):
            groups.append(group)
    return groups


def _similar(
    store: Store, extractor: Extractor, images: dict[bytes, Image], keep: Sequence[str], views: bool, work: Work
) -> list[list[Group]]:
    from retrieval.grouping.family import Family, Setting
    from retrieval.grouping.links import Links
    from retrieval.grouping.neighbourhood import COPIES, VIEWS, find_neighbours

    links = Links(store, extractor, images)
    verified, likely = find_neighbours(links, images, VIEWS if views else COPIES, work)
    setting = Setting(images, links, verified, likely, keep, views, work.check_in)

    def split(digests: Collection[bytes]) -> tuple[int, list[Group]]:
        if len(digests) == 1:
            return 1, _identical(images[min(digests)], keep)
        return len(digests), list(Family(setting, digests).groups())

    return [groups for _, groups in work.map(split, components(likely), size=lambda result: result[0])]
