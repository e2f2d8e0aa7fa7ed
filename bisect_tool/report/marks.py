"""Describes the user's marks for display."""

from collections.abc import Sequence

from bisect_tool.model.marks import Mark
from bisect_tool.report.words import short


def mark_words(mark: Mark) -> str:
    first, last = short(mark.revisions[0]), short(mark.revisions[-1])
    if len(mark.revisions) == 1:
        return f"{mark.verdict} {first}"
    return f"{mark.verdict} {first} to {last} ({len(mark.revisions):,} in all)"


def marks_words(marks: Sequence[Mark]) -> str:
    if not marks:
        return ""
    return "; ".join(map(mark_words, marks)) + ". These are a person's word, and no part of the evidence."
