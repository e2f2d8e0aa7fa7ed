"""Why a probe is run."""

from enum import Enum
from typing import NamedTuple


class Question(str, Enum):
    """The values are stored in journals."""

    SEARCH = ""  # does this commit have the failure?
    UNDO = "undo"  # does it still, with an edge's commit undone?
    EPISODE = "episode"  # had the failure come and gone before?
    DEPENDENCIES = "dependencies"  # does the parent fail too, given the suspect's packages?
    ENDS = "ends"  # how do the two ends compare, timed in turn?
    PAIR = "pair"  # how do the two sides of an edge compare, timed in turn?
    OWN_PINS = "own-pins"  # does the good end pass with its own companions?
    EXPLAIN = "explain"  # one of an explanation's experiments
    CHECK = "check"  # the `check` command's single run


_ABOUT_AN_EDGE = (Question.UNDO, Question.PAIR)


class Purpose(NamedTuple):
    question: Question = Question.SEARCH
    edge: int | None = None
    # Tells apart probes that ask one question of the same revision and binaries.
    label: str = ""

    @property
    def is_aside(self) -> bool:
        """An aside answers a question of its own, and is no evidence of which commit is guilty."""
        return self.question is not Question.SEARCH

    @property
    def is_timed_in_turn(self) -> bool:
        return self.question in (Question.ENDS, Question.PAIR)

    @property
    def stored(self) -> str:
        """As the `aside` of a journal or a result, such as `undo:7`."""
        if self.edge is not None:
            return f"{self.question.value}:{self.edge}"
        if self.label:
            return f"{self.question.value}:{self.label}"
        return self.question.value

    @classmethod
    def from_stored(cls, text: str) -> "Purpose":
        name, _, detail = text.partition(":")
        question = Question(name)
        if question in _ABOUT_AN_EDGE:
            return cls(question, edge=int(detail))
        return cls(question, label=detail)


SEARCH = Purpose()
