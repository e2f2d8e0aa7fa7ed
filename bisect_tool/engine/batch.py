"""What the searches that share a plan learn from each other. One search is a batch of one."""

from bisect_tool.model import Line, Revision
from bisect_tool.model.events import Listener, Note


class Batch:
    def __init__(self, size: int, tell: Listener) -> None:
        self.size = size
        self.tell = tell
        self._guilty: set[str] = set()
        self._has_compared_a_build = False

    def add_guilty(self, revision: Revision) -> None:
        self._guilty.add(revision.id)

    def prior(self, line: Line) -> dict[int, float]:
        """One commit often breaks many models, so each guilty one gets a weight in the other searches' prior."""
        return {line.positions[id]: 1.0 for id in self._guilty if id in line.positions}

    def label(self, number: int) -> str:
        if self.size == 1:
            return ""
        return f"case {number} of {self.size}: "

    def tell_of_an_unlike_build(self, note: str) -> None:
        """At the first build, while a user can still spare the others, and only then."""
        if not self._has_compared_a_build:
            self._has_compared_a_build = True
            self.tell(Note(note))
