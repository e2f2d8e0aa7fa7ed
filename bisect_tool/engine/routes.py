"""Going on inside a merge: the same search, on a line from the good end to the bad end along the merged branch.

The two lines share most of their commits, and so their results. A merge is named only if no branch that it merges
has the failure.
"""

from collections.abc import Iterator

from bisect_tool.plan.search_plan import SearchPlan
from bisect_tool.report.words import short
from bisect_tool.search.problem import Ask, Conclusion


class Routes:
    def __init__(self, plan: SearchPlan) -> None:
        # Each is along a branch that a commit of the one before it merges.
        self._plans = [plan]
        # For each commit that has been a suspect, the branches that it merges and that are yet to be tried.
        self._untried: dict[str, Iterator[SearchPlan]] = {}
        self.announcement = ""
        # The merges whose merged branches have been seen not to have the failure.
        self.cleared: set[str] = set()

    @property
    def current(self) -> SearchPlan:
        return self._plans[-1]

    def turn(self, answer: Ask | Conclusion) -> bool:
        """Whether the search goes on along another line, in place of this answer."""
        self.announcement = ""
        edge = answer.suspect if isinstance(answer, Ask) else _only_cause(answer)
        if edge and (inside := self._next_branch(edge, answer.good)):
            self.announcement = f"{short(self.current.step(edge).commit)} is a merge, so the search goes on inside it."
            self._plans.append(inside)
            return True
        if isinstance(answer, Conclusion) and (merge := self._entered_merge(answer)):
            # The failure may still have come by another of its parents.
            self.cleared.add(merge)
            self._plans.pop()
            return True
        return False

    def _next_branch(self, edge: int, good: int) -> SearchPlan | None:
        plan = self.current
        commit = plan.step(edge).commit
        if commit not in self._untried:
            self._untried[commit] = plan.axis.through_merge(plan, edge, good)
        return next(self._untried[commit], None)

    def _entered_merge(self, conclusion: Conclusion) -> str | None:
        """The commit at which the failure begins, if that is a merge which this line reaches along its branch."""
        plan = self.current
        for cause in conclusion.all_causes[:1]:
            commit = plan.step(cause.edge or 0).commit
            if commit in plan.merges_entered:
                return commit
        return None


def _only_cause(conclusion: Conclusion) -> int | None:
    if conclusion.causes:
        return None
    return conclusion.edge
