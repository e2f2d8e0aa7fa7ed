"""Going on inside a merge: the same search, on a line from the good end to the bad end along the merged branch.

The two lines share most of their commits, and so their results. A merge is named only if no branch that it merges
has the failure.
"""

from collections.abc import Iterator

from bisect_tool.engine.range import Range
from bisect_tool.report.words import short
from bisect_tool.search.problem import Ask, Conclusion


class MergeWalk:
    def __init__(self, search_range: Range) -> None:
        # Each is along a branch that a commit of the one before it merges.
        self._ranges = [search_range]
        # For each commit that has been a suspect, the branches that it merges and that are yet to be tried.
        self._untried: dict[str, Iterator[Range]] = {}
        self.announcement = ""
        # The merges whose merged branches have been seen not to have the failure.
        self.cleared: set[str] = set()

    @property
    def current(self) -> Range:
        return self._ranges[-1]

    def turn(self, answer: Ask | Conclusion) -> bool:
        """Whether the search goes on along another line, in place of this answer."""
        self.announcement = ""
        edges = _suspects(answer)
        for edge in edges:
            if inside := self._next_branch(edge, answer.good, keeping=edges):
                commit = short(self.current.step(edge).commit)
                self.announcement = f"{commit} is a merge, so the search goes on inside it."
                self._ranges.append(inside)
                return True
        if isinstance(answer, Conclusion) and (merge := self._entered_merge(answer)):
            # The failure may still have come by another of its parents.
            self.cleared.add(merge)
            self._ranges.pop()
            return True
        return False

    def _next_branch(self, edge: int, good: int, keeping: list[int]) -> Range | None:
        """Only a line that has all the causes on it will do: the others would seem to have come with the merge."""
        search_range = self.current
        commit = search_range.step(edge).commit
        if commit not in self._untried:
            self._untried[commit] = search_range.axis.through_merge(search_range, edge, good)
        causes = {search_range.step(other).commit for other in keeping}
        return next(
            (inside for inside in self._untried[commit] if len(inside.line.edges_of(causes)) == len(causes)), None
        )

    def _entered_merge(self, conclusion: Conclusion) -> str | None:
        """A cause that is a merge which this line reaches along its branch."""
        search_range = self.current
        commits = [search_range.step(edge).commit for edge in _suspects(conclusion)]
        return next((commit for commit in commits if commit in search_range.merges_entered), None)


def _suspects(answer: Ask | Conclusion) -> list[int]:
    if isinstance(answer, Conclusion):
        return [cause.edge for cause in answer.all_causes if cause.edge]
    if answer.suspect:
        return [answer.suspect]
    return []
