"""Write the index that pins a new file format: `python -m tests.store.make_fixture`."""

import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from retrieval import Index
from retrieval.duplicates import journal
from retrieval.images import load
from retrieval.indexing import moves
from retrieval.indexing.library import Library
from retrieval.store import FORMAT, Entry, Stamp, Store, manifest
from tests import scenes
from tests.container_files import paged

FIXTURE = Path(__file__).with_name(f"format-{FORMAT}")
SEEDS = range(8)  # six in a segment, one of them removed, and two in the tail
REMOVED = 2
PAGES = (30, 31, 30)  # of a container, from format 2 on
# What a sync leaves. It is written directly, since a real one would record the paths of the machine that it ran on.
FILES = ["/photos/caf\xe9 \udcff.jpg", "/photos/" + "long/" * 100 + "name.jpg"]  # copies of scene 1
STAMP, TOMBSTONE = Stamp(1234, 1_700_000_000 * 10**9, -1), "/photos/private"
LIBRARY = Library(
    roots={"/photos": ["*.png"], "/new": []},
    links={("/photos/link", "/elsewhere")},
    mounts={"/photos/drive"},
    held={"/photos": 30},
    moves=[("/old", "/photos")],
    unwalked={"/new"},
)

# From format 2 on:
LATER_STAMP, LATER_LIBRARY = STAMP._replace(inode=77), replace(LIBRARY, only={"/photos": ["pictures"]})
DISMISSED = ["scene-3", "scene-4"]
ORPHANED, ORPHANS_METADATA = 5, {"note": "its file has left"}  # the scene that the file held
UNFINISHED = {"complete": False, "damage": "cut short", "resume": {"page": 3}}
TRASHED = journal.Move("/photos", "spare.jpg", "00" * 16, True, {"stars": 2})


def make(path):
    with patch.object(manifest, "TAIL_SLOTS", 6), Index(path) as index:
        for seed in SEEDS:
            index.add(scenes.jpeg(seed), f"scene-{seed}", {"seed": seed}, thumbnail=seed == 0)
        index.remove(f"scene-{REMOVED}")
        index.add(paged(map(scenes.scene, PAGES), "TIFF"), "book")
        index.dismiss(*DISMISSED)
    with Store(path) as store, store.write() as writer:
        for file in FILES:
            writer.put(file, writer.entry("scene-1").slot, stamp=LATER_STAMP, synced=True)
        writer.add_tombstone(TOMBSTONE)
        LATER_LIBRARY.save(writer)
        slot = writer.slot_of(load(scenes.jpeg(ORPHANED)).digest)
        moves._keep_orphan(writer, Entry("/photos/left.jpg", slot, LATER_STAMP, True, ORPHANS_METADATA), None)
        unfinished = writer.add_container(b"u" * 16, 999)
        writer.mark(unfinished, **UNFINISHED)
        writer.put("unfinished", unfinished)
        journal.close_run(writer, journal.begin_run(writer, [TRASHED]))
    (path / "generation-1" / "lock.mdb").unlink()


if __name__ == "__main__":
    if FIXTURE.exists():
        sys.exit(f"{FIXTURE} stands for the indexes that users have, and must stay. A new format gets a new number.")
    make(FIXTURE)
