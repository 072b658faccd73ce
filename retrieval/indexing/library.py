"""What an index remembers of the folders that it follows."""

import os
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field

from retrieval.common.paths import as_prefix, is_within, lineage, nearest, rebased
from retrieval.images import FileKind
from retrieval.indexing.rules import Excludes, inherited, relative_to_root
from retrieval.store import Reader, Writer

SETTING = "library"

Link = tuple[str, str]  # its path and its target


@dataclass
class Library:
    """Load it, change it and save it within one transaction: other processes change it too."""

    roots: dict[str, list[str]] = field(default_factory=dict)  # each folder or file that was named, with its excludes
    links: set[Link] = field(default_factory=set)  # those that lead out of their root
    mounts: set[str] = field(default_factory=set)  # folders that were on another drive than their parent
    held: dict[str, int] = field(default_factory=dict)  # folders that lost most of their files, and how many they had
    moves: list[tuple[str, str]] = field(default_factory=list)  # relocations: tombstones keep their paths' old hashes
    unwalked: set[str] = field(default_factory=set)  # new roots, whose first walk takes back what was removed
    only: dict[str, list[str]] = field(default_factory=dict)  # the kinds of file to read, for roots that were told

    @classmethod
    def load(cls, reader: Reader) -> "Library":
        if (saved := reader.setting(SETTING)) is None:
            return cls()
        links, moves = ([(first, second) for first, second in saved[name]] for name in ("links", "moves"))
        mounts, unwalked = set(saved["mounts"]), set(saved["unwalked"])
        return cls(saved["roots"], set(links), mounts, saved["held"], moves, unwalked, saved.get("only", {}))

    def save(self, writer: Writer) -> None:
        self.only = {root: kinds for root, kinds in self.only.items() if root in self.roots}
        if self != Library.load(writer):
            sets = {name: sorted(value) for name, value in vars(self).items() if isinstance(value, set)}
            writer.set_setting(SETTING, vars(self) | sets)

    def roots_within(self, paths: Sequence[str]) -> list[str]:
        folders = set(paths)
        return sorted(root for root in self.roots if nearest(root, folders))

    def knows(self, reader: Reader, path: str) -> bool:
        """Whether this file or folder is a root or an entry, or holds one."""
        return bool(reader.entry(path) or any(reader.entries(as_prefix(path))) or self.roots_within([path]))

    def excludes(self, path: str) -> list[tuple[str, str]]:
        """The patterns of every root that a path is within."""
        return [(root, pattern) for root in lineage(path) for pattern in self.roots.get(root, ())]

    def kinds(self, path: str) -> list[str] | None:
        """The kinds of file that are read at a path; None for all."""
        root = nearest(path, self.only)
        return self.only[root] if root and len(self.only[root]) < len(FileKind) else None

    def restrict(self, paths: Sequence[str], kinds: Sequence[FileKind]) -> None:
        """Read only these kinds within these roots, or with no path, in all."""
        roots = self.roots_within(paths) if paths else self.roots
        self.only |= {root: [kind.value for kind in FileKind if kind in kinds] for root in roots}

    def reached(self, without: Set[Link] = frozenset()) -> set[str]:
        """Where walks begin: the roots, and the targets of links."""
        return self.roots.keys() | {target for _, target in self.links - without}

    def abandoned(self, folders: Set[str], seen: Set[Link] = frozenset()) -> set[Link]:
        """The links in these folders that are not among those seen, and the links in what only they led to."""
        gone: set[Link] = set()
        while True:
            reached = self.reached(gone)
            folders = folders | {target for _, target in gone if not nearest(target, reached)}
            starts = reached | folders
            if not (more := {link for link in self.links - seen - gone if nearest(link[0], starts) in folders}):
                return gone
            gone |= more

    def follow(self, writer: Writer, paths: Sequence[str], exclude: Sequence[str], reset_excludes: bool) -> None:
        """Make roots of these paths, which also undoes their removal. Patterns go to them, or with no path to all."""
        self.unwalked |= set(paths) - self.roots.keys()
        for path in paths:
            self.roots.setdefault(path, [])
            self.unremove(writer, path)
        if reset_excludes:
            self.roots |= {root: [] for root in (self.roots_within(paths) if paths else self.roots)}
        if not exclude:
            return
        added = {root: [relative_to_root(pattern, root) for pattern in exclude] for root in paths or self.roots}
        for root, patterns in added.items():
            self.roots[root] = list(dict.fromkeys(self.roots[root] + patterns))
        for root in self.roots.keys() - set(paths):  # what was named earlier yields to what is excluded now
            outer = [
                (folder, pattern) for folder in lineage(os.path.dirname(root)) for pattern in added.get(folder, ())
            ]
            if outer and Excludes(outer).covers(root):
                del self.roots[root]

    def forget(self, paths: set[str]) -> None:
        """Drop every mention of these files and folders and of what lies in them."""
        self.roots = {root: patterns for root, patterns in self.roots.items() if not nearest(root, paths)}
        self.links = {link for link in self.links if not nearest(link[1], paths)}
        self.mounts = {mount for mount in self.mounts if not nearest(mount, paths)}
        self.held = {folder: count for folder, count in self.held.items() if not nearest(folder, paths)}
        self.moves = [move for move in self.moves if not nearest(move[1], paths)]
        self.unwalked &= self.roots.keys()

    def relocate(self, old: str, new: str) -> None:
        if old not in self.roots and nearest(old, self.roots) and not nearest(new, self.roots):  # it leaves its root
            self.roots[old] = inherited(self.excludes(old), old)
            if kinds := self.kinds(old):
                self.only[old] = kinds
        self.only = {rebased(root, old, new): kinds for root, kinds in self.only.items()}
        before, self.roots = self.roots, {}
        for root, patterns in before.items():
            self.roots.setdefault(rebased(root, old, new), []).extend(patterns)
        self.links = {(rebased(link, old, new), rebased(target, old, new)) for link, target in self.links}
        self.mounts = {mount for mount in self.mounts if not is_within(mount, old)}
        self.held = {rebased(folder, old, new): count for folder, count in self.held.items()}
        self.moves.append((old, new))

    def absorb(self, other: "Library") -> None:
        for root, patterns in other.roots.items():
            self.roots[root] = list(dict.fromkeys(self.roots.get(root, []) + patterns))
        self.links |= other.links
        self.mounts |= other.mounts
        self.held = other.held | self.held
        self.only = other.only | self.only
        self.moves += [move for move in other.moves if move not in self.moves]

    def is_removed(self, reader: Reader, path: str) -> bool:
        """Whether a path, or a folder that it lies in, was removed and has not been named since."""
        for folder in lineage(path):
            if any(map(reader.has_tombstone, self._names(folder))):
                return True
            if folder in self.roots:
                break
        return False

    def unremove(self, writer: Writer, path: str) -> None:
        for name in filter(None, (*self._names(path), identity(path))):
            writer.remove_tombstone(name)

    def _names(self, path: str) -> Iterator[str]:
        """A path, and what it was called before each relocation."""
        yield path
        for old, new in reversed(self.moves):
            if is_within(path, new):
                yield (path := rebased(path, new, old))


def identity(path: str) -> str | None:
    """A name for a file that survives renaming it or its folder and that a copy does not share. It is never a path."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
