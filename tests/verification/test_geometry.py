from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retrieval.extraction.fingerprint import pack_keypoints
from retrieval.geometry import transform_points
from retrieval.geometry.transforms import corners
from retrieval.verification import correspondences, features
from retrieval.verification.alignment import align
from retrieval.verification.features import ImageFeatures, QueryFeatures
from retrieval.verification.overlap import overlap
from tests.verification.sketches import PICTURE, distances, words


def query_of(frames, sketches, masks, trees=None):
    trees = np.zeros((len(frames), 1), np.int32) if trees is None else trees
    unused = np.zeros((len(frames), 1), np.float32)
    own = trees[:, 0].astype(np.uint8)
    return QueryFeatures(PICTURE, frames, sketches, own, unused, unused, masks, trees, unused, own + 1, np.eye(3))


def some_trees(rng, count, among):
    """Six different ones for each feature, from the last `among`."""
    return 255 - rng.random((count, among)).argsort(1)[:, :6].astype(np.int32)


@given(st.integers(0, 99), st.integers(0, 70), st.integers(0, 900), st.sampled_from([6, 20, 256]))
def test_pairs_are_the_nearest_sketches_in_the_near_trees_one_to_one(seed, ours, theirs, among):
    rng = np.random.default_rng(seed)
    near, trees = some_trees(rng, ours, among), some_trees(rng, theirs, among)[:, 0].astype(np.uint8)
    query = query_of(np.zeros((ours, 5), np.float32), words(rng, ours, 0.13), words(rng, ours, 0.7), near)
    image = ImageFeatures(PICTURE, np.zeros((theirs, 5), np.float32), words(rng, theirs, 0.13), trees)
    gaps, expected = distances(query.sketches, query.masks, image.sketches), {}
    gaps[~(near[..., None] == trees).any(1)] = 128
    for gap, row, column in sorted((min(line), row, line.argmin()) for row, line in enumerate(gaps) if theirs):
        if gap <= correspondences.LIMIT:
            expected.setdefault(column, row)
    assert correspondences.pair_up(query, image).tolist() == [[row, column] for column, row in expected.items()]


@settings(max_examples=40)
@given(st.integers(0, 999), st.floats(0, 6.3), st.floats(0.5, 1.5), st.floats(0.7, 1), st.floats(-3e-4, 3e-4))
def test_a_planted_transform_is_found_among_nine_times_as_many_wrong_pairs(seed, angle, zoom, squeeze, keystone):
    rng, count = np.random.default_rng(seed), 600
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    planted = np.array([[cos, -sin, 400], [sin, cos, 300], [0, 0, 1]]) @ [[squeeze, 0, 0], [0, 1, 0], [keystone, 0, 1]]
    planted = planted @ [[1, 0, -400], [0, 1, -300], [0, 0, 1]]
    ours, theirs = rng.uniform((200, 150, 2, 0), (600, 450, 8, 6.3), (2, count, 4))
    true = np.arange(count) % 10 == 3
    points = ours[true, :2]
    along = transform_points(planted, points + np.c_[-np.sin(ours[true, 3]), np.cos(ours[true, 3])])
    along -= transform_points(planted, points)
    theirs[true, :2] = transform_points(planted, points) + rng.normal(0, 0.3, points.shape)
    theirs[true, 2:] = np.c_[ours[true, 2] * zoom * squeeze**0.5, np.arctan2(-along[:, 0], along[:, 1])]
    sketches = words(rng, count)
    a, b = (
        ImageFeatures.of(
            replace(PICTURE, keypoints=pack_keypoints(f, 800, 600), cells=np.zeros(count, "u4"), sketches=sketches)
        )
        for f in (ours, theirs)
    )
    found = align(query_of(a.frames, sketches, sketches), b, np.arange(count).repeat(2).reshape(-1, 2))
    assert abs(transform_points(found.homography, points) - transform_points(planted, points)).max() < 1.5
    assert true[found.pairs[:, 0]].sum() >= 54


@settings(max_examples=60)
@given(st.integers(0, 9999))
def test_the_overlap_is_the_area_that_lands_inside_the_image(seed):
    homography = np.eye(3) + np.random.default_rng(seed).normal(size=(3, 3)) * [[1, 1, 300], [1, 1, 300], [2e-3] * 3]
    points = np.indices((200, 150)).reshape(2, -1).T * 4 + 1.5
    there = transform_points(homography, points)
    inside = ((there > -0.5) & (there < (799.5, 599.5))).all(1) & (points @ homography[2, :2] + homography[2, 2] > 0)
    shared = overlap(homography, PICTURE, PICTURE)
    assert (shared.query_coverage if shared else 0) == pytest.approx(inside.mean(), abs=0.005)
    if shared:
        assert np.allclose(transform_points(homography, shared.query_outline), shared.outline)


def test_a_picture_overlaps_itself_to_its_outer_edge():
    assert overlap(np.eye(3), PICTURE, PICTURE).outline == corners(800, 600) == [
        [-0.5, -0.5], [799.5, -0.5], [799.5, 599.5], [-0.5, 599.5]
    ]  # fmt: skip


@settings(max_examples=25)
@given(st.integers(0, 99), st.sampled_from([0, 1, 63, 256, 257, 700]))
def test_repeats_equal_a_plain_count(seed, count):
    rng = np.random.default_rng(seed)
    sketches, near = words(rng, count, 0.15), some_trees(rng, count, 9)
    gaps = distances(sketches, ~np.zeros_like(sketches), sketches)
    is_compared = (near[:, : features.REPEAT_TREES, None] == near[:, 0]).any(1)
    query = features._with_repeats(query_of(np.zeros((count, 5), np.float32), sketches, sketches, near))
    assert query.repeats.tolist() == ((gaps <= features.REPEAT) & is_compared).sum(1).tolist()
