"""For each mechanism, a case that is solved with it and not without. One that no case needs should be deleted."""

from functools import partial

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps
from skimage import data

from retrieval import match
from retrieval.images import load
from retrieval.search import expansion, pipeline, plans, ranking, verifying, voting
from retrieval.search.compare import read_query_image
from retrieval.search.findings import Findings, ImageMatch
from retrieval.search.query_image import QueryImage
from retrieval.search.shortlist import Shortlisted
from retrieval.store import Snapshot, Store
from retrieval.verification import verify
from retrieval.verification.overlap import overlap
from tests.search import collection
from tests.search.test_answers import NAMES, PHOTOS, framed, saved, tilted, written
from tests.search.test_hard_cases import pasted

PHOTO = PHOTOS["astronaut"]
FACADE = pasted(ImageOps.mirror(PHOTO.crop((0, 0, 256, 256))), PHOTO, (256, 0), PHOTO.size)  # its top is symmetrical


@pytest.fixture
def with_and_without():
    """Call a function twice, the second time with one attribute, or one key of a dictionary, replaced."""

    def run(function, owner, name, value):
        first = function()
        with pytest.MonkeyPatch.context() as patch:
            (patch.setitem if isinstance(owner, dict) else patch.setattr)(owner, name, value)
            return first, function()

    return run


def normal_plan(**changes):
    return plans, "_NORMAL", plans._NORMAL._replace(**changes)


def ids(index, query, **options):
    return [hit.id for hit in index.query(query, **options)]


def odds(confidence):
    return confidence / (1 - confidence)


@pytest.mark.parametrize(
    ("case", "off"), [(collection.far_shot(14), {"tilts": 0}), (collection.speck(73), {"deeper": None})]
)
def test_further_passes(generated, with_and_without, case, off):
    assert with_and_without(partial(ids, generated, case[0]), *normal_plan(**off)) == ([case[1]], [])


def test_a_near_miss_is_tried_again_from_its_own_viewpoint(with_and_without, monkeypatch):
    monkeypatch.setattr(*normal_plan(tilts=0))  # as for a slant that is not among those simulated
    query, answer = collection.far_shot(88)
    compare = partial(match, query, collection.picture(int(answer)))
    found, missed = with_and_without(compare, *normal_plan(near_misses=0))
    assert found and not missed


def test_thorough_looks_closer(with_and_without):
    page = pasted(PHOTO.reduce(6), written(1, (2400, 1800)), (1500, 700), (2400, 1800))
    compare = partial(match, page, PHOTO.reduce(6), effort="thorough")
    found, missed = with_and_without(compare, QueryImage, "closer", lambda _: iter(()))
    assert found and not missed


def test_a_second_transform_finds_the_photo_that_a_shared_page_outvotes(with_and_without):
    sizes = {(300, 200): (60, 500), (450, 300): (150, 100)}
    pages = [
        pasted(PHOTOS["coffee"].resize(size), written(0, letters=20), at, (640, 840)) for size, at in sizes.items()
    ]
    found, missed = with_and_without(lambda: match(*pages, effort="fast"), verify, "FEWEST_TO_SET_ASIDE", 1 << 16)
    assert found and not missed
    features = [read_query_image(load(page)).upright for page in pages]
    found, surer = with_and_without(lambda: verify.verify(*features), verify, "SECOND_PENALTY", 0)
    assert odds(surer.confidence) > 10 * odds(found.confidence)


def test_a_further_try_needs_more_evidence(with_and_without):
    found, surer = with_and_without(lambda: match(ImageOps.invert(PHOTO), PHOTO), verify, "VARIANT_PENALTY", 0)
    assert odds(surer.confidence) > 2 * odds(found.confidence)


def test_a_shared_logo_is_a_stamp(index, with_and_without):
    case = collection.lookalike(7)
    index.add_many(case.strangers)
    refused, accepted = with_and_without(partial(ids, index, case.query), verifying, "is_stamp", lambda *_: False)
    assert accepted and not refused


@pytest.mark.parametrize("stand_out", [True, False])
def test_failures_whose_votes_stand_out_hide_no_match_behind_them(stand_out):
    listed = [Shortlisted(slot, 10 - slot, stand_out) for slot in range(5)]
    verdicts = {4: ImageMatch((1, 1), None, "copy", 0.99, 30, 500)}
    found = verifying.verify_shortlist(listed, verdicts.get, verifying.StopRule(10, 1.5, 0), Findings())
    assert list(found.matches) == [4] * stand_out


def test_a_crowd_is_left_out_of_a_second_vote(index, with_and_without):
    left, right = (Image.fromarray(side).reduce(3) for side in data.stereo_motorcycle()[:2])
    index.add_many(saved(left, comment=str(number)) for number in range(50))
    index.add(right.resize((160, 108)), id="other camera")
    whole, part = with_and_without(partial(ids, index, saved(left), top=100, effort="fast"), pipeline, "CROWD", 1000)
    assert (whole[50:], part[50:]) == (["other camera"], [])


def test_expansion_does_not_accept_what_only_its_source_shows(index, with_and_without):
    over = pasted(PHOTOS["chelsea"].resize((200, 140)), PHOTO, (290, 350), PHOTO.size)
    index.add_many([tilted(over, 0.7, 0.2), PHOTOS["chelsea"]], ids=["source", "over"])
    assert with_and_without(partial(ids, index, PHOTO), expansion, "RESEMBLANCE", -1) == (
        ["source"],
        ["source", "over"],
    )


def recoloured(photo):
    colours = cv2.cvtColor(np.asarray(photo), cv2.COLOR_RGB2YCrCb)
    colours[..., 1:] = 255 - colours[..., 1:]
    return Image.fromarray(cv2.cvtColor(colours, cv2.COLOR_YCrCb2RGB))


def covered(box):
    return pasted(PHOTOS["gravel"].crop((0, 0, *box[2:])), PHOTO, box[:2], PHOTO.size)


BLURRED = PHOTO.filter(ImageFilter.GaussianBlur(3))
# For each term: the query, the picture that belongs first, and the one that is first without the term.
ORDERS = {
    "inliers": (450, PHOTO.reduce(2), BLURRED),
    "log-odds": (450, PHOTO.reduce(6), covered((150, 280, 200, 200))),
    "busy detail": (450, PHOTO.reduce(10), covered((0, 312, 512, 200))),
    "agreeing colours": (450, PHOTO.reduce(6), recoloured(PHOTO)),
    "busy colours": (450, PHOTO.reduce(6), recoloured(PHOTO)),
    "more covered": (
        450,
        PHOTO.reduce(8),
        pasted(PHOTO.crop((0, 250, 512, 512)), PHOTOS["coffee"], (0, 0), (512, 640)),
    ),
    "copy": (450, BLURRED, pasted(PHOTO.crop((128, 24, 308, 244)), PHOTO, (140, 30), PHOTO.size)),
    "size": (128, PHOTO, PHOTO.reduce(3)),
}


@pytest.mark.parametrize("term", ranking.TERMS)
def test_each_ranking_term_decides_an_order(index, with_and_without, term):
    side, *pictures = ORDERS[term]
    index.add_many([saved(picture, 92) for picture in pictures], ids=["right", "wrong"])
    ask = partial(ids, index, saved(PHOTO.resize((side, side)), 92), effort="fast")
    assert with_and_without(ask, ranking.TERMS, term, 0) == (["right", "wrong"], ["wrong", "right"])


def test_a_near_miss_votes_where_no_match_can(index):
    index.add_many([PHOTO, PHOTO.reduce(2)])
    query = read_query_image(load(PHOTO.resize((400, 400))))
    near_miss = ImageMatch(PHOTO.size, overlap(np.eye(3), *[query.upright.picture] * 2), "candidate", 0.2, 0, 12)
    with Store(index.path, readonly=True) as store, store.snapshot() as snapshot:
        scope, verifier = voting.Scope(snapshot, query.extractor.model), verifying.Verifier(snapshot, query)
        found, plan = Findings({0: near_miss}, np.zeros(2, np.float32)), plans.plan_for("normal", 100)
        without = plan._replace(expansion=plan.expansion._replace(near_misses=0))
        results = [expansion.expand(scope, verifier, query, found, each, 100, 110) for each in (plan, without)]
    assert [1 in result.matches for result in results] == [True, False]


def test_a_mirror_images_votes_count_less_for_candidates(index, with_and_without):
    index.add(ImageOps.mirror(PHOTO))
    with Store(index.path, readonly=True) as store, store.snapshot() as snapshot:
        query = read_query_image(load(PHOTO))
        search = partial(pipeline.find_matches, voting.Scope(snapshot, query.extractor.model), query, plans._FAST, 1)
        discounted, whole = with_and_without(search, pipeline, "VARIANT_VOTES", 1)
    assert discounted.votes[0] < whole.votes[0]


def test_colours_order_the_candidates(index, with_and_without):
    def tinted(name, colour):
        return ImageOps.colorize(PHOTOS[name].convert("L"), "black", colour)

    index.add_many([tinted("camera", "green"), tinted("gravel", "red")], ids=["green", "red"])
    ask = partial(ids, index, tinted("grass", "green"), candidates=True)
    assert with_and_without(ask, ranking, "SAME_COLOURS", 100) == (["green", "red"], ["red", "green"])
    index.add(tinted("grass", "green").reduce(2), id="match")
    orders = with_and_without(ask, ranking, "COLOUR_WEIGHT", 0)
    assert orders == (["match", "green", "red"], ["match", "red", "green"])


def test_a_near_miss_rises_among_the_candidates(index, with_and_without):
    index.add_many([saved(PHOTO, 80), saved(PHOTO, 81)])
    query, votes = read_query_image(load(PHOTOS["coffee"])).upright, np.float32([10, 20])
    near_miss = ImageMatch(PHOTO.size, overlap(np.eye(3), query.picture, query.picture), "candidate", 0.2, 0, 12)
    with Store(index.path, readonly=True) as store, store.snapshot() as snapshot:
        rank = partial(ranking.rank_candidates, snapshot, query, Findings({0: near_miss}, votes), 1)
        (first,), (without,) = with_and_without(rank, ranking, "NEAR_MISS_WEIGHT", 0)
    assert (first[0], without[0]) == (0, 1)


@pytest.mark.parametrize(
    ("query", "owner", "name", "value"),
    [
        (collection.edited(0)[0], *normal_plan(cliff=0)),
        (FACADE.reduce(2), pipeline, "OUTVOTED", 1 << 30),
        (framed(PHOTOS["coins"]), pipeline, "FRONTAL_LOOKALIKES", 1000),
    ],
    ids=["after a sure match", "for the mirror image of a sure match", "among lookalikes"],
)
def test_needless_work_is_skipped(generated, index, with_and_without, monkeypatch, query, owner, name, value):
    calls = []
    for module, function in (verifying, verifying.verify_image), (voting, voting.tally):
        monkeypatch.setattr(module, function.__name__, lambda *given, real=function: calls.append(1) or real(*given))
    if name == "FRONTAL_LOOKALIKES":
        index.add_many(framed(PHOTOS[name]) for name in NAMES[:5])
    if name == "OUTVOTED":
        index.add(FACADE)

    def count():
        calls.clear()
        return ids(index if len(index) else generated, query), len(calls)

    (found, few), (same, many) = with_and_without(count, owner, name, value)
    assert found == same and few < many


def test_letters_do_not_vote(generated, with_and_without, monkeypatch):
    voters, real = [], voting.tally
    monkeypatch.setattr(voting, "tally", lambda *given: voters.append(len(given[1])) or real(*given))

    def first_vote():
        voters.clear()
        generated.query(written(1), effort="fast")
        return voters[0]

    few, many = with_and_without(first_vote, voting, "COMMON", 1 << 16)
    assert few < 0.8 * many


def test_the_work_grows_smoothly_with_the_list():
    chosen = [plans.plan_for("normal", top) for top in range(1, 200)]
    probes, sources = np.array([(plan.first.probes, plan.expansion.sources) for plan in chosen]).T
    assert set(np.diff(probes)) == set(np.diff(sources)) == {0, 1} and probes[-1] >= 2 * probes[0]


def test_deep_passes_read_larger_cells_in_a_large_index(generated, with_and_without, monkeypatch):
    widths, real = [], Snapshot.nearest
    monkeypatch.setattr(Snapshot, "nearest", lambda *given: widths.append(given[4]) or real(*given))

    def first_cells(top):
        widths.clear()
        generated.query(PHOTO, top=top)
        return widths[0]

    for top, growth in (10, 1), (100, 2):
        usual, large = with_and_without(partial(first_cells, top), plans, "USUAL_FEATURES", 25_000)
        assert large == growth * usual
