"""Results go to standard output, and all else to standard error. Users' text never acts on the terminal."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from retrieval.common.wording import printable, quoted

if TYPE_CHECKING:
    from retrieval.cluster.shards import Shards
    from retrieval.index import Index


def say(*lines: object) -> None:
    """Print results, escaped, a line each."""
    sys.stdout.write("".join(f"{printable(line)}\n" for line in lines))


def emit(value: Any) -> None:
    """Print a result as one line of JSON, in ASCII."""
    sys.stdout.write(json.dumps(value) + "\n")


def warn(line: object) -> None:
    sys.stderr.write(f"{printable(line)}\n")


def nothing_indexed(folder: Path | None = None) -> str:
    """Why there is nothing to answer from, in the whole index or in one folder."""
    if folder is None:
        return "The index holds no images; add some with: retrieve index PATH"
    advice = f"add them with: retrieve index {quoted(str(folder))}"
    return f"No indexed image is in {folder}; {advice if folder.is_dir() else 'it is not a folder, so check its name'}"


def warn_if_empty(index: "Index | Shards", under: Path | None, where: dict[str, Any] | None = None) -> None:
    """Tell an empty answer from one for which no image was looked at."""
    if not any(index.records(under=under, limit=1)):
        warn(nothing_indexed(under))
    elif where and not any(index.records(under=under, where=where, limit=1)):
        warn("No image passes --where; `retrieve list --json` shows the keys and the types of their values")
