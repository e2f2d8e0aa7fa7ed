"""Hints in a report that count only where nothing plainer does, or that put a plan in doubt."""

import re
from dataclasses import dataclass, field

from bisect_tool.triage.places import Place
from bisect_tool.triage.verdicts import without_urls
from bisect_tool.triage.vocabulary import find, meanings

# In characters. It is more than an issue can hold, though a log can be far longer.
_MOST_TEXT = 70_000
# Each may become a question.
_MOST_ASSIGNMENTS = 50
_TOPICS = ("accelerator", "pytorch", "crash", "error", "wrong_result")
_ASSIGNMENT = re.compile(r"[A-Z0-9]=")
_SETS_VARIABLE = re.compile(r"[$>+ ]*(?:(?:export|env|set) )?[A-Z]\w+=")


@dataclass
class Signs:
    # The first place that speaks of each way to run.
    eager: Place | None = None
    compiled: Place | None = None
    # The lines that may set a variable.
    assignments: list[Place] = field(default_factory=list)
    # The first place that hints at each topic under vocabulary.yaml's `signs`.
    _first: dict[str, Place] = field(default_factory=dict)
    _text_left: int = _MOST_TEXT

    @property
    def accelerator(self) -> Place | None:
        return self._first.get("accelerator")

    @property
    def pytorch(self) -> Place | None:
        return self._first.get("pytorch")

    @property
    def crash(self) -> Place | None:
        """Beside talk of a wrong result, a bare "error" may be a numerical one."""
        if "crash" in self._first or "wrong_result" in self._first:
            return self._first.get("crash")
        return self._first.get("error")

    def read(self, place: Place, *, is_log: bool) -> None:
        self._text_left -= len(place.text)
        if self._text_left < 0:
            return
        text = without_urls(place.text)
        for topic in _TOPICS:
            if topic not in self._first and find(f"signs.{topic}", text):
                self._first[topic] = place
        if not self.compiled:
            ways = meanings("execution", text)
            if "compiled" in ways:
                self.compiled = place
            if "eager" in ways and not is_log:
                self.eager = self.eager or place
        # A log often advises a variable that nobody has set.
        may_set = _ASSIGNMENT.search(text) and (not is_log or _SETS_VARIABLE.match(text))
        if may_set and len(self.assignments) < _MOST_ASSIGNMENTS:
            self.assignments.append(place)
