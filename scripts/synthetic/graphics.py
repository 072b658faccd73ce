"""What is laid over or around a photo: text, logos, stamps and frames. Pictures are (h, w, 3) uint8."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

Rng = np.random.Generator
Template = Callable[[np.ndarray, Rng], np.ndarray]  # puts a photo into a design that other photos share

FACES = ["DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSansMono", "STIXGeneral", "cmss10", "cmr10", None]


@cache
def _font(face: str | None, size: int) -> ImageFont.FreeTypeFont:
    if face is None:
        return ImageFont.load_default(size)
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{face}.ttf"), size)


def pick(rng: Rng, options):
    return options[rng.integers(len(options))]


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def any_colour(rng: Rng) -> tuple[int, ...]:
    return tuple(rng.integers(0, 256, 3).tolist())


class Typesetter:
    """One typeface and one vocabulary, so that its texts share letters and words."""

    def __init__(self, rng: Rng) -> None:
        self.face, letters = pick(rng, FACES), list("eeeettaaooiinnsshhrrdlcumwfgypbvk")
        self.words = ["".join(rng.choice(letters, rng.integers(2, 9))) for _ in range(int(log_uniform(rng, 25, 400)))]

    def line(self, rng: Rng, letters: float) -> str:
        words = [pick(rng, self.words)]
        while sum(map(len, words)) + len(words) + 4 < letters:
            words.append(pick(rng, self.words))
        return " ".join(words)

    def write(self, image: Image.Image, at: tuple[float, float], text: str, size: float, **style) -> None:
        ImageDraw.Draw(image).text(at, text, font=_font(self.face, max(6, int(size))), **style)

    def fill(self, image: Image.Image, box: tuple[float, ...], size: float, colour, rng: Rng) -> None:
        left, top, right, bottom = box
        for y in np.arange(top, bottom - size, 1.45 * size):
            self.write(image, (left, y), self.line(rng, (right - left) / size * 1.75), size, fill=colour)


def overlay(picture: np.ndarray, layer: Image.Image) -> np.ndarray:
    """An RGBA layer, stretched over the picture."""
    base = Image.fromarray(picture).convert("RGBA")
    return np.asarray(Image.alpha_composite(base, layer.resize(base.size, Image.Resampling.BILINEAR)).convert("RGB"))


def logo(rng: Rng, plate: bool = False) -> Image.Image:
    """A few flat shapes and perhaps a name, on a plain plate or a transparent ground."""
    light = rng.random() < 0.7
    colours = [tuple(value * 2 // 3 + (0 if light else 85) for value in any_colour(rng)) for _ in range(3)]
    ground = (*((255, 255, 255) if light else (10, 10, 30)), 255 * plate)
    layer, named = Image.new("RGBA", (720, 720), ground), rng.random() < 0.65
    draw = ImageDraw.Draw(layer)
    for _ in range(rng.integers(3, 9)):
        (x, y), radius = rng.uniform(170, (550, 400 if named else 550)), rng.uniform(50, 160)
        style = pick(rng, [{"fill": pick(rng, colours)}] * 2 + [{"outline": pick(rng, colours), "width": 22}])
        if rng.random() < 0.4:
            draw.circle((x, y), radius, **style)
        else:
            draw.regular_polygon((x, y, radius), int(rng.integers(3, 6)), rng.uniform(0, 120), **style)
    if named:
        setter = Typesetter(rng)
        setter.write(layer, (360, 620), setter.line(rng, 6).upper(), 115, fill=colours[0], anchor="mm")
    return layer.reduce(2)


def _mark_part(part: int, setter: Typesetter, rng: Rng) -> Image.Image:
    layer = Image.new("RGBA", (640, 480), (255, 255, 255, 0))
    if part == 0:
        name, size = setter.line(rng, rng.uniform(10, 22)).title(), rng.uniform(35, 80)
        for y in [rng.uniform(150, 330)] if rng.random() < 0.75 else range(50, 480, int(3 * size)):
            setter.write(layer, (320, y), name, size, fill=(255, 255, 255, int(rng.uniform(90, 255))), anchor="mm")
    elif part == 1:
        height, ground = rng.uniform(35, 110), pick(rng, [(0, 0, 0), (0, 0, 0), any_colour(rng)])
        ImageDraw.Draw(layer).rectangle((0, 480 - height, 640, 480), fill=ground)
        notice = setter.line(rng, 2200 / height)
        setter.write(layer, (15, 480 - height / 2), notice, height / 2, fill="white", anchor="lm")
    else:
        side = int(rng.uniform(80, 230))
        corner = pick(rng, [5, 635 - side]), pick(rng, [5, 475 - side])
        layer.alpha_composite(logo(rng, rng.random() < 0.6).resize((side, side)), corner)
    return layer


def mark(rng: Rng, parts: int) -> list[Image.Image]:
    """Layers for that many of: a name across the picture, a bar with a notice, a logo."""
    setter = Typesetter(rng)
    return [_mark_part(part, setter, rng) for part in rng.choice(3, parts, replace=False, p=[0.4, 0.38, 0.22])]


def watermark(rng: Rng) -> Template:
    """Each part is sized by the picture's width, and keeps its distance from the nearer edge or the middle."""
    layers = mark(rng, pick(rng, [1, 1, 2, 2, 2, 3]))

    def apply(picture: np.ndarray, _: Rng) -> np.ndarray:
        base = Image.fromarray(picture)
        for layer in layers:
            _, top, _, bottom = layer.getbbox()
            sized = layer.resize((base.width, base.width * 3 // 4), Image.Resampling.BILINEAR)
            base.paste(sized, (0, (base.height - sized.height) * round((top + bottom) / layer.height) // 2), sized)
        return np.asarray(base)

    return apply


def stamp(rng: Rng) -> Template:
    """Small print at the edges, as a camera or an app adds it: a date that may run on, a name, an emblem."""
    setter, size, emblem = Typesetter(rng), log_uniform(rng, 16, 45), logo(rng)
    style = {"fill": pick(rng, ["orange", "white", "white", "yellow", any_colour(rng)]), "stroke_fill": "black"}
    style["stroke_width"] = pick(rng, [0, 0, 1 + int(size / 25)])
    places = rng.permutation(["ld", "rd", "md", "la", "ra"])[: pick(rng, [1, 1, 2, 2, 3])]
    digits = "{:02}{sep}{:02}{sep}{:02}".format(*rng.integers(1, [99, 12, 28]), sep=pick(rng, "/-. "))
    texts = [
        pick(rng, [digits, digits + " 14:{:02}", setter.line(rng, rng.uniform(6, 26)).upper(), ""]) for _ in places
    ]
    margin, running = rng.uniform(6, 40), rng.random() < 0.5

    def apply(picture: np.ndarray, rng: Rng) -> np.ndarray:
        base = Image.fromarray(cv2.resize(picture, (640, 640 * len(picture) // picture.shape[1])))
        for place, text in zip(places, texts, strict=True):
            across, down = "lmr".index(place[0]) / 2, "ad".index(place[1])
            x, y = margin + across * (base.width - 2 * margin), margin + down * (base.height - 2 * margin)
            if text:
                setter.write(base, (x, y), text.format(rng.integers(60) * running), size, anchor=place, **style)
            else:
                small = emblem.resize((int(3 * size),) * 2)
                base.paste(small, (int(x - across * small.width), int(y - down * small.height)), small)
        return np.asarray(base)

    return apply


def caption(rng: Rng) -> Template:
    """Outlined capitals across the picture: always the same words, or new ones each time."""
    setter, size, rows = Typesetter(rng), rng.uniform(35, 85), pick(rng, [[430], [50, 430], [60, 240, 420]])
    fixed = rng.integers(1 << 30) if rng.random() < 0.5 else None

    def apply(picture: np.ndarray, rng: Rng) -> np.ndarray:
        layer, words = Image.new("RGBA", (640, 480)), rng if fixed is None else np.random.default_rng(fixed)
        for y in rows:
            text = setter.line(words, 1100 / size).upper()
            setter.write(layer, (320, y), text, size, anchor="mm", stroke_width=int(size / 14), stroke_fill="black")
        return overlay(picture, layer)

    return apply


def frame(rng: Rng, shares: tuple[float, float] = (0.2, 0.7)) -> Template:
    """An app or a web page around a photo that takes a share of it. Its text is fixed, or new each time."""
    width, height = pick(rng, [(480, 800), (560, 720), (600, 600), (1000, 640), (1200, 750)])
    share, wide = log_uniform(rng, *shares), rng.uniform(0.25, 0.6)
    across = min(share ** (wide if height > width else 0.55), 0.98)
    down = min(share / across, 0.9)
    size = int(width * across), int(height * down)
    left, top = int(rng.uniform(0, width - size[0])), int(rng.uniform(0.2, 0.8) * (height - size[1]))
    ground, ink = pick(rng, [("white", "black")] * 3 + [((24, 24, 28), "white"), (any_colour(rng), "black")])
    setter, letters, bar, icon = Typesetter(rng), rng.uniform(13, 28), any_colour(rng), logo(rng).resize((56, 56))
    fixed, has_bar, dense = (
        rng.integers(1 << 30) if rng.random() < 0.6 else None,
        rng.random() < 0.6,
        rng.random() < 0.7,
    )

    def apply(picture: np.ndarray, rng: Rng) -> np.ndarray:
        page, words = Image.new("RGB", (width, height), ground), rng if fixed is None else np.random.default_rng(fixed)
        below = top + size[1] + 12
        setter.fill(
            page, (20, 20 if dense else below, width - 20, height if dense else below + 80), letters, ink, words
        )
        if has_bar:
            ImageDraw.Draw(page).rectangle((0, 0, width, 60), fill=bar)
            page.paste(icon, (4, 2), icon)
            setter.write(page, (70, 18), "   ".join(setter.words[:5]), 22, fill="white")
        ImageDraw.Draw(page).rectangle((left - 10, top - 10, left + size[0] + 10, top + size[1] + 10), fill=ground)
        page.paste(Image.fromarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA)), (left, top))
        return np.asarray(page)

    return apply
