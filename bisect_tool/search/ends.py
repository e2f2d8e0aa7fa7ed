"""Verifying that the two ends behave as claimed, and walking back where no good end is known."""

from typing import NamedTuple

from bisect_tool.search import rates
from bisect_tool.search.evidence import PASSES_THAT_OUTWEIGH_A_FAILURE, Evidence, Tally, nearest_first
from bisect_tool.search.problem import Conclusion, Probe

# The next probe, a conclusion that ends the search, or None once the end is verified.
Step = Probe | Conclusion | None

# One skip or other failure may be a passing trouble, so an end gets a second try.
TRIES_WHEN_HIDDEN = 2
# One failure may be a stray one, which is too little to say that the good end fails.
FAILURES_TO_REJECT_THE_GOOD_END = 2
# A flaky failure gets so many tries to show on a stand-in before the bad end is built. Tuned on simulated histories.
TRIES_FOR_A_STAND_IN = 3


class _StandIns(NamedTuple):
    """What can verify an end that has no binaries of its own: one of each must behave as the end is said to."""

    # The end's Python files over other binaries.
    overlays: list[Tally]
    # The wheels inside the range, from the nearest on.
    wheels: list[Tally]


def _stand_ins(evidence: Evidence, end: int) -> _StandIns:
    inside = [wheel for wheel in evidence.exact_wheels if 0 <= wheel.position <= evidence.space.last]
    wheels = nearest_first(inside, end)

    overlays = evidence.hints(end)
    if wheels and overlays:
        on_nearest_wheel = Probe(end, wheels[0])
        if on_nearest_wheel not in overlays:
            overlays.append(on_nearest_wheel)

    return _StandIns(
        overlays=[evidence[probe] for probe in overlays],
        wheels=[evidence[Probe(wheel.position, wheel)] for wheel in wheels],
    )


def _end_tally(evidence: Evidence, end: int) -> Tally | None:
    """The tally by which an end is judged, or None if it has no binaries of its own."""
    probes = evidence.exact_probes(end)
    if not probes:
        return None
    # It stays with the binaries that were first used for it.
    for result in evidence.state.results:
        if result.probe in probes:
            return evidence[result.probe]
    # A wheel, if there is one: a build comes first in the list.
    return evidence[probes[-1]]


def _stays_hidden(tally: Tally) -> bool:
    return tally.blocked and tally.hidden >= TRIES_WHEN_HIDDEN


def _latest_trouble(evidence: Evidence, tally: Tally) -> str:
    return evidence.outcomes(tally.probe)[-1].signature


def _has_failed_in_any_way(evidence: Evidence, tally: Tally) -> bool:
    return any(outcome.verdict == "fail" for outcome in evidence.outcomes(tally.probe))


def _build_end(evidence: Evidence, end: int, name: str) -> Probe | Conclusion:
    if probe := evidence.build_probe(end):
        return probe
    note = f"The {name} end does not build here. Choose another --{name}, or give a build fix with --patch."
    return Conclusion("range", notes=(note,))


def verify_bad_end(evidence: Evidence) -> Step:
    tally = _end_tally(evidence, evidence.space.last)
    if tally is None:
        return _verify_bad_end_by_stand_ins(evidence)

    if tally.fails:
        has_run_once = tally.verdicts + tally.hidden == 1
        others_are_hidden = any(other.hidden for other in evidence.exact if other is not tally)
        # Its one result may have been a passing trouble, and what hides the others may be the real failure.
        if has_run_once and others_are_hidden:
            return tally.probe
        return None

    if _stays_hidden(tally):
        note = f"The bad end cannot be tested: {_latest_trouble(evidence, tally)}"
        if _has_failed_in_any_way(evidence, tally):
            return Conclusion("not_reproduced", notes=(note,))
        return Conclusion("range", notes=(note,))

    if tally.passes < evidence.goal.tries_at_bad_end:
        return tally.probe
    rate = rates.lowest_rate_ruled_out(tally.passes, evidence.goal.confidence)
    note = (
        f"The bad end passed {tally.passes} times, which rules out a failure that shows in {rate:.0%} of runs or "
        f"more, at {evidence.goal.confidence:.0%} confidence."
    )
    return Conclusion("not_reproduced", notes=(note,))


def _verify_bad_end_by_stand_ins(evidence: Evidence) -> Step:
    last = evidence.space.last
    overlays, wheels = _stand_ins(evidence, last)
    # Even where no wheel can vouch for it, an overlay shows a missing package before a build is spent.
    if overlays and all(tally.untried for tally in overlays):
        return overlays[0].probe
    if not overlays or not wheels:
        return _build_end(evidence, last, "bad")

    an_overlay_fails = any(tally.fails for tally in overlays)
    a_wheel_fails = any(tally.fails for tally in wheels)
    if an_overlay_fails and a_wheel_fails:
        return None
    nearest_wheel = wheels[0]
    if nearest_wheel.untried:
        return nearest_wheel.probe

    if an_overlay_fails:
        yet_to_fail = nearest_wheel
    elif nearest_wheel.hidden:
        # Until the bad end has given a signature, a wheel's failure counts as hidden.
        yet_to_fail = overlays[0]
    else:
        return _build_end(evidence, last, "bad")
    if yet_to_fail.clean and yet_to_fail.passes < TRIES_FOR_A_STAND_IN:
        return yet_to_fail.probe
    return _build_end(evidence, last, "bad")


def verify_good_end(evidence: Evidence) -> Step:
    if evidence.space.walk_back:
        return _walk_back(evidence)
    tally = _end_tally(evidence, 0)
    if tally is None:
        return _verify_good_end_by_stand_ins(evidence)

    if tally.fails >= FAILURES_TO_REJECT_THE_GOOD_END:
        return Conclusion("good_fails", notes=(f"The good end fails as the bad end does: {evidence.signature}",))

    if _stays_hidden(tally):
        trouble = _latest_trouble(evidence, tally)
        if _has_failed_in_any_way(evidence, tally):
            return Conclusion("good_fails", notes=(f"The good end fails in another way: {trouble}",))
        return Conclusion("range", notes=(f"The good end cannot be tested: {trouble}",))

    passes_needed = max(1, tally.fails * PASSES_THAT_OUTWEIGH_A_FAILURE)
    if tally.passes < passes_needed:
        return tally.probe
    return None


def _verify_good_end_by_stand_ins(evidence: Evidence) -> Step:
    stand_ins = _stand_ins(evidence, 0)
    wheels = [tally for tally in stand_ins.wheels if not tally.blocked]
    overlays = [tally for tally in stand_ins.overlays if tally.clean]
    if not overlays:
        overlays = [tally for tally in stand_ins.overlays if not tally.blocked]
    if not wheels or not overlays:
        return _build_end(evidence, 0, "good")

    chosen = (wheels[0], overlays[0])
    if any(tally.fails for tally in chosen):
        return _build_end(evidence, 0, "good")
    for tally in chosen:
        if not tally.passes:
            return tally.probe
    return None


def known_good(evidence: Evidence) -> int | None:
    """The newest stop of the walk back that passes before every failure, or else the oldest position that does."""
    passing = [tally.position for tally in evidence.exact if tally.clean and tally.position < evidence.oldest_failure]
    stops = [position for position in passing if position in evidence.space.walk_back]
    if stops:
        return max(stops)
    return min(passing, default=None)


def _walk_back(evidence: Evidence) -> Step:
    if known_good(evidence) is not None:
        return None
    for stop in evidence.space.walk_back:
        if stop >= evidence.oldest_failure:
            continue
        probe = evidence.exact_probe(stop)
        if probe and not evidence[probe].blocked:
            return probe
    return Conclusion("no_good_found", good=evidence.oldest_failure)
