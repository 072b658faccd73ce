"""From images that belong together to a group of their files."""

from collections.abc import Sequence
from typing import NamedTuple

from retrieval.grouping.files import Admission, File
from retrieval.grouping.groups import Group, Member
from retrieval.grouping.reasons import keep_reason
from retrieval.results import Kind
from retrieval.store import Content


class Share(NamedTuple):
    """What one content brings to a group."""

    content: Content
    files: list[File]  # those in no group yet, best first
    kind: Kind
    ground: str | None = None  # why it is not the first


def form_group(keeper: Share, others: Sequence[Share] = ()) -> Group | None:
    """Take the keeper's best file, and all that may go with it, out of the shares. None if that file stays alone."""
    first = keeper.files.pop(0)
    admission, members, files, grounds = Admission(first), [_member(first, keeper.content, "self")], [], set()
    for share in (keeper, *sorted(others, key=lambda share: (share.kind, -share.content.size, share.content.digest))):
        offered = share.files.copy()
        share.files.clear()
        for file in offered:
            if admission.admit(file):
                members.append(_member(file, share.content, share.kind))
                files.append(file)
                grounds.add(share.ground or "")
            else:
                share.files.append(file)
    if not files:
        return None
    wasted = sum(member.bytes for member in members[1:] if member.available)
    return Group(members, keep_reason(first, files, grounds), wasted)


def _member(file: File, content: Content, kind: Kind) -> Member:
    return Member(file.id, kind, file.standing.available, content.width, content.height, content.size)
