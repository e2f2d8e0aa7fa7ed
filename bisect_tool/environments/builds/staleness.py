"""What an incremental build would miss. A stale build could clear the guilty commit and blame a later one."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from bisect_tool.environments.builds.inputs import NINJA_FILES
from bisect_tool.files import write_atomically
from bisect_tool.history.changes import COMPILER_INPUTS, PIN, PathKinds
from bisect_tool.history.worktree import Worktree
from bisect_tool.host.access_times import mark_unread, was_read
from bisect_tool.model import digest

CMAKE_FILES = ("CMakeLists.txt", ".cmake", ".cmake.in")
CMAKE_CACHES = ("build/CMakeCache.txt", "build/*/CMakeCache.txt")
# Every build runs these again, and they give CMake its options.
BUILD_SCRIPTS = frozenset({"setup.py", "pyproject.toml"})
_FOLLOWED = (*COMPILER_INPUTS, *CMAKE_FILES)
_UNREAD = "unread.json"


class Staleness:
    """Keeps its records of one worktree in the folder `records`. The caller holds the worktree's lock."""

    def __init__(self, worktree: Worktree, kinds: PathKinds, records: Path) -> None:
        self._worktree = worktree
        self._kinds = kinds
        self._records = records

    def could_miss_any(self, changed: Iterable[str]) -> bool:
        """Returns whether a build may have read one of these files without depending on it, as with a generator."""
        doubtful = self._not_followed(changed) - unread_files(self._records)
        if not doubtful:
            return False
        folder = self._worktree.folder
        rules = b"".join(file.read_bytes() for pattern in NINJA_FILES for file in folder.glob(pattern))
        # Ninja sees whether a script has changed a compile command. A script that compiles by itself may not.
        if rules:
            doubtful -= BUILD_SCRIPTS
        return any(os.fsencode(f"/{path}") not in rules for path in doubtful)

    def _not_followed(self, paths: Iterable[str]) -> set[str]:
        """Returns the native files whose changes neither the compiler's records nor CMake follow."""
        return {path for path in paths if self._kinds.is_native(path) and not path.endswith(_FOLLOWED)}

    def watch_reads(self, *, is_clean: bool) -> set[str]:
        """Returns the files that no build in the worktree has read so far. Call it after the checkout."""
        folder = self._worktree.folder
        unread = unread_files(self._records)
        # A build that fails or is interrupted leaves no record, and then any file may have been read.
        (self._records / _UNREAD).unlink(missing_ok=True)
        if not _shows_reads(self._records / "probe-of-access-times"):
            return set()
        if is_clean:
            tracked = self._not_followed(self._worktree.git("ls-files", "-z").split("\0"))
            unread = {path for path in tracked if (folder / path).is_file() and not (folder / path).is_symlink()}
        self._worktree.disregard_ctimes()
        for path in unread:
            mark_unread(folder / path)
        return unread

    def record_reads(self, watched: set[str]) -> None:
        unread = [path for path in watched if not was_read(self._worktree.folder / path)]
        write_atomically(self._records / _UNREAD, json.dumps(sorted(unread)))

    def renew_the_configuration(self) -> None:
        """Has CMake run again where it must. Objects whose compile commands stay the same are not rebuilt."""
        worktree = self._worktree
        rows = worktree.git("ls-files", "--stage", "--recurse-submodules", "-z").split("\0")
        paths = {row: row.partition("\t")[2] for row in rows if row}
        settings = [row for row, path in paths.items() if path.endswith(CMAKE_FILES) or path in BUILD_SCRIPTS]
        now = {"settings": digest(settings), "file_names": digest(list(filter(self._kinds.is_native, paths.values())))}
        record = self._records / "configured.json"
        before = json.loads(record.read_text()) if record.exists() else {}
        if now["settings"] != before.get("settings"):
            # A cached option would override a new default.
            worktree.remove(CMAKE_CACHES)
        elif now["file_names"] != before["file_names"]:
            # PyTorch finds most of its sources with file(GLOB), which sees a new one only while CMake runs.
            for cache in (cache for pattern in CMAKE_CACHES for cache in worktree.folder.glob(pattern)):
                cache.touch()
        write_atomically(record, json.dumps(now))


def unread_files(records: Path) -> set[str]:
    """Returns the native files, apart from sources, headers and CMake's, that no build since a clean one has read."""
    record = records / _UNREAD
    return set(json.loads(record.read_text())) if record.exists() else set()


def unused_files(records: Path, kinds: PathKinds) -> set[str]:
    """Returns the unread files that cannot affect a check. A pin such as Triton's does, through a check's packages."""
    return {path for path in unread_files(records) if kinds(path) != PIN}


def _shows_reads(probe: Path) -> bool:
    probe.write_text("read")
    mark_unread(probe)
    probe.read_text()
    return was_read(probe)
