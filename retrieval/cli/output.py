"""Results go to standard output, and all else to standard error. Users' text never acts on the terminal."""

import json
import os
import re
import shlex
import subprocess
import sys
from typing import Any

# Control characters, line separators, overrides of the writing direction, and bytes that are not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Text on one line, with backslash escapes for what a terminal would obey or could not show."""

    def escape(match: re.Match[str]) -> str:
        byte = ord(match[0]) - 0xDC00  # Python keeps a file name's stray bytes as U+DC80 to U+DCFF
        return f"\\x{byte:02x}" if 0x80 <= byte <= 0xFF else ascii(match[0])[1:-1]

    return _UNSAFE.sub(escape, str(text))


def say(*lines: object) -> None:
    """Print results, escaped, a line each."""
    sys.stdout.write("".join(f"{printable(line)}\n" for line in lines))


def emit(value: Any) -> None:
    """Print a result as one line of JSON, in ASCII."""
    sys.stdout.write(json.dumps(value) + "\n")


def warn(line: object) -> None:
    sys.stderr.write(f"{printable(line)}\n")


def quoted(argument: str) -> str:
    """An argument as it must be typed in a suggested command."""
    return subprocess.list2cmdline([argument]) if os.name == "nt" else shlex.quote(argument)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: float) -> str:
    """A number of bytes, for people."""
    for unit in ("bytes", "KB", "MB", "GB"):
        if number < 1000:
            return f"{number:.3g} {unit}" if number < 999.5 else f"1,000 {unit}"
        number /= 1000
    return f"{number:,.1f} TB"
