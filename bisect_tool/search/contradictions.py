"""Passes where failures were expected: a flaky check, a mended stretch, or wheels unlike their sources."""

from dataclasses import dataclass
from itertools import groupby

from bisect_tool.search import rates
from bisect_tool.search.evidence import Evidence, Tally
from bisect_tool.search.problem import Conclusion, Probe

SURPRISING = 0.15
SETTLED = 0.001


@dataclass(frozen=True)
class Span:
    """The part of the line that holds the cause. `episode` is a failing position of a trouble outside it."""

    first: int
    last: int
    episode: int | None = None


def wheels_against_builds(evidence: Evidence) -> Probe | Conclusion | None:
    for failing in (tally for tally in evidence.exact if tally.fails):
        for passing in evidence.exact:
            first, second = failing.probe.base, passing.probe.base
            if first.key != second.key or first.toolchain == second.toolchain:
                continue
            if not passing.clean or passing.position < failing.position:
                continue
            same_commit = evidence[Probe(failing.position, second)]
            if same_commit.fails or same_commit.blocked:
                continue
            if failing.fails < 2:
                return failing.probe
            if chance_of_luck(evidence, [same_commit]) > SETTLED:
                return same_commit.probe
            return Conclusion("outside_source", pairs=((same_commit.probe, failing.probe),))
    return None


def chance_of_luck(evidence: Evidence, clean: list[Tally]) -> float:
    """How likely these probes were to pass every time if they have the failure."""
    failing = [tally for tally in evidence.tallies if tally.fails]
    passes = sum(tally.passes for tally in failing)
    if passes:  # known to be flaky, so other clean probes after a failure were probably lucky too
        oldest = min((tally.position for tally in failing if tally.exact), default=evidence.space.last)
        others = [t for t in evidence.exact if t.clean and t.position > oldest and t not in clean]
        passes += sum(tally.passes for tally in others)
    return rates.chance_of_passing(
        sum(tally.passes for tally in clean),
        fails=sum(tally.fails for tally in failing),
        passes=passes,
        steady=evidence.goal.measure.is_noisy,
    )


def _reliable(evidence: Evidence) -> list[list[Tally]]:
    """Per position, the exact tallies, or else hints that agree over binaries on both sides."""
    spots = []
    for position, group in groupby((t for t in evidence.tallies if t.decisive), key=lambda t: t.position):
        tallies = list(group)
        sides = {tally.probe.base.position > position for tally in tallies}
        if exact := [tally for tally in tallies if tally.exact]:
            spots.append(exact)
        elif len(sides) == 2 and len({tally.clean for tally in tallies}) == 1:
            spots.append(tallies)
    return spots


def live_span(evidence: Evidence) -> Span | Probe:
    """Where the failure came and went, the span after its last absence; for a fix, the span of the one that lasted."""
    last = evidence.space.last
    stretches = [
        (clean, [tally for spot in spots for tally in spot])
        for clean, spots in groupby(_reliable(evidence), key=lambda spot: all(tally.clean for tally in spot))
    ]
    gaps = [index for index, (clean, _) in enumerate(stretches) if clean and index > 0]
    for index in gaps if evidence.space.seeks_fix else reversed(gaps):
        failing, clean = stretches[index - 1][1], stretches[index][1]
        luck = chance_of_luck(evidence, clean)
        if luck <= SETTLED and evidence.space.seeks_fix:
            return Span(0, failing[-1].position, last)
        if luck <= SETTLED:
            return Span(clean[0].position, last, failing[0].position)
        at_hand = [tally for tally in clean if not evidence.needs_build(tally.probe) and not tally.blocked]
        if luck <= SURPRISING and at_hand:
            return min(at_hand, key=lambda tally: (not tally.exact, tally.passes)).probe
    return Span(0, last)
