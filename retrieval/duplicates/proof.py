"""Whether one file holds all that another does."""

import hashlib
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

from retrieval.duplicates.files import File
from retrieval.errors import ImageError
from retrieval.images import RAW_EXTENSIONS, Source
from retrieval.images.kinds import extension
from retrieval.store.verdicts import Verdicts
from retrieval.verification.differences import Difference

if TYPE_CHECKING:
    from retrieval.duplicates.readings import Readings
    from retrieval.duplicates.streams import Fault


class Prover:
    """Answers on two files' bytes are kept by content, across runs. Threads may share it."""

    def __init__(self, verdicts: Verdicts, check_in: Callable[[], None] = lambda: None) -> None:
        """`check_in` is called before each comparison, and may raise to end the run."""
        verdicts.refresh()
        self._verdicts, self._check_in = verdicts, check_in

    def holds(self, keeper: File, other: File) -> bool:
        """The cheaper questions come first."""
        return not (
            other.beyond(keeper)
            or self._inventory_differences(keeper, other)
            or self._pixel_differences(keeper, other)
            or self._stream_differences(keeper, other)
        )

    def shows(self, keeper: File, other: File) -> bool:
        """Whether the other's first picture is the keeper's, saved again."""
        return not self._pixel_differences(keeper, other)

    def differences(self, keeper: File, other: File) -> set[Difference]:
        """Empty if the keeper holds the other."""
        found = other.beyond(keeper) | self._inventory_differences(keeper, other)
        found |= self._pixel_differences(keeper, other)
        return found or self._stream_differences(keeper, other)

    def _inventory_differences(self, keeper: File, other: File) -> set[Difference]:
        is_raw = any(extension(file.id) in RAW_EXTENSIONS for file in (keeper, other))
        if is_raw and keeper.content.digest != other.content.digest:
            return {"depth"}  # only its preview is read
        return self.ask("inventory", self._compare_inventories, keeper, other)

    def _pixel_differences(self, keeper: File, other: File) -> set[Difference]:
        """Only the first that the proof met."""
        return self.ask("pixels", self._compare_pixels, keeper, other)

    def _stream_differences(self, keeper: File, other: File) -> set[Difference]:
        return self.ask("streams", self._compare_streams, keeper, other)

    def ask(
        self, name: str, compare: Callable[[Source, Source], Iterable[Difference]], keeper: File, other: File
    ) -> set[Difference]:
        """What a comparison of two files' bytes finds. `name` tells it from other comparisons in the cache."""
        if not (keeper.source and other.source):
            return {"unavailable"}
        if keeper.content.digest == other.content.digest:
            return set()
        if keeper.content.is_container or other.content.is_container:
            return {"pages"}
        question = _rules() + keeper.content.digest + other.content.digest + name.encode()
        if (verdict := self._verdicts.get(question)) is None:
            self._check_in()
            try:
                verdict = ",".join(compare(keeper.source, other.source))
            except (ImageError, OSError):  # this says nothing lasting about the contents
                return {"unavailable"}
            self._verdicts.put(question, verdict)
        return set(cast(list[Difference], verdict.split(",") if verdict else []))

    @cached_property
    def _readings(self) -> "Readings":
        """Its imports are slow, and a run that finds every verdict cached needs none of them."""
        from retrieval.duplicates.readings import Readings

        return Readings()

    def _compare_inventories(self, keeper: Source, other: Source) -> set[Difference]:
        ours, theirs = map(self._readings.inventory, (keeper, other))
        return theirs.beyond(ours) | ({"damaged"} if ours.damaged else set())

    def _compare_streams(self, keeper: Source, other: Source) -> set[Difference]:
        faults: dict[Fault, Source] = {"damaged": keeper, "attachment": other}
        return {fault for fault, source in faults.items() if self._readings.has_fault(source, fault)}

    def _compare_pixels(self, keeper: Source, other: Source) -> set[Difference]:
        from retrieval.duplicates.reencoding import DecodedFile, first_difference

        ours, theirs = map(self._readings.inventory, (keeper, other))
        in_srgb = not ours.profile or ours.profile != theirs.profile  # converting costs more than decoding
        kept, copy = (self._readings.pixels(source, in_srgb) for source in (keeper, other))
        difference = first_difference(DecodedFile(kept.rgb, ours.encoding), DecodedFile(copy.rgb, theirs.encoding))
        found: set[Difference] = {difference} if difference else set()
        return found | {"damaged"} if kept.damaged or (found and copy.damaged) else found


@cache
def _rules() -> bytes:
    """A digest of the code that reaches verdicts, so that those of another version are not believed."""
    package = Path(__file__).parent
    files = [*sorted(package.glob("*.py")), *sorted(package.with_name("images").rglob("*.py"))]
    files.append(package.with_name("verification") / "pixels.py")
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()
