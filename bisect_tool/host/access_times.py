"""Tells from their times of access which files any program has read. On a `noatime` mount, none ever seems read."""

import os
from contextlib import suppress
from pathlib import Path


def mark_unread(path: Path) -> None:
    with suppress(OSError):  # a file that another user owns then counts as read
        os.utime(path, ns=(0, path.stat().st_mtime_ns))


def was_read(path: Path) -> bool:
    return path.exists() and path.stat().st_atime_ns > 0
