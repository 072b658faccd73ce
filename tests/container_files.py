"""Videos, PDFs, office files and archives, made of generated pictures."""

import io
import zipfile
from fractions import Fraction

import av
import numpy as np
import pypdfium2 as pdfium
from PIL import Image

from tests.scenes import scene

SIZE = (320, 240)


def shot(seed, frames):
    return [np.asarray(scene(seed, SIZE))] * frames


def video(frames, container="mp4", codec="libx264", rate=24, prepare=None, start=0, **options):
    """`prepare` may change the stream before the first frame. Frames are RGB arrays, or PyAV's own."""
    with av.open(file := io.BytesIO(), "w", container) as output:
        options = ({"preset": "veryfast", "crf": "15"} if codec == "libx264" else {"b": "4M"}) | options
        stream = output.add_stream(codec, rate, options)
        for number, frame in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(frame, "rgb24") if isinstance(frame, np.ndarray) else frame
            if number == 0:
                coder = stream.codec_context
                coder.width, coder.height, coder.thread_count = frame.width, frame.height, 1
                if prepare:
                    prepare(stream)
            frame.pts, frame.time_base = number + start * rate, Fraction(1, rate)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return file.getvalue()


def pdf(pages, rotation=0):
    """Each page is a list of (Pillow image, matrix from the unit square to a page of 600 by 800 points)."""
    document = pdfium.PdfDocument.new()
    for figures in pages:
        page = document.new_page(600, 800)
        for picture, matrix in figures:
            figure = pdfium.PdfImage.new(document)
            figure.set_bitmap(pdfium.PdfBitmap.from_pil(picture))
            figure.set_matrix(pdfium.PdfMatrix(*matrix))
            page.insert_obj(figure)
        page.gen_content()
        page.set_rotation(rotation)
    document.save(file := io.BytesIO())
    return file.getvalue()


def archive(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as output:
        for name, data in members.items():
            output.writestr(name, data)
    return file.getvalue()


def deck(slides, others=None):
    """A PowerPoint file with one JPEG a slide, whose slide files are numbered backwards."""

    def relationships(targets):
        links = "".join(f'<Relationship Id="r{n}" Target="{target}"/>' for n, target in enumerate(targets))
        return f'<Relationships xmlns="urn:package">{links}</Relationships>'

    names = [f"slide{len(slides) - n}.xml" for n in range(len(slides))]
    order = "".join(f'<sldId r:id="r{n}"/>' for n in range(len(slides)))
    spaces = 'xmlns="urn:main" xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"'
    members = {
        "ppt/presentation.xml": f"<presentation {spaces}><sldIdLst>{order}</sldIdLst></presentation>",
        "ppt/_rels/presentation.xml.rels": relationships(f"slides/{name}" for name in names),
    }
    for name, data in sorted(zip(names, slides, strict=True)):
        members[f"ppt/slides/_rels/{name}.rels"] = relationships([f"../media/{name}.jpg"])
        members[f"ppt/media/{name}.jpg"] = data
    return archive(members | (others or {}))


def paged(pictures, format_name, **options):
    """A TIFF or a PDF with a page for each picture, or an animation with a frame."""
    first, *rest = [Image.fromarray(np.asarray(picture)) for picture in pictures]
    first.save(file := io.BytesIO(), format_name, save_all=True, append_images=rest, **options)
    return file.getvalue()
