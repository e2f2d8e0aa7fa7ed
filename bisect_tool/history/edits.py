"""The files that each commit on a line changes, and the functions too if they are quick to find."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from bisect_tool.history.changes import ABSENT, SUBMODULE, FileChange, changes_along, tree_files
from bisect_tool.history.outline import Outline, differing, outline
from bisect_tool.history.repository import Repository

# Reading this many versions of PyTorch's most edited files takes about as long as one check of a small model.
MOST_VERSIONS = 1500
# git's whole output is held in memory, so blobs are read in batches.
_BLOBS_PER_CALL = 250


class Edits:
    """The edits along a list of commits. It caches what it reads, so that all cases of a batch can share it."""

    def __init__(self, repository: Repository, commits: Sequence[str]) -> None:
        self._repository = repository
        self._commits = commits
        self._outlines: dict[str, Outline] = {}

    @cached_property
    def changes(self) -> list[list[FileChange]]:
        """The changed files between each commit and the next."""
        return list(changes_along(self._repository, self._commits))

    @cached_property
    def last_blobs(self) -> dict[str, str]:
        """The blob id of each path in the last commit."""
        return {file.path: file.blob for file in tree_files(self._repository, self._commits[-1])}

    def read(self, changes: Iterable[FileChange]) -> None:
        """Outlines the old and new versions of each changed file, in order, up to about `MOST_VERSIONS` versions."""
        if self._repository.is_partial_clone():  # a partial clone would download each version separately
            return
        paths: dict[str, str] = {}
        for change in changes:
            if len(paths) >= MOST_VERSIONS:
                break
            paths |= dict.fromkeys(_blobs_of(change), change.path)
            if change.path in self.last_blobs:
                paths[self.last_blobs[change.path]] = change.path

        blobs = [blob for blob in paths if blob not in self._outlines]
        for start in range(0, len(blobs), _BLOBS_PER_CALL):
            some = blobs[start : start + _BLOBS_PER_CALL]
            for blob, source in zip(some, self._repository.blobs(some), strict=True):
                self._outlines[blob] = outline(source, is_python=paths[blob].endswith(".py"))

    def names(self, change: FileChange) -> set[str] | None:
        """Returns the names of the functions that `change` edits, or None if `read` has not outlined it."""
        if not all(blob in self._outlines for blob in _blobs_of(change)):
            return None
        return differing(self._outlines.get(change.old_blob, {}), self._outlines.get(change.new_blob, {}))

    def last_names(self, path: str) -> Outline:
        """Returns a file's outline at the last commit. It is empty until `read` has seen a change to that file."""
        return self._outlines.get(self.last_blobs.get(path, ""), {})


def _blobs_of(change: FileChange) -> list[str]:
    sides = [(change.old_mode, change.old_blob), (change.new_mode, change.new_blob)]
    return [blob for mode, blob in sides if mode not in (ABSENT, SUBMODULE)]
