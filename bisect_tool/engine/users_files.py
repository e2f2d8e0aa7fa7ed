"""Which of the user's files a check read. An observation stops counting once one of them is edited."""

import hashlib
import importlib.util
import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from bisect_tool.model import Observation

# The file in a check's scratch folder to which `payload/guard.py` appends the path of each file that is opened.
RECORD = "opened"
# A model's weights take too long to hash for every check, so a file is known by its size and by its start.
_BYTES_HASHED = 1 << 20
_DIGITS = 16
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/lib/", "/usr/lib/", "/usr/share/")


def read_by_the_check(scratch: Path, began: float, ours: Iterable[Path]) -> dict[str, str]:
    """Returns a digest of each file that the check read, by its path. `ours` are folders of the tool's own."""
    record = scratch / RECORD
    if not record.exists():
        return {}
    # Installed packages are left out too. An observation has their versions.
    ignored = (*_SYSTEM_FOLDERS, *(f"{folder.resolve()}/" for folder in ours))
    paths = {os.path.realpath(_source_of(os.fsdecode(name))) for name in record.read_bytes().split(b"\0") if name}
    digests = {}
    for path in sorted(path for path in paths if not path.startswith(ignored) and "-packages/" not in path):
        # A file that changed during the check is one of its outputs, such as a log or a cache.
        with suppress(OSError):
            if os.stat(path).st_mtime < began and (digest := _digest(path)):
                digests[path] = digest
    return digests


def _source_of(path: str) -> str:
    """An import opens only the bytecode, if that is up to date."""
    if path.endswith(".pyc"):
        with suppress(ValueError):
            return importlib.util.source_from_cache(path)
    return path


def _digest(path: str) -> str | None:
    """Returns None for anything but a readable, regular file."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return None
        with open(path, "rb") as file:
            start = file.read(_BYTES_HASHED)
    except OSError:
        return None
    return hashlib.sha256(b"%d %s" % (status.st_size, start)).hexdigest()[:_DIGITS]


def edited_since(observations: Sequence[Observation]) -> Iterator[tuple[Observation, list[str]]]:
    """Yields each observation whose check read a file that has been edited since, with the paths of those files.

    A missing file is no edit, since the run's folder may have been moved to another machine.
    """
    digest_now = cache(_digest)

    def edited(read: Mapping[str, str]) -> list[str]:
        return [path for path, digest in read.items() if digest_now(path) not in (digest, None)]

    for seen in observations:
        if paths := edited(seen.read):
            yield seen, paths
