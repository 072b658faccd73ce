"""Write the index that pins the file format: `python -m tests.store.make_fixture`."""

import shutil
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
    shutil.rmtree(FIXTURE, ignore_errors=True)
    make(FIXTURE)
