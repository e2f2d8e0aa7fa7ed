"""Which commits change the same lines."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bisect_tool.history.changes import COMPILER_INPUTS, PathKinds, changes_between, pairs_for_stdin
from bisect_tool.history.diff import PrintedHunk, parse_file
from bisect_tool.history.line import Survey, survey
from bisect_tool.history.repository import Repository

# With --stdin, git starts each diff with a line that holds only the commit's hash.
_COMMIT_LINE = re.compile(rb"^[0-9a-f]{40,64}\n", re.MULTILINE)
_REVERT = re.compile(r"^(Revert|Back out) |^This reverts commit", re.MULTILINE | re.IGNORECASE)
# An empty line, a comment, or `int name = 1;` at the top level. No code that was there already can depend on these.
_COMMENT_OR_NEW_VARIABLE = re.compile(rb"|\s*//.*|(?:bool|int|long|float|double) \w+(?: = [\w.-]+)?;")


class _LineRange(NamedTuple):
    """A range of lines in a file. Lines count from 0, and `end` is exclusive."""

    start: int
    end: int

    def overlaps(self, other: "_LineRange") -> bool:
        # An empty range marks removed lines, and overlaps a change on either side of the gap.
        if self.start == self.end:
            return other.start <= self.start <= other.end
        return self.start < other.end and other.start < self.end


class _Edit(NamedTuple):
    """A hunk's line ranges before and after the change, and the lines that it removes and adds."""

    old: _LineRange
    new: _LineRange
    removed: tuple[bytes, ...]
    added: tuple[bytes, ...]

    @property
    def growth(self) -> int:
        return len(self.added) - len(self.removed)


def _range(start: int, count: int) -> _LineRange:
    if count == 0:  # git numbers an empty range by the line before it
        return _LineRange(start, start)
    return _LineRange(start - 1, start - 1 + count)


def _edit(hunk: PrintedHunk) -> _Edit:
    old = _range(hunk.old_start, hunk.old_count)
    new = _range(hunk.new_start, hunk.new_count)
    return _Edit(old, new, removed=hunk.lines(b"-"), added=hunk.lines(b"+"))


def _edits(repository: Repository, pairs: Sequence[tuple[str, str]], path: str) -> list[list[_Edit]]:
    """For each pair of commits, the edits to the file that lead from the first to the second."""
    options = ("--stdin", "--always", "-r", "-p", "-U0", "--no-renames")
    output = repository.git.raw("diff-tree", *options, "--", path, stdin=pairs_for_stdin(pairs))
    edits = []
    for diff in _COMMIT_LINE.split(output)[1:]:
        edits.append([_edit(hunk) for hunk in parse_file(diff).hunks])
    return edits


def _moved(lines: _LineRange, edits: list[_Edit]) -> _LineRange:
    """Returns where `lines` are after the edits. The range grows to include each edit that overlaps it."""
    start, end = lines
    shift = 0
    growth = 0
    for edit in edits:
        if lines.overlaps(edit.old):
            start = min(start, edit.old.start)
            end = max(end, edit.old.end)
            growth += edit.growth
        elif edit.old.end <= lines.start:
            shift += edit.growth
    return _LineRange(start + shift, end + shift + growth)


def _touches(edits: list[_Edit], ranges: list[_LineRange]) -> bool:
    return any(lines.overlaps(edit.old) for lines in ranges for edit in edits)


def _edges_touching_first(repository: Repository, walk: dict[int, tuple[str, str]], path: str) -> set[int]:
    """Returns the edges in `walk` that change the lines which its first edge changed.

    `walk` maps each edge to its two commits, in the direction of the walk.
    """
    if len(walk) < 2:
        return set()
    _, *other_edges = walk
    first_edits, *other_edits = _edits(repository, list(walk.values()), path)
    ranges = [edit.new for edit in first_edits]
    touching = set()
    for edge, edits in zip(other_edges, other_edits, strict=True):
        if _touches(edits, ranges):
            touching.add(edge)
        ranges = [_moved(lines, edits) for lines in ranges]
    return touching


def edges_on_same_lines(repository: Repository, surveyed: Survey, edge: int) -> list[int]:
    """Returns the other edges that change the same source lines as `edge`, tracked both forwards and backwards."""
    commits = [revision.commit for revision in surveyed.line.revisions]
    related = set()
    for path, edges in surveyed.edges_by_path.items():
        if edge not in edges:
            continue
        later = {other: (commits[other - 1], commits[other]) for other in edges if other >= edge}
        earlier = {other: (commits[other], commits[other - 1]) for other in reversed(edges) if other <= edge}
        related |= _edges_touching_first(repository, later, path)
        related |= _edges_touching_first(repository, earlier, path)
    return sorted(related)


def _any_says_revert(repository: Repository, shas: Sequence[str]) -> bool:
    if not shas:
        return False
    return any(_REVERT.search(f"{commit.subject}\n{commit.body}") for commit in repository.commits(shas))


def _takes_an_edit_back(repository: Repository, pairs: Sequence[tuple[str, str]], path: str) -> bool:
    """Whether an edit to the file is the exact reverse of one in an earlier pair of commits."""
    reverses: set[tuple[tuple[bytes, ...], tuple[bytes, ...]]] = set()
    for edits in _edits(repository, pairs, path):
        if any((edit.removed, edit.added) in reverses for edit in edits):
            return True
        reverses |= {(edit.added, edit.removed) for edit in edits}
    return False


def native_code_moves_one_way(repository: Repository, kinds: PathKinds, start: str, end: str) -> bool:
    """Returns whether no pin moved and no native change was reverted, going by both messages and diffs."""
    if start == end:
        return True
    surveyed = survey(repository, kinds, start, end)
    line = surveyed.line
    goes_through_a_fork = len({step.forward for step in line.steps}) > 1
    if surveyed.pin_edges or goes_through_a_fork:
        return False

    native_commits = [step.commit for step in line.steps if step.native]
    # Each native commit should give a new native key. Too few distinct keys mean that earlier sources came back.
    if len(set(line.keys)) <= len(native_commits):
        return False
    if _any_says_revert(repository, native_commits):
        return False
    for path, edges in surveyed.edges_by_path.items():
        if len(edges) < 2 or not kinds.is_native(path):
            continue
        pairs = [(line.revisions[edge - 1].commit, line.revisions[edge].commit) for edge in edges]
        if _takes_an_edit_back(repository, pairs, path):
            return False
    return True


def kernels_change(repository: Repository, kinds: PathKinds, start: str, end: str) -> bool:
    """Returns whether the native changes between two commits could alter what any existing kernel does."""
    # A search for a fix goes back in history, where added lines would look like removed ones.
    if repository.is_ancestor(end, start):
        start, end = end, start
    for change in changes_between(repository, start, end):
        if kinds.is_native(change.path):
            [edits] = _edits(repository, [(start, end)], change.path)
            # A change without hunks is one to a binary file or to a file's mode.
            if not edits or not change.path.endswith(COMPILER_INPUTS) or not all(map(_only_declares, edits)):
                return True
    return False


def _only_declares(edit: _Edit) -> bool:
    return not edit.removed and all(_COMMENT_OR_NEW_VARIABLE.fullmatch(line.rstrip()) for line in edit.added)
