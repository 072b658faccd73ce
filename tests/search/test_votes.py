import tempfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retrieval.extraction.fingerprint import KEYPOINT
from retrieval.search.shortlist import CHANCE_RANK, shortlist
from retrieval.search.voting import tally
from retrieval.store import Store
from retrieval.store.scan import FAR, NEAR, NEIGHBOURS
from tests.verification.sketches import PICTURE, distances, words


@settings(max_examples=30)
@given(st.integers(0, 99), st.sampled_from([0.003, 0.05, 0.15]), st.sampled_from([1, 0.9, 0.1]))
def test_votes_equal_a_plain_count(seed, density, allowed_share):
    rng = np.random.default_rng(seed)
    cells, sketches = rng.integers(0, 4096, (20, 60), np.uint32), words(rng, 1200, density)
    asked, masks, weights = words(rng, 9, density), words(rng, 9, 0.7), rng.random(9, np.float32)
    probes = np.array([rng.choice(8, 3, replace=False) for _ in asked], np.uint32) * 512
    allowed, owners = rng.random(20) < allowed_share, np.arange(20).repeat(60)
    with tempfile.TemporaryDirectory() as folder, Store.create(folder, b"model") as store:
        with store.write() as writer:
            for slot, own in enumerate(sketches.reshape(20, 60, 2)):
                picture = replace(PICTURE, keypoints=np.zeros(60, KEYPOINT), cells=cells[slot], sketches=own)
                writer.put(str(slot), writer.add_content(bytes([slot] * 16), 0, picture))
        with store.snapshot() as snapshot:
            votes = tally(snapshot.nearest(asked, masks, probes, 512, allowed), weights, snapshot.feature_counts)

    expected = np.zeros(20)
    for row, gaps in enumerate(distances(asked, masks, sketches)):
        seen = np.isin(cells.ravel() // 512 * 512, probes[row]) & allowed[owners]
        edge = np.clip(np.sort([*gaps[seen], *[FAR] * NEIGHBOURS])[NEIGHBOURS - 1], NEAR, FAR)
        leads = (np.maximum(edge - gaps, 0) ** 2 * seen).reshape(20, 60)
        expected += weights[row] * leads.max(1) ** 2 / np.maximum(leads.sum(1), 1)
    assert votes[:20] == pytest.approx(expected / np.sqrt(160), rel=1e-4)


@given(st.integers(0, 99), st.sampled_from([0, 5, 31, 60, 61, 700]), st.sampled_from([0, 0.5, 1.02]))
def test_the_shortlist_is_all_that_lead_in_order(seed, count, lead):
    rng = np.random.default_rng(seed)
    votes, tiebreaks = rng.integers(0, 200, count).astype(np.float32), rng.permutation(count)
    order = sorted(np.flatnonzero(votes), key=lambda slot: (-votes[slot], tiebreaks[slot]))
    chance = votes[order[CHANCE_RANK]] if len(order) > CHANCE_RANK else 0
    expected = [slot for slot in order if votes[slot] > lead * chance]
    assert [listed.slot for listed in shortlist(votes, tiebreaks, lead)] == expected
