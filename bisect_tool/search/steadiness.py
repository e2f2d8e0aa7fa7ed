"""The user's word that a check is deterministic, which holds until the check contradicts itself."""

from collections.abc import Sequence
from dataclasses import replace

from bisect_tool.search.problem import Goal, ProbeResult, State

# What an answer rests on runs so many times even so: each side of the convicting pair, or a bad end that passes.
RUNS_IF_VOUCHED_FOR = 2


def is_contradicted(results: Sequence[ProbeResult]) -> bool:
    """Whether some probe has both passed and failed."""
    passed = {result.probe.identity for result in results if result.outcome.verdict == "pass"}
    return any(result.outcome.verdict == "fail" and result.probe.identity in passed for result in results)


def as_borne_out(goal: Goal, state: State) -> Goal:
    """Once the assumption is dropped, all the results so far are weighed again as those of a flaky check."""
    if goal.steady and (goal.measure.is_noisy or is_contradicted(state.results)):
        return replace(goal, steady=False)
    return goal
