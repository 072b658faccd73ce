import cv2
import numpy as np
import pytest
from skimage import data

from retrieval.errors import ArgumentError
from retrieval.features.harris import harris
from retrieval.matching import greedy


def test_a_rectangle_has_four_corners():
    picture = np.zeros((100, 120), np.uint8)
    picture[30:70, 30:90] = 200
    corners = harris(picture).frames[:, :2]
    np.testing.assert_allclose(sorted(corners.round().tolist()), [[30, 30], [30, 69], [89, 30], [89, 69]], atol=2)


def test_corners_follow_a_shift_to_below_a_pixel_under_other_lighting():
    picture = data.camera()
    moved = cv2.warpAffine(picture * 0.5 + 40, np.array([[1, 0, 7.4], [0, 1, -3.3]]), (512, 512)).astype(np.uint8)
    a, b = harris(picture, 200), harris(moved, 200)
    np.testing.assert_allclose([a.descriptors.sum(1), (a.descriptors**2).sum(1) - 1], 0, atol=1e-4)
    rows, columns = greedy(a.descriptors, b.descriptors).pairs.T
    errors = np.linalg.norm(b.frames[columns, :2] - a.frames[rows, :2] - [7.4, -3.3], axis=1)
    assert (errors < 0.3).sum() > 140


@pytest.mark.parametrize("shape", [(1, 1), (5, 300), (64, 64)])
def test_blank_and_tiny_pictures_have_none(shape):
    assert harris(np.full(shape, 9, np.uint8)).descriptors.shape == (0, 121)


def test_colour_is_refused():
    with pytest.raises(ArgumentError):
        harris(data.astronaut())
