"""What the searches of one range learn from each other. A single search is a batch of one."""

from bisect_tool.model import Line
from bisect_tool.model.events import Listener, Note


class Batch:
    def __init__(self, size: int, tell: Listener) -> None:
        self.size = size
        self.tell = tell
        # For each guilty commit, the keys of the cases that it broke.
        self._guilty: dict[str, set[str]] = {}
        self._has_compared_a_build = False

    def add_guilty(self, commit: str, case_key: str) -> None:
        self._guilty.setdefault(commit, set()).add(case_key)

    def proved_for_others(self, line: Line, case_key: str) -> frozenset[int]:
        """Returns the edges found guilty for other cases, since one commit often breaks many models.

        The same case, listed twice, does not count as another case.
        """
        commits = {commit for commit, keys in self._guilty.items() if keys != {case_key}}
        return frozenset(line.edges_of(commits))

    def label(self, number: int) -> str:
        if self.size == 1:
            return ""
        return f"case {number} of {self.size}: "

    def tell_of_an_unlike_build(self, note: str) -> None:
        """Warns once that a build is configured unlike the wheels, so the user can stop before further builds."""
        if not self._has_compared_a_build:
            self._has_compared_a_build = True
            self.tell(Note(note))
