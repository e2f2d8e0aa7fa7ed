"""The search's two entry points."""

from typing import Protocol

from bisect_tool.search.evidence import Evidence
from bisect_tool.search.problem import Ask, Conclusion, Goal, SearchSpace, State
from bisect_tool.search.strategy import Strategy


class _Searcher(Protocol):
    def decide(self) -> Ask | Conclusion: ...
    def give_up(self, note: str) -> Conclusion: ...


def _searcher(space: SearchSpace, goal: Goal, state: State) -> _Searcher:
    if goal.measure.is_noisy:
        from bisect_tool.search.timing import Timing  # SciPy is slow to import

        return Timing(space, goal, state)
    return Strategy(Evidence(space, goal, state))


def ask(space: SearchSpace, goal: Goal, state: State) -> Ask | Conclusion:
    """The probes to run next, or the conclusion."""
    return _searcher(space, goal, state).decide()


def give_up(space: SearchSpace, goal: Goal, state: State, note: str) -> Conclusion:
    """A `range` of the suspects so far, likeliest first. `note` says why the search stops."""
    return _searcher(space, goal, state).give_up(note)
