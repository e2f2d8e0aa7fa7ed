"""What each commit of a line changes, down to the function where that is quick to find."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from bisect_tool.history.changes import ABSENT, SUBMODULE, FileChange, changes_along, tree_files
from bisect_tool.history.outline import Outline, differing, outline
from bisect_tool.history.repository import Repository

# So many versions of PyTorch's busiest files take about as long to read as a small model's check.
MOST_VERSIONS = 1500
# One call's whole output is held in memory.
_BLOBS_PER_CALL = 250


class Edits:
    """It keeps what it has read, so that every case of a batch can use it."""

    def __init__(self, repository: Repository, commits: Sequence[str]) -> None:
        self._repository = repository
        self._commits = commits
        self._outlines: dict[str, Outline] = {}

    @cached_property
    def changes(self) -> list[list[FileChange]]:
        """From each commit to the next."""
        return list(changes_along(self._repository, self._commits))

    @cached_property
    def last_blobs(self) -> dict[str, str]:
        """The last commit's, by path."""
        return {file.path: file.blob for file in tree_files(self._repository, self._commits[-1])}

    @cached_property
    def _is_partial_clone(self) -> bool:
        return self._repository.git.maybe("config", "remote.origin.promisor") == "true"

    def read(self, changes: Iterable[FileChange]) -> None:
        """Outline both sides of the first of these changes, as far as that is quick."""
        if self._is_partial_clone:  # it would download each version by itself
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
        """The functions that it changes. None unless it has been read."""
        if not all(blob in self._outlines for blob in _blobs_of(change)):
            return None
        return differing(self._outlines.get(change.old_blob, {}), self._outlines.get(change.new_blob, {}))

    def last_names(self, path: str) -> Outline:
        """The functions that the last commit has in a file, once a change to that has been read."""
        return self._outlines.get(self.last_blobs.get(path, ""), {})


def _blobs_of(change: FileChange) -> list[str]:
    sides = [(change.old_mode, change.old_blob), (change.new_mode, change.new_blob)]
    return [blob for mode, blob in sides if mode not in (ABSENT, SUBMODULE)]
