"""A person's word on some revisions. It steers a search, and is no part of a conviction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

MarkVerdict = Literal["good", "bad", "skip"]


@dataclass(frozen=True)
class Mark:
    verdict: MarkVerdict
    # Full hashes, or the names of wheels or releases. Those of a range are in its order.
    revisions: tuple[str, ...]


def standing(marks: Sequence[Mark]) -> tuple[Mark, ...]:
    """What is left of each, oldest first: a later mark of a revision replaces an earlier one."""
    latest = {revision: number for number, mark in enumerate(marks) for revision in mark.revisions}
    left = []
    for number, mark in enumerate(marks):
        revisions = tuple(revision for revision in mark.revisions if latest[revision] == number)
        if revisions:
            left.append(replace(mark, revisions=revisions))
    return tuple(left)
