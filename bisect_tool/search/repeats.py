"""Looking ahead: the repeats that the search will ask for unless one of them surprises it. They can run at once."""

from dataclasses import replace

from bisect_tool.model import Outcome
from bisect_tool.search import decide
from bisect_tool.search.problem import Ask, Goal, Probe, ProbeResult, SearchSpace, State


def repeats_ahead(space: SearchSpace, goal: Goal, state: State, ask: Ask, most: int) -> list[Probe]:
    """The probe that is asked for and those to follow it, up to `most`. Empty if it is no repeat."""
    # Timings run alone, and so do the checks of a worktree that holds one build.
    if most < 2 or goal.measure.is_noisy or space.one_build_at_a_time:
        return []
    foreseen: list[ProbeResult] = []
    while len(foreseen) < most and (result := _foreseen(space, state, ask.probes[0])):
        state = replace(state, results=[*state.results, result])
        answer = decide.ask(space, goal, state)
        if not isinstance(answer, Ask):
            # A conviction needs a pass after the last failure, and one beside it is not after it.
            if all(earlier.outcome.verdict == "pass" for earlier in foreseen):
                foreseen.append(result)
            break
        foreseen.append(result)
        ask = answer
    return [result.probe for result in foreseen]


def _foreseen(space: SearchSpace, state: State, probe: Probe) -> ProbeResult | None:
    if state.needs_build(probe):
        return None
    earlier = [result for result in state.results if result.probe.identity == probe.identity]
    verdicts = {result.outcome.verdict for result in earlier}
    if verdicts in ({"pass"}, {"fail"}):
        return earlier[-1]
    # The bad end without a convicted suspect is, in effect, its parent once more.
    if not earlier and probe.purpose.undone and probe.position == space.last and probe.base.id in state.ready:
        return ProbeResult(probe, Outcome("pass"), overlaid=True)
    return None
