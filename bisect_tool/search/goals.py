"""What a case's search looks for, given what its bad end has shown."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bisect_tool.model import Case, Outcome
from bisect_tool.model.measure import COUNTED_METRIC, LATENCY, MEASURES, METRIC, VERDICT, Measure
from bisect_tool.search.problem import Conclusion, Goal

# The bad end has had its full number of tries by then, so this is only a quick look.
TRIES_ON_ONE_THREAD = 3
_MEASURED_COLUMN = re.compile("speedup|latency|ratio|mem")


def measure_of(case: Case, at_bad_end: Sequence[Outcome]) -> Measure:
    """`at_bad_end` are the outcomes of its exact probes."""
    if case.scenario != "performance" or _crashes(case, at_bad_end):
        return VERDICT
    if case.measure:
        return MEASURES[case.measure]
    if case.column and _counts_something(case.column, at_bad_end):
        return COUNTED_METRIC
    if case.metric:
        return METRIC
    return LATENCY


def _counts_something(column: str, at_bad_end: Sequence[Outcome]) -> bool:
    """The runner gains columns every year, so any other is taken for a count until it shows a fraction."""
    if _MEASURED_COLUMN.search(column):
        return False
    return all(outcome.figure.is_integer() for outcome in at_bad_end if outcome.figure is not None)


def _crashes(case: Case, at_bad_end: Sequence[Outcome]) -> bool:
    """A performance run that crashes gives no figure, and is searched for as any other crash."""
    if not at_bad_end:
        return case.kind == "crash"
    return all(outcome.verdict == "fail" for outcome in at_bad_end)


def is_worth_trying_on_one_thread(case: Case, goal: Goal, conclusion: Conclusion) -> bool:
    """The nightly runs test both ways, and a report may not say which of them failed."""
    if conclusion.status != "not_reproduced" or goal.measure.is_figure:
        return False
    return not case.threads and not case.check


def on_one_thread(goal: Goal, outcomes: Sequence[Outcome]) -> Goal:
    """The goal of that second attempt, given what it has seen so far."""
    if any(outcome.verdict == "fail" for outcome in outcomes):
        return goal
    return replace(goal, tries_at_bad_end=TRIES_ON_ONE_THREAD)
