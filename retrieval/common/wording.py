"""Results and users' text in words for people, the same in the terminal, on the page and in reports."""

import os
import re
import shlex
import subprocess

KINDS = {
    "self": "This file",
    "identical": "Identical file",
    "copy": "Edited copy",
    "view": "Another view",
    "candidate": "Not verified",
}
DIFFERENCES = {
    "frame": "cropped or moved",
    "content": "differs in places",
    "tone": "other light or colour",
    "sharpness": "other sharpness",
    "mirrored": "mirrored",
    "pages": "more pages or frames",
    "depth": "more depth of colour",
    "transparency": "other transparency",
    "attachment": "holds a video or other data",
    "metadata": "has metadata of its own",
    "companion": "has a companion file",
    "damaged": "damaged",
    "unavailable": "no file to compare",
}
CONFIDENCES = [(0.99, "near certain"), (0.9, "very likely"), (0.5, "likely"), (0.2, "doubtful"), (0.0, "unlikely")]
WARNINGS = {
    "too_few_features": "The picture has too little detail to search by, so a match may have been missed.",
    "unreadable_parts": "Some of the file could not be read, so a match may have been missed.",
    "no_features": "The picture has no features: it has too little detail to search by.",
    "damaged": "The file is damaged. What could be read of it is indexed.",
}
ABSENCES = {
    "gone": "The file is gone, unreadable or only in the cloud",
    "changed": "The file has changed since it was indexed",
    "not_kept": "Added without a thumbnail",
    "no_pictures": "The file holds no pictures",
}

# Control characters, line separators, overrides of the writing direction, and bytes that are not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Text on one line, with backslash escapes for what a terminal would obey or could not show."""

    def escape(match: re.Match[str]) -> str:
        byte = ord(match[0]) - 0xDC00  # Python keeps a file name's stray bytes as U+DC80 to U+DCFF
        return f"\\x{byte:02x}" if 0x80 <= byte <= 0xFF else ascii(match[0])[1:-1]

    return _UNSAFE.sub(escape, str(text))


def quoted(argument: str) -> str:
    """An argument as it must be typed in a suggested command."""
    if os.name != "nt":
        return shlex.quote(argument)
    if re.fullmatch(r"[\w.:\\/-]+", argument):
        return argument
    return '"' + subprocess.list2cmdline([" " + argument])[2:]  # it quotes for a space, but not for & or a bracket


def confidence_in_words(confidence: float) -> str:
    return next(words for least, words in CONFIDENCES if confidence >= least)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: float) -> str:
    """A number of bytes, for people."""
    for unit in ("bytes", "KB", "MB", "GB"):
        if number < 1000:
            return f"{number:.3g} {unit}" if number < 999.5 else f"1,000 {unit}"
        number /= 1000
    return f"{number:,.1f} TB"


def install_advice(extra: str) -> str:
    """How to get an extra. The name alone is no install command: on PyPI it is not this project's."""
    return f"install retrieval[{extra}], as with pip install '.[{extra}]' in the project's folder"
