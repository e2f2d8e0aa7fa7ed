"""What a case's search looks for, given what its bad end has shown."""

from collections.abc import Sequence

from bisect_tool.model import Case, Outcome
from bisect_tool.model.measure import LATENCY, METRIC, VERDICT, Measure
from bisect_tool.search.problem import Conclusion, Goal

# The default threads have had the full number of tries, and a failure that depends on threads is steady.
TRIES_ON_ONE_THREAD = 3


def measure_of(case: Case, at_bad_end: Sequence[Outcome]) -> Measure:
    """`at_bad_end` are the outcomes of its exact probes."""
    if case.scenario != "performance" or _crashes(case, at_bad_end):
        return VERDICT
    if case.metric:
        return METRIC
    return LATENCY


def _crashes(case: Case, at_bad_end: Sequence[Outcome]) -> bool:
    """A performance run that crashes gives no figure, and is searched for as any other crash."""
    if not at_bad_end:
        return case.kind == "crash"
    return all(outcome.verdict == "fail" for outcome in at_bad_end)


def is_worth_trying_on_one_thread(case: Case, goal: Goal, conclusion: Conclusion) -> bool:
    """The nightly runs test both ways and Inductor makes other code for one thread, but reports often omit which."""
    if conclusion.status != "not_reproduced" or goal.measure.is_figure:
        return False
    return not case.threads and not case.check
