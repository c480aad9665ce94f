"""Find out from a file's metadata whether it has changed, without reading it."""

import os

CLOCK_TICK_NS = 20_000_000  # the clock for file times advances at least this often
_SECOND_NS = 1_000_000_000


def read_change_time(path: str) -> int | None:
    """Return when a file or folder last changed, in nanoseconds, or None if it does not exist.

    No program can set the change time back, and a rename advances it. Windows has none, so the
    modification time is used there.
    """
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns


def may_be_later(change_time: int, moment: int) -> bool:
    """Return whether a change may have happened after a moment, given how coarse file times are."""
    resolution = CLOCK_TICK_NS if change_time % _SECOND_NS else 2 * _SECOND_NS
    return change_time > moment - resolution
