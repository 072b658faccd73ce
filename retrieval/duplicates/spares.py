"""Each file to keep, with the files that are proved spare beside it."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from retrieval.duplicates.contents import NEAREST, IndexedContents
from retrieval.duplicates.dismissals import Exclusions, Marks
from retrieval.duplicates.files import File
from retrieval.duplicates.groups import Group, Member
from retrieval.search.results import Kind
from retrieval.verification.differences import Difference, in_order


@dataclass(eq=False)
class Star:
    """A file, and those that were each compared with that very file. Proofs do not chain."""

    keeper: File
    exclusions: Exclusions
    others: list[File] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.exclusions.admit(self.keeper.id)

    def add(self, file: File) -> None:
        self.others.append(file)
        self.exclusions.admit(file.id)


def find_stars(
    indexed: IndexedContents, cluster: Sequence[bytes], holds: Callable[[File, File], bool], marks: Mapping[str, Marks]
) -> list[Star]:
    """Each available file goes under a keeper that `holds` it, or becomes one and takes in those that it holds."""
    if indexed.is_single_file(cluster):
        return []
    stars: dict[bytes, list[Star]] = {}
    waiting = deque((file, True) for file in indexed.files(cluster) if file.source)

    def may_join(star: Star, file: File) -> bool:
        keeper = star.keeper
        is_large_enough = keeper.content.width >= file.content.width and keeper.content.height >= file.content.height
        is_allowed = keeper.is_preferred >= file.is_preferred and not star.exclusions.refuses(file.id)
        return is_large_enough and is_allowed and holds(keeper, file)

    while waiting:
        file, is_first_turn = waiting.popleft()
        digest, own = file.content.digest, Star(file, Exclusions(marks))
        near = [star for other in (digest, *indexed.nearest(digest, stars)) for star in stars.get(other, ())[:NEAREST]]
        home = next((star for star in near if may_join(star, file)), None)
        # Of two that hold each other, such as a JPEG and its PNG, the smaller stays.
        if home and not (is_first_turn and file.content.size < home.keeper.content.size and may_join(own, home.keeper)):
            home.add(file)
            continue
        for star in near if is_first_turn else ():  # only once, since proofs could lead in a circle
            if may_join(own, star.keeper):
                stars[star.keeper.content.digest].remove(star)
                own.add(star.keeper)
                waiting.extendleft((other, False) for other in reversed(star.others))
        stars.setdefault(digest, []).append(own)
    return [star for some in stars.values() for star in some]


def spare_group(star: Star) -> Group | None:
    return form_group(star.keeper, [(file, "copy", set()) for file in star.others], "it holds all that the others do")


def form_group(first: File, others: Iterable[tuple[File, Kind, set[Difference]]], reason: str) -> Group | None:
    """Hard links to the first file are left out, being that file. None if no other is left."""
    rest = sorted((other for other in others if other[0].inode != first.inode), key=lambda other: other[0].rank)
    if not rest:
        return None
    members = [_member(first, "self", False, set())]
    for file, kind, differences in rest:
        is_twin = file.content.digest == first.content.digest
        members.append(_member(file, "identical" if is_twin else kind, not differences, differences))
    if first.is_preferred and not all(file.is_preferred for file, _, _ in rest):
        reason = "it is in a folder to keep"
    if not first.source:
        reason = "none of these files is there and unchanged"
    return Group(members, reason, freed_bytes([file for file, _, differences in rest if not differences]))


def freed_bytes(files: Sequence[File]) -> int:
    """A file takes its space until the last of its hard links has gone."""
    names = Counter(file.inode for file in files)
    gone = {file.inode: file for file in files if file.status and names[file.inode] >= file.status.st_nlink}
    return sum(file.content.size for file in gone.values())


def _member(file: File, kind: Kind, spare: bool, differences: set[Difference]) -> Member:
    content, is_available = file.content, file.source is not None
    return Member(
        file.id, kind, is_available, content.width, content.height, content.size, spare, in_order(differences)
    )
