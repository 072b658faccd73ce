"""Results go to standard output, and all else to standard error. Users' text never acts on the terminal."""

import json
import os
import shlex
import subprocess
import sys
from typing import Any

from retrieval.wording import printable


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
