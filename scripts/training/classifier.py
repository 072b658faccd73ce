"""Fit the classifier to generated pairs, and test it on pairs made from other photos.

python -m scripts.training.classifier FOLDER

The first picture of every pair goes into an index and the second is searched for, so the classifier learns from what a
search really puts before it: the partner if the votes found it, and the strangers that got the most votes.
With --keep it only tests the shipped one, and takes today's evidence as its reference: for a change too small to refit.
The shipped classifier was fitted on 2,111 photos of DUTS-TR (Wang et al. 2017).
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import matplotlib.pyplot as plt
import numpy as np

from retrieval.common.parallel import count_workers, ordered_map
from retrieval.extraction import shipped_model
from retrieval.extraction.extractor import featureless, find_features, shipped_extractor
from retrieval.extraction.fingerprint import Fingerprint
from retrieval.features.descriptors import MIRROR
from retrieval.features.records import Features
from retrieval.images import decode, load
from retrieval.images.sizes import WORKING_AREA
from retrieval.search.plans import Pass
from retrieval.search.query_image import QueryImage
from retrieval.search.shortlist import most_voted
from retrieval.search.voting import Scope, vote
from retrieval.store import Snapshot, Store
from retrieval.verification.agreement import MISFITS
from retrieval.verification.classifier import CLASSIFIER_FILE, Classifier, Ensemble, shipped_classifier
from retrieval.verification.evidence import Evidence
from retrieval.verification.features import ImageFeatures, QueryFeatures
from retrieval.verification.verify import FEWEST_INLIERS, SURE_COPY, Hypothesis, hypotheses
from scripts.synthetic.pairs import (
    CLOSE_CALLS,
    PHOTOS_PER_PAIR,
    SMALL_OVERLAPS,
    Recipe,
    Relation,
    make_pair,
    usual_recipes,
)
from scripts.training.networks import calibrate, fit_ensemble
from scripts.training.reference import reference_evidence

HELD_OUT = 0.2  # of the photos
PAIRS, ROUNDS = 4000, 3  # in each index, and indexes to fit on; two more hold hard cases, and one the test
GREY_EVERY = 8  # of the pairs: two black-and-white pictures are no likelier to be copies
MIRROR_EVERY = 11  # nor are mirrored ones: a front camera mirrors, and a facade is its own mirror image
STRANGERS = 8  # for each search: about as many as a real one verifies
FOR_COPIES_ONLY = {"turn", "left out", "beyond", *MISFITS}  # they say nothing about what a picture shows
SECOND_SHOTS = {"scenes", "sights", "objects", "packages", "bursts", "revisits"}
PLOT = Path(__file__).parents[2] / "docs" / "img" / "calibration.png"


class Example(NamedTuple):
    recipe: str
    relation: Relation
    evidence: Evidence


class Trial(NamedTuple):
    """A generated pair, reduced to what a search needs of it."""

    recipe: str
    relation: Relation
    photos: np.ndarray  # which ones it was made from
    indexed: Fingerprint
    asked: Fingerprint
    features: Features  # of the asked picture, with descriptors as bytes to save memory


def generate(photos: list[Path], seed: int, recipes: list[Recipe]) -> list[Trial]:
    layouts = np.array(
        [cv2.resize(decode(load(photo), 1000).rgb, (4, 4), interpolation=cv2.INTER_AREA).ravel() for photo in photos]
    )

    def trial(number: int) -> Trial:
        rng = np.random.default_rng([seed, number])
        chosen = rng.choice(len(photos), PHOTOS_PER_PAIR + 30, replace=False)
        gaps = abs(layouts[chosen[PHOTOS_PER_PAIR - 1 :]] - layouts[chosen[0]].astype(int)).sum(1)
        if rng.random() < 0.5:  # the hardest lookalikes also share their colours
            chosen[PHOTOS_PER_PAIR - 1] = chosen[PHOTOS_PER_PAIR - 1 + gaps.argmin()]
        chosen = chosen[:PHOTOS_PER_PAIR]
        recipe, (first, second, relation) = make_pair(recipes, [decode(load(photos[i])).rgb for i in chosen], rng)
        indexed, asked = (decode(load(picture), WORKING_AREA) for picture in (first, second))
        frames, descriptors = find_features(asked)
        features = Features(frames, np.rint(255 * descriptors).astype(np.uint8))
        return Trial(recipe, relation, chosen, shipped_extractor().fingerprint(indexed), featureless(asked), features)

    return list(ordered_map(trial, range(PAIRS), count_workers(None)))


def examine(trials: list[Trial]) -> list[Example]:
    photos = np.array([trial.photos for trial in trials])
    for trial in trials[::GREY_EVERY]:
        trial.indexed.chroma[:] = trial.asked.chroma[:] = 128
    with tempfile.TemporaryDirectory() as folder, Store.create(folder, shipped_model()) as store:
        with store.write() as writer:
            for slot, trial in enumerate(trials):
                writer.put(str(slot), writer.add_content(slot.to_bytes(16), 0, trial.indexed))
        store.upkeep()

        def search(slot: int) -> list[Example]:
            allowed = ~np.isin(photos, photos[slot]).any(1)  # pairs that share a photo have no certain label
            allowed[slot] = True
            with store.snapshot() as snapshot:
                return list(_examples(snapshot, trials[slot], slot, allowed))

        return [one for found in ordered_map(search, range(len(trials)), count_workers(None)) for one in found]


def _examples(snapshot: Snapshot, trial: Trial, slot: int, allowed: np.ndarray) -> Iterator[Example]:
    extractor, (frames, descriptors), own = shipped_extractor(), trial.features, []
    asked, flipped = trial.asked, slot % MIRROR_EVERY == 1
    if flipped:
        frames = frames * np.float32([-1, 1, 1, -1]) + np.float32([asked.width - 1, 0, 0, np.pi])
        asked = replace(asked, luma=asked.luma[:, ::-1].copy(), chroma=asked.chroma[:, ::-1].copy())
        descriptors = descriptors.take(MIRROR, axis=1)
    upright = QueryFeatures.fresh(extractor.model, asked, Features(frames, descriptors / np.float32(255)), np.eye(3))
    image, scope = QueryImage(extractor, upright, (0, 0)), Scope(snapshot, extractor.model, allowed)
    for query, probes, strangers in (image.upright, 10, STRANGERS), (image.variant(mirrored=True), 3, 2):
        leaders = most_voted(vote(scope, query, Pass(probes, 0)), snapshot.tiebreaks, 5 * strangers)
        for other in leaders[:strangers]:
            if other != slot:
                for hypothesis in _classifiable(query, ImageFeatures.of(snapshot.fingerprint(other))):
                    yield Example("strangers", "different", hypothesis.evidence)
        if slot in leaders or trial.relation == "different":
            own += [hypothesis.evidence for hypothesis in _classifiable(query, ImageFeatures.of(trial.indexed))]
    if trial.recipe in SECOND_SHOTS:  # any other reflection would be the made-up filling's
        own = [evidence for evidence in own if evidence["mirrored"] == flipped]
    own.sort(key=lambda evidence: -evidence["distinct likeness"])
    for evidence in own if trial.relation == "different" else own[:1]:  # a true pair has one right transform
        yield Example(trial.recipe, trial.relation, evidence)


def _classifiable(query: QueryFeatures, image: ImageFeatures) -> list[Hypothesis]:
    """Those that a search would put before the classifier."""
    return [one for one in hypotheses(query, image) if len(one.alignment.pairs) >= FEWEST_INLIERS]


def table(listed: list[Example], measures: list[str]) -> np.ndarray:
    return np.array([[example.evidence[name] for name in measures] for example in listed])


def fit(listed: list[Example]) -> Classifier:
    measures = list(listed[0].evidence)
    general = [name for name in measures if name not in FOR_COPIES_ONLY]
    same = np.array([example.relation != "different" for example in listed])
    matches = [example for example in listed if example.relation != "different"]
    copies = np.array([example.relation == "copy" for example in matches])
    rows, kept_back = table(listed, general), np.arange(len(listed)) // 100 % 5 == 0  # runs keep a search together
    match = fit_ensemble(general, rows[~kept_back], same[~kept_back])
    return Classifier(
        calibrate(match, rows[kept_back], same[kept_back]), fit_ensemble(measures, table(matches, measures), copies)
    )


def save(classifier: Classifier) -> None:
    parts = {
        f"{name}.{part}": array
        for name in Classifier._fields
        for part, array in getattr(classifier, name)._asdict().items()
    }
    np.savez(CLASSIFIER_FILE, **parts, reference=reference_evidence(classifier.copy.measures.tolist()))


def confidences(ensemble: Ensemble, listed: list[Example]) -> np.ndarray:
    return 1 / (1 + np.exp(-ensemble.log_odds(table(listed, ensemble.measures.tolist()))))


def report(classifier: Classifier, listed: list[Example]) -> None:
    verified, copy = confidences(classifier.match, listed) >= 0.5, confidences(classifier.copy, listed) >= SURE_COPY
    groups = np.array([f"{example.recipe}, {example.relation}" for example in listed])
    print(f"{'held-out pairs':24}{'count':>8}{'verified %':>12}{'as copy %':>12}")
    for group in np.unique(groups):
        here = groups == group
        print(
            f"{group:24}{here.sum():8}{100 * verified[here].mean():12.1f}{100 * (verified & copy)[here].mean():12.1f}"
        )


def plot_calibration(classifier: Classifier, listed: list[Example]) -> None:
    stated, right = (
        confidences(classifier.match, listed),
        np.array([example.relation != "different" for example in listed]),
    )
    tenths = np.minimum(stated * 10, 9).astype(int)
    counts = np.bincount(tenths, minlength=10)
    means, shares = (np.bincount(tenths, values, 10) / counts for values in (stated, right))
    figure, axes = plt.subplots(figsize=(5, 4.4), layout="constrained")
    axes.plot([0, 1], [0, 1], color="0.7")
    axes.errorbar(means, shares, 2 * np.sqrt(means * (1 - means) / counts), fmt="o", capsize=3)
    for mean, share, count in zip(means, shares, counts, strict=True):
        axes.annotate(f"{count:,}", (mean, share), xytext=(7, -9), textcoords="offset points", fontsize=8)
        print(f"confidence {mean:.3f}: {share:.3f} of {count:,} are right")
    axes.set(xlabel="confidence, in tenths", ylabel="share that is right", xlim=(-0.04, 1.12), ylim=(-0.08, 1.04))
    figure.savefig(PLOT, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="at least a thousand photos, no two of one thing")
    parser.add_argument("--keep", action="store_true", help="test the shipped classifier, and fit none")
    args = parser.parse_args()
    photos = sorted(args.folder.iterdir())
    cut = int(len(photos) * (1 - HELD_OUT))
    rounds = enumerate([*map(usual_recipes, range(1, ROUNDS + 1)), CLOSE_CALLS, SMALL_OVERLAPS], 1)
    examples = (one for seed, recipes in rounds for one in examine(generate(photos[:cut], seed, recipes)))
    classifier = shipped_classifier() if args.keep else fit(list(examples))
    save(classifier)
    unseen = examine(generate(photos[cut:], 0, usual_recipes(0)))
    report(classifier, unseen)
    plot_calibration(classifier, unseen)


if __name__ == "__main__":
    main()
