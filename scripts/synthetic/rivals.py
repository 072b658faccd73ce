"""Libraries of near-identical pictures, each with a query and the name of the picture that must come first."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from scripts.synthetic.saved_again import form, noisy, opened, saved


def photographed(picture, rng, size):
    """On a table, from a slant, in uneven and coloured light, a little out of focus."""
    corners = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
    seen = (0.12 + 0.76 * corners + rng.uniform(-0.09, 0.09, (4, 2))) * size
    warp = cv2.getPerspectiveTransform(corners * np.float32(picture.size), np.float32(seen))
    fine = np.array([[3, 0, 1], [0, 3, 1], [0, 0, 1]]) @ warp  # a sensor averages over each pixel
    table = rng.integers(60, 160, 3).tolist()
    view = cv2.warpPerspective(np.asarray(picture), fine, (3 * size[0], 3 * size[1]), borderValue=table)
    view = cv2.resize(view, size, interpolation=cv2.INTER_AREA)
    light = cv2.resize(rng.uniform(0.65, 1, (3, 3)), size, interpolation=cv2.INTER_CUBIC)[..., None]
    lit = cv2.GaussianBlur(view * light * rng.uniform(0.9, 1.05, 3), (0, 0), rng.uniform(0.4, 1))
    return saved(noisy(Image.fromarray(lit.clip(0, 255).astype(np.uint8)), rng, 3), quality=80)


def forms(photo, rng, count=10):
    """They differ in one digit."""
    seed, right = rng.integers(1 << 30), rng.integers(count)
    pages = [form(seed, f"41{digit}.50") for digit in range(count)]
    return (
        {f"{n}": saved(page) for n, page in enumerate(pages)},
        photographed(pages[right], rng, (900, 1200)),
        f"{right}",
    )


def copies(photo, rng):
    """The query is a crop of the original."""

    def cropped(picture, least, most):
        extent = rng.uniform(least, most, 2) * picture.size
        low = rng.uniform(0, picture.size - extent)
        return picture.crop(tuple(np.r_[low, low + extent].astype(int).tolist()))

    original = opened(first := saved(photo))
    library = {
        "original": first,
        "smaller": saved(ImageOps.scale(original, rng.uniform(0.4, 0.85)), quality=85),
        "sharpened": saved(original.filter(ImageFilter.UnsharpMask(rng.uniform(1, 2.5), int(rng.uniform(60, 180))))),
        "cropped": saved(cropped(original, 0.7, 0.92)),
        "compressed": saved(original, quality=50),
    }
    query = ImageOps.scale(cropped(original, 0.4, 0.7), rng.choice([1, 1, 0.6, 0.8, 1.4]))
    return library, saved(query, quality=int(rng.integers(70, 92))), "original"


def cartons(photo, rng):
    """One design in four flavours, which differ in a colour and a word."""
    cartons, hue = {}, rng.uniform(0, 180)
    for place, flavour in enumerate(("Apple", "Cherry", "Lemon", "Plum")):
        colour = cv2.cvtColor(np.uint8([[[(hue + 45 * place) % 180, 190, 190]]]), cv2.COLOR_HSV2RGB)[0, 0].tolist()
        draw = ImageDraw.Draw(carton := ImageOps.pad(ImageOps.fit(photo, (360, 400)), (360, 560), color="white"))
        draw.text((20, 15), "Orchard Gold", "black", ImageFont.load_default(50))
        draw.rectangle((0, 480, 360, 560), tuple(colour))
        draw.text((180, 520), flavour, "white", ImageFont.load_default(36), "mm")
        cartons[flavour] = carton
    right = rng.choice(list(cartons))
    return {name: saved(one) for name, one in cartons.items()}, photographed(cartons[right], rng, (480, 640)), right


KINDS = {make.__name__: make for make in (forms, copies, cartons)}
