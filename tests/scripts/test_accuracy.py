import json
from pathlib import Path
from unittest.mock import ANY

from tests.scenes import jpeg, write

SCRIPT = Path(__file__).parents[2] / "scripts" / "benchmarks" / "accuracy.py"


def test_scores_follow_the_labels(retrieve, photos):
    for seed in range(3):
        write(photos / "set" / "index" / f"{seed}.jpg", jpeg(seed))
    write(photos / "distractors" / "3.jpg", jpeg(3))
    write(photos / "set" / "index" / "twin.jpg", jpeg(1))
    labels = {0: {"relevant": ["0.jpg"]}, 1: {"relevant": ["twin.jpg"], "ignore": ["1.jpg"]}}
    labels |= {3: {"relevant": []}, 9: {"relevant": []}}  # the first of these does match, in another set
    for seed in labels:
        write(photos / "set" / "queries" / f"{seed}.jpg", jpeg(seed) + b"\0")
    (photos / "set" / "truth.json").write_text(json.dumps({f"{seed}.jpg": row for seed, row in labels.items()}))
    (row,) = retrieve(photos, "--json", python=[SCRIPT]).rows
    assert row == {
        "set": "set",
        "queries": 4,
        "mAP": 100,
        "found": 100,
        "false": 25,
        "ranking ms": ANY,
        "query ms": ANY,
    }
