"""Why the first image of a group is the one to keep, in words."""

from collections.abc import Collection, Sequence

from retrieval.grouping.files import File

MOST_GROUNDS = 3
GROUNDS = {
    "whole": "it is the whole picture",
    "detail": "it has the most detail",
    "real": "larger copies have no more real detail",
    "plain": "it has no added border",
    "clean": "nothing is drawn on it",
    "grain": "it has no added grain",
    "colour": "it is in colour",
    "compression": "it is the least compressed",
    "camera": "it has the camera's data",
    "smaller": "it holds the same pixels in fewer bytes",
}
CAUTIONS = {
    "view": "the other shots all match it, though they are different photographs",
    "outdone": "another copy is the better picture",
}


def keep_reason(first: File, others: Sequence[File], grounds: Collection[str]) -> str:
    ours, theirs = first.standing, [file.standing for file in others]
    parts = []
    if ours.kept and not all(standing.kept for standing in theirs):
        parts.append("it is in a folder to keep")
    if ours.available and not any(standing.available for standing in theirs):
        parts.append("it is the only file that is there and unchanged")
    elif ours.available and "outdone" in grounds and not (ours.kept or ours.raw):
        parts.append("its file is there and unchanged")
    if ours.raw and not all(standing.raw for standing in theirs):
        parts.append("it is a RAW file")
    parts += [words for ground, words in GROUNDS.items() if ground in grounds][:MOST_GROUNDS]
    parts += [words for ground, words in CAUTIONS.items() if ground in grounds]
    if not parts:
        is_oldest = all(first.modified_ns < file.modified_ns for file in others if file.standing.available)
        parts.append(
            "they are equally good, and it "
            + ("is the oldest" if is_oldest and ours.available else "comes first by name")
        )
    if not (ours.available or ours.added):
        parts.insert(0, "none of these files is there and unchanged, so delete nothing")
    return "; ".join(parts)
