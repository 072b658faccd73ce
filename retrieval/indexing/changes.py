"""Make a sync's changes to the entries, and count them for the report."""

from collections import Counter
from collections.abc import Sequence

from retrieval.errors import ImageError, MissingExtraError
from retrieval.images import BadPart, FileKind, kind_of_name
from retrieval.indexing import moves
from retrieval.indexing.containers import describe_bad_part
from retrieval.indexing.library import Library
from retrieval.indexing.moves import Arrival, Change
from retrieval.indexing.plan import SyncPlan
from retrieval.indexing.reports import Problem, SyncReport
from retrieval.indexing.walk import DiskListing, IndexListing
from retrieval.store import Entry, Reader, Writer
from retrieval.store.stamps import Status

Failures = dict[str, tuple[Status, ImageError]]
"""Files that could not be read, by their paths."""


class SyncChanges:
    """Each change is decided again under the write lock: other writers may have been at work since the walk."""

    def __init__(self, indexed: IndexListing, disk: DiskListing, plan: SyncPlan, failures: Failures) -> None:
        """`failures` is edited in place: files that have changed since are dropped, and new failures are added."""
        self.indexed, self.disk, self.plan, self.failures = indexed, disk, plan, failures
        for path in [path for path, (status, _) in failures.items() if disk.files.get(path) != status]:
            del failures[path]
        self._digests: dict[str, bytes] = {}  # as read from the files that have entries
        self._changes: dict[str, Change] = {}
        self._containers: list[str] = []
        self._report = SyncReport(skipped=list(disk.skipped), passed_over=disk.passed_over)

    def kind(self, path: str) -> FileKind:
        return self.disk.kinds.get(path) or kind_of_name(path) or FileKind.PICTURES

    def note_digest(self, path: str, digest: bytes) -> None:
        if path in self.indexed.stamps:
            self._digests[path] = digest

    def note_failure(self, path: str, error: ImageError) -> None:
        self.failures[path] = self.disk.files[path], type(error)(*error.args)  # without the frames that hold pixels

    def note_container(self, path: str, bad_parts: Sequence[BadPart]) -> None:
        self._containers.append(path)
        for part in bad_parts:
            listed = self._report.skipped if isinstance(part.error, MissingExtraError) else self._report.damaged
            listed.append(Problem(path, describe_bad_part(part)))

    def arrive(self, writer: Writer, arrivals: Sequence[Arrival]) -> list[Arrival]:
        """Give entries to the arrivals whose contents are stored. The others are returned."""
        library = Library.load(writer) if writer.tombstone_count() else None

        def is_wanted(arrival: Arrival) -> bool:
            if entry := writer.entry(arrival.path):
                return entry.stamp is not None  # else `add` gave this id to another picture
            return not (library and library.is_removed(writer, arrival.path))

        slots = {each.digest: slot for each in arrivals if (slot := writer.slot_of(each.digest)) is not None}
        stored = [arrival for arrival in arrivals if arrival.digest in slots and is_wanted(arrival)]
        unstored = [arrival for arrival in arrivals if arrival.digest not in slots]
        self._changes |= moves.arrive(writer, stored, slots, self._has_left, unstored)
        for path, digest, _ in stored:
            if self._changes[path] in ("added", "updated"):
                content = writer.content(slots[digest])
                if content.damage:
                    self._report.damaged.append(Problem(path, content.damage))
                if not (content.features or content.is_container):
                    self._report.featureless.append(path)
        return unstored

    def drop(self, writer: Writer, paths: Sequence[str], *, lend: bool = True) -> None:
        entries = [entry for entry in map(writer.entry, paths) if entry and entry.synced and self._is_as_listed(entry)]
        moves.depart(writer, entries, lend=lend)
        self._changes |= dict.fromkeys((entry.id for entry in entries), "removed")

    def drop_outdated(self, writer: Writer) -> None:
        self.drop(writer, [path for path in self.failures if self._is_outdated(writer, path)])

    def report(self) -> SyncReport:
        report, counts = self._report, Counter(self._changes.values())
        continued = sum(self._changes.get(path, "unchanged") == "unchanged" for path in self._containers)
        report.added, report.moved, report.removed = counts["added"], counts["moved"], counts["removed"]
        report.updated = counts["updated"] + continued
        report.unchanged = counts["unchanged"] + self.plan.unchanged - continued
        report.multi_page, report.need_video = len(self._containers), len(self.disk.waiting_videos)
        report.in_cloud = len(self.disk.placeholders - self.indexed.stamps.keys())
        report.unchanged += len(self.disk.placeholders) - report.in_cloud
        for path, (_, error) in self.failures.items():
            if isinstance(error, MissingExtraError) and self.kind(path) == FileKind.VIDEOS:
                report.need_video += 1
            else:
                report.skipped.append(Problem(path, str(error)))
                report.need_extra += isinstance(error, MissingExtraError)
        for listed in report.skipped, report.damaged, report.featureless:
            listed.sort()
        return report

    def _has_left(self, entry: Entry, digest: bytes) -> bool | None:
        if entry.id in self.disk.files:
            return self._digests.get(entry.id, digest) != digest
        if entry.id in self.plan.missing:
            return self._is_as_listed(entry)
        return False if entry.id in self.plan.excluded or entry.id in self.disk.placeholders else None

    def _is_as_listed(self, entry: Entry) -> bool:
        return entry.stamp == self.indexed.stamps.get(entry.id)

    def _is_outdated(self, reader: Reader, path: str) -> bool:
        """Whether an unreadable file is known not to hold its entry's picture. A passing failure must lose nothing.

        An entry with metadata stays, since the file may only be half saved.
        """
        if not (entry := reader.entry(path)) or entry.metadata is not None:
            return False
        content = reader.content(entry.slot)
        return self.disk.files[path][0] != content.size or bool(self._has_left(entry, content.digest))
