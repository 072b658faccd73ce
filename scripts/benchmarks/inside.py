"""Search inside files: how often a frame, a figure or a page is located, and what a long video costs.

    python -m scripts.benchmarks.inside PHOTOS WORKSPACE [--seed N] [--minutes N]

PHOTOS is any folder of at least 300 photos. The files made of them are kept in WORKSPACE for the next run. A query is
*located* if its first result is the right file at the right page or shot, and *false* if any result is another file.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import psutil
import pypdfium2
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

import retrieval
from retrieval.images import decode, encode_jpeg, load
from scripts.benchmarks.timing import report, timed, verdict

RATE = 25
PAGES = 30
LETTERS = list("eeeettaaooiinnsshrrdlcumwfgypb      ")


class Library:
    """Writes files, and queries whose answers are known."""

    def __init__(self, photos: Path, folder: Path, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self._photos = cycle(self.random.permutation(sorted(map(str, photos.iterdir()))))
        self._folder = folder
        self.queries: list[dict[str, Any]] = []

    def photo(self) -> np.ndarray:
        return decode(load(str(next(self._photos)))).rgb

    def ask(self, kind: str, rgb: np.ndarray, file: str | None, **where: Any) -> None:
        path = self._folder / f"query-{len(self.queries)}.jpg"
        path.write_bytes(encode_jpeg(np.ascontiguousarray(rgb), int(self.random.integers(500, 1000))))
        self.queries.append({"kind": kind, "query": path.name, "file": file, **where})

    def shots(self, seconds: float, width: int, height: int) -> Iterator[list[np.ndarray]]:
        """Pans over photos, as lists of frames. Every fourth lasts half a second."""
        left, number = round(seconds * RATE), 0
        while left > 0:
            frames = RATE // 2 if (number := number + 1) % 4 == 0 else int(self.random.integers(2 * RATE, 8 * RATE))
            wide = cv2.resize(self.photo(), (2 * width, 5 * height // 4), interpolation=cv2.INTER_CUBIC)
            speed = self.random.uniform(0, width / (8 * RATE))
            yield [wide[:height, (x := round(speed * step)) : x + width] for step in range(frames)]
            left -= frames

    def film(self, path: Path, seconds: float, size: tuple[int, int], bars: int = 0, asks: bool = True) -> None:
        """`bars` is the width of the black on either side."""
        with av.open(path, "w") as output:
            stream = output.add_stream("libx264", RATE, {"preset": "superfast"}, width=size[0], height=size[1])
            count = 0
            for frames in self.shots(seconds, size[0] - 2 * bars, size[1]):
                if asks:
                    kind = "frame between bars" if bars else "frame" if len(frames) > RATE else "half-second shot"
                    span = count / RATE, (count + len(frames)) / RATE
                    self.ask(kind, frames[self.random.integers(len(frames))], path.name, time=span)
                for rgb in frames:
                    rgb = cv2.copyMakeBorder(rgb, 0, 0, bars, bars, cv2.BORDER_CONSTANT) if bars else rgb
                    yuv = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
                    output.mux(stream.encode(av.VideoFrame.from_ndarray(yuv, "yuv420p")))
                count += len(frames)
            output.mux(stream.encode())

    def paper(self, path: Path) -> None:
        """Pages of text, each with a vector chart and a photo the size of a stamp."""
        charts = []
        with PdfPages(path) as document:
            for page in range(1, PAGES + 1):
                figure, (width, height) = Figure((8.27, 11.69)), self.random.uniform((0.3, 0.14), (0.65, 0.3))
                for y in np.arange(0.95, height + 0.14, -0.016):
                    figure.text(0.08, y, "".join(self.random.choice(LETTERS, 105)), size=9, family="serif")
                self._chart(figure.add_axes((0.1, 0.08, width, height)), page)
                stamp = figure.add_axes((0.83, 0.08, 0.1, 0.07), frame_on=False, xticks=[], yticks=[])
                stamp.imshow(photo := self.photo(), interpolation="none")
                self.ask("stamp-sized figure", photo, path.name, page=page)
                charts.append((0.04, 0.89 - height, 0.12 + width, 0.95))
                document.savefig(figure)
        for page, (left, top, right, bottom) in enumerate(charts, 1):
            rgb = pypdfium2.PdfDocument(path)[page - 1].render(2, rev_byteorder=True).to_numpy()[..., :3]
            rows, columns = rgb.shape[:2]
            chart = rgb[int(top * rows) : int(bottom * rows), int(left * columns) : int(right * columns)]
            self.ask("crop of a vector chart", chart, path.name, page=page)
            self.ask("photo of a page", self._photographed(rgb), path.name, page=page)

    def _chart(self, axes: Any, number: int) -> None:
        if number % 3 == 0:
            axes.plot(self.random.normal(size=(40, 3)).cumsum(0))
        elif number % 3 == 1:
            axes.scatter(*self.random.normal(size=(2, 80)), s=self.random.uniform(5, 60, 80))
        else:
            axes.bar(["".join(self.random.choice(LETTERS, 3)) for _ in range(8)], self.random.uniform(1, 90, 8))
        axes.set_title("".join(self.random.choice(LETTERS, 24)), size=10)

    def _photographed(self, rgb: np.ndarray) -> np.ndarray:
        size = rgb.shape[1::-1]
        corners = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
        moved = 0.1 + 0.8 * corners + self.random.uniform(-0.09, 0.09, (4, 2))
        warp = cv2.getPerspectiveTransform(np.float32(corners * size), np.float32(moved * size))
        return cv2.warpPerspective(cv2.GaussianBlur(rgb, (0, 0), 1), warp, size, borderValue=(110, 80, 50))


def write_library(photos: Path, folder: Path, seed: int) -> None:
    (files := folder / "files").mkdir(parents=True, exist_ok=True)
    library = Library(photos, folder, seed)
    library.film(files / "wide.mp4", 180, (854, 480))
    library.film(files / "upright.mkv", 60, (854, 480), bars=292)
    library.paper(files / "paper.pdf")
    for _ in range(40):
        library.ask("not in the library", library.photo(), None)
    (folder / "truth.json").write_text(json.dumps(library.queries))


def measure_finding(folder: Path) -> bool:
    table: dict[str, Counter[str]] = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as scratch, retrieval.Index(scratch) as index:
        index.sync(folder / "files")
        for truth in json.loads((folder / "truth.json").read_text()):
            hits = index.query(folder / truth["query"])
            part = hits[0].part if hits and Path(hits[0].id).name == truth["file"] else None
            start, end = truth.get("time", (0, 1))
            is_located = bool(part) and part.get("page") == truth.get("page") and start <= part.get("time", 0) < end
            is_false = any(Path(hit.id).name != truth["file"] for hit in hits)
            table[truth["kind"]].update(queries=1, located=is_located, false=is_false)
    for kind, row in table.items():
        print(f"{kind:24}{row['queries']:4} queries {row['located']:4} located {row['false']:3} false")
    total = sum(table.values(), Counter())
    findable = total["queries"] - table["not in the library"]["queries"]
    met = report("located", total["located"], findable, at_least=0.98)
    return verdict(f"false: {total['false']} (at most 1)", total["false"] <= 1) and met


def measure_long_video(path: Path) -> bool:
    def decode_all() -> None:
        with av.open(path) as container:
            container.streams.video[0].codec_context.thread_count = 1
            for _ in container.decode(video=0):
                pass

    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "retrieval", "index", path, "--index", scratch, "--workers", "1", "--quiet"]
        start, memory = psutil.Process().cpu_times(), []
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    memory.append(sum(each.memory_info().rss for each in [process, *process.children()]) / 1e6)
                time.sleep(0.2)
        spent = sum(psutil.Process().cpu_times()[2:4]) - sum(start[2:4])  # of children, and theirs
        with retrieval.Index(scratch) as index:
            print(f"{path.name}: {len(index.parts(str(path)))} frames kept")
    met = report("CPU seconds to index it, and to decode it", spent, timed(decode_all)[0], at_most=1.2)
    return (
        report("peak MB in all, and in the first third", max(memory), max(memory[: len(memory) // 3]), at_most=1.2)
        and met
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=int, default=10, help="of the 1080p video; 0 leaves it out")
    options = parser.parse_args()
    folder = options.workspace.resolve() / f"seed-{options.seed}"
    if not (folder / "truth.json").exists():
        write_library(options.photos, folder, options.seed)
    met = measure_finding(folder)
    if options.minutes:
        if not (path := folder / f"{options.minutes}-minutes.mp4").exists():
            Library(options.photos, folder, options.seed).film(path, 60 * options.minutes, (1920, 1080), asks=False)
        met &= measure_long_video(path)
    sys.exit(not met)


if __name__ == "__main__":
    main()
