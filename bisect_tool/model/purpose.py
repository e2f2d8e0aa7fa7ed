"""Why a probe is run."""

from enum import Enum
from typing import NamedTuple


class Question(str, Enum):
    """What a probe is meant to find out. The values are stored in journals."""

    SEARCH = ""  # does this commit have the failure?
    EPISODE = "episode"  # did the failure appear and disappear earlier in the range?
    DEPENDENCIES = "dependencies"  # does the parent fail too, given the suspect's packages?
    ENDS = "ends"  # how do the two ends compare, timed alternately?
    PAIR = "pair"  # how do a commit and its parent compare, timed alternately?
    OWN_PINS = "own-pins"  # does the good end pass with the companion packages that it pins?
    EXPLAIN = "explain"  # one of an explanation's experiments
    CHECK = "check"  # a single run outside any search


_UNDO = "undo:"


class Purpose(NamedTuple):
    question: Question = Question.SEARCH
    edge: int | None = None
    # Tells apart probes that ask one question of the same revision and binaries.
    label: str = ""
    # The edges whose commits are reverted in the probe's sources, oldest first.
    undone: tuple[int, ...] = ()

    @property
    def is_aside(self) -> bool:
        """Whether the probe answers a side question, and so says nothing about how its unmodified commit behaves."""
        return self.question is not Question.SEARCH or bool(self.undone)

    @property
    def is_timed_in_turn(self) -> bool:
        return self.question in (Question.ENDS, Question.PAIR)

    @property
    def stored(self) -> str:
        """The `aside` string of a journal or a result, such as `pair:9`, `undo:3,7` or `pair:9 undo:7`."""
        question = self.question.value
        if self.edge is not None:
            question += f":{self.edge}"
        elif self.label:
            question += f":{self.label}"
        if not self.undone:
            return question
        return f"{question} {_UNDO}{','.join(map(str, self.undone))}".lstrip()

    @classmethod
    def from_stored(cls, text: str) -> "Purpose":
        asked, _, edges = text.partition(_UNDO)
        undone = tuple(int(edge) for edge in edges.split(",") if edge)
        name, _, detail = asked.rstrip().partition(":")
        question = Question(name)
        if question is Question.PAIR:
            return cls(question, edge=int(detail), undone=undone)
        return cls(question, label=detail, undone=undone)


SEARCH = Purpose()
