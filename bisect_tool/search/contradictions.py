"""Passes where failures were expected: a flaky check, a fix that did not last, or wheels unlike their sources."""

from itertools import groupby, pairwise
from typing import NamedTuple

from bisect_tool.search import rates
from bisect_tool.search.evidence import Evidence, Tally
from bisect_tool.search.posterior import Span
from bisect_tool.search.problem import Conclusion, Probe

# Two limits on the chance that a probe has passed only by luck. Both were tuned on simulated histories.
# At or under this one, its passes are worth following up.
SURPRISING = 0.15
# At or under this one, they are believed.
SETTLED = 0.001

# One failure may be a stray one, which is too little to say that a wheel and a build disagree.
FAILURES_TO_BLAME_A_TOOLCHAIN = 2


class _Stretch(NamedTuple):
    """Successive tested positions that all passed, or that each failed at least once."""

    clean: bool
    tallies: list[Tally]


def chance_of_luck(evidence: Evidence, clean: list[Tally]) -> float:
    """How likely these probes were to pass every time if they have the failure."""
    failing = [tally for tally in evidence.tallies if tally.fails]
    fails = sum(tally.fails for tally in failing)
    passes = sum(tally.passes for tally in failing)
    if passes:
        # The check is known to be flaky, so other clean probes after a failure were probably lucky too.
        later = [tally for tally in evidence.exact if tally.position > evidence.oldest_failure]
        passes += sum(tally.passes for tally in later if tally.clean and tally not in clean)

    times = sum(tally.passes for tally in clean)
    return rates.chance_of_passing(times, rates.Record(fails, passes), steady=evidence.goal.measure.is_noisy)


def wheels_against_builds(evidence: Evidence) -> Probe | Conclusion | None:
    """Where the same native sources fail from one toolchain and pass from another, compare the two at one commit."""
    for failing in evidence.exact:
        if not failing.fails:
            continue
        for passing in evidence.exact:
            if not _passes_with_another_toolchain(passing, failing):
                continue
            same_commit = evidence[Probe(failing.position, passing.probe.base)]
            if not same_commit.fails and not same_commit.blocked:
                return _compare_toolchains(evidence, failing, same_commit)
    return None


def _passes_with_another_toolchain(passing: Tally, failing: Tally) -> bool:
    # A pass before the failure contradicts nothing: a Python commit in between may be guilty.
    if not passing.clean or passing.position < failing.position:
        return False
    passing_base = passing.probe.base
    failing_base = failing.probe.base
    return passing_base.key == failing_base.key and passing_base.toolchain != failing_base.toolchain


def _compare_toolchains(evidence: Evidence, failing: Tally, same_commit: Tally) -> Probe | Conclusion:
    if failing.fails < FAILURES_TO_BLAME_A_TOOLCHAIN:
        return failing.probe
    if chance_of_luck(evidence, [same_commit]) > SETTLED:
        return same_commit.probe
    return Conclusion("outside_source", pairs=((same_commit.probe, failing.probe),))


def live_span(evidence: Evidence) -> Span | Probe:
    """The span that holds the cause, or a pass to repeat before that can be said.

    Where the failure came and went, it is the span after its last absence. For a fix, it holds the one that lasted.
    """
    space = evidence.space
    # A gap is a clean stretch that follows a failing one.
    gaps = [(failing, gap) for failing, gap in pairwise(_stretches(evidence)) if gap.clean]
    # The newest gap comes first. In the search for a fix, the positions already run from new to old.
    if not space.seeks_fix:
        gaps.reverse()

    for failing, gap in gaps:
        luck = chance_of_luck(evidence, gap.tallies)
        if luck <= SETTLED:
            if space.seeks_fix:
                return Span(0, failing.tallies[-1].position, episode=space.last)
            return Span(gap.tallies[0].position, space.last, episode=failing.tallies[0].position)
        if luck <= SURPRISING and (repeat := _pass_to_repeat(evidence, gap)):
            return repeat
    return Span(0, space.last)


def _pass_to_repeat(evidence: Evidence, gap: _Stretch) -> Probe | None:
    """The least repeated probe that needs no build, and an exact one if there is any."""
    at_hand = [tally for tally in gap.tallies if not evidence.needs_build(tally.probe) and not tally.blocked]
    if not at_hand:
        return None
    exact = [tally for tally in at_hand if tally.exact]
    return min(exact or at_hand, key=lambda tally: tally.passes).probe


def _stretches(evidence: Evidence) -> list[_Stretch]:
    """The reliable tallies from the good end to the bad end, in stretches that are clean and failing by turns."""
    decisive = [tally for tally in evidence.tallies if tally.decisive]
    stretches: list[_Stretch] = []
    for position, tallies in groupby(decisive, key=lambda tally: tally.position):
        reliable = _reliable(list(tallies), position)
        if not reliable:
            continue
        clean = all(tally.clean for tally in reliable)
        if stretches and stretches[-1].clean == clean:
            stretches[-1].tallies.extend(reliable)
        else:
            stretches.append(_Stretch(clean, reliable))
    return stretches


def _reliable(tallies: list[Tally], position: int) -> list[Tally]:
    """Of one position's tallies, the exact ones, or else hints that agree over binaries on both sides."""
    exact = [tally for tally in tallies if tally.exact]
    if exact:
        return exact

    has_older_base = any(tally.probe.base.position <= position for tally in tallies)
    has_newer_base = any(tally.probe.base.position > position for tally in tallies)
    agree = all(tally.clean == tallies[0].clean for tally in tallies)
    if has_older_base and has_newer_base and agree:
        return tallies
    return []
