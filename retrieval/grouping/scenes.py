"""Which of an image's other views belong together. Those of a collage match it, but have nothing else in common."""

from collections.abc import Sequence
from typing import NamedTuple

from retrieval.grouping.links import Links

COMMON_FEATURES = 5  # fewer can lie on a seam, or match by chance


class Scene(NamedTuple):
    views: list[bytes]
    features: int  # as in Link


def split_scenes(links: Links, centre: bytes, views: Sequence[bytes]) -> list[list[bytes]]:
    """Views are of one scene if they match the same features of the centre, or each other."""
    scenes: list[Scene] = []
    for view in views:
        if (link := links.either_way(centre, view)) is None:
            continue
        joined, features, apart = [], link.features, []
        for scene in scenes:
            if (scene.features & link.features).bit_count() >= COMMON_FEATURES or links.either_way(
                scene.views[0], view
            ):
                joined += scene.views
                features |= scene.features
            else:
                apart.append(scene)
        scenes = [*apart, Scene([*joined, view], features)]
    return [scene.views for scene in scenes]
