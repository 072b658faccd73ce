"""What indexing tells its caller."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Progress = Callable[[int, int], None]
"""Called with how many files are done and how many there are, on the thread that made the call."""
SyncProgress = Callable[[float, int], None]
"""The same, with fractions inside a long file."""


def no_progress(done: float, total: int) -> None:
    pass


class Problem(NamedTuple):
    path: str
    reason: str


@dataclass
class SyncReport:
    """What a sync did. The counts are of files."""

    added: int = 0
    updated: int = 0
    moved: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: list[Problem] = field(default_factory=list)  # could not be read; the next sync tries again
    damaged: list[Problem] = field(default_factory=list)  # indexed as far as they could be read
    featureless: list[str] = field(default_factory=list)  # indexed, with no features to be found by
    offline: list[str] = field(default_factory=list)  # folders that kept their entries though the files are not there
    passed_over: Counter[str] = field(default_factory=Counter)  # files of other kinds, by extension
    need_extra: int = 0  # of the skipped files, those that the `formats` extra would read
    need_video: int = 0  # videos that wait for the `video` extra
    in_cloud: int = 0  # files that wait until their bytes are on the disk
    multi_page: int = 0  # of the files read, those that hold pages, frames or members

    def include(self, other: "SyncReport") -> None:
        """Count in the changes of a sync that ran in the course of this one."""
        for name in ("added", "updated", "moved", "removed", "damaged", "featureless"):
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def to_json(self) -> dict[str, Any]:
        """The fields as `json.dumps` takes them."""
        return vars(self) | {name: [each._asdict() for each in vars(self)[name]] for name in ("skipped", "damaged")}
