"""The cache: entries are made in a scratch folder and renamed into place, and locked while in use."""

import fcntl
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from bisect_tool import cancellation
from bisect_tool.errors import InputError
from bisect_tool.files import DISK_FULL_ERRORS, write_atomically

# The file that holds an entry's metadata (`Entry.facts`). Its modification time is when the entry was last used.
MARKER = "bisect-acc-entry.json"
# The fact that counts the files which an entry lacked from the start, as when a wheel lists more than it holds.
NEVER_HAD = "never_had"
SCRATCH_PREFIX = "bisect-acc-"
SECONDS_A_CHECKS_LOG_IS_KEPT = 24 * 3600
DEFAULT_CAP = "100GB"

# An entry's rank. The lowest is evicted first; within a rank, the least recently used.
DOWNLOADS = 0
REPLACEABLE = 1  # such as releases and packages
COSTLY = 2  # such as builds and clones
IRREPLACEABLE = 3  # nightlies, which are dropped from their index after a while

# Such as 50GB, 1.5 GiB, 200m or 4096.
_SIZE = re.compile(r"\s*(?P<number>\d+(?:\.\d+)?)\s*(?P<unit>[KMGT]?)(?:i?B)?\s*", re.IGNORECASE)
_UNIT_BYTES = {"": 1, "K": 1024, "M": 1024**2, "G": 1024**3, "T": 1024**4}


@dataclass(frozen=True)
class Entry:
    path: Path
    facts: dict[str, Any]

    @property
    def kind(self) -> str:
        return self.path.parent.name

    @property
    def rank(self) -> int:
        return int(self.facts.get("rank", DOWNLOADS))

    @property
    def size(self) -> int:
        return int(self.facts.get("size", 0))

    @property
    def used(self) -> float:
        return float(self.facts.get("used", 0))


def parse_size(text: str) -> int:
    found = _SIZE.fullmatch(text)
    if not found:
        raise InputError(f"{text!r} is not a size; write it like 50GB")
    return int(float(found["number"]) * _UNIT_BYTES[found["unit"].upper()])


@contextmanager
def flock(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Lock a file or a folder. Raises BlockingIOError if the lock is taken and `wait` is off.

    The kernel drops the lock when its holder dies.
    """
    flags = os.O_RDWR | os.O_CREAT
    if path.is_dir():
        flags = os.O_RDONLY
    descriptor = os.open(path, flags, 0o666)
    try:
        _acquire(descriptor, shared=shared, wait=wait)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def out_folder(path: Path, if_taken: str) -> Iterator[None]:
    """Makes the folder of `--out` and locks it. `if_taken` is the error's message if another process holds it."""
    with ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(flock(path, wait=False))
        except BlockingIOError:
            raise InputError(if_taken) from None
        except (PermissionError, FileExistsError, NotADirectoryError) as error:
            raise InputError(f"cannot use {path} for --out: {error.strerror}") from error
        yield


def _acquire(descriptor: int, *, shared: bool, wait: bool) -> None:
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    # Poll, since a blocking call could not be cancelled.
    while True:
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            if not wait:
                raise
            cancellation.sleep(cancellation.POLL_SECONDS)


def _remove_unless_locked(folder: Path) -> None:
    # `flock()` creates a missing path, so it would leave a file where a folder's owner has just removed the folder.
    with suppress(BlockingIOError, FileNotFoundError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _acquire(descriptor, shared=False, wait=False)
            shutil.rmtree(folder, ignore_errors=True)
        finally:
            os.close(descriptor)


def _disk_usage(folder: Path, *, skip_linked: bool) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                status = os.lstat(os.path.join(parent, name))
            except FileNotFoundError:
                continue
            if skip_linked and status.st_nlink > 1:
                continue
            total += status.st_size
    return total


class Cache:
    def __init__(self, root: Path | None = None) -> None:
        chosen = root or os.environ.get("BISECT_ACC_CACHE") or platformdirs.user_cache_dir("bisect-acc")
        self.root = Path(chosen).expanduser().resolve()
        # The entries that `using` has found whole. Each is examined only once, since torch has thousands of files.
        self._whole: set[Path] = set()
        self.cap = parse_size(os.environ.get("BISECT_ACC_CACHE_SIZE") or DEFAULT_CAP)
        try:
            for folder in ("locks", "scratch"):
                (self.root / folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            if error.errno in DISK_FULL_ERRORS:
                raise
            raise self._unusable(error.strerror) from error

    def _unusable(self, reason: str | None) -> InputError:
        return InputError(f"cannot use {self.root} as the cache ({reason}); set BISECT_ACC_CACHE")

    def lock_file(self, *name: str) -> Path:
        """Returns the path of a lock file. Every use of an entry starts here, so this rejects a read-only cache."""
        if not all(os.access(self.root / folder, os.W_OK) for folder in ("", "locks", "scratch")):
            raise self._unusable("it is read-only")
        return self.root / "locks" / "-".join(name)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yields a temporary folder on the cache's disk. If the run is killed, the next prune removes the folder."""
        with ExitStack() as stack:
            # This lock holds off `_sweep_scratch` until the new folder has a lock of its own.
            with flock(self.lock_file("scratch"), shared=True):
                folder = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=self.root / "scratch"))
                stack.enter_context(flock(folder))
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def folder_of_a_check(self) -> Path:
        """Returns a new folder that outlasts its check, for the sake of the log. Those of earlier days are removed."""
        parent = self.root / "checks"
        with flock(self.lock_file("checks")):
            parent.mkdir(exist_ok=True)
            for folder in parent.glob(f"{SCRATCH_PREFIX}*/"):
                if time.time() - folder.stat().st_mtime > SECONDS_A_CHECKS_LOG_IS_KEPT:
                    _remove_unless_locked(folder)
            return Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=parent))

    def find(self, kind: str, name: str) -> Entry | None:
        marker = self.root / kind / name / MARKER
        try:
            facts = json.loads(marker.read_text())
            return Entry(marker.parent, {**facts, "used": marker.stat().st_mtime})
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def entries(self, kind: str = "*") -> list[Entry]:
        entries = []
        for marker in sorted(self.root.glob(f"{kind}/*/{MARKER}")):
            folder = marker.parent
            if folder.parent.name == "scratch":
                continue
            if entry := self.find(folder.parent.name, folder.name):
                entries.append(entry)
        return entries

    @contextmanager
    def using(
        self,
        kind: str,
        name: str,
        make: Callable[[Path], dict[str, Any]],
        lost_files: Callable[[Path], int] = lambda path: 0,
    ) -> Iterator[Entry]:
        """Yields the entry, locked against eviction.

        If the entry is missing, `make` fills a folder and returns its metadata: `label`, `rank` and any other keys.
        `lost_files` counts the files that an entry should have and lacks. One that has lost any is made again.
        """
        path = self.root / kind / name
        with flock(self.lock_file(kind, name, "use"), shared=True):
            if not self._is_whole(kind, name, lost_files):
                with flock(self.lock_file(kind, name, "make")):
                    if not self._is_whole(kind, name, lost_files):  # another run may have made it during the wait
                        self._make(path, make, lost_files)
            entry = self.find(kind, name)
            assert entry is not None
            (entry.path / MARKER).touch()
            yield entry

    def _is_whole(self, kind: str, name: str, lost_files: Callable[[Path], int]) -> bool:
        entry = self.find(kind, name)
        if entry and entry.path not in self._whole and lost_files(entry.path) <= entry.facts.get(NEVER_HAD, 0):
            self._whole.add(entry.path)
        return entry is not None and entry.path in self._whole

    def _make(self, path: Path, make: Callable[[Path], dict[str, Any]], lost_files: Callable[[Path], int]) -> None:
        with self.scratch() as scratch:
            # A damaged entry goes first. If `make` then fails, nothing is left that looks usable.
            if (path / MARKER).exists():
                path.rename(scratch / "old")
            elif path.exists():  # without its marker the folder may not be the tool's, so it is not deleted
                path.rename(tempfile.mkdtemp(prefix=f"{path.name}.unmarked-", dir=path.parent))
            new = scratch / "new"
            new.mkdir()
            facts = make(new)
            if never_had := lost_files(new):
                facts = {**facts, NEVER_HAD: never_had}
            self.remeasure(Entry(new, facts))
            path.parent.mkdir(exist_ok=True)
            new.rename(path)
        self.prune(self.cap)

    def remeasure(self, entry: Entry) -> int:
        """Measures the entry on disk, stores the size in its marker file, and returns the size."""
        # A download that is hard-linked into an environment counts towards that environment's size instead.
        is_download = entry.facts.get("rank") == DOWNLOADS
        size = _disk_usage(entry.path, skip_linked=is_download)
        write_atomically(entry.path / MARKER, json.dumps({**entry.facts, "size": size}))
        return size

    def prune(self, limit: int) -> list[Entry]:
        """Evicts unused entries until the rest fit `limit`, and returns them. A limit of 0 evicts empty entries too."""
        self._sweep_scratch()
        entries = sorted(self.entries(), key=lambda entry: (entry.rank, entry.used))
        total = sum(entry.size for entry in entries)
        evicted = []
        for entry in entries:
            if limit != 0 and total <= limit:
                break
            if self._evict(entry):
                total -= entry.size
                evicted.append(entry)
        # Installed packages are hard links into the downloads, which would keep their space in use.
        if any(entry.kind == "packages" for entry in evicted):
            for entry in self.entries("downloads"):
                if self._evict(entry):
                    evicted.append(entry)
        return evicted

    def _evict(self, entry: Entry) -> bool:
        """Returns False if the entry is in use, or already gone."""
        lock = self.lock_file(entry.kind, entry.path.name, "use")
        try:
            # Rename the folder before deleting it, so that no run ever finds half an entry.
            with self.scratch() as scratch, flock(lock, wait=False):
                entry.path.rename(scratch / "old")
        except (BlockingIOError, FileNotFoundError):
            return False
        return True

    def _sweep_scratch(self) -> None:
        """Removes the scratch folders of killed runs. A live run keeps its scratch folders locked."""
        with suppress(BlockingIOError), flock(self.lock_file("scratch"), wait=False):
            for folder in (self.root / "scratch").glob(f"{SCRATCH_PREFIX}*/"):
                _remove_unless_locked(folder)
