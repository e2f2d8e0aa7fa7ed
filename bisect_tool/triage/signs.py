"""Hints anywhere in a report, even in its logs, which count only where no claim does."""

import re
from dataclasses import dataclass, field

from bisect_tool.triage.claims import Place
from bisect_tool.triage.verdicts import without_urls
from bisect_tool.triage.vocabulary import find, meanings, section

# In characters. It is more than an issue can hold, though a log can be far longer.
_MOST_TEXT = 70_000
# Each may become a question.
_MOST_ASSIGNMENTS = 50
_ASSIGNMENT = re.compile(r"[A-Z0-9]=")
_SETS_VARIABLE = re.compile(r"[$>+ ]*(?:(?:export|env|set) )?[A-Z]\w+=")


@dataclass
class Signs:
    # The lines that may set a variable.
    assignments: list[Place] = field(default_factory=list)
    # The first place that hints at each topic under vocabulary.yaml's `signs` and `execution`.
    _first: dict[str, Place] = field(default_factory=dict)
    _text_left: int = _MOST_TEXT

    def of(self, topic: str) -> Place | None:
        return self._first.get(topic)

    @property
    def crash(self) -> Place | None:
        """Beside talk of a wrong result, a bare "error" may be a numerical one."""
        return self.of("crash") or (None if self.of("wrong_result") else self.of("error"))

    def read(self, place: Place, *, is_log: bool) -> None:
        self._text_left -= len(place.text)
        if self._text_left < 0:
            return
        text = without_urls(place.text)
        topics = [topic for topic in section("signs") if topic not in self._first and find(f"signs.{topic}", text)]
        topics += [way for way in meanings("execution", text) if way == "compiled" or not is_log]
        for topic in topics:
            self._first.setdefault(topic, place)
        # A log often advises a variable that nobody has set.
        may_set = _ASSIGNMENT.search(text) and (not is_log or _SETS_VARIABLE.match(text))
        if may_set and len(self.assignments) < _MOST_ASSIGNMENTS:
            self.assignments.append(place)
