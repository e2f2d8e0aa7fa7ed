"""Wheels that behave unlike builds of their own sources. No commit is to blame for that."""

from bisect_tool.search.judge import SEEN_TO_PASS, Judge
from bisect_tool.search.problem import Conclusion, Pair, Probe
from bisect_tool.search.tally import Tally

# The odds at which the failing side is believed. They clear every commit, so a stray failure or two must not do.
BELIEVED_TO_FAIL = 1000.0


def compare_toolchains(judge: Judge) -> Probe | Conclusion | None:
    """Where the same native sources fail from one toolchain and pass from another, compare the two at one commit."""
    evidence = judge.evidence
    for failing in evidence.exact:
        if not failing.fails:
            continue
        for passing in evidence.exact:
            if not _is_of_another_toolchain(passing, failing):
                continue
            disagree = judge.looks_good(passing) and judge.looks_bad(failing)
            if disagree and (step := _compare(judge, passing.probe, failing.probe)):
                return step
    return None


def _is_of_another_toolchain(passing: Tally, failing: Tally) -> bool:
    # A pass before the failure contradicts nothing: a Python commit in between may be guilty.
    if passing.position < failing.position:
        return False
    passing_base = passing.probe.base
    failing_base = failing.probe.base
    if passing_base.toolchain == failing_base.toolchain:
        return False
    return passing_base.serves(failing_base.key) or failing_base.serves(passing_base.key)


def _compare(judge: Judge, passing: Probe, failing: Probe) -> Probe | Conclusion | None:
    """First at the wheel's own commit: at any other, the view takes a difference for one of packaging."""
    evidence = judge.evidence
    wheel = failing.base if failing.base.is_fetched else passing.base
    home = evidence.space.nearest(wheel.position)
    for position in dict.fromkeys([home, failing.position]):
        pair = Pair(Probe(position, passing.base), Probe(position, failing.base))
        if all(map(evidence.is_exact, pair)) and (step := _at_one_commit(judge, pair)):
            # If a build fails at the wheel's own commit too, the wheel holds what that commit does to the build.
            is_packaged_in = position < home and wheel == failing.base and _a_build_fails_at(judge, home)
            return None if isinstance(step, Conclusion) and is_packaged_in else step
    return None


def _a_build_fails_at(judge: Judge, position: int) -> bool:
    builds = [tally for tally in judge.evidence.exact if tally.position == position and tally.probe.base.is_built]
    return any(map(judge.looks_bad, builds))


def _at_one_commit(judge: Judge, pair: Pair) -> Probe | Conclusion | None:
    """None if the two turn out to agree there, or cannot be compared."""
    evidence = judge.evidence
    # The posterior can explain such a pair only as a flaky failure, so its rates are no help.
    failing = [tally for tally in evidence.exact if tally.fails and tally.position >= judge.oldest_failure]
    older = [tally for tally in evidence.exact if tally.position < judge.oldest_failure]
    judge = Judge.given(evidence, good=older, bad=failing)

    # The second time, a build that was made for a neighbour gives way to the commit's own.
    for _ in range(2):
        good = evidence[pair.before]
        bad = evidence[pair.after]
        if good.blocked or bad.blocked or judge.looks_bad(good) or judge.looks_good(bad):
            return None
        if undecided := [tally.probe for tally in (good, bad) if not tally.decisive]:
            return undecided[0]
        pair = Pair(*(evidence.as_packaged(probe) if probe.base.is_built else probe for probe in pair))

    # They take turns, so that an outage cannot be all that sets them apart.
    needs_passes = judge.odds(good) > SEEN_TO_PASS
    needs_failures = judge.odds(bad) < BELIEVED_TO_FAIL
    if needs_failures and (not needs_passes or bad.runs < good.runs):
        return pair.after
    if needs_passes:
        return pair.before
    return Conclusion("outside_source", pairs=(pair,))
