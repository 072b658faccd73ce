"""Write the index that pins a new file format: `python -m tests.store.make_fixture`."""

import sys
from pathlib import Path
from unittest.mock import patch

from retrieval import Index
from retrieval.store import FORMAT, catalogue
from tests import scenes

FIXTURE = Path(__file__).with_name(f"format-{FORMAT}")
SEEDS = range(8)  # six in a segment, one of them removed, and two in the tail
REMOVED = 2


def make(path):
    with patch.object(catalogue, "TAIL_SLOTS", 6), Index(path) as index:
        for seed in SEEDS:
            index.add(scenes.jpeg(seed), f"scene-{seed}", {"seed": seed}, thumbnail=seed == 0)
        index.remove(f"scene-{REMOVED}")
    (path / "generation-1" / "lock.mdb").unlink()


if __name__ == "__main__":
    if FIXTURE.exists():
        sys.exit(f"{FIXTURE} stands for the indexes that users have, and must stay. A new format gets a new number.")
    make(FIXTURE)
