"""The form that every kind of local feature takes."""

from typing import NamedTuple

import numpy as np


class Features(NamedTuple):
    """n local features of one picture."""

    frames: np.ndarray  # (n, 4) float32: x, y and scale in pixels, and angle in radians from +x towards +y
    descriptors: np.ndarray  # (n, d) float32 of unit length
