"""Continues a search inside a merge, on a line from the good end to the bad end that follows the merged branch.

The two lines share most of their commits, and so most of their results. The merge itself is named as the cause only if
no branch that it merges has the failure.
"""

from collections.abc import Iterator

from bisect_tool.engine.range import Range
from bisect_tool.report.words import short
from bisect_tool.search.problem import Ask, Conclusion


class MergeWalk:
    def __init__(self, search_range: Range) -> None:
        # A stack, in which each range follows a branch that is merged in the range before it.
        self._ranges = [search_range]
        # For each commit that has been a suspect, the merged branches that are yet to be tried.
        self._untried: dict[str, Iterator[Range]] = {}
        self.announcement = ""
        # The merges whose merged branches have been seen not to have the failure.
        self.cleared: set[str] = set()

    @property
    def current(self) -> Range:
        return self._ranges[-1]

    def turn(self, answer: Ask | Conclusion) -> bool:
        """Returns whether the search should drop this answer and continue on another line, which becomes `current`."""
        self.announcement = ""
        edges = _suspects(answer)
        for edge in edges:
            if inside := self._next_branch(edge, answer.good, keeping=edges):
                commit = short(self.current.step(edge).commit)
                self.announcement = f"{commit} is a merge, so the search goes on inside it."
                self._ranges.append(inside)
                return True
        if isinstance(answer, Conclusion) and (merge := self._entered_merge(answer)):
            # Go back to the outer range, since the failure may still have come through another parent of the merge.
            self.cleared.add(merge)
            self._ranges.pop()
            return True
        return False

    def _next_branch(self, edge: int, good: int, keeping: list[int]) -> Range | None:
        """Returns a range along the next untried branch that the edge merges, or None.

        The range must contain every cause in `keeping`, or the missing ones would seem to have come with the merge.
        """
        search_range = self.current
        commit = search_range.step(edge).commit
        if commit not in self._untried:
            self._untried[commit] = search_range.axis.through_merge(search_range, edge, good)
        causes = {search_range.step(other).commit for other in keeping}
        return next(
            (inside for inside in self._untried[commit] if len(inside.line.edges_of(causes)) == len(causes)), None
        )

    def _entered_merge(self, conclusion: Conclusion) -> str | None:
        """Returns a guilty merge commit that the current line reaches along its merged branch, or None."""
        search_range = self.current
        commits = [search_range.step(edge).commit for edge in _suspects(conclusion)]
        return next((commit for commit in commits if commit in search_range.merges_entered), None)


def _suspects(answer: Ask | Conclusion) -> list[int]:
    if isinstance(answer, Conclusion):
        return [cause.edge for cause in answer.all_causes if cause.edge]
    if answer.suspect:
        return [answer.suspect]
    return []
