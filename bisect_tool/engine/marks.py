"""Reads and writes a run's marks, and places them on a line. Any process may add a mark during the run."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bisect_tool.errors import InputError
from bisect_tool.model.events import Listener, Note
from bisect_tool.model.marks import Mark, standing
from bisect_tool.report.marks import mark_words
from bisect_tool.report.serialise import mark_json
from bisect_tool.search.marks import PlacedMark, is_contradicted
from bisect_tool.search.problem import Conclusion
from bisect_tool.validation import validated_json

NAME = "marks.jsonl"


class StoredMarks(NamedTuple):
    standing: tuple[Mark, ...]
    # A message about what could not be read.
    trouble: str | None = None


def read_marks(folder: Path) -> StoredMarks:
    """Reads the marks, skipping damaged lines. Marks only steer the search, so damage is no reason to stop a run."""
    path = folder / NAME
    try:
        lines = path.read_bytes().splitlines()
    except FileNotFoundError:
        return StoredMarks(())
    except OSError as error:
        return StoredMarks((), f"{path} cannot be read, and is passed over: {error.strerror}.")

    marks = []
    trouble = None
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            marks.append(validated_json(Mark, line, NAME))
        except InputError:
            trouble = trouble or f"{path}, line {number}, is no mark, and is passed over. Mend it, or delete it."
    return StoredMarks(standing(marks), trouble)


def add_mark(folder: Path, mark: Mark) -> None:
    path = folder / NAME
    line = json.dumps(mark_json(mark)).encode() + b"\n"
    if path.exists() and path.read_bytes()[-1:] not in (b"", b"\n"):
        line = b"\n" + line
    # Use a single write, so that marks from two processes do not interleave.
    with path.open("ab", buffering=0) as file:
        file.write(line)


class MarkReader:
    """Reads the marks afresh on each call, and announces each mark once per invocation."""

    def __init__(self, folder: Path, tell: Listener) -> None:
        self._folder = folder
        self._tell = tell
        self._told: set[str] = set()

    def latest(self) -> tuple[Mark, ...]:
        marks, trouble = read_marks(self._folder)
        sentences = [f"Following a person's mark: {mark_words(mark)}." for mark in marks]
        for sentence in [*sentences, trouble]:
            if sentence and sentence not in self._told:
                self._told.add(sentence)
                self._tell(Note(sentence))
        return marks


def placed(marks: Sequence[Mark], positions: Mapping[str, int]) -> list[PlacedMark]:
    """Returns the position and verdict of each marked revision that is on the line."""
    return [PlacedMark(positions[name], mark.verdict) for mark in marks for name in mark.revisions if name in positions]


def contradictions(marks: Sequence[Mark], positions: Mapping[str, int], conclusion: Conclusion) -> list[str]:
    """Returns a note for each mark that the checks have shown to be wrong."""
    notes = []
    for mark in marks:
        on_the_line = [name for name in mark.revisions if name in positions]
        wrong = [name for name in on_the_line if is_contradicted(PlacedMark(positions[name], mark.verdict), conclusion)]
        if wrong:
            notes.append(f"The checks contradict a mark: {mark_words(replace(mark, revisions=tuple(wrong)))}.")
    return notes
