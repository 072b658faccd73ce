"""What a proof needs of each file, from one checked reading of it."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

from retrieval.duplicates.formats import take_inventory
from retrieval.duplicates.inventory import Inventory
from retrieval.duplicates.streams import Fault, has_fault
from retrieval.errors import ImageError
from retrieval.images import Source, load
from retrieval.images.decoding import Pixels, decode_exact
from retrieval.images.formats.base import decoder_errors

KEPT_FINDINGS = 512  # inventories and faults, which are small
KEPT_BUFFERS, KEPT_BYTES = 64, 400 << 20  # files' bytes and their pixels

Value = TypeVar("Value")


class Readings:
    """It remembers the latest, since a kept file is compared with one copy after another. Threads may share it."""

    def __init__(self) -> None:
        self._findings, self._buffers = _Latest(KEPT_FINDINGS), _Latest(KEPT_BUFFERS)

    def inventory(self, source: Source) -> Inventory:
        with decoder_errors():
            return self._findings.get(source.digest, lambda: take_inventory(self._bytes(source), source.digest))

    def has_fault(self, source: Source, fault: Fault) -> bool:
        encoding = self.inventory(source).encoding
        with decoder_errors():
            return self._findings.get((source.digest, fault), lambda: has_fault(self._bytes(source), encoding, fault))

    def pixels(self, source: Source, in_srgb: bool) -> Pixels:
        """With a fourth channel only if any is transparent, and damaged also if the inventory says so."""

        def decode() -> Pixels:
            data = self._bytes(source)
            pixels = decode_exact(Source(source.digest, None, len(data), data), in_srgb)
            is_opaque = pixels.rgb.shape[2] == 3 or pixels.rgb[..., 3].min() == 255
            rgb = pixels.rgb[..., :3] if is_opaque else pixels.rgb
            return replace(pixels, rgb=rgb, damaged=pixels.damaged or self.inventory(source).damaged)

        return self._buffers.get((source.digest, in_srgb), decode, lambda pixels: pixels.rgb.nbytes)

    def _bytes(self, source: Source) -> bytes:
        return self._buffers.get(source.digest, lambda: _read_checked(source), len)


class _Latest:
    """Like `lru_cache`, with a limit on the values' bytes too."""

    def __init__(self, count: int) -> None:
        self._count, self._lock = count, threading.Lock()
        self._values: dict[Hashable, tuple[Any, int]] = {}
        self._bytes = 0

    def get(self, key: Hashable, make: Callable[[], Value], size: Callable[[Value], int] = lambda _: 0) -> Value:
        with self._lock:
            if key in self._values:
                self._values[key] = known = self._values.pop(key)
                return known[0]
        value = make()
        with self._lock:
            if key not in self._values:  # another thread may have made it meanwhile
                self._values[key] = value, size(value)
                self._bytes += size(value)
            while len(self._values) > self._count or self._bytes > KEPT_BYTES:
                self._bytes -= self._values.pop(next(iter(self._values)))[1]
        return value


def _read_checked(source: Source) -> bytes:
    """The bytes are hashed again: a verdict must be about the very contents that it is filed under."""
    with source.open() as file:
        data = file.read()
    if load(data).digest != source.digest:
        raise ImageError("the file has changed since it was indexed")
    return data
