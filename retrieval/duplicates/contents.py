"""The contents that a run is about. They go by digest, so that no transaction has to last as long as the run."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from retrieval.common.paths import as_prefix
from retrieval.duplicates.files import Disk, File
from retrieval.images import Source, decode
from retrieval.images.sizes import WORKING_AREA
from retrieval.indexing.library import Library
from retrieval.store import Content, Entry, Store

if TYPE_CHECKING:
    from retrieval.duplicates.candidates import Candidates

PAGE = 1000  # ids per transaction
NEAREST = 12  # candidates that a picture is compared with, so that a crowd of lookalikes costs no more for each


class IndexedContents:
    def __init__(self, store: Store, under: str | None = None, keep: Sequence[str] = ()) -> None:
        with store.snapshot() as snapshot:
            self._store, self.disk = store, Disk(keep, Library.load(snapshot).reached())
        self._files: dict[bytes, list[File]] = {}
        self.contents: dict[bytes, Content] = {}
        self.entries: dict[bytes, list[Entry]] = {}
        after = None
        while True:
            with store.snapshot() as snapshot:
                page = list(islice(snapshot.entries(as_prefix(under) if under else "", after), PAGE))
                for entry in page:
                    content = snapshot.content(entry.slot)
                    self.contents[content.digest] = content
                    self.entries.setdefault(content.digest, []).append(entry)
            if len(page) < PAGE:
                break
            after = page[-1].id
        self.pictures = sorted(digest for digest, content in self.contents.items() if not content.is_container)
        self.rows = {digest: row for row, digest in enumerate(self.pictures)}

    def files(self, digests: Iterable[bytes]) -> list[File]:
        """Those of these contents, the first to be kept first. Each is looked at once in a run."""
        found = []
        for digest in digests:
            if digest not in self._files:
                content, entries = self.contents[digest], self.entries[digest]
                self._files[digest] = [self.disk.file(one.id, one.stamp, content, one.metadata) for one in entries]
            found += self._files[digest]
        return sorted(found, key=lambda file: file.rank)

    @cached_property
    def candidates(self) -> "Candidates":
        """Their rows are those of `pictures`."""
        from retrieval.duplicates.candidates import Candidates, thumbprint

        thumbprints = []
        for first in range(0, len(self.pictures), PAGE):
            with self._store.snapshot() as snapshot:
                for digest in self.pictures[first : first + PAGE]:
                    slot = snapshot.slot_of(digest)
                    thumbprints.append(None if slot is None else thumbprint(*snapshot.miniature(slot)))
        return Candidates(thumbprints, [self.contents[d].width / self.contents[d].height for d in self.pictures])

    def clusters(self) -> Iterator[list[bytes]]:
        """Sets of contents such that a file can be spare only beside one of the same set."""
        yield from ([digest] for digest in self.contents if digest not in self.rows)
        yield from ([self.pictures[row] for row in rows] for rows in self.candidates.clusters())

    def is_single_file(self, cluster: Sequence[bytes]) -> bool:
        """Such a cluster has no duplicate, so its file need not be looked at."""
        return len(cluster) == 1 and len(self.entries[cluster[0]]) == 1

    def nearest(self, digest: bytes, among: Iterable[bytes]) -> list[bytes]:
        """Those of these other pictures that may be the same whole picture, the most alike first."""
        rows = [self.rows[other] for other in among if other != digest]
        return [self.pictures[row] for row in self.candidates.nearest(self.rows[digest], rows, NEAREST)] if rows else []

    def like(self, source: Source) -> list[bytes]:
        """The same for a picture from elsewhere, among all."""
        from retrieval.duplicates.candidates import thumbprint
        from retrieval.extraction.extractor import featureless

        picture = featureless(decode(source, WORKING_AREA))
        rows = self.candidates.like(thumbprint(picture.luma, picture.chroma), picture.width / picture.height, NEAREST)
        return [self.pictures[row] for row in rows]
