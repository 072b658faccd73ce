"""What indexing tells its caller."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Progress = Callable[[int, int], None]
"""Called with how many pictures are done and how many there are, on the thread that made the call."""


class Skipped(NamedTuple):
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
    skipped: list[Skipped] = field(default_factory=list)  # could not be read; the next sync tries again
    offline: list[str] = field(default_factory=list)  # folders that kept their entries though the files are not there
    passed_over: Counter[str] = field(default_factory=Counter)  # files that are not pictures, by extension
    need_extra: int = 0  # of the skipped files, those that the `formats` extra would read
    multi_page: int = 0  # of the files read, those of which only the first page is indexed

    def to_json(self) -> dict[str, Any]:
        """The fields as `json.dumps` takes them."""
        return vars(self) | {"skipped": [file._asdict() for file in self.skipped]}
