"""Recognise an unchanged output from its metadata, without reading it.

There are several outputs per source, so this saves about 8% of a build that changes nothing.
The key includes the change time (ctime), which every write advances and which, unlike the
modification time, no program can set back. The cache only avoids reads: a file is always read
before it is replaced or removed.
"""

import os
import time
from collections.abc import Mapping
from types import MappingProxyType

from kei_pipeline.outputs import filesystem
from kei_pipeline.sources.file_times import CLOCK_TICK_NS

StatCache = Mapping[str, str]
"""The digest of each output, by its `make_stat_cache_key`."""

EMPTY_STAT_CACHE: StatCache = MappingProxyType({})

_COARSE_TIMESTAMP_NS = 1_000_000


def make_stat_cache_key(status: os.stat_result) -> str:
    """Return a key that changes with every write to a file, or "" if there is no reliable one.

    There is none on Windows, where `st_ctime` is the creation time, nor on a file system whose
    timestamps are too coarse to distinguish two writes.
    """
    if filesystem.IS_WINDOWS or status.st_ctime_ns % _COARSE_TIMESTAMP_NS == 0:
        return ""
    return f"{status.st_ctime_ns} {status.st_mtime_ns} {status.st_ino} {status.st_size}"


def is_stat_key_cacheable(key: str) -> bool:
    """Return whether a key is old enough to cache. A write in the same tick would not change it."""
    return bool(key) and int(key.partition(" ")[0]) < time.time_ns() - CLOCK_TICK_NS
