"""Time each stage beside its peer, on one thread, in one run.

FOLDER is laid out as for accuracy.py, or is any folder of photos: then crops of some of them are the queries.

    extraction  against OpenCV's SIFT at the same number of features; needs FOLDER/affine
    viewpoints  how many of those pairs a thorough query finds, and how exactly; the same
    workers     what a second worker gains, beside a second process; memory and disk
    indexing    `retrieve index --workers 1` against OpenCV and faiss (peer_faiss.py)
    queries     a default one and a whole ranking, against the same peer. If there are labels, the same calls are scored
    large       a camera's JPEG against its reduced decoding; needs FOLDER/camera

FOLDER/affine holds the sequences of Mikolajczyk et al. 2005. The exit status is 1 if a target is missed.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # read when numpy is imported

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
import psutil
from PIL import Image

from retrieval import Index
from retrieval.extraction.extractor import shipped_extractor
from retrieval.features.sift import sift
from retrieval.geometry import residuals
from retrieval.images import decode, encode_jpeg, load
from retrieval.images.sizes import WORKING_AREA
from retrieval.indexing.rules import list_pictures
from scripts.benchmarks.accuracy import RANKS, read_questions, score
from scripts.benchmarks.affine import Pair, read_grey, read_pairs
from scripts.benchmarks.peer_faiss import FaissPeer, extract
from scripts.benchmarks.timing import in_turns, report, seconds, timed

STAGES = ["extraction", "viewpoints", "workers", "indexing", "queries", "large"]
CROPS = 100
LARGE_EXTRA_MS = 12  # that a camera's JPEG may take beyond its decoding


def opencv_sift(grey: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    keypoints, histograms = cv2.SIFT_create(count).detectAndCompute(grey, None)
    return cv2.KeyPoint_convert(keypoints), np.sqrt(histograms / histograms.sum(axis=1, keepdims=True))


def correct_matches(pair: Pair, features: dict[Path, tuple[np.ndarray, np.ndarray]]) -> int:
    """Those that pass the ratio test at 0.8 and lie within 4 pixels of the truth."""
    (points, descriptors), (their_points, their_descriptors) = features[pair.first], features[pair.second]
    distances = 2 - 2 * descriptors @ their_descriptors.T
    nearest, second = np.partition(distances, 1, axis=1)[:, :2].T
    errors = residuals(pair.truth, points[:, :2], their_points[distances.argmin(axis=1), :2])
    return np.count_nonzero((nearest < 0.8**2 * second) & (errors < 4))


def extraction(pairs: list[Pair]) -> Iterator[bool]:
    ours, theirs, times = {}, {}, []
    for file in sorted({file for pair in pairs for file in pair[:2]}):
        grey = read_grey(file)
        our_time, ours[file] = timed(partial(sift, grey), 2)
        their_time, theirs[file] = timed(partial(opencv_sift, grey, len(ours[file].frames)), 2)
        times.append((our_time, their_time))
    yield report("extraction, ms", *1000 * np.mean(times, axis=0), at_most=1 / 6)
    matches = (fmean(correct_matches(pair, features) for pair in pairs) for features in (ours, theirs))
    yield report("correct matches for each pair", *matches, at_least=1.3)


def viewpoints(pairs: list[Pair], scratch: Path) -> Iterator[bool]:
    with Index(scratch / "affine") as index:
        index.add_many([pair.second for pair in pairs], ids=[str(pair.second) for pair in pairs])
        hits = {
            hit.id: hit for first in {pair.first for pair in pairs} for hit in index.query(first, effort="thorough")
        }
    found = (hit.homography if (hit := hits.get(str(pair.second))) else None for pair in pairs)
    errors = [
        pair.corner_errors(homography) / np.hypot(*read_grey(pair.second).shape)
        for pair, homography in zip(pairs, found, strict=True)
    ]
    for pair, error in zip(pairs, errors, strict=True):
        if error.max() > 0.02:
            print(f"       {pair.second}: a corner is off by {error.max():.1%} of the diagonal")
    yield report(
        "pairs with a mean corner error within 2%", sum(e.mean() <= 0.02 for e in errors), len(pairs), at_least=1
    )


def run_index(folders: list[Path], indexes: list[Path], workers: int) -> tuple[float, int]:
    """Seconds until one process for each index is done, and the first one's peak memory besides mapped files."""
    command = [sys.executable, "-m", "retrieval", "index", *folders, "--quiet", "--workers", str(workers), "--index"]
    start, peak = time.perf_counter(), 0
    running = [psutil.Popen([*command, index], stdout=subprocess.DEVNULL) for index in indexes]
    while running[0].poll() is None:
        memory = running[0].memory_info()
        peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.05)
    if any(process.wait() for process in running):
        raise SystemExit("retrieve index failed")
    return time.perf_counter() - start, peak


def build_peer(files: list[Path]) -> tuple[FaissPeer, float]:
    """The peer, and the seconds that it took without its training."""
    peer, start = FaissPeer(), time.perf_counter()
    features = [extract(file) for file in files]
    taken = time.perf_counter() - start
    peer.train(features)
    return peer, taken + seconds(partial(peer.add, features))


def workers(folders: list[Path], scratch: Path, count: int, alone: float) -> Iterator[bool]:
    threads, memory = run_index(folders, [scratch / "threads"], 2)
    processes, _ = run_index(folders, [scratch / "one", scratch / "other"], 1)
    yield report("gain from a second worker", alone / threads - 1, 2 * alone / processes - 1, at_least=0.9)
    yield report("memory while indexing, MB", memory / 1e6, 600, at_most=1)
    with Index(scratch / "threads", readonly=True) as index:
        yield report("disk, KB an image", index.info()["bytes"] / 1024 / count, 44, at_most=1)


def queries(
    index: Index, peer: FaissPeer, files: list[Path], sets: list[Path], args: argparse.Namespace
) -> Iterator[bool]:
    times = []

    def ask_both(picture: Path) -> list[list[Path]]:
        """Our ranking and our matches, then the peer's."""
        query, matches = timed(partial(index.query, picture))
        ranking, ranked = timed(partial(index.query, picture, top=RANKS, candidates=True))
        search, results = timed(lambda: peer.search(extract(picture)))
        times.append((query, ranking, search))
        theirs = [files[image] for image, _ in results], [files[image] for image, inliers in results[:10] if inliers]
        return [*([Path(hit.id) for hit in hits] for hits in (ranked, matches)), *theirs]

    index.query(files[0])
    for folder in sets:
        questions = read_questions(folder)[:: args.every]
        answers = list(zip(*(ask_both(question.picture) for question in questions), strict=True))
        ours, theirs = (
            score(folder, questions, *side, folder.name in args.complete) for side in (answers[:2], answers[2:])
        )
        query, ranking, search = 1000 * np.mean(times[-len(questions) :], axis=0)
        print(f"       {folder.name}: query {query:.1f} ms, ranking {ranking:.1f} ms, {ours}")
        print(f"           the peer: {search:.1f} ms, {theirs}", flush=True)
    for file in [] if sets else files[:: len(files) // CROPS + 1]:
        rgb = decode(load(file), WORKING_AREA).rgb
        (crop := index.path.parent / "crop.jpg").write_bytes(encode_jpeg(rgb[len(rgb) // 3 :], 1024))
        ask_both(crop)
    query, ranking, search = 1000 * np.mean(times, axis=0)
    yield report("a query, ms", query, search, at_most=1 / 6)
    yield report("a whole ranking, ms", ranking, search, at_most=1 / 3)


def large(files: list[Path]) -> Iterator[bool]:
    def fingerprint(picture: Path) -> None:
        shipped_extractor().fingerprint(decode(load(picture), WORKING_AREA))

    def decode_reduced(file: Path) -> None:
        with Image.open(file) as image:
            image.draft("RGB", (image.width // 4, image.height // 4))
            image.load()

    for file in files:
        whole, reduced = in_turns(partial(fingerprint, file), partial(decode_reduced, file))
        yield report(
            f"{file.name}, ms, against its reduced decoding plus {LARGE_EXTRA_MS}",
            1000 * whole,
            1000 * reduced + LARGE_EXTRA_MS,
            at_most=1,
        )


def run(args: argparse.Namespace, scratch: Path) -> Iterator[bool]:
    top = args.folder.resolve()
    if pairs := list(read_pairs(top / "affine")):
        yield from extraction(pairs) if "extraction" in args.only else ()
        yield from viewpoints(pairs, scratch) if "viewpoints" in args.only else ()
    if {"indexing", "workers", "queries"} & set(args.only):
        sets = [truth.parent for truth in sorted(top.glob("*/truth.json"))]
        folders = [*(folder / "index" for folder in sets), *top.glob("distractors")] if sets else [top]
        files = [Path(file) for folder in folders for file in list_pictures(str(folder))]
        subprocess.run([sys.executable, "-m", "retrieval", "warmup", "--quiet"], check=True)
        alone, _ = run_index(folders, [scratch / "index"], 1)
        yield from workers(folders, scratch, len(files), alone) if "workers" in args.only else ()
        if {"indexing", "queries"} & set(args.only):
            peer, peer_seconds = build_peer(files)
            yield report(
                "indexing, ms an image", *(1000 * t / len(files) for t in (alone, peer_seconds)), at_most=1 / 7
            )
            with Index(scratch / "index", readonly=True) as index:
                yield from queries(index, peer, files, sets, args) if "queries" in args.only else ()
    yield from large(sorted(top.glob("camera/*"))) if "large" in args.only else ()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--only", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="ask only every Nth query")
    parser.add_argument("--complete", action="append", default=[], metavar="SET", help="as for accuracy.py")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        met = list(run(args, Path(scratch)))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
