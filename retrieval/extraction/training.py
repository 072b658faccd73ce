"""Learning a model from photos, with no labels: each is paired with a simulated second view of itself."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

from retrieval.errors import ImageError, RetrievalError
from retrieval.extraction.fingerprint import CELL_BITS, TREE_BITS, TREES
from retrieval.extraction.model import IndexModel
from retrieval.features.descriptors import MIRROR
from retrieval.features.records import Features
from retrieval.features.sift import sift
from retrieval.images import Picture, decode, load
from retrieval.images.sizes import WORKING_AREA
from retrieval.neighbours.linear import principal_axes
from retrieval.neighbours.quantiser import Quantiser
from retrieval.neighbours.sketches import Sketcher, unpack_signs

SKETCH_BITS = 128
DIMENSIONS = 72  # fewer lose true pairs; more only cost time
NOISE_WHITENING = 0.75  # 1 trusts the simulated views entirely, and did a little worse on real ones
SKETCH_WHITENING = 0.3
PHOTOS, PAIRED_PHOTOS = 2000, 300  # at most; with the next, they bound time and memory
SAMPLE = 500_000  # descriptors
FEWEST = 5000  # descriptors: about 20 for each tree


def train_model(pictures: Sequence[Picture], progress: Callable[[int, int], None] | None = None) -> bytes:
    """A model fitted to a seeded sample of these pictures. `progress` gets pictures done and their total."""
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(pictures))[:PHOTOS]
    samples, changes = [np.empty((0, len(MIRROR)), np.float32)], [np.empty((0, len(MIRROR)), np.float32)]
    for done, which in enumerate(chosen):
        if progress:
            progress(done, len(chosen))
        try:
            grey = cv2.cvtColor(decode(load(pictures[which]), WORKING_AREA).rgb, cv2.COLOR_RGB2GRAY)
        except ImageError:
            continue  # indexing names it afterwards
        features = sift(grey)
        samples.append(rng.permutation(features.descriptors)[: SAMPLE // len(chosen)].copy())
        if done < PAIRED_PHOTOS:
            changes.append(_changes_in_another_view(grey, features, rng))
    descriptors = rng.permutation(np.concatenate(samples))
    if len(descriptors) < FEWEST:
        raise RetrievalError("these pictures have too little detail to train on: add more, or leave out --train")
    return _fit(descriptors, np.concatenate(changes)).to_bytes()


def _changes_in_another_view(grey: np.ndarray, features: Features, rng: np.random.Generator) -> np.ndarray:
    """How the descriptors differ where the same points are found in a tilted, relit, blurred and noisy copy."""
    size, direction = grey.shape[::-1], rng.uniform(0, np.pi)
    across = np.array([np.cos(direction), np.sin(direction)])
    linear = (np.eye(2) - rng.uniform(0, 0.45) * np.outer(across, across)) * rng.uniform(0.6, 1.2)
    shift = (np.eye(2) - linear) @ size / 2
    view = cv2.warpAffine(grey, np.c_[linear, shift], size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    light = np.exp(cv2.resize(rng.normal(-0.2, 0.25, (8, 8)), size, interpolation=cv2.INTER_CUBIC))
    lit = cv2.GaussianBlur(255 * light * (view / 255) ** rng.lognormal(0, 0.4), (0, 0), rng.uniform(0.2, 1.2))
    seen = sift((lit + rng.normal(0, rng.uniform(0, 6), lit.shape)).clip(0, 255).astype(np.uint8))
    if not len(seen.frames):
        return seen.descriptors

    frames = features.frames
    gaps, nearest = KDTree(seen.frames[:, :2]).query(frames[:, :2] @ linear.T + shift)
    normals = np.c_[np.cos(frames[:, 3]), np.sin(frames[:, 3])] @ np.linalg.inv(linear)
    _, _, scales, angles = seen.frames[nearest].T
    same = (
        (gaps < scales)
        & (abs(np.log(frames[:, 2] * np.linalg.det(linear) ** 0.5 / scales)) < 0.3)
        & (np.cos(np.arctan2(normals[:, 1], normals[:, 0]) - angles) > 0.92)
    )
    return features.descriptors[same] - seen.descriptors[nearest[same]]


def _fit(descriptors: np.ndarray, changes: np.ndarray) -> IndexModel:
    """Whiten the noise and keep the axes of most signal (Mikolajczyk and Matas 2007), then fit all else in there."""
    descriptors[::2] = descriptors[::2, MIRROR]
    noise, axes = principal_axes(changes)
    whiten = (axes * (noise + 0.02 * noise.mean() + 1e-9) ** (-NOISE_WHITENING / 2)).astype(np.float32)
    signal, axes = principal_axes(descriptors[:100_000] @ whiten)
    projection = (whiten @ axes[:, :DIMENSIONS] / signal[:DIMENSIONS].sum() ** 0.5).astype(np.float32)
    origin = -descriptors.mean(0) @ projection
    vectors = descriptors @ projection + origin
    quantiser = Quantiser.train(vectors, TREES, CELL_BITS - TREE_BITS)

    descriptors, vectors = descriptors[:50_000], vectors[:50_000]
    sketcher = Sketcher.train(vectors, SKETCH_BITS, whitening=SKETCH_WHITENING)
    trees = np.eye(TREES, dtype=np.float32)[quantiser.cells(vectors) >> quantiser.depth]
    known, mean = np.c_[unpack_signs(sketcher.sketch(vectors)), trees], descriptors.mean(0)
    back = np.linalg.solve(known.T @ known + np.eye(known.shape[1]), known.T @ (descriptors - mean))
    return IndexModel(projection, origin, back[:SKETCH_BITS], back[SKETCH_BITS:] + mean, sketcher, quantiser)
