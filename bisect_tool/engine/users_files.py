"""Which of the user's files a check read. An observation stops counting once one of them is edited."""

import hashlib
import importlib.util
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from bisect_tool.check.spec import CheckSpec
from bisect_tool.model import Observation

# The file in a check's scratch folder to which `payload/guard.py` appends the path of each file that is opened.
RECORD = "opened"
# A model's weights take too long to hash for every check, so a file is known by its size and by its start.
_BYTES_HASHED = 1 << 20
_DIGITS = 16
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/lib/", "/bin/", "/usr/lib/", "/usr/share/",
                   "/usr/bin/", "/usr/local/bin/")  # fmt: skip
_WORD = re.compile(r"[\w./+-]+")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


def read_by_the_check(spec: CheckSpec, scratch: Path, began: float, ours: Iterable[Path]) -> dict[str, str]:
    """Returns a digest of each file that the check read, by its path. `ours` are folders of the tool's own."""
    record = scratch / RECORD
    opened = [os.fsdecode(name) for name in record.read_bytes().split(b"\0") if name] if record.exists() else []
    # Installed packages are left out too. An observation has their versions.
    ignored = (*_SYSTEM_FOLDERS, *(f"{folder.resolve()}/" for folder in ours))
    waiting = [*map(_source_of, opened), *_named_in(spec.case.run or "", [spec.cwd])]
    paths: set[str] = set()
    while waiting:
        path = os.path.realpath(waiting.pop())
        if path not in paths and not path.startswith(ignored) and "-packages/" not in path:
            paths.add(path)
            waiting += _named_in(_shell_text(path), [spec.cwd, Path(path).parent])
    digests = {}
    for path in sorted(paths):
        # A file that changed during the check is one of its outputs, such as a log or a cache.
        with suppress(OSError):
            if os.stat(path).st_mtime < began and (digest := _digest(path)):
                digests[path] = digest
    return digests


def _named_in(command: str, folders: Sequence[Path]) -> list[str]:
    """Only Python's opens are recorded, so a shell is taken to read every file that its text names."""
    words = set(_WORD.findall(command))
    # `$HERE/env.sh` leaves the word `HERE/env.sh`, and `$(dirname $0)/env.sh` leaves `/env.sh`.
    words |= {word.partition("/")[2] for word in words} | set(_MAKEFILES if "make" in words else ())
    return [path for word in words for folder in folders if os.path.isfile(path := os.path.join(folder, word))]


def _shell_text(path: str) -> str:
    """Returns the text of a shell script or a Makefile, and nothing for any other file."""
    start = _start(path) or b""
    is_shell = path.endswith((".sh", ".bash", ".mk", *_MAKEFILES)) or re.match(rb"#!.*sh\b", start)
    return os.fsdecode(start) if is_shell else ""


def _source_of(path: str) -> str:
    """An import opens only the bytecode, if that is up to date."""
    if path.endswith(".pyc"):
        with suppress(ValueError):
            return importlib.util.source_from_cache(path)
    return path


def _start(path: str) -> bytes | None:
    """Returns None for anything but a readable, regular file."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return file.read(_BYTES_HASHED)
    return None


def _digest(path: str) -> str | None:
    start = _start(path)
    if start is None:
        return None
    return hashlib.sha256(b"%d %s" % (os.path.getsize(path), start)).hexdigest()[:_DIGITS]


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
