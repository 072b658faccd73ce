"""One query from start to finish: vote, verify down the votes, look again where that pays, expand, rank."""

from typing import NamedTuple

import numpy as np

from retrieval.extraction.extractor import Extractor
from retrieval.images import Source
from retrieval.results import Hit
from retrieval.search.ballot import Ballot
from retrieval.search.corpus import Corpus
from retrieval.search.expansion import Lender, verify_through
from retrieval.search.hits import Match, candidate_hit, identical_match, verified_hit
from retrieval.search.options import Options
from retrieval.search.subject import TILTS, Subject
from retrieval.search.verification import Verdict, stronger, verify
from retrieval.search.views import Query, View

FEW_FEATURES = 20  # with fewer, finding nothing says little
SPARE = 10  # matches beyond `top` to look for: votes and verdicts do not order them quite alike
CROWD = 24  # this many matches take up much of each feature's neighbours, so the others get a vote without them


class Plan(NamedTuple):
    probes: int  # cells for each feature
    patience: int  # failures in a row that end a walk down the votes
    mirror_probes: int
    mirror_patience: int
    tilts: int
    rounds: int  # of expansion
    lenders: int  # in each round


PLANS = {
    "fast": Plan(probes=8, patience=4, mirror_probes=3, mirror_patience=1, tilts=0, rounds=0, lenders=0),
    "normal": Plan(probes=16, patience=8, mirror_probes=3, mirror_patience=2, tilts=2, rounds=3, lenders=8),
    "thorough": Plan(
        probes=48, patience=30, mirror_probes=16, mirror_patience=8, tilts=len(TILTS), rounds=4, lenders=16
    ),
}


class Found(NamedTuple):
    slot: int
    hit: Hit  # its id is still empty


class Findings(NamedTuple):
    found: list[Found]
    warnings: list[str]


class Search:
    def __init__(self, snapshot: Corpus, subject: Subject, options: Options, plan: Plan) -> None:
        self.snapshot, self.subject, self.options, self.plan = snapshot, subject, options, plan
        self.ballot = Ballot(snapshot, subject.extractor.model, options.allowed)
        self.votes = np.zeros(len(snapshot.feature_counts), np.float32)
        self.matches: dict[int, Match] = {}
        self.rejected: dict[int, Verdict | None] = {}
        self.wanted = options.top + SPARE

    def run(self) -> list[Found]:
        plan, subject, thorough = self.plan, self.subject, self.options.effort == "thorough"
        if (identical := self.options.identical) is not None:
            self.matches[identical] = identical_match(subject, self.snapshot.fingerprint(identical))
            self.ballot.allowed[identical] = False
        self.look(subject.upright, plan.probes, plan.patience)
        self.look(subject.mirrored, plan.mirror_probes, plan.mirror_patience)
        if thorough or not self.matches:
            for tilted in subject.tilted(plan.tilts):
                self.look(tilted, plan.probes // 2, plan.patience // 2)
        if thorough:
            for closer in subject.closer():
                self.look(closer, plan.probes // 2, plan.patience // 2)
        self.expand()
        return self.ranked()

    def look(self, query: Query, probes: int, patience: int) -> None:
        """Vote with one look at the subject, and verify down the votes."""
        found = 0
        while found < self.wanted:
            votes = self.ballot.vote(query, probes)
            self.votes = np.maximum(self.votes, votes)
            verified = self.walk(query, votes, patience, self.wanted - found)
            if len(verified) < CROWD:
                break
            self.ballot.allowed[verified] = False
            found += len(verified)

    def walk(self, query: Query, votes: np.ndarray, patience: int, wanted: int) -> list[int]:
        verified: list[int] = []
        misses = 0
        for slot in self.ballot.leaders(votes, (wanted + 1) * patience):
            verdict = verify(query, View.of(self.snapshot.fingerprint(slot)))
            if verdict and verdict.verified:
                verified.append(slot)
                misses = 0
                if slot not in self.matches or verdict.strength > self.matches[slot].strength:
                    self.matches[slot] = Match.of(verdict)
            else:
                self.rejected[slot] = stronger(self.rejected.get(slot), verdict)
                misses += 1
            if misses >= patience or len(verified) >= wanted:
                break
        return verified

    def expand(self) -> None:
        asked, model = self.subject.upright, self.subject.extractor.model
        lenders: dict[int, Lender] = {}
        best_votes, best_lender = np.zeros_like(self.votes), np.zeros(len(self.votes), np.int64)
        tried: set[tuple[int, int]] = set()
        for _ in range(self.plan.rounds):
            fresh = [slot for slot in self.by_strength() if slot not in lenders and self.matches[slot].kind == "view"]
            if not fresh or len(self.matches) >= self.options.top:
                break
            self.ballot.allowed[list(self.matches)] = False
            for slot in fresh[: self.plan.lenders]:
                lenders[slot] = Lender.of(model, self.matches[slot], asked)
                votes = self.ballot.vote(lenders[slot].query, self.plan.probes // 2)
                self.votes += votes
                best_lender[votes > best_votes], best_votes = slot, np.maximum(votes, best_votes)
            misses, patience = 0, min(self.plan.patience, 2 * len(lenders))
            for slot in self.ballot.leaders(
                self.votes * self.ballot.allowed * (best_votes > 0), self.wanted * patience
            ):
                if (slot, via := int(best_lender[slot])) in tried:
                    continue
                tried.add((slot, via))
                misses = 0 if self.follow(slot, lenders[via]) else misses + 1
                if misses >= patience or len(self.matches) >= self.wanted:
                    break

    def follow(self, slot: int, lender: Lender) -> bool:
        """Verify an image that a lender voted for: directly if possible."""
        asked, image = self.subject.upright, View.of(self.snapshot.fingerprint(slot))
        if slot not in self.rejected:
            verdict = verify(asked, image)
            if verdict and verdict.verified:
                self.matches[slot] = Match.of(verdict)
                return True
            self.rejected[slot] = verdict
        if match := verify_through(lender, asked, image):
            self.matches[slot] = match
        return match is not None

    def by_strength(self) -> list[int]:
        return sorted(self.matches, key=lambda slot: (-self.matches[slot].strength, self.snapshot.tiebreaks[slot]))

    def ranked(self) -> list[Found]:
        """Matches score 1 and more, and candidates less."""
        top = self.options.top
        found = [Found(slot, verified_hit(self.subject, self.matches[slot])) for slot in self.by_strength()[:top]]
        if self.options.candidates and len(found) < top:
            self.votes[list(self.matches)] = 0
            for slot in self.ballot.leaders(self.votes, top - len(found)):
                content, votes = self.snapshot.content(slot), float(self.votes[slot])
                score = round(votes / (votes + 100), 6)
                found.append(Found(slot, candidate_hit(content.width, content.height, score, self.rejected.get(slot))))
        return found


def search(snapshot: Corpus, extractor: Extractor, query: Source | int, options: Options) -> Findings:
    """Search with a picture, or with the stored features of a slot."""
    if isinstance(query, Source):
        subject = Subject.read(extractor, query, options.region)
    else:
        subject = Subject.stored(extractor, snapshot.fingerprint(query), options.region)
    warnings = ["too_few_features"] if len(subject.upright.frames) < FEW_FEATURES else []
    return Findings(Search(snapshot, subject, options, PLANS[options.effort]).run(), warnings)
