"""Tell from a file's status alone that it has not changed."""

import os
import time

from retrieval.store import Stamp

SECOND_NS = 10**9
COARSE_TICK_NS = 2 * SECOND_NS  # FAT counts in steps of two seconds, HFS+ and some shares in whole ones
FINE_TICK_NS = 20_000_000  # finer times still advance only with the system's timer, every 1 to 16 ms
LATEST_NS = 2**63 - 2  # all that a stamp holds: a file dated past 2262 is compared by its bytes every time


def take_stamp(path: str) -> Stamp | None:
    """The stamp to store with a file that is about to be read, or None if it has no status.

    A file written within the current tick of its clock could be written again and keep its times. It gets a stamp
    that no file has, so that the next sync compares its bytes.
    """
    try:
        status = os.stat(path)
    except OSError:
        return None
    now, times = time.time_ns(), (status.st_mtime_ns, status.st_ctime_ns)
    tick = FINE_TICK_NS if all(moment % SECOND_NS for moment in times) else COARSE_TICK_NS
    settled = abs(now - max(times)) > tick
    modified, changed = (max(-LATEST_NS, min(moment, LATEST_NS)) for moment in times)
    return Stamp(status.st_size, modified, changed if settled else changed - 1)


def identity(path: str) -> str | None:
    """A name for a file that survives renaming it or its folder and that a copy does not share. It is never a path."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
