"""Looking at LMDB's own pages without LMDB, which trusts them. The caller keeps a transaction open meanwhile."""

import struct
from collections.abc import Callable
from pathlib import Path

from retrieval.store.folder import DATA_FILE

# Of LMDB 0.9's file format on 64-bit machines.
_META = struct.Struct("=40xI44x6xH32xQ8xQ")  # page size, the main tree's depth and root, the commit's number
_PAGE = struct.Struct("=Q2xHH2x")  # its own number, its kind, the end of its list of nodes
_NODE = struct.Struct("=IH")  # a child's page number, low and high part
_BRANCH, _LEAF = 1, 2


def structural_faults(path: Path) -> list[str]:
    """Every invariant of the file. It takes seconds per 100,000 images."""
    from lmdb.verify import VerifyError, verify

    try:
        return _confirmed(lambda: verify(str(path)))
    except VerifyError as error:
        return [str(error)]


def tree_faults(path: Path) -> list[str]:
    """Only whether each page of the tree is of its kind: LMDB aborts the process on stepping to one that is not."""
    return _confirmed(lambda: _walk(path))


def _confirmed(find: Callable[[], list[str]]) -> list[str]:
    return find() and find()  # a commit just as a walk begins can look like damage


def _walk(path: Path) -> list[str]:
    with open(path / DATA_FILE, "rb", buffering=0) as file:

        def read(position: int, length: int) -> bytes:
            file.seek(position)
            return file.read(length)

        try:
            page_bytes = _META.unpack(read(0, _META.size))[0]
            metas = [_META.unpack(read(page * page_bytes, _META.size)) for page in (0, 1)]
            _, depth, root, _ = max(metas, key=lambda meta: meta[-1])
            level = {root}
            for height in reversed(range(depth)):
                pages, level = sorted(level), set()
                for number in pages:
                    page = read(number * page_bytes, page_bytes if height else _PAGE.size)
                    own_number, kind, nodes_end = _PAGE.unpack_from(page)
                    if (own_number, kind) != (number, _BRANCH if height else _LEAF) or nodes_end <= _PAGE.size:
                        return [f"page {number} is not what the tree says it is"]
                    if height:
                        offsets = memoryview(page)[_PAGE.size : nodes_end & ~1].cast("H")
                        level.update(low | high << 32 for low, high in (_NODE.unpack_from(page, at) for at in offsets))
        except (struct.error, OverflowError, OSError):
            return ["the tree points outside the file"]
    return []
