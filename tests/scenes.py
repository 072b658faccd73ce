"""Generated pictures with enough detail to be searched for, and small ones for tests that only count files."""

import io
import os
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter


def scene(seed, size=(400, 300)):
    """Overlapping coloured polygons. Different seeds share nothing."""
    return _drawn(seed, size).copy()


@cache
def _drawn(seed, size):
    random = np.random.default_rng(seed)
    image = Image.new("RGB", size, "grey")
    draw = ImageDraw.Draw(image)
    for radius in np.geomspace(size[0] / 5, size[0] / 60, 400):
        corners = random.uniform(0, size) + random.uniform(-radius, radius, (4, 2))
        draw.polygon(corners.ravel().tolist(), fill=tuple(random.integers(0, 256, 3).tolist()))
    return image.filter(ImageFilter.GaussianBlur(0.7))


def edited(seed):
    """A turned crop of a scene."""
    return scene(seed).rotate(12, Image.Resampling.BICUBIC).crop((50, 40, 350, 260))


@cache
def jpeg(seed):
    file = io.BytesIO()
    scene(seed).save(file, "JPEG", quality=90)
    return file.getvalue()


def write(path, data):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    Path(path).write_bytes(data)
    return str(path)


def fill(folder, numbers):
    """Write a distinct, tiny picture for each number, and give their paths."""
    pixels = {n: np.random.default_rng(n).bytes(16 * 16) for n in numbers}
    return [write(Path(folder, f"{n:03}.pgm"), b"P5 16 16 255\n" + data) for n, data in pixels.items()]
