"""Score the search on a labelled folder of photos.

FOLDER is one set, or holds several sets as subfolders, and all of them go into one index. A set is:

    index/        the pictures to search
    queries/      the pictures to search with
    truth.json    {"query.jpg": {"relevant": ["a.jpg"], "ignore": ["b.jpg"]}}, with names from index/

A query with nothing relevant must get no match. Ignored pictures count neither for nor against an answer. A subfolder
named `distractors` holds pictures that match nothing. The columns, in per cent:

    mAP     mean average precision of the ranking with candidates, down to rank 500
    found   of the queries that have an answer, those whose first verified result is relevant
    false   queries with a verified result that is certainly wrong: one from outside the query's set or,
            in a set named by --complete, any that is not labelled

`ranking ms` is the CPU time of the call that gave the mAP, and `query ms` that of the call that gave the other two.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

from retrieval import Hits, Index, RetrievalError
from scripts.benchmarks.timing import timed

RANKS = 500


@dataclass(frozen=True)
class Question:
    picture: Path
    relevant: set[Path]
    ignored: set[Path]


def read_questions(folder: Path) -> list[Question]:
    def pictures(names: list[str]) -> set[Path]:
        return {(folder / "index" / name).resolve() for name in names}

    truth = json.loads((folder / "truth.json").read_text(encoding="utf-8"))
    return [
        Question(folder / "queries" / name, pictures(labels["relevant"]), pictures(labels.get("ignore", [])))
        for name, labels in truth.items()
    ]


def rankings(answers: list[Hits | RetrievalError]) -> list[list[Path]]:
    for answer in answers:
        if isinstance(answer, RetrievalError):
            raise SystemExit(f"a query failed: {answer}")
    return [[Path(hit.id) for hit in answer] for answer in answers]


def average_precision(ranking: list[Path], relevant: set[Path]) -> float:
    right, total = 0, 0.0
    for rank, picture in enumerate(ranking, start=1):
        if picture in relevant:
            right += 1
            total += right / rank
    return total / len(relevant)


def score(
    folder: Path, questions: list[Question], ranked: list[list[Path]], verified: list[list[Path]], complete: bool
) -> dict[str, float | None]:
    """One set's row of the table, from any engine's whole rankings and from the matches that it stands by."""
    own = {picture.resolve() for picture in (folder / "index").rglob("*")}
    outcomes: dict[str, list[float]] = {"mAP": [], "found": [], "false": []}
    for question, *answers in zip(questions, ranked, verified, strict=True):
        ranking, matches = ([picture for picture in answer if picture not in question.ignored] for answer in answers)
        outcomes["false"].append(not set(matches) <= (question.relevant if complete else own))
        if question.relevant:
            outcomes["mAP"].append(average_precision(ranking, question.relevant))
            outcomes["found"].append(not question.relevant.isdisjoint(matches[:1]))
    shares = {name: round(100 * fmean(values), 1) if values else None for name, values in outcomes.items()}
    return {"queries": len(questions), **shares}


def evaluate(index: Index, folder: Path, *, effort: str, every: int, complete: bool) -> dict[str, float | None]:
    questions = read_questions(folder)[::every]
    pictures = [question.picture for question in questions]
    ranking, ranked = timed(partial(index.query_many, pictures, top=RANKS, candidates=True, effort=effort))
    query, verified = timed(partial(index.query_many, pictures, effort=effort))
    times = {"ranking ms": round(1000 * ranking / len(pictures), 1), "query ms": round(1000 * query / len(pictures), 1)}
    return score(folder, questions, rankings(ranked), rankings(verified), complete) | times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--index", type=Path, help="keep the index in this folder, and reuse it")
    parser.add_argument("--effort", choices=["fast", "normal", "thorough"], default="normal")
    parser.add_argument("--complete", action="append", default=[], metavar="SET", help="its labels miss no match")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="ask only every Nth query")
    parser.add_argument("--workers", type=int, help="threads; by default one per core")
    parser.add_argument("--json", action="store_true", help="print a line of JSON per set")
    args = parser.parse_args()
    top = args.folder.resolve()
    sets = [truth.parent for truth in sorted([*top.glob("truth.json"), *top.glob("*/truth.json")])]
    if not sets:
        parser.error(f"there is no truth.json in {top} or its subfolders; --help describes the layout")
    with (
        tempfile.TemporaryDirectory() as scratch,
        Index(args.index or Path(scratch, "index"), workers=args.workers) as index,
    ):
        index.sync([folder / "index" for folder in sets] + list(top.glob("distractors")))
        if not args.json:
            columns = "queries", "mAP", "found", "false", "ranking ms", "query ms"
            print(f"{f'{len(index):,} images':24}" + "".join(f"{column:>12}" for column in columns))
        for folder in sets:
            row = evaluate(index, folder, effort=args.effort, every=args.every, complete=folder.name in args.complete)
            cells = "".join(f"{'-' if value is None else value:>12}" for value in row.values())
            print(json.dumps({"set": folder.name, **row}) if args.json else f"{folder.name:24}{cells}", flush=True)


if __name__ == "__main__":
    main()
