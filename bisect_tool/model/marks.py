"""The user's verdicts on revisions. A mark steers a search, but is not evidence against a commit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

MarkVerdict = Literal["good", "bad", "skip"]


@dataclass(frozen=True)
class Mark:
    verdict: MarkVerdict
    # Full hashes, or the names of wheels or releases. For a marked range, they are in the range's order.
    revisions: tuple[str, ...]


def standing(marks: Sequence[Mark]) -> tuple[Mark, ...]:
    """Returns the marks still in force, oldest first. A later mark of a revision replaces an earlier one."""
    latest = {revision: number for number, mark in enumerate(marks) for revision in mark.revisions}
    left = []
    for number, mark in enumerate(marks):
        revisions = tuple(revision for revision in mark.revisions if latest[revision] == number)
        if revisions:
            left.append(replace(mark, revisions=revisions))
    return tuple(left)
