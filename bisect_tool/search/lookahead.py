"""Looking ahead: the probes that the search is likely to ask for next, so that they can run at once."""

from collections.abc import Sequence
from dataclasses import replace

from bisect_tool.model import Outcome
from bisect_tool.search import decide
from bisect_tool.search.problem import Ask, Goal, Probe, ProbeResult, SearchSpace, State


def probes_ahead(space: SearchSpace, goal: Goal, state: State, ask: Ask, most: int) -> Sequence[Probe]:
    """Those that are asked for, or the first and up to `most` in all that follow if it gives what is expected."""
    # Timings run alone, and so do the checks of a worktree that holds one build.
    if len(ask.probes) > 1 or goal.measure.is_noisy or space.one_build_at_a_time:
        return ask.probes

    probes = [ask.probes[0]]
    foreseen: list[ProbeResult] = []
    has_guessed = False
    # Only binaries that are at hand: a wrong guess must not cost a download.
    while most > 1 and probes[-1].base.id in state.ready:
        expected = _expected(space, state, probes[-1])
        # What follows a second guess would be needed only one time in four.
        if not expected and has_guessed:
            return probes
        foreseen.append(expected or _passing(state, probes[-1]))
        answer = decide.ask(space, goal, replace(state, results=[*state.results, *foreseen]))
        if not isinstance(answer, Ask):
            # A conviction may rest on a pass after a failure, and a pass beside it is not after it.
            is_in_any_order = not has_guessed and _concludes_in_either_order(space, goal, state, foreseen)
            return probes if is_in_any_order else probes[:-1]
        if len(probes) == most or answer.probes[0].base.id not in state.ready:
            return probes
        has_guessed = has_guessed or not expected
        probes.append(answer.probes[0])
    return probes


def _concludes_in_either_order(space: SearchSpace, goal: Goal, state: State, foreseen: list[ProbeResult]) -> bool:
    """Whether the search still ends if the foreseen passes all come before the failures, or all after them."""
    passes_first = sorted(foreseen, key=lambda result: result.outcome.verdict != "pass")
    orders = [order for order in (passes_first, passes_first[::-1]) if order != foreseen]
    answers = (decide.ask(space, goal, replace(state, results=[*state.results, *order])) for order in orders)
    return not any(isinstance(answer, Ask) for answer in answers)


def _expected(space: SearchSpace, state: State, probe: Probe) -> ProbeResult | None:
    """A probe does as it has always done. The good end passes, and so does the bad end without its cause."""
    earlier = [result for result in state.results if result.probe.identity == probe.identity]
    verdicts = {result.outcome.verdict for result in earlier}
    if verdicts in ({"pass"}, {"fail"}):
        return earlier[-1]
    is_undone = bool(probe.purpose.undone) and probe.position == space.last
    if not earlier and (probe.position == 0 or is_undone):
        return _passing(state, probe)
    return None


def _passing(state: State, probe: Probe) -> ProbeResult:
    on_these_binaries = [result for result in state.results if result.probe.base.id == probe.base.id]
    dependencies = on_these_binaries[-1].dependencies if on_these_binaries else ""
    return ProbeResult(probe, Outcome("pass"), dependencies)
