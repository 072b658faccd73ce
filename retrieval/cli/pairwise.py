"""`retrieve match` and `retrieve stitch`, which need no index."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

import retrieval
from retrieval.cli.options import EffortLevel, Json, Quiet, Workers, check_outputs
from retrieval.cli.output import emit, say, warn
from retrieval.images.saving import EXTENSIONS_WITH_ALPHA, output_format, save_image
from retrieval.pairwise.choices import FeatureKind, Method, ModelName, Projection

if TYPE_CHECKING:
    from retrieval.pairwise.comparing import Match


def match(
    a: Annotated[str, typer.Argument(metavar="A", help="The picture to look for.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The picture to look in.")],
    method: Annotated[
        Method | None, typer.Option(help="How features are paired; sketch, as in an index, if unset.")
    ] = None,
    model: Annotated[
        ModelName | None, typer.Option(help="The model of noise for max-prob, which it implies, and max-expect.")
    ] = None,
    features: Annotated[FeatureKind | None, typer.Option(help="The kind of feature; sift if unset.")] = None,
    effort: EffortLevel = "normal",
    drawing: Annotated[
        str | None, typer.Option("--draw", metavar="FILE", help="Write both side by side, with the evidence.")
    ] = None,
    warped: Annotated[str | None, typer.Option("--warp", metavar="FILE", help="Write A aligned onto B.")] = None,
    listed: Annotated[
        bool, typer.Option("--correspondences", help="Also print each agreeing point's x and y in A and B.")
    ] = False,
    workers: Workers = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Say whether two pictures show the same thing, and where.

    \b
    Example:
      retrieve match crop.png original.jpg --draw both.jpg
    """
    import numpy as np

    _check_pictures({"--draw": drawing, "--warp": warped}, (a, b))
    found = retrieval.match(a, b, method=method, model=model, features=features, effort=effort, workers=workers)
    if drawing:
        save_image(drawing, retrieval.draw(a, b, found), (a, b))
    if warped and found:
        rgb, homography = retrieval.align(a, b, found)
        save_image(warped, rgb, (a, b))
        found = replace(found, homography=homography.tolist())

    pairs = np.hstack([found.query_points, found.points])[found.is_inlier].round(2).tolist() if listed else []
    if as_json:
        emit(found.to_json() | ({"correspondences": pairs} if listed else {}))
    else:
        say(*_describe(found), *(" ".join(f"{value:9.2f}" for value in pair) for pair in pairs))
    if warped and not found:
        warn(f"Error: the pictures do not match, so {warped} was not written; --effort thorough looks harder")
        raise typer.Exit(1)


def _check_pictures(outputs: dict[str, str | None], inputs: Sequence[str]) -> None:
    """As `check_outputs`, and that each name tells a format."""
    check_outputs(outputs, inputs)
    for output in outputs.values():
        if output is not None:
            output_format(output)


def _describe(found: "Match") -> list[str]:
    evidence = f"confidence {found.confidence:.2f}, {found.inliers:,} of {len(found.points):,} correspondences agree"
    if found.homography is None:
        return [f"No match: {evidence}."]
    return [
        f"Match ({found.kind}{', mirrored' * found.mirrored}{', negative' * found.inverted}): {evidence}.",
        f"B shows {found.query_coverage:.0%} of A, and A shows {found.coverage:.0%} of B.",
        f"Differences: {', '.join(found.differences) or 'none'}.",
        "Homography from A to B:",
        *(" ".join(f"{value:13.6g}" for value in row) for row in found.homography),
    ]


def stitch(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE", help="Photos in any order, or folders of them.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="Where to write the panorama.")],
    projection: Annotated[Projection, typer.Option(help="The surface to lay the photos on.")] = Projection.AUTO,
    scale: Annotated[
        float, typer.Option(metavar="SHARE", help="The resolution: 0.5 is half that of the photos.")
    ] = 1.0,
    crop: Annotated[
        bool,
        typer.Option("--crop", help="Keep only the largest covered rectangle, as for a format with no transparency."),
    ] = False,
    workers: Workers = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Make a panorama from overlapping photos.

    \b
    Example:
      retrieve stitch left.jpg right.jpg middle.jpg --out panorama.jpg
    """
    from retrieval.indexing.rules import list_pictures

    files = [file for image in images for file in list_pictures(image)]
    _check_pictures({"--out": out}, files)
    crop = crop or not out.lower().endswith(EXTENSIONS_WITH_ALPHA)
    panorama = retrieval.stitch(files, projection=projection, scale=scale, crop=crop, workers=workers)
    save_image(out, panorama.rgb if crop else panorama.rgba, files)
    for place, reason in panorama.left_out.items():
        warn(f"Left out {files[place]}: {reason}")
    height, width = panorama.rgb.shape[:2]
    if as_json:
        left_out = [{"path": files[place], "reason": reason} for place, reason in panorama.left_out.items()]
        result = {"out": out, "width": width, "height": height, "projection": panorama.projection}
        emit(result | {"used": [files[place] for place in panorama.used], "left_out": left_out})
    else:
        say(f"Wrote {out}: {width}x{height}, {len(panorama.used)} of {len(files)} photos on a {panorama.projection}.")
