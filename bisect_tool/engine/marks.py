"""A run's marks: their file, which any process may add to while the run goes on, and their places on a line."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from bisect_tool.errors import InputError
from bisect_tool.model.events import Listener, Note
from bisect_tool.model.marks import Mark, standing
from bisect_tool.plan.search_plan import SearchPlan
from bisect_tool.report.marks import mark_words, marks_words
from bisect_tool.search.marks import PlacedMark, is_contradicted
from bisect_tool.search.problem import Conclusion
from bisect_tool.validation import validated_json

NAME = "marks.jsonl"


def read_marks(folder: Path) -> tuple[Mark, ...]:
    """Those that stand. They only steer, so a line that is damaged or half written is passed over."""
    marks = []
    with suppress(OSError):
        for line in (folder / NAME).read_bytes().splitlines():
            with suppress(InputError):
                marks.append(validated_json(Mark, line, NAME))
    return standing(marks)


def add_mark(folder: Path, mark: Mark) -> None:
    path = folder / NAME
    line = json.dumps(asdict(mark)).encode() + b"\n"
    if path.exists() and path.read_bytes()[-1:] not in (b"", b"\n"):
        line = b"\n" + line
    # One write, so that two people's marks do not mingle.
    with path.open("ab", buffering=0) as file:
        file.write(line)


class MarkReader:
    """For one invocation, which tells of each mark once."""

    def __init__(self, folder: Path, tell: Listener) -> None:
        self._folder = folder
        self._tell = tell
        self._told: set[tuple[str, str]] = set()

    def latest(self) -> tuple[Mark, ...]:
        marks = read_marks(self._folder)
        for mark in marks:
            if any((mark.verdict, revision) not in self._told for revision in mark.revisions):
                self._tell(Note(f"Marked by hand, to steer the search: {mark_words(mark)}."))
        self._told = {(mark.verdict, revision) for mark in marks for revision in mark.revisions}
        return marks


def positions_by_name(plan: SearchPlan) -> dict[str, int]:
    """From the good end on. Sets of packages have no names."""
    unit = plan.axis.unit
    if unit == "package":
        return {}
    if unit == "release":
        return {plan.label(position): position for position in range(plan.space.last + 1)}
    if not any(step.repo for step in plan.line.steps):
        return {revision.commit: position for position, revision in enumerate(plan.line.revisions)}
    # Here a revision's own commit is torch's. A step that goes back in history takes its commit away.
    return {step.commit: edge - (not step.forward) for edge, step in enumerate(plan.line.steps, start=1)}


def placed(marks: Sequence[Mark], positions: Mapping[str, int]) -> list[PlacedMark]:
    """Those that are on the line."""
    return [PlacedMark(positions[name], mark.verdict) for mark in marks for name in mark.revisions if name in positions]


def mark_notes(marks: Sequence[Mark], positions: Mapping[str, int], conclusion: Conclusion | None) -> list[str]:
    if not marks:
        return []
    notes = [f"Marked by hand: {marks_words(marks)}. Marks steer the search, and are no part of the evidence."]
    if conclusion is None:
        return notes
    for mark in marks:
        on_the_line = [name for name in mark.revisions if name in positions]
        wrong = [name for name in on_the_line if is_contradicted(PlacedMark(positions[name], mark.verdict), conclusion)]
        if wrong:
            notes.append(f"The checks contradict a mark: {mark_words(replace(mark, revisions=tuple(wrong)))}.")
    return notes
