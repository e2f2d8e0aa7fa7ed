"""What a person's marks say of the guilty edge, and which of them the checks have not borne out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from bisect_tool.model.marks import MarkVerdict
from bisect_tool.search.problem import Conclusion, Goal


class PlacedMark(NamedTuple):
    position: int
    verdict: MarkVerdict


def steered(goal: Goal, marks: Sequence[PlacedMark], last: int) -> Goal:
    """`marks` are oldest first, and `last` is the bad end."""
    skipped = frozenset(mark.position for mark in marks if mark.verdict == "skip")
    return replace(goal, marked_edges=_edges_left_open(marks, last), skipped=skipped)


def _edges_left_open(marks: Sequence[PlacedMark], last: int) -> range:
    """Empty if they rule out none. Where two marks cannot both be true, the later one counts."""
    good, bad = 0, last
    for position, verdict in reversed(marks):
        if good < position < bad and verdict == "good":
            good = position
        if good < position < bad and verdict == "bad":
            bad = position
    if (good, bad) == (0, last):
        return range(0)
    return range(good + 1, bad + 1)


def is_contradicted(mark: PlacedMark, conclusion: Conclusion) -> bool:
    """Whether it lies on the wrong side of the first cause, or of every suspect."""
    edges = [cause.edge for cause in conclusion.all_causes[:1] if cause.edge]
    if conclusion.status == "range":
        edges = list(conclusion.suspects)
    if not edges:
        return False
    if mark.verdict == "good":
        return mark.position >= max(edges)
    # Before the cause, the failure may have come and gone.
    may_have_failed_earlier = conclusion.episode is not None or bool(conclusion.all_causes and conclusion.suspects)
    return mark.verdict == "bad" and mark.position < min(edges) and not may_have_failed_earlier
