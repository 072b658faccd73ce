"""What a search returns."""

import re
from dataclasses import asdict, dataclass, field, fields
from operator import attrgetter
from typing import Any, Literal

from retrieval.errors import ArgumentError
from retrieval.images.places import Place, place_in_words

Kind = Literal["self", "identical", "copy", "view", "candidate"]
Effort = Literal["fast", "normal", "thorough"]
Polygon = list[list[float]]
NAMED_PARTS = 5  # of a result's `also`, in a table or a report


@dataclass(frozen=True)
class Instance:
    """A further place where a result and the query agree. The fields are as in a Hit."""

    homography: list[list[float]]
    query_outline: Polygon
    outline: Polygon
    inliers: int


@dataclass(frozen=True)
class Hit:
    """One file that a query found, with the evidence of its best part. It is true when it is verified.

    Coordinates are pixels of the full-size, upright pictures, with (0, 0) at the centre of the top-left pixel.
    """

    id: str
    kind: Kind
    verified: bool
    confidence: float
    score: float
    inliers: int
    mirrored: bool
    homography: list[list[float]] | None
    query_outline: Polygon | None
    outline: Polygon | None
    query_coverage: float
    coverage: float
    width: int
    height: int
    metadata: Any = None
    via: str | None = None  # the id of the result that it was found through, if the query alone does not prove it
    part: dict[str, Any] | None = None  # page, time, until, member: those that apply. None for a plain picture
    part_id: str | None = None  # names the part in other calls: a page and each figure on it have their own
    also: "list[Hit]" = field(default_factory=list)  # the file's other matching parts, best first
    query_part: dict[str, Any] | None = None  # as `part`, when the query is itself a video or a document
    query_part_id: str | None = None
    inverted: bool = False  # whether dark and light are swapped
    instances: list[Instance] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.verified

    def to_json(self) -> dict[str, Any]:
        """The fields as `json.dumps` takes them."""
        plain = dict(zip(_FIELDS, _values_of(self), strict=True))
        return plain | {"also": list(map(Hit.to_json, self.also)), "instances": list(map(asdict, self.instances))}


_FIELDS = [column.name for column in fields(Hit)]
_values_of = attrgetter(*_FIELDS)


def amended(hit: Hit, **changes: Any) -> Hit:
    """As `dataclasses.replace`, in a fifth of the time: a long list has hundreds of hits."""
    vars(other := object.__new__(Hit)).update(vars(hit), **changes)
    return other


class Hits(list[Hit]):
    """A query's results, best first. `warnings` tells "cannot say" from "not there"."""

    def __init__(self, hits: Any = (), warnings: Any = ()) -> None:
        super().__init__(hits)
        self.warnings: list[str] = list(warnings)


def also_in_words(hit: Hit) -> str:
    """`also p. 2, p. 9 and 3 more`; where the query has parts, `also 3:12 (for 0:04)`."""
    names = []
    for other in hit.also[:NAMED_PARTS]:
        ours, theirs = place_in_words(other.query_part or {}), place_in_words(other.part or {})
        names.append(f"{theirs} (for {ours})" if ours and theirs else theirs or (ours and f"for {ours}"))
    named = list(filter(None, names))
    more = len(hit.also) - len(named)
    return f"also {', '.join(named)}" + f" and {more:,} more" * bool(more) if named else f"also {more:,} more"


def part_id_of(place: Place) -> str:
    return ".".join(map(str, place.route))


def place_of(part_id: str) -> Place:
    """A place with only the route, which is enough to find the part in the index or in its file."""
    if not (isinstance(part_id, str) and re.fullmatch(r"-?[0-9]{1,20}(\.-?[0-9]{1,20}){0,31}", part_id)):
        raise ArgumentError(f"{part_id!r} is no part_id; take one from a result")
    return Place(route=tuple(map(int, part_id.split("."))))
