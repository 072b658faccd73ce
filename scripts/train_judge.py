"""Fit the judge to generated pairs, and test it on pairs made from other photos: python scripts/train_judge.py FOLDER

The first picture of every pair goes into an index and the second is searched for, so the judge learns from what a
search really puts before it: the partner if the votes found it, and the strangers that got the most votes.
The shipped judge was fitted on 2,111 photos of DUTS-TR (Wang et al. 2017).
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from synthetic.networks import fit_committee
from synthetic.pairs import PHOTOS_PER_PAIR, Relation, make_pair

from retrieval.extraction import shipped_model
from retrieval.extraction.extractor import shipped_extractor
from retrieval.images import decode, load
from retrieval.search.ballot import Ballot
from retrieval.search.engine import PLANS
from retrieval.search.evidence import Evidence
from retrieval.search.judge import JUDGE_FILE, Committee, Judge
from retrieval.search.subject import Subject
from retrieval.search.verification import SURE_COPY, cases, probability
from retrieval.search.views import View
from retrieval.store import Store

HELD_OUT = 0.2
FOR_COPIES_ONLY = {"turn", "left out"}  # habits of editors, which say nothing about what a picture shows
PLOT = Path(__file__).parent.parent / "docs" / "img" / "calibration.png"


class Example(NamedTuple):
    recipe: str
    relation: Relation
    evidence: Evidence


def examples(photos: list[Path], count: int, seed: int) -> Iterator[Example]:
    extractor, plan = shipped_extractor(), PLANS["normal"]
    with tempfile.TemporaryDirectory() as folder, Store.create(folder, shipped_model()) as store:
        asked, used = [], np.zeros((count, len(photos)), bool)
        with store.write() as writer:
            for slot in range(count):
                rng = np.random.default_rng([seed, slot])
                chosen = rng.choice(len(photos), PHOTOS_PER_PAIR, replace=False)
                recipe, (first, second, relation) = make_pair([decode(load(photos[i])).rgb for i in chosen], rng)
                picture = extractor.fingerprint(decode(load(first)))
                writer.put(str(slot), writer.add_content(slot.to_bytes(16), 0, picture))
                asked.append((recipe, relation, cv2.imencode(".bmp", second[..., ::-1])[1].tobytes()))
                used[slot, chosen] = True
        store.upkeep()
        with store.snapshot() as snapshot:
            for slot, (recipe, relation, second) in enumerate(asked):
                subject, allowed = Subject.read(extractor, load(second)), ~used[:, used[slot]].any(1)
                allowed[slot] = True  # pairs that share a photo with this one have no certain label
                ballot, own = Ballot(snapshot, extractor.model, allowed), []
                looks = (subject.upright, plan.probes, plan.patience), (subject.mirrored, plan.mirror_probes, 2)
                for query, probes, patience in looks:
                    leaders = ballot.leaders(ballot.vote(query, probes), patience)
                    for other in {*leaders, slot} if relation == "different" else leaders:
                        for case in cases(query, View.of(snapshot.fingerprint(other))):
                            if other == slot:
                                own.append(case.evidence)
                            else:
                                yield Example("strangers", "different", case.evidence)
                own.sort(key=lambda evidence: -evidence["likeness"])
                for evidence in own if relation == "different" else own[:1]:  # a true pair has one right transform
                    yield Example(recipe, relation, evidence)


def table(listed: list[Example], measures: list[str]) -> np.ndarray:
    return np.array([[example.evidence[name] for name in measures] for example in listed])


def fit(listed: list[Example]) -> Judge:
    measures = list(listed[0].evidence)
    general = [name for name in measures if name not in FOR_COPIES_ONLY]
    same = np.array([example.relation != "different" for example in listed])
    matches = [example for example in listed if example.relation != "different"]
    copies = np.array([example.relation == "copy" for example in matches])
    return Judge(
        fit_committee(general, table(listed, general), same, np.ones(len(listed))),
        fit_committee(measures, table(matches, measures), copies, np.ones(len(matches))),
    )


def save(judge: Judge) -> None:
    parts = {
        f"{name}.{part}": array for name in Judge._fields for part, array in getattr(judge, name)._asdict().items()
    }
    np.savez(JUDGE_FILE, **parts)


def confidences(committee: Committee, listed: list[Example]) -> np.ndarray:
    return 1 / (1 + np.exp(-committee.log_odds(table(listed, committee.measures.tolist()))))


def report(judge: Judge, listed: list[Example]) -> None:
    verified, copy = confidences(judge.match, listed) >= 0.5, confidences(judge.copy, listed) >= probability(SURE_COPY)
    groups = np.array([f"{example.recipe}, {example.relation}" for example in listed])
    print(f"{'held-out pairs':24}{'count':>8}{'verified %':>12}{'as copy %':>12}")
    for group in np.unique(groups):
        here = groups == group
        print(
            f"{group:24}{here.sum():8}{100 * verified[here].mean():12.1f}{100 * (verified & copy)[here].mean():12.1f}"
        )
