"""The cache: entries are made in a scratch folder and renamed into place, and locked while in use."""

import fcntl
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from bisect_tool import cancellation
from bisect_tool.errors import InputError
from bisect_tool.files import write_atomically

MARKER = "bisect-acc-entry.json"
SCRATCH_PREFIX = "bisect-acc-"
DEFAULT_CAP = "100GB"
# Evicted in this order; within a rank, the least recently used first.
DOWNLOADS, REPLACEABLE, COSTLY, IRREPLACEABLE = range(4)


@dataclass(frozen=True)
class Entry:
    path: Path
    facts: dict[str, Any]

    @property
    def size(self) -> int:
        return int(self.facts.get("size", 0))

    @property
    def used(self) -> float:
        return float(self.facts.get("used", 0))


def parse_size(text: str) -> int:
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([KMGT]?)(?:i?B)?\s*", text, re.IGNORECASE)
    if not found:
        raise InputError(f"{text!r} is not a size; write it like 50GB")
    return int(float(found[1]) * 1024 ** " KMGT".index(found[2].upper() or " "))


@contextmanager
def flock(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """The kernel drops it when its holder dies. Raises BlockingIOError if it is taken and `wait` is off."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o666)
    try:
        while True:
            try:
                fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if not wait:
                    raise
                cancellation.sleep(cancellation.POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)


def _disk_usage(folder: Path, *, unshared: bool) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                status = os.lstat(os.path.join(parent, name))
                total += 0 if unshared and status.st_nlink > 1 else status.st_size
    return total


class Cache:
    def __init__(self, root: Path | None = None) -> None:
        chosen = root or os.environ.get("BISECT_ACC_CACHE") or platformdirs.user_cache_dir("bisect-acc")
        self.root = Path(chosen).expanduser().resolve()
        self.cap = parse_size(os.environ.get("BISECT_ACC_CACHE_SIZE") or DEFAULT_CAP)
        try:
            for folder in ("locks", "scratch"):
                (self.root / folder).mkdir(parents=True, exist_ok=True)
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(f"cannot use {self.root} as the cache ({error.strerror}); set BISECT_ACC_CACHE") from error

    def lock_file(self, *name: str) -> Path:
        return self.root / "locks" / "-".join(name)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder on the cache's disk. Those of killed runs go at the next prune."""
        with flock(self.lock_file("scratch"), shared=True):
            folder = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=self.root / "scratch"))
            held = flock(folder)
            held.__enter__()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            held.__exit__(None, None, None)

    def find(self, kind: str, name: str) -> Entry | None:
        marker = self.root / kind / name / MARKER
        try:
            return Entry(marker.parent, {**json.loads(marker.read_text()), "used": marker.stat().st_mtime})
        except (FileNotFoundError, ValueError):
            return None

    def entries(self, kind: str = "*") -> list[Entry]:
        folders = [marker.parent for marker in sorted(self.root.glob(f"{kind}/*/{MARKER}"))]
        found = [self.find(folder.parent.name, folder.name) for folder in folders if folder.parent.name != "scratch"]
        return [entry for entry in found if entry]

    @contextmanager
    def using(self, kind: str, name: str, make: Callable[[Path], dict[str, Any]]) -> Iterator[Entry]:
        """The entry, safe from eviction. `make` fills a folder and returns its facts: `label`, `rank` and any more."""
        with flock(self.lock_file(kind, name, "use"), shared=True):
            if not self.find(kind, name):
                with flock(self.lock_file(kind, name, "make")):
                    if not self.find(kind, name):
                        self._make(self.root / kind / name, make)
            entry = self.find(kind, name)
            assert entry is not None
            (entry.path / MARKER).touch()
            yield entry

    def _make(self, path: Path, make: Callable[[Path], dict[str, Any]]) -> None:
        with self.scratch() as scratch:
            (scratch / "new").mkdir()
            self.remeasure(Entry(scratch / "new", make(scratch / "new")))
            path.parent.mkdir(exist_ok=True)
            if (path / MARKER).exists():  # ours, but damaged
                path.rename(scratch / "old")
            (scratch / "new").rename(path)
        self.prune(self.cap)

    def remeasure(self, entry: Entry) -> None:
        size = _disk_usage(entry.path, unshared=entry.facts.get("rank") == DOWNLOADS)
        write_atomically(entry.path / MARKER, json.dumps({**entry.facts, "size": size}))

    def prune(self, limit: int) -> list[Entry]:
        """Evict entries that no run is using until the rest fit the limit."""
        self._sweep_scratch()
        entries, evicted = sorted(self.entries(), key=lambda entry: (entry.facts.get("rank", 0), entry.used)), []
        total = sum(entry.size for entry in entries)
        for entry in entries:
            if total <= limit and limit:
                break
            if self._evict(entry):
                total -= entry.size
                evicted.append(entry)
        # Installed packages are hard links into the downloads, which would keep their space in use.
        if any(entry.path.parent.name == "packages" for entry in evicted):
            evicted += [entry for entry in self.entries("downloads") if self._evict(entry)]
        return evicted

    def _evict(self, entry: Entry) -> bool:
        lock = self.lock_file(entry.path.parent.name, entry.path.name, "use")
        with suppress(BlockingIOError, FileNotFoundError), self.scratch() as scratch, flock(lock, wait=False):
            entry.path.rename(scratch / "old")
            return True
        return False

    def _sweep_scratch(self) -> None:
        with suppress(BlockingIOError), flock(self.lock_file("scratch"), wait=False):
            for folder in (self.root / "scratch").glob(f"{SCRATCH_PREFIX}*/"):
                with suppress(BlockingIOError, FileNotFoundError):
                    descriptor = os.open(folder, os.O_RDONLY)
                    try:
                        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        shutil.rmtree(folder, ignore_errors=True)
                    finally:
                        os.close(descriptor)
