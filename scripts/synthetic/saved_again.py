"""Pairs of files for the proof of sameness: one picture saved again, and other pictures that look nearly the same.

Each maker takes a photo and a random generator, and gives the bytes of an original and of a second file.
"""

import io

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

FILTERS = [Image.Resampling[name] for name in ("LANCZOS", "BICUBIC", "BILINEAR", "HAMMING", "BOX", "NEAREST")]


def saved(picture, format="JPEG", **options):
    picture.save(file := io.BytesIO(), format, **({"quality": 92} if format == "JPEG" else {}) | options)
    return file.getvalue()


def opened(data):
    return ImageOps.exif_transpose(Image.open(io.BytesIO(data)))


def reduced(picture, rng, least=0.3, most=0.9):
    return ImageOps.scale(picture, rng.uniform(least, most), FILTERS[rng.integers(len(FILTERS))])


def noisy(picture, rng, sigma=2.0):
    noise = rng.normal(0, sigma, (picture.height, picture.width, 1))
    return Image.fromarray(np.rint(np.asarray(picture) + noise).clip(0, 255).astype(np.uint8))


def sky(rng, size=(900, 600)):
    corners = rng.integers(50, 230, (2, 3, 3)).astype(np.float32)
    gradient = cv2.resize(corners, size, interpolation=cv2.INTER_CUBIC) + rng.normal(0, 1, (size[1], size[0], 1))
    return Image.fromarray(np.rint(gradient).clip(0, 255).astype(np.uint8))


def form(seed, total, size=(850, 1100)):
    """A page of figures. Those of one seed differ only in their total."""
    rng, page = np.random.default_rng(seed), Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(18)
    draw.rectangle((60, 50, size[0] - 60, 130), tuple(rng.integers(0, 200, 3).tolist()))
    for y in range(180, size[1] - 200, 34):
        words = ("".join(rng.choice(list("etaoinshrdlucmfw"), rng.integers(3, 9))) for _ in range(rng.integers(3, 8)))
        draw.text((60, y), " ".join(words), "black", font)
        draw.text((size[0] - 60, y), f"{rng.uniform(1, 999):.2f}", "black", font, "ra")
    draw.text((size[0] - 60, size[1] - 150), f"Total {total}", "black", font, "ra")
    return page


def with_alpha(picture):
    mask = Image.new("L", picture.size)
    ImageDraw.Draw(mask).ellipse((0, 0, *picture.size), 255)
    cut_out = Image.new("RGBA", picture.size)
    cut_out.paste(picture, mask=mask)
    return cut_out


def again(edit, format="JPEG", qualities=(60, 90), first_quality=92):
    """The maker of a JPEG, and of what an edit of it is saved as."""

    def make(photo, rng):
        original = saved(photo, quality=first_quality)
        return original, saved(edit(opened(original), rng), format, quality=int(rng.integers(*qualities)))

    return make


def unchanged(picture, rng):
    return picture


def by_opencv(flag):
    def resize(picture, rng):
        size = np.rint(np.multiply(picture.size, rng.uniform(0.3, 0.9))).astype(int).tolist()
        return Image.fromarray(cv2.resize(np.asarray(picture), size, interpolation=flag))

    return resize


def through(quality):
    return lambda picture, rng: opened(saved(picture, quality=quality))


def by_factor(picture, rng):
    return Image.fromarray(cv2.resize(np.asarray(picture), None, fx=0.37, fy=0.37, interpolation=cv2.INTER_AREA))


def thumbnail(photo, rng):
    small = Image.open(io.BytesIO(original := saved(photo)))
    small.thumbnail((int(rng.integers(96, 200)),) * 2)
    return original, saved(small, quality=80)


def on_its_side(photo, rng):
    (exif := Image.Exif())[274] = int(rng.integers(2, 9))
    original = saved(photo, exif=exif)
    return original, saved(opened(original), quality=75)


def two_forms(same, edit):
    def make(photo, rng):
        seed, (one, other) = rng.integers(1 << 30), rng.choice(10, 2, replace=False)
        original = saved(form(seed, f"41{one}.50"))
        return original, saved(edit(opened(original) if same else form(seed, f"41{other}.50"), rng), quality=75)

    return make


def clock(photo, rng):
    """Two frames of a camera in poor light, whose small lettering alone differs."""
    frames = [photo.copy(), photo.copy()]
    for frame, second in zip(frames, "38", strict=True):
        ImageDraw.Draw(frame).rectangle((8, 8, 80, 30), (70, 70, 70))
        ImageDraw.Draw(frame).text((12, 12), f"23:59:0{second}", (200, 200, 200), ImageFont.load_default(13))
    noise = rng.integers(1 << 30)
    first, second = (noisy(frame, np.random.default_rng(noise), 6) for frame in frames)
    return saved(first), saved(second, quality=80)


def marked(strength, width):
    def draw(picture, rng):
        x, y = rng.uniform(0.1, 0.7, 2) * picture.size
        stroke = Image.new("L", picture.size)
        ImageDraw.Draw(stroke).line([(x + 6 * step, y + rng.uniform(0, 14)) for step in range(7)], 255, width)
        is_light = np.asarray(picture.convert("L"))[np.asarray(stroke) > 0].mean() > 128
        other = picture.point(lambda level: level - strength if is_light else level + strength)
        return Image.composite(other, picture, stroke)

    return draw


def enlarged(photo, rng):
    original, zoom = saved(photo, quality=85), rng.uniform(1.1, 2)
    return original, saved(ImageOps.scale(opened(original), zoom, FILTERS[rng.integers(3)]))


def denoised(strength):
    return lambda picture, rng: Image.fromarray(cv2.bilateralFilter(np.asarray(picture), 5, strength, 3))


def dark_frames(edit):
    def make(photo, rng):
        dark, sigma = Image.new("RGB", photo.size, (int(rng.integers(4, 14)),) * 3), rng.uniform(1.5, 3)
        return saved(noisy(dark, rng, sigma)), saved(edit(noisy(dark, rng, sigma), rng), quality=75)

    return make


def tripod(format, quality):
    return lambda photo, rng: tuple(saved(noisy(photo, rng, 3), format, quality=quality) for _ in range(2))


SPARE = {
    "lower quality": again(unchanged, qualities=(25, 88)),
    "higher quality": again(unchanged, qualities=(93, 100), first_quality=75),
    "reduced": again(reduced),
    "reduced by OpenCV's area": again(by_opencv(cv2.INTER_AREA)),
    "reduced by OpenCV's linear": again(by_opencv(cv2.INTER_LINEAR)),
    "reduced twice": again(lambda p, rng: reduced(opened(saved(ImageOps.scale(p, 0.8), quality=88)), rng, 0.5, 0.7)),
    "reduced by OpenCV's factor": again(by_factor, qualities=(85, 95)),
    "every fourth pixel": again(lambda p, rng: Image.fromarray(np.asarray(p)[::4, ::4]), "PNG"),
    "compressed twice": again(through(70), qualities=(76, 88)),
    "compressed, then PNG": again(through(70), "PNG"),
    "fine WebP": again(unchanged, "WEBP", (95, 96)),
    "reduced, PNG": again(reduced, "PNG"),
    "thumbnail": thumbnail,
    "PNG": again(unchanged, "PNG"),
    "TIFF": again(unchanged, "TIFF"),
    "BMP": again(unchanged, "BMP"),
    "WebP": again(unchanged, "WEBP"),
    "reduced, WebP": again(reduced, "WEBP"),
    "AVIF": again(unchanged, "AVIF", (50, 80)),
    "two exports of one master": lambda photo, rng: (saved(photo, quality=95), saved(photo, quality=70)),
    "from a PNG": lambda photo, rng: (saved(photo, "PNG"), saved(photo, quality=int(rng.integers(60, 96)))),
    "orientation applied": on_its_side,
    "sky": lambda photo, rng: again(reduced)(sky(rng), rng),
    "sky, WebP": lambda photo, rng: again(reduced, "WEBP")(sky(rng), rng),
    "night": lambda photo, rng: again(reduced)(noisy(ImageEnhance.Brightness(photo).enhance(0.12), rng), rng),
    "form": two_forms(True, lambda page, rng: reduced(page, rng, 0.5)),
    "cut-out": lambda p, rng: (saved(with_alpha(p), "PNG"), saved(ImageOps.scale(with_alpha(p), 0.5), "PNG")),
}
"""The second file is spare, and the first is not."""

OTHER = {
    "one digit": two_forms(False, unchanged),
    "one digit, reduced": two_forms(False, lambda page, rng: reduced(page, rng, 0.5)),
    "clock": clock,
    "pencil": again(marked(25, 2), qualities=(80, 93)),
    "pen, reduced": again(lambda p, rng: reduced(marked(60, 3)(p, rng), rng, 0.5)),
    "pen, WebP": again(marked(60, 2), "WEBP", (75, 90)),
    "pencil, WebP": again(marked(20, 1), "WEBP", (90, 93)),
    "denoised": again(denoised(20), qualities=(80, 90)),
    "brighter": again(lambda p, rng: ImageEnhance.Brightness(p).enhance(1.05)),
    "warmer": again(lambda p, rng: p.convert("RGB", (1, 0, 0, 6, 0, 1, 0, 0, 0, 0, 1, -6))),
    "more saturated, reduced": again(lambda p, rng: reduced(ImageEnhance.Color(p).enhance(1.15), rng)),
    "moved by a pixel": again(lambda p, rng: p.transform(p.size, Image.Transform.AFFINE, (1, 0, 1, 0, 1, 0))),
    "trimmed": again(lambda p, rng: p.crop((3, 2, p.width - 3, p.height - 2))),
    "sharpened": again(lambda p, rng: p.filter(ImageFilter.UnsharpMask(1.5, 60, 0)), qualities=(85, 98)),
    "blurred": again(lambda p, rng: p.filter(ImageFilter.GaussianBlur(0.8)), qualities=(85, 98)),
    "with grain": again(lambda p, rng: noisy(p, rng, 6), qualities=(88, 98)),
    "tripod": tripod("JPEG", 92),
    "tripod, WebP": tripod("WEBP", 92),
    "mirrored": again(lambda p, rng: ImageOps.mirror(p)),
    "enlarged": enlarged,
    "another sky": lambda photo, rng: (saved(sky(rng)), saved(reduced(sky(rng), rng))),
    "flattened": lambda p, rng: (saved(with_alpha(p), "PNG"), saved(with_alpha(p).convert("RGB"), "PNG")),
    "denoised, coarse": again(denoised(20), qualities=(60, 80)),
    "slightly sharpened": again(lambda p, rng: ImageEnhance.Sharpness(p).enhance(1.2)),
    "slightly blurred": again(lambda p, rng: p.filter(ImageFilter.GaussianBlur(0.35))),
    "with faint grain": again(lambda p, rng: noisy(p, rng, 2)),
    "dark frames": dark_frames(unchanged),
    "dark frames, reduced": dark_frames(lambda p, rng: ImageOps.scale(p, 0.7)),
    "denoised, WebP": again(denoised(20), "WEBP"),
    "slightly blurred, WebP": again(lambda p, rng: p.filter(ImageFilter.GaussianBlur(0.4)), "WEBP"),
}
"""Neither file is spare."""
