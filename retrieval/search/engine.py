"""One query from start to finish: vote, verify down the votes, look again where that pays, expand, rank."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from retrieval.extraction.extractor import Extractor
from retrieval.images import Source
from retrieval.results import Hit
from retrieval.search.ballot import Ballot
from retrieval.search.corpus import Corpus
from retrieval.search.expansion import Lender, verify_through
from retrieval.search.hits import Doubt, Match, candidate_hit, identical_match, verified_hit
from retrieval.search.options import Options
from retrieval.search.palette import palette, palette_likeness
from retrieval.search.plans import PLANS, Look, Plan
from retrieval.search.subject import Subject
from retrieval.search.verification import verify
from retrieval.search.views import Query, View

FEW_FEATURES = 20  # with fewer, finding nothing says little
SPARE = 10  # matches beyond `top` to look for: votes and verdicts do not order them quite alike
CROWD = 24  # this many matches take up much of each feature's neighbours, so the others get a vote without them
CHANCE_RANK, STANDS_OUT = 30, 1.5  # the votes at that rank are taken for chance, and that multiple of them is not
PROMISING_MISS = 1 / 4  # of a failure: lookalikes stand out too, and the true match may be just behind them
LONG_LIST = 50  # a larger `top` asks for the weak matches too: it gets the deeper look and more patience
SURE = 0.8  # less confidence than this in a lender, and its mistake would be multiplied
LENT_FEATURES, LENDER_PROBES = 1000, 6
COLOUR_WEIGHT, COLOURED = 2.0, 100  # how many candidates are reordered by their colours, and how strongly


class Found(NamedTuple):
    slot: int
    hit: Hit  # its id is still empty


class Findings(NamedTuple):
    found: list[Found]
    warnings: list[str]


class Search:
    def __init__(self, snapshot: Corpus, subject: Subject, options: Options, plan: Plan) -> None:
        self.snapshot, self.subject, self.options, self.plan = snapshot, subject, options, plan
        self.ballot = Ballot(snapshot, subject.extractor.model, options.allowed, options.threads)
        self.wanted = options.top + SPARE
        self.votes = np.zeros(len(snapshot.feature_counts), np.float32)
        self.matches: dict[int, Match] = {}
        self.doubts: dict[int, Doubt] = {}
        self.tried: dict[tuple[Query, int], bool] = {}

    def run(self) -> list[Found]:
        plan, subject, identical = self.plan, self.subject, self.options.identical
        long_list = self.options.top > LONG_LIST
        if identical is not None:
            self.ballot.allowed[identical] = False
        self.look(subject.upright, plan.deeper if plan.deeper and long_list else plan.first)
        self.look(subject.mirrored, plan.mirror)
        if plan.deeper and not (self.matches or long_list):
            self.look(subject.upright, plan.deeper)
        if plan.exhaustive or not self.matches:
            for tilted in subject.tilted(plan.tilts):
                self.look(tilted, plan.tilted)
        if plan.exhaustive:
            for closer in subject.closer():
                self.look(closer, plan.tilted)
        self.expand(plan.deeper.patience if plan.deeper and long_list else plan.first.patience)
        if identical is not None:
            self.matches[identical] = identical_match(subject)
        return self.ranked()

    def look(self, query: Query, look: Look) -> None:
        """Vote with one look at the subject, and verify down the votes."""
        found = 0
        while found < self.wanted:
            votes = self.ballot.vote(query, look.probes)
            self.votes = np.maximum(self.votes, votes)
            verified = self.walk(votes, partial(self.verify, query), look.patience, self.wanted - found)
            if len(verified) < CROWD:
                break
            self.ballot.allowed[verified] = False
            found += len(verified)

    def walk(self, votes: np.ndarray, attempt: Callable[[int], bool], patience: float, wanted: int) -> list[int]:
        """The leaders for which `attempt` succeeds, until there are enough or patience runs out."""
        leaders = self.ballot.leaders(votes, CHANCE_RANK + int((wanted + 1) * (patience / PROMISING_MISS + 1)))
        chance = votes[leaders[CHANCE_RANK]] if len(leaders) > CHANCE_RANK else 0
        verified: list[int] = []
        misses = 0.0
        for slot in leaders:
            if attempt(slot):
                verified.append(slot)
                misses = 0
            else:
                misses += PROMISING_MISS if votes[slot] > STANDS_OUT * chance else 1
            if misses >= patience or len(verified) >= wanted:
                break
        return verified

    def verify(self, query: Query, slot: int) -> bool:
        if (query, slot) not in self.tried:
            verdict = verify(query, View.of(self.snapshot.fingerprint(slot)))
            self.tried[query, slot] = bool(verdict and verdict.verified)
            if verdict and verdict.verified:
                if slot not in self.matches or verdict.strength > self.matches[slot].strength:
                    self.matches[slot] = Match.of(verdict)
            elif doubt := Doubt.of(verdict):
                self.doubts[slot] = max(doubt, self.doubts.get(slot, doubt))
        return self.tried[query, slot]

    def expand(self, patience: float) -> None:
        """Let the best views vote too, round by round. A copy has nothing to lend that the query lacks."""
        asked, model = self.subject.upright, self.subject.extractor.model
        lenders: dict[int, Lender] = {}
        lent, best_votes, best_lender = (
            np.zeros_like(self.votes),
            np.zeros_like(self.votes),
            np.zeros(len(self.votes), int),
        )

        def follow(slot: int) -> bool:
            lender = lenders[best_lender[slot]]
            if not self.verify(asked, slot) and (lender.query, slot) not in self.tried:
                self.tried[lender.query, slot] = False
                if match := verify_through(lender, asked, View.of(self.snapshot.fingerprint(slot))):
                    self.matches[slot] = match
            return slot in self.matches

        for _ in range(self.plan.rounds):
            views = {slot for slot, match in self.matches.items() if match.kind == "view" and match.confidence > SURE}
            fresh = [slot for slot in self.by_strength() if slot in views and slot not in lenders]
            if not fresh or len(self.matches) >= self.options.top:
                break
            self.ballot.allowed[list(self.matches)] = False
            for slot in fresh[: self.plan.lenders]:
                lenders[slot] = Lender.of(model, self.snapshot.fingerprint(slot), self.matches[slot], asked)
                votes = self.ballot.vote(lenders[slot].query.best(LENT_FEATURES), LENDER_PROBES)
                lent += votes
                best_lender[votes > best_votes], best_votes = slot, np.maximum(votes, best_votes)
            together = (self.votes + lent) * self.ballot.allowed * (lent > 0)
            self.walk(together, follow, min(patience, len(lenders) * patience / 2), self.wanted - len(self.matches))
        self.votes += lent

    def by_strength(self) -> list[int]:
        return sorted(self.matches, key=lambda slot: (-self.matches[slot].strength, self.snapshot.tiebreaks[slot]))

    def ranked(self) -> list[Found]:
        top = self.options.top
        found = [Found(slot, verified_hit(self.subject, self.matches[slot])) for slot in self.by_strength()[:top]]
        return found + self.candidates(top - len(found)) if self.options.candidates and len(found) < top else found

    def candidates(self, count: int) -> list[Found]:
        """Where geometry proves nothing, as with water or sky, colours still tell which images are likelier."""
        self.votes[list(self.matches)] = 0
        ours, found = self.subject.upright.palette, []
        for slot in self.ballot.leaders(self.votes, max(count, COLOURED)):
            picture, doubt = self.snapshot.fingerprint(slot), self.doubts.get(slot)
            weight = float(self.votes[slot]) * np.exp(COLOUR_WEIGHT * palette_likeness(ours, palette(picture)))
            if doubt:
                weight *= 1 + 20 * np.exp(doubt.log_odds / 2)
            found.append(Found(slot, candidate_hit(*picture.size, round(weight / (weight + 1000), 6), doubt)))
        return sorted(found, key=lambda candidate: -candidate.hit.score)[:count]


def search(snapshot: Corpus, extractor: Extractor, query: Source | int, options: Options) -> Findings:
    """Search with a picture, or with the stored features of a slot. Matches score 1 and more, and candidates less."""
    if isinstance(query, Source):
        subject = Subject.read(extractor, query, options.region)
    else:
        subject = Subject.stored(extractor, snapshot.fingerprint(query), options.region)
    warnings = ["too_few_features"] if len(subject.upright.frames) < FEW_FEATURES else []
    return Findings(Search(snapshot, subject, options, PLANS[options.effort]).run(), warnings)
