"""Verifying that the two ends behave as claimed, and walking back where no good end is known."""

from dataclasses import replace
from typing import NamedTuple

from bisect_tool.search import fingerprints, rates
from bisect_tool.search.evidence import Evidence, nearest_first
from bisect_tool.search.judge import SEEN_TO_FAIL, Judge
from bisect_tool.search.posterior import Posterior
from bisect_tool.search.problem import Conclusion, Probe
from bisect_tool.search.steadiness import RUNS_IF_VOUCHED_FOR
from bisect_tool.search.tally import Tally

# The next probe, a conclusion that ends the search, or None once the end is verified.
Step = Probe | Conclusion | None

# One skip or other failure may be a passing trouble, so an end gets a second try.
TRIES_WHEN_HIDDEN = 2
# The odds at which the good end is said to fail too. That ends the search, so the failures must outlast a short
# outage of the machine: it takes about seven in a row, or fewer with passes elsewhere in between.
GOOD_END_FAILS = 2000.0
# A failure that shows less often than once in so many runs is under every rate that the search considers.
RAREST_FAILURE = 60
# Where another kind of failure has shown, the bad end runs up to so many times, in case it can fail that way too.
RUNS_TO_LEARN_A_KIND = 3
# After so many failures without a pass, a single pass elsewhere is enough to go on with.
RUNS_TO_LOOK_STEADY = 3
# A flaky failure gets so many tries to show on a stand-in before the bad end is built. Tuned on simulated histories.
TRIES_FOR_A_STAND_IN = 3
# The bad end's check and three halvings, one of which passes in seven searches of eight.
CHECKS_WITHOUT_A_PASS = 4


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


def _not_stale(evidence: Evidence, tally: Tally) -> Tally:
    """An end that does not behave as claimed gets a clean build, where what an earlier one left could be the reason."""
    if not evidence.space.builds_may_be_stale:
        return tally
    return evidence[evidence.as_packaged(tally.probe)]


def _stays_hidden(tally: Tally) -> bool:
    return tally.blocked and tally.hidden >= TRIES_WHEN_HIDDEN


def _latest_trouble(evidence: Evidence, tally: Tally) -> str:
    return evidence.outcomes(tally.probe)[-1].signature


def _has_failed_in_any_way(evidence: Evidence, tally: Tally) -> bool:
    return any(outcome.verdict == "fail" for outcome in evidence.outcomes(tally.probe))


def _build_end(evidence: Evidence, end: int, name: str) -> Probe | Conclusion:
    probe = evidence.build_probe(end)
    if not probe:
        note = f"The {name} end does not build here. Choose another --{name}, or give a build fix with --patch."
        return Conclusion("range", notes=(note,))
    # No build was made if its sources could not be put together, as when a --patch does not fit.
    if evidence[probe].blocked:
        return _untestable(evidence, evidence[probe], name)
    return probe


def _untestable(evidence: Evidence, tally: Tally, name: str) -> Conclusion:
    return Conclusion("range", notes=(f"The {name} end cannot be tested: {_latest_trouble(evidence, tally)}",))


def verify_bad_end(evidence: Evidence) -> Step:
    tally = _end_tally(evidence, evidence.space.last)
    if tally is None:
        return _verify_bad_end_by_stand_ins(evidence)
    if not tally.untried and not tally.fails:
        tally = _not_stale(evidence, tally)

    if tally.fails and tally.passes < RAREST_FAILURE * tally.fails:
        return _learn_more_from(evidence, tally)
    if tally.fails:
        note = f"The bad end failed in {tally.fails} of {tally.verdicts} runs, which is too rarely to search for."
        return Conclusion("not_reproduced", notes=(note,))

    if _stays_hidden(tally):
        conclusion = _untestable(evidence, tally, "bad")
        if _has_failed_in_any_way(evidence, tally):
            return replace(conclusion, status="not_reproduced")
        return conclusion

    if evidence.goal.steady and tally.passes >= RUNS_IF_VOUCHED_FOR:
        return Conclusion("not_reproduced", notes=(f"The bad end passed {tally.passes} times.",))
    if tally.passes < evidence.goal.tries_at_bad_end:
        return tally.probe
    rate = rates.lowest_rate_ruled_out(tally.passes, evidence.goal.confidence)
    note = (
        f"The bad end passed {tally.passes} times, which rules out a failure that shows in {rate:.0%} of runs or "
        f"more, at {evidence.goal.confidence:.0%} confidence."
    )
    return Conclusion("not_reproduced", notes=(note,))


def _learn_more_from(evidence: Evidence, bad_end: Tally) -> Probe | None:
    if evidence.needs_build(bad_end.probe):
        return None
    # Later, to see that the failure is steady would take a build, and every pass would be repeated instead.
    if evidence.space.one_build_at_a_time and bad_end.runs < RUNS_TO_LOOK_STEADY and not evidence.goal.steady:
        return bad_end.probe
    # What hides other commits' answers may be the same bug in another guise, or the bad end's failure a fluke.
    hidden = sum(tally.hidden for tally in evidence.exact if tally is not bad_end)
    if bad_end.runs + bad_end.hidden < min(RUNS_TO_LEARN_A_KIND, 1 + hidden):
        return bad_end.probe
    return None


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
    if yet_to_fail.clean and yet_to_fail.passes < TRIES_FOR_A_STAND_IN and not evidence.goal.steady:
        return yet_to_fail.probe
    return _build_end(evidence, last, "bad")


def verify_good_end(posterior: Posterior) -> Step:
    evidence = posterior.evidence
    if evidence.space.walk_back:
        return _walk_back(posterior.judge)
    # After an episode, how the good end behaves no longer matters.
    if posterior.first:
        return None
    if _a_later_pass_stands_in(posterior.judge):
        return None
    tally = _end_tally(evidence, 0)
    if tally is None:
        return _verify_good_end_by_stand_ins(posterior.judge)
    if not tally.untried and not tally.clean:
        tally = _not_stale(evidence, tally)

    if _stays_hidden(tally):
        if _has_failed_in_any_way(evidence, tally):
            note = f"The good end fails in another way: {_latest_trouble(evidence, tally)}"
            return Conclusion("good_fails", notes=(note, "Give a --good at which the check passes. It may be newer."))
        return _untestable(evidence, tally, "good")

    if tally.clean:
        return None
    return _weigh_failures_at_the_good_end(posterior, tally)


def _expects_a_pass_soon(evidence: Evidence) -> bool:
    """From halving, or from the parent of another case's cause.

    A crash may come from the set-up and so show at every commit, which the good end tells soonest. A check that gets
    as far as measuring its error has been set up.
    """
    at_the_bad_end = fingerprints.at_the_bad_end(evidence)
    is_a_wrong_result = at_the_bad_end is not None and at_the_bad_end.is_error
    return is_a_wrong_result or evidence.goal.steady or bool(evidence.goal.proved_elsewhere)


def good_end_can_wait(evidence: Evidence) -> bool:
    checks = sum(tally.runs + tally.hidden for tally in evidence.tallies)
    return _expects_a_pass_soon(evidence) and checks < CHECKS_WITHOUT_A_PASS


def _a_later_pass_stands_in(judge: Judge) -> bool:
    """One that comes before every failure says as much against an older cause as a pass of the good end would."""
    evidence = judge.evidence
    passes = [tally.position for tally in evidence.exact if tally.clean]
    return _expects_a_pass_soon(evidence) and any(position < judge.oldest_failure for position in passes)


def _weigh_failures_at_the_good_end(posterior: Posterior, tally: Tally) -> Step:
    evidence = posterior.evidence
    odds = posterior.odds_of_an_older_cause
    if tally.fails > 1 and odds >= GOOD_END_FAILS:
        note = f"The good end fails as the bad end does: {evidence.signature}"
        if tally.passes:
            note += f" (in {tally.fails} of {tally.verdicts} runs)"
        return Conclusion("good_fails", notes=(note, "Give an older --good, or none to walk back."))
    if not tally.passes or (odds >= SEEN_TO_FAIL and tally.fails == 1):
        return tally.probe
    # Good commits may fail now and then. While the two ends look alike, the ranking comes back to them.
    return None


def _verify_good_end_by_stand_ins(judge: Judge) -> Step:
    evidence = judge.evidence
    stand_ins = _stand_ins(evidence, 0)
    wheels = [tally for tally in stand_ins.wheels if not tally.blocked]
    overlays = [tally for tally in stand_ins.overlays if judge.looks_good(tally)]
    if not overlays:
        overlays = [tally for tally in stand_ins.overlays if not tally.blocked]
    if not wheels or not overlays:
        return _build_end(evidence, 0, "good")

    for tally in (wheels[0], overlays[0]):
        # One failure may be a stray one, and a second run costs less than a build.
        if tally.fails > 1 and judge.looks_bad(tally):
            return _build_end(evidence, 0, "good")
        if not judge.looks_good(tally):
            return tally.probe
    return None


def known_good(judge: Judge) -> int | None:
    """The newest stop of the walk back that passes before every failure, or else the oldest position that does."""
    evidence = judge.evidence
    older = [tally for tally in evidence.exact if tally.position < judge.oldest_failure]
    passing = [tally.position for tally in older if judge.looks_good(tally)]
    stops = [position for position in passing if position in evidence.space.walk_back]
    if stops:
        return max(stops)
    return min(passing, default=None)


def _walk_back(judge: Judge) -> Step:
    evidence = judge.evidence
    if known_good(judge) is not None:
        return None
    for stop in evidence.space.walk_back:
        if stop >= judge.oldest_failure:
            continue
        probe = evidence.exact_probe(stop)
        if probe and not evidence[probe].blocked:
            return probe

    oldest = next((tally for tally in evidence.exact if tally.position == judge.oldest_failure), None)
    # One failure may be a stray one.
    if oldest and oldest.runs == 1:
        return oldest.probe
    return Conclusion("no_good_found", good=judge.oldest_failure)
