"""Whether the bad end still fails with some commits undone."""

from typing import NamedTuple

from bisect_tool.search.evidence import Evidence
from bisect_tool.search.judge import Judge
from bisect_tool.search.problem import Probe
from bisect_tool.search.relands import LATER_WHEELS, spread
from bisect_tool.search.tally import Tally

# The odds at which it is taken to fail. That starts a second search or names a commit, so one failure does not do.
STILL_FAILS = 100.0


class Verdict(NamedTuple):
    # None if that cannot be found out.
    passes: bool | None
    # That it has the failure all the same.
    odds: float = 1.0


UNKNOWN = Verdict(None)
FAILS = Verdict(passes=False)


def at_the_bad_end(evidence: Evidence, passes_at: float) -> Probe | Verdict:
    """`evidence` is that of a view without those commits. It passes once the odds are down to `passes_at`."""
    judge = Judge.given(evidence)
    last = evidence.space.last
    hints = _hints_that_can_clear_it(evidence)
    if hints:
        step = _verdict(judge, hints, passes_at)
        if isinstance(step, Probe) or step.passes:
            return step

    probe = evidence.trusted_probe(last)
    if not probe:
        return UNKNOWN
    step = _verdict(judge, [evidence[probe]], passes_at)
    if isinstance(step, Probe) and evidence.needs_build(step) and not evidence.state.may_build:
        return UNKNOWN
    return step


def at_a_later_wheel(evidence: Evidence, passes_at: float) -> tuple[int, Probe | Verdict]:
    """Where the bad end cannot be tested so: the position of the newest wheel that can, and the same for that."""
    judge = Judge.given(evidence)
    space = evidence.space
    wheels = [base for base in evidence.exact_wheels if space.first < base.position < space.last]
    for wheel in reversed(spread(wheels, LATER_WHEELS)):
        step = _verdict(judge, [evidence[Probe(wheel.position, wheel)]], passes_at)
        if step is not UNKNOWN:
            return wheel.position, step
    return space.first, UNKNOWN


def _hints_that_can_clear_it(evidence: Evidence) -> list[Tally]:
    """Where the bad end has no binaries of its own: its Python files over those on both sides of it."""
    last = evidence.space.last
    if evidence.exact_probes(last) or not all(evidence.neighbours(last)):
        return []
    return [evidence[probe] for probe in evidence.hints(last) if not evidence.needs_build(probe)]


def _verdict(judge: Judge, tallies: list[Tally], passes_at: float) -> Probe | Verdict:
    if any(tally.blocked for tally in tallies):
        return UNKNOWN
    if any(tally.fails > 1 and judge.odds(tally) >= STILL_FAILS for tally in tallies):
        return FAILS
    odds = judge.odds(*tallies)
    if odds <= passes_at and all(map(judge.looks_good, tallies)):
        return Verdict(passes=True, odds=odds)
    return min(tallies, key=lambda tally: (judge.looks_good(tally), tally.runs)).probe
