"""Measure `duplicates`: how right its groups are, and its CPU time as a ratio to indexing the same images.

python scripts/benchmark_duplicates.py labelled PHOTOS    # PHOTOS/copies and PHOTOS/holidays, as for evaluate.py
python scripts/benchmark_duplicates.py growth FOLDER      # any 2,000 unrelated photos; a tenth, then all
python scripts/benchmark_duplicates.py crowd PHOTO        # 50, then 500 near-identical copies of one photo
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from synthetic import edits

from retrieval import Group, Index

PASTED = ("pasted", "screenshot")  # the edits that put a photo into something else


def measure(*folders: Path) -> tuple[list[Group], float]:
    """The groups, and the CPU seconds that finding them took."""
    with tempfile.TemporaryDirectory() as scratch, Index(scratch, workers=1) as index:
        start = time.process_time()
        index.sync(folders)
        indexed = time.process_time()
        groups = index.duplicates()
        indexing, finding = indexed - start, time.process_time() - indexed
        print(
            f"{len(index):,} images, {len(groups):,} groups of {sum(len(group.images) for group in groups):,}: "
            f"indexing {indexing:.1f} s, duplicates {finding:.1f} s, {finding / indexing:.2f} times"
        )
    return groups, finding


def labelled(photos: Path) -> None:
    copies = photos.resolve() / "copies"
    truth = json.loads((copies / "truth.json").read_text())
    originals = {str(copies / "queries" / name): str(copies / "index" / truth[name]["relevant"][0]) for name in truth}
    groups, _ = measure(copies, photos / "holidays")
    place = {member.id: number for number, group in enumerate(groups) for member in group.images}
    pasted = {copy for copy in originals if Path(copy).name.startswith(PASTED)}
    together = [copy in place and place[copy] == place.get(originals[copy]) for copy in originals.keys() - pasted]
    mixed = sum(len({originals.get(member.id, member.id) for member in group.images}) > 1 for group in groups)
    print(f"copies grouped with their original: {sum(together)} of {len(together)}")
    print(f"groups that mix photographs: {mixed} of {len(groups)}")
    print(f"groups led by a copy: {sum(group.images[0].id in originals for group in groups)}")
    print(f"collages and screenshots in a group: {len(pasted & place.keys())} of {len(pasted)}")


def growth(folder: Path) -> None:
    """Every fourth photo gets an edited copy."""
    photos, rng = sorted(folder.glob("*.jpg")), np.random.default_rng(0)

    def write(number: int, into: Path) -> None:
        shutil.copy(photos[number], into / f"{number}.jpg")
        if number % 4 == 0:
            cv2.imwrite(str(into / f"{number}-copy.jpg"), edits.light_edit(cv2.imread(str(photos[number])), rng))

    tenfold(write, rng.permutation(len(photos))[:2000].tolist())


def crowd(photo: Path) -> None:
    picture, rng = cv2.imread(str(photo)), np.random.default_rng(0)

    def write(number: int, into: Path) -> None:
        copy = edits.resize(picture, rng.uniform(0.6, 1))
        cv2.imwrite(str(into / f"{number}.jpg"), edits.compress(copy, rng.uniform(60, 95)))

    tenfold(write, list(range(500)))


def tenfold(write, numbers: list[int]) -> None:
    seconds = []
    for some in (numbers[: len(numbers) // 10], numbers):
        with tempfile.TemporaryDirectory() as folder:
            for number in some:
                write(number, Path(folder))
            seconds.append(measure(Path(folder))[1])
    print(f"ten times the images took {seconds[1] / seconds[0]:.1f} times as long")


def warm_up() -> None:
    """Keep loading and compiling out of the timings."""
    picture = edits.resize(np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8), 8)
    with tempfile.TemporaryDirectory() as scratch, Index(scratch) as index:
        index.add_many([picture, picture[20:, 20:]])
        index.duplicates()


if __name__ == "__main__":
    runs = {run.__name__: run for run in (labelled, growth, crowd)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", choices=runs)
    parser.add_argument("path", type=Path)
    arguments = parser.parse_args()
    cv2.setNumThreads(0)
    warm_up()
    runs[arguments.run](arguments.path)
