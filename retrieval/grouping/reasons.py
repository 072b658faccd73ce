"""Why the first image of a group is the one to keep, in words."""

from collections.abc import Collection, Sequence
from enum import Enum

from retrieval.grouping.files import File

MOST_GROUNDS = 3


class Ground(Enum):
    """What puts a picture before a copy, weightiest first."""

    WHOLE = "it is the whole picture"
    NO_BORDER = "it has no added border"
    CLEAN = "nothing is drawn on it"
    COLOUR = "it is in colour"
    SOURCE = "a copy shows traces of having been made from it"
    DETAIL = "it has the most detail"
    NOT_ENLARGED = "a larger copy shows no more detail"
    COMPRESSION = "it is less compressed"
    CAMERA = "it has the camera's data"
    SMALLER = "it holds the same pixels in fewer bytes"
    NOT_SHARPENED = "a copy looks sharpened"
    NO_GRAIN = "a copy seems to have added grain"
    FEWER_BLOCKS = "it shows fewer blocks from compression"
    SHARPER = "it looks a little sharper"
    PIXELS = "it has more pixels"
    BYTES = "it is the larger file"


class Caution(Enum):
    """What to know before deleting the others."""

    UNSURE = "the pictures cannot tell which is the original, so look before deleting"
    OUTDONE = "another copy is the better picture"
    VIEW = "the other shots all match it, though they are different photographs"


def keep_reason(first: File, others: Sequence[File], notes: Collection[Ground | Caution]) -> str:
    parts = _by_standing(first, others, Caution.OUTDONE in notes)
    parts += [ground.value for ground in Ground if ground in notes][:MOST_GROUNDS]
    cautions = [caution.value for caution in Caution if caution in notes]
    if not parts and Caution.VIEW not in notes:
        parts.append(("" if cautions else "they are equally good, and ") + _by_age(first, others))
    if not (first.standing.available or first.standing.added):
        parts.insert(0, "none of these files is there and unchanged, so delete nothing")
    return "; ".join(parts + cautions)


def _by_standing(first: File, others: Sequence[File], is_outdone: bool) -> list[str]:
    ours, theirs = first.standing, [file.standing for file in others]
    parts = []
    if ours.kept and not all(standing.kept for standing in theirs):
        parts.append("it is in a folder to keep")
    if ours.available and not any(standing.available for standing in theirs):
        parts.append("it is the only file that is there and unchanged")
    elif ours.available and is_outdone and not (ours.kept or ours.raw):
        parts.append("its file is there and unchanged")
    if ours.raw and not all(standing.raw for standing in theirs):
        parts.append("it is a RAW file")
    return parts


def _by_age(first: File, others: Sequence[File]) -> str:
    ages = [file.modified_ns for file in others if file.standing.available]
    if first.standing.available and all(first.modified_ns < age for age in ages):
        return "it is the oldest"
    return "it comes first by age and name"
