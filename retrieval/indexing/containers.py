"""Index the parts of a video, a document or an archive over many commits, so that a rerun carries on."""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from importlib.util import find_spec
from itertools import chain
from typing import Any, NamedTuple

from retrieval.common.parallel import ordered_map
from retrieval.errors import ImageError, MissingExtraError
from retrieval.images import BadPart, Part, Place, Source, encode_jpeg, holds_parts, may_hold_pages, read_parts
from retrieval.indexing.intake import READ_AHEAD, THUMBNAIL_SIDE, Intake, Prepared, in_commits
from retrieval.indexing.moves import Arrival
from retrieval.store import Content, Writer
from retrieval.store.stamps import load_unchanged

OPTIONAL_READERS = ("av", "pillow_heif", "pillow_jxl", "rawpy")
NAMED_PARTS = 100  # of one file's bad parts; an archive can hold millions


class PreparedPart(NamedTuple):
    place: Place
    prepared: Prepared
    thumbnail: bytes | None


def index_parts(
    intake: Intake,
    source: Source,
    name: Callable[[Writer, int], object],
    progress: Callable[[float], None] | None,
    threads: int,
    *,
    thumbnails: bool = False,
) -> list[BadPart]:
    """Store the parts that the index lacks, and give those that cannot be read.

    `name` is called in the first commit, to give the content's slot its ids. A file that cannot be opened raises
    ImageError before that.
    """
    store, digest = intake.store, source.digest
    with store.write() as writer:
        slot = writer.slot_of(digest)
        resume: dict[str, Any] = {}
        if slot is not None and (content := writer.content(slot)).is_container:
            if not (_has_more(content) or thumbnails):
                name(writer, slot)
                return []
            resume = {} if thumbnails else content.resume or {}
    after = Place.from_bytes(bytes.fromhex(resume["after"])) if "after" in resume else None
    is_waiting, is_begun = after is not None and resume["waiting"], after is not None
    is_named, bad_parts = False, list[BadPart]()

    def prepare(part: Part | BadPart) -> PreparedPart | BadPart:
        if isinstance(part, BadPart):
            return part
        assert part.place is not None
        try:
            thumbnail = encode_jpeg(part.pixels.rgb, THUMBNAIL_SIDE) if thumbnails else None
            return PreparedPart(part.place, intake.prepare_part(part.pixels), thumbnail)
        except ImageError as error:
            return BadPart(part.place, error)

    parts = read_parts(source, after=after, progress=progress, workers=min(threads, intake.workers))
    with closing(parts), closing(ordered_map(prepare, parts, threads, ahead=2)) as outcomes:
        for batch in in_commits(chain(outcomes, [None])):
            good = [part for part in batch if isinstance(part, PreparedPart)]
            bad = list(_bad_parts(batch))
            bad_parts += bad[: NAMED_PARTS - len(bad_parts)]
            is_waiting |= any(isinstance(part.error, MissingExtraError) for part in bad)
            if not (is_begun or good) and bad and not (bad[0].place and bad[0].place.route):  # the whole file is bad
                raise bad[0].error
            with store.write() as writer:
                if is_begun and writer.slot_of(digest) is None:  # it was removed meanwhile
                    break
                slot = writer.add_container(digest, source.size)
                if not is_named:
                    name(writer, slot)
                is_named = is_begun = True
                for after, prepared, thumbnail in good:
                    writer.add_part(slot, after, prepared.digest, prepared.extracted.fingerprint, thumbnail)
                faults = (describe_bad_part(part) for part in bad if not isinstance(part.error, MissingExtraError))
                damage = writer.content(slot).damage or next(faults, None)
                if batch[-1] is None:
                    resume = {"readers": _installed_readers()} if is_waiting else {}
                else:
                    resume = {"after": after.to_bytes().hex(), "waiting": is_waiting} if after else {}
                writer.mark(slot, complete=batch[-1] is None and not is_waiting, damage=damage, resume=resume or None)
            store.upkeep(bulk=True)
    return bad_parts


def find_unfinished(intake: Intake, is_readable: Callable[[str], bool], tick: Callable[[], None]) -> set[Arrival]:
    """A file for each content that an earlier run left half read, or of which format 1 holds only the first page.

    The contents of format 1 that prove to be plain pictures are marked as complete.
    """
    unfinished, unsure, plain = set[Arrival](), set[Arrival](), []
    with intake.store.snapshot() as snapshot:
        for slot in snapshot.incomplete():
            content, entries = snapshot.content(slot), snapshot.entries_of(slot)
            files = [Arrival(entry.id, content.digest, entry.stamp) for entry in entries if entry.stamp]
            if not content.is_container and not any(may_hold_pages(file.path) for file in files):
                plain.append(content.digest)
            elif _has_more(content) and (file := next((file for file in files if is_readable(file.path)), None)):
                (unfinished if content.is_container else unsure).add(file)

    def digest_if_plain(file: Arrival) -> bytes | None:
        with suppress(ImageError):
            if source := load_unchanged(file.path, file.stamp, file.digest):
                if not holds_parts(source):
                    return file.digest
                unfinished.add(file)
        return None

    with closing(ordered_map(digest_if_plain, unsure, intake.workers, READ_AHEAD)) as checked:
        for batch in in_commits(chain(plain, checked)):
            with intake.store.write() as writer:
                for digest in filter(None, batch):
                    if (found := writer.slot_of(digest)) is not None and not writer.content(found).is_container:
                        writer.mark(found, complete=True)
            tick()
    return unfinished


def _has_more(content: Content) -> bool:
    """Whether reading a file again would find more. Parts that need an extra wait until one is installed."""
    tried = (content.resume or {}).get("readers")
    return not content.complete and (tried is None or not set(_installed_readers()) <= set(tried))


def describe_bad_part(part: BadPart) -> str:
    return f"{part.place}: {part.error}" if part.place else str(part.error)


def _bad_parts(batch: list[PreparedPart | BadPart | None]) -> Iterator[BadPart]:
    for part in batch:
        if isinstance(part, BadPart):
            yield part
        elif part and (damage := part.prepared.extracted.damage):
            yield BadPart(part.place, ImageError(damage))


def _installed_readers() -> list[str]:
    return [name for name in OPTIONAL_READERS if sys.modules.get(name) or find_spec(name)]
