"""Reverts a commit's edits in a later version of a file.

git's merge reports a conflict if a later edit is next to the commit's lines or overlaps them. Here an adjacent edit is
kept and an overlapping one is dropped, so that the commit's lines are as they were before it.
"""

import io
from typing import NamedTuple

from bisect_tool.history.changes import FileChange
from bisect_tool.history.diff import parse_file
from bisect_tool.history.repository import Repository


class _Replacement(NamedTuple):
    """New `lines` for a range in the commit's version of the file. Lines count from 0, and `end` is exclusive."""

    start: int
    end: int
    lines: list[bytes]

    def collides_with(self, other: "_Replacement") -> bool:
        # Two insertions at one place most likely restore the same removed lines, which must not be added twice.
        is_same_place = (self.start, self.end) == (other.start, other.end)
        return is_same_place or (self.start < other.end and other.start < self.end)


def _lines(repository: Repository, blob: str) -> list[bytes]:
    """Returns the blob's lines, split only at line feeds, as git does."""
    [content] = repository.blobs([blob])
    return io.BytesIO(content).readlines()


def _first_line(start: int, count: int) -> int:
    """Returns a hunk's 0-based start. git counts from 1, and numbers an empty side by the preceding line."""
    return start - 1 if count else start


def _replacements(repository: Repository, old: str, new: str) -> list[_Replacement]:
    printed = repository.git.raw(
        "diff", "--no-ext-diff", "--no-color", "--text", "-U0", "--inter-hunk-context=0", old, new
    )
    new_lines = _lines(repository, new)
    replacements = []
    for hunk in parse_file(printed).hunks:
        start = _first_line(hunk.old_start, hunk.old_count)
        source = _first_line(hunk.new_start, hunk.new_count)
        replacements.append(_Replacement(start, start + hunk.old_count, new_lines[source : source + hunk.new_count]))
    return replacements


def with_lines_restored(repository: Repository, change: FileChange, later_blob: str) -> bytes:
    undoing = _replacements(repository, change.new_blob, change.old_blob)
    since = _replacements(repository, change.new_blob, later_blob)
    kept = [edit for edit in since if not any(map(edit.collides_with, undoing))]

    lines = _lines(repository, change.new_blob)
    # Apply the edits from the bottom up, so that the remaining edits' line numbers stay valid.
    for edit in sorted([*undoing, *kept], reverse=True):
        lines[edit.start : edit.end] = edit.lines
    return b"".join(lines)
