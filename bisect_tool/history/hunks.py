"""Which commits change the same lines."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bisect_tool.history.changes import PathKinds
from bisect_tool.history.line import Survey, survey
from bisect_tool.history.repository import Repository

_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@.*\n", re.MULTILINE)
_REVERT = re.compile(r"^(Revert|Back out) |^This reverts commit", re.MULTILINE | re.IGNORECASE)
Lines = tuple[int, int]


class Hunk(NamedTuple):
    old: Lines
    new: Lines
    removed: tuple[bytes, ...]
    added: tuple[bytes, ...]


def _lines(start: bytes, count: bytes | None) -> Lines:
    """Half-open and from 0. git numbers an empty range by the line before it."""
    size = int(count or 1)
    first = int(start) - (size > 0)
    return first, first + size


def _hunks(repository: Repository, pairs: Sequence[tuple[str, str]], path: str) -> Iterator[list[Hunk]]:
    feed = "".join(f"{new} {old}\n" for old, new in pairs).encode()
    output = repository.git.raw(
        "diff-tree", "--stdin", "--always", "-r", "-p", "-U0", "--no-renames", "--", path, stdin=feed
    )
    for diff in re.split(rb"(?m)^[0-9a-f]{40,64}\n", output)[1:]:
        parts, hunks = _HEADER.split(diff)[1:], []
        for index in range(0, len(parts), 5):
            old, old_count, new, new_count, body = parts[index : index + 5]
            removed, added = (tuple(row[1:] for row in body.split(b"\n") if row[:1] == sign) for sign in (b"-", b"+"))
            hunks.append(Hunk(_lines(old, old_count), _lines(new, new_count), removed, added))
        yield hunks


def _overlap(first: Lines, second: Lines) -> bool:
    if first[0] == first[1]:
        return second[0] <= first[0] <= second[1]
    return first[0] < second[1] and second[0] < first[1]


def _follow(ranges: list[Lines], hunks: list[Hunk]) -> tuple[list[Lines], bool]:
    """Where the ranges are after these hunks, and whether any was touched."""
    moved, touched = [], False
    for start, end in ranges:
        over = [hunk for hunk in hunks if _overlap((start, end), hunk.old)]
        shift = sum(len(h.added) - len(h.removed) for h in hunks if h not in over and h.old[1] <= start)
        growth = sum(len(hunk.added) - len(hunk.removed) for hunk in over)
        start, end = min([start, *(h.old[0] for h in over)]), max([end, *(h.old[1] for h in over)])
        moved.append((start + shift, end + shift + growth))
        touched = touched or bool(over)
    return moved, touched


def edges_on_same_lines(repository: Repository, surveyed: Survey, edge: int) -> list[int]:
    """The other edges of the line that change this edge's lines, found by following them both ways."""
    commits = [revision.commit for revision in surveyed.line.revisions]
    related = set()
    for path, edges in surveyed.edges_by_path.items():
        if len(edges) < 2 or edge not in edges:
            continue
        later = [(other, commits[other - 1], commits[other]) for other in edges if other >= edge]
        earlier = [(other, commits[other], commits[other - 1]) for other in reversed(edges) if other <= edge]
        for walk in (walk for walk in (later, earlier) if len(walk) > 1):
            diffs = _hunks(repository, [(old, new) for _, old, new in walk], path)
            ranges = [hunk.new for hunk in next(diffs)]
            for (other, _, _), hunks in zip(walk[1:], diffs, strict=True):
                ranges, touched = _follow(ranges, hunks)
                related |= {other} if touched else set()
    return sorted(related)


def native_code_moves_one_way(repository: Repository, kinds: PathKinds, start: str, end: str) -> bool:
    """No pin moved and no native change was taken back, whether or not a message says so."""
    if start == end:
        return True
    surveyed = survey(repository, kinds, start, end)
    line = surveyed.line
    if surveyed.pin_edges or len({step.forward for step in line.steps}) > 1:
        return False
    native = [step.commit for step in line.steps if step.native]
    if len(set(line.keys)) <= len(native):
        return False
    if native and any(_REVERT.search(f"{c.subject}\n{c.body}") for c in repository.commits(native)):
        return False
    for path, edges in surveyed.edges_by_path.items():
        if len(edges) > 1 and kinds.is_native(path):
            pairs = [(line.revisions[edge - 1].commit, line.revisions[edge].commit) for edge in edges]
            seen: set[tuple[tuple[bytes, ...], tuple[bytes, ...]]] = set()
            for hunks in _hunks(repository, pairs, path):
                if any((hunk.added, hunk.removed) in seen for hunk in hunks):
                    return False
                seen |= {(hunk.removed, hunk.added) for hunk in hunks}
    return True
