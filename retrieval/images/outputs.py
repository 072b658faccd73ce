"""Write pictures, reports and tables: whole or not at all, and never over a file that holds anyone else's work."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from retrieval.errors import ArgumentError, RetrievalError
from retrieval.images.source import Source


def check_output(path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> None:
    """Refuse to replace a file unless it is empty or holds exactly what we last wrote there, and is not an input."""
    name = os.fspath(path)
    if not os.path.exists(name):
        if not os.path.isdir(os.path.dirname(os.path.realpath(name))):
            raise ArgumentError(f"the folder of {name!r} does not exist; create it first")
        return
    if not os.path.isfile(name):
        raise ArgumentError(f"{name!r} is not a regular file; name a file to write")
    output = os.stat(name)
    if any(_is_stored_in(picture, output) for picture in inputs):
        raise ArgumentError(f"{name!r} is one of the inputs; choose another name for the output")
    if output.st_size and not _is_earlier_output(name):
        raise ArgumentError(
            f"{name!r} is not an unchanged earlier output, and may be your only copy; choose another name, or delete it"
        )


def _receipt(path: str | os.PathLike[str]) -> Path:
    """Where the digest of the last output to `path` is kept: formats such as CSV have no room for a mark."""
    from platformdirs import user_cache_path

    name = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()
    return user_cache_path("retrieval", appauthor=False) / "outputs" / name


def _is_earlier_output(path: str) -> bool:
    try:
        written = _receipt(path).read_bytes()  # first, so that a file that was never ours is not even opened
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest() == written
    except OSError:
        return False


def _is_stored_in(picture: object, file: os.stat_result) -> bool:
    origin: Any = picture.path if isinstance(picture, Source) else picture
    if not isinstance(origin, str | os.PathLike):  # an open file or a Pillow image may know where it came from
        origin = getattr(origin, "name", None) or getattr(origin, "filename", None)
    try:
        return os.path.samestat(file, os.stat(origin))
    except (OSError, ValueError, TypeError):
        return False


def write_output(path: str | os.PathLike[str], data: bytes, inputs: Iterable[object] = ()) -> None:
    """Write `path` in one step, so that a failure leaves what was there, under the rule of `check_output`."""
    check_output(path, inputs)
    target = os.path.realpath(path)
    partial = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            with suppress(OSError):  # there may be no earlier file, and some disks have no modes
                shutil.copymode(target, partial)
            file.write(data)
        os.replace(partial, target)
    except OSError as error:
        raise RetrievalError(f"cannot write {os.fspath(path)!r}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            os.remove(partial)
    with suppress(OSError):  # without a receipt, the file is merely never replaced
        receipt = _receipt(target)
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.write_bytes(hashlib.sha256(data).digest())
