"""From any pixel format to opaque 8-bit grey or RGB."""

import numpy as np
from PIL import Image

BACKDROP = 128  # on black or white, a logo of that colour would vanish
USUAL_WHITES = (1, 255, 65535)
DARKEST_WHITE = 0.25  # a picture whose brightest value is below this share of a usual white does not use that scale


def to_eight_bits(image: Image.Image) -> Image.Image:
    """The image in a mode that `Image.reduce` can average: L, LA, RGB, RGBA or CMYK."""
    key = image.info.get("transparency")
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.asarray(image)
        grey = _scale(values)
        if key is not None:
            grey[values == key] = BACKDROP
        return Image.fromarray(grey)
    if image.mode == "La":
        return image.convert("LA")
    if image.mode in ("L", "LA", "RGB", "RGBA", "CMYK") and key is None:
        return image
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image.convert("L" if image.mode == "1" else "RGB")


def flatten(image: Image.Image) -> Image.Image:
    """An eight-bit image as L or RGB, with what is transparent laid on mid-grey."""
    if image.mode in ("L", "RGB"):
        return image
    if image.mode == "CMYK":
        return image.convert("RGB")
    backdrop = Image.new("RGB", image.size, (BACKDROP,) * 3)
    rgba = image.convert("RGBA")
    backdrop.paste(rgba, mask=rgba)
    return backdrop


def array_to_image(array: np.ndarray) -> Image.Image:
    """An eight-bit image of an (h, w) or (h, w, 1 to 4) array of any numeric type."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.dtype == np.uint8:
        return Image.fromarray(array)
    if array.ndim == 3 and array.shape[2] in (2, 4):  # opacity has a scale of its own
        return Image.fromarray(np.dstack([_scale(array[..., :-1]), _scale(array[..., -1])]))
    return Image.fromarray(_scale(array))


def _scale(values: np.ndarray) -> np.ndarray:
    """Values as uint8: by the usual scale that they fill, else by their own range (12 bits in 16, depth maps)."""
    with np.errstate(over="ignore"):  # a float64 too large becomes infinite, and then white
        scaled = values.astype(np.float32)
    finite = np.isfinite(scaled)
    low = float(scaled.min(where=finite, initial=np.inf))
    high = float(scaled.max(where=finite, initial=-np.inf))
    for white in USUAL_WHITES:
        if low >= 0 and DARKEST_WHITE * white < high <= white:
            low, high = 0, white
            break
    if low >= high:
        return np.full(values.shape, 255 if high > 0 else 0, np.uint8)
    np.nan_to_num(scaled, copy=False, nan=low, neginf=low, posinf=high)
    scaled *= 255 / (high - low)
    scaled -= 255 * low / (high - low)
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
