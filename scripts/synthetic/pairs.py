"""Whole pairs, each made from its own seed and a few photos."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np
from PIL import Image
from synthetic import graphics
from synthetic.cameras import another_shot, next_frame, photograph
from synthetic.edits import compress, crop, edit, light_edit, resize
from synthetic.graphics import Rng, pick

Relation = Literal["copy", "view", "different"]
PHOTOS_PER_PAIR = 4
PHOTO_DESIGNS = [graphics.watermark] * 3 + [graphics.frame] * 3 + [graphics.caption]
DRAWN_DESIGNS = [graphics.page] * 2 + [graphics.form, graphics.texture]


class Pair(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    relation: Relation


def _whole(picture: np.ndarray) -> np.ndarray:
    return np.full(picture.shape[:2], 255, np.uint8)


def _scene(photos: Sequence[np.ndarray], rng: Rng) -> np.ndarray:
    """A photo or, to stand in for one with more pixels and finer detail, a mosaic."""
    if rng.random() < 0.75:
        return photos[0]
    a, b = (cv2.resize(photo, (340, 480)) for photo in (photos[0], photos[3]))
    return np.hstack([a, b])


def copies(photos: Sequence[np.ndarray], rng: Rng) -> Pair:
    scene = _scene(photos, rng)
    return Pair(scene if rng.random() < 0.85 else light_edit(scene, rng), edit(scene, photos[1], rng), "copy")


def scenes(photos: Sequence[np.ndarray], rng: Rng) -> Pair:
    scene = _scene(photos, rng)
    return Pair(pick(rng, [scene, crop(scene, rng, 0.2)]), another_shot(scene, photos[1], rng), "view")


def bursts(photos: Sequence[np.ndarray], rng: Rng) -> Pair:
    return Pair(*next_frame(_scene(photos, rng), rng), "view")


def objects(photos: Sequence[np.ndarray], rng: Rng) -> Pair:
    """A cover or a package as a catalogue shows it, and as someone holds it."""
    design = cv2.resize(photos[0], (int(rng.uniform(200, 400)), 500))
    if rng.random() < 0.4:
        design = cv2.addWeighted(design, 0.4, np.full_like(design, graphics.any_colour(rng)), 0.6, 0)
    for _ in range(rng.integers(3)):
        design = pick(rng, [graphics.caption, graphics.watermark])(rng)(design, rng)
    margin = pick(rng, [0, int(rng.uniform(5, 150))])
    shown = cv2.copyMakeBorder(design, *[margin // 4] * 2, *[margin] * 2, cv2.BORDER_CONSTANT, value=(255,) * 3)
    return Pair(
        resize(shown, rng.uniform(0.5, 1.1)), photograph(design, _whole(design), photos[1], photos[2], rng), "view"
    )


def logos(photos: Sequence[np.ndarray], rng: Rng) -> Pair:
    """A logo alone, and the same or another on a photo."""
    mark, same = graphics.logo(rng), rng.random() < 0.75
    alone = graphics.overlay(np.full((360, 360, 3), pick(rng, [255, 255, 128, 0]), np.uint8), mark)
    mark = mark if same else graphics.logo(rng)
    if rng.random() < 0.4:
        layers = np.asarray(mark)
        return Pair(
            alone,
            photograph(layers[..., :3], layers[..., 3], photos[1], photos[2], rng),
            "view" if same else "different",
        )
    ground, side = Image.fromarray(resize(photos[1], 2)), int(rng.uniform(110, 300))
    small = mark.resize((side, side), Image.Resampling.LANCZOS)
    ground.paste(small, tuple(int(rng.integers(max(1, room - side))) for room in ground.size), small)
    return Pair(alone, compress(np.asarray(ground), 85), "copy" if same else "different")


def designs(photos: Sequence[np.ndarray], rng: Rng) -> Pair:
    """Two pictures in one design, with the same content or with different content."""
    apply = pick(rng, PHOTO_DESIGNS + DRAWN_DESIGNS)(rng)
    first, same = apply(photos[0], rng), rng.random() < 0.35
    second = (
        first
        if same
        else apply(cv2.resize(photos[3], photos[0].shape[1::-1]) if rng.random() < 0.6 else photos[3], rng)
    )
    if rng.random() < 0.2:
        return Pair(
            first, photograph(second, _whole(second), photos[1], photos[2], rng), "view" if same else "different"
        )
    return Pair(compress(first, 90), light_edit(second, rng), "copy" if same else "different")


def reposts(photos: Sequence[np.ndarray], rng: Rng) -> Pair:
    """One photo in two designs."""
    first, second = (pick(rng, PHOTO_DESIGNS)(rng)(photos[0], rng) for _ in range(2))
    return Pair(first, light_edit(second, rng), "copy")


RECIPES = [copies] * 5 + [scenes] * 6 + [bursts] + [objects] * 3 + [logos] + [designs] * 7 + [reposts]


def make_pair(photos: Sequence[np.ndarray], rng: Rng) -> tuple[str, Pair]:
    """The name of a recipe, and its pair in either order."""
    recipe = pick(rng, RECIPES)
    first, second, relation = recipe(photos, rng)
    return recipe.__name__, Pair(*pick(rng, [(first, second)] * 2 + [(second, first)]), relation)
