"""Looking for a stretch after the suspect that passes: there the failure was fixed, and later it was brought back."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, TypeVar

from bisect_tool.model.purpose import Purpose, Question
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.judge import SEEN_TO_PASS, Judge
from bisect_tool.search.problem import Probe
from bisect_tool.search.tally import Tally

# These limits bound the cost of the look. Their values were tuned on simulated histories.
# How many of the wheels after the oldest failure are checked.
LATER_WHEELS = 5
# How many of the other commits on the suspect's lines are checked on both sides.
RELATED_COMMITS = 6
# Each native commit on the suspect's lines costs a build, and lines that change all the time say little.
NATIVE_CHANGES = 3
# The odds at which a place after a fix is taken to pass. To name a fix blames nobody, so they can be lax.
FIX_LASTED = 0.15

T = TypeVar("T")


class Place(NamedTuple):
    """A position that should have the failure."""

    position: int
    # Native files are in question, so an overlay on other binaries cannot tell.
    needs_exact: bool


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items: the middle one of each of so many equal parts."""
    if len(items) <= count:
        return list(items)
    return [items[(2 * part + 1) * len(items) // (2 * count)] for part in range(count)]


def check_later_wheels(judge: Judge, first: int) -> Probe | None:
    """The next probe towards seeing that a few later wheels fail too. `first` is the start of the span."""
    evidence = judge.evidence
    if evidence.space.seeks_fix or evidence.space.prebuilt:
        return None
    start = judge.first_bad(tally for tally in evidence.exact if tally.position >= first)
    wheels = [base for base in evidence.exact_wheels if start < base.position < evidence.space.last]
    for wheel in reversed(spread(wheels, LATER_WHEELS)):
        tally = evidence[Probe(wheel.position, wheel)]
        if judge.is_unsettled(tally):
            return tally.probe
    return None


def check_wheels_after_reverts(judge: Judge, edges: Sequence[int]) -> Probe | None:
    """The next probe towards seeing that the first wheel after each of these edges' reverts still fails."""
    evidence = judge.evidence
    for revert in filter(None, map(evidence.space.reverted_by, edges)):
        wheel = next((base for base in evidence.exact_wheels if revert <= base.position < evidence.space.last), None)
        if wheel and judge.is_unsettled(evidence[Probe(wheel.position, wheel)]):
            return Probe(wheel.position, wheel)
    return None


def check_place(judge: Judge, place: Place) -> Probe | None:
    """The next probe towards seeing whether a place has the failure."""
    evidence = judge.evidence
    if not place.needs_exact and not evidence.exact_probes(place.position):
        hints = [evidence[probe] for probe in evidence.hints(place.position)]
        for hint in sorted(hints, key=lambda tally: tally.runs):
            if judge.is_unsettled(hint):
                return hint.probe
        if hints_show_the_failure(judge, hints):
            return None

    probe = evidence.trusted_probe(place.position)
    if probe and judge.is_unsettled(evidence[probe]):
        return probe
    return None


def hints_show_the_failure(judge: Judge, hints: list[Tally]) -> bool:
    # One base alone may be skewed, and newer binaries may fail for a native reason of their own.
    older = [hint for hint in hints if hint.probe.base.position <= hint.position]
    newer = [hint for hint in hints if hint.probe.base.position > hint.position]
    if not older or not newer:
        return False
    return any(map(judge.looks_bad, older)) and not any(map(judge.looks_good, hints))


def _later_on_same_lines(evidence: Evidence, edge: int) -> list[int]:
    return [other for other in evidence.space.same_lines(edge) if other > edge]


def latest_on_its_lines(evidence: Evidence, edge: int) -> list[int]:
    """Returns the later edges that change an edge's lines, as many as are worth reverting, the latest first."""
    later = _later_on_same_lines(evidence, edge)
    python = [other for other in later if not evidence.is_native(other)]
    native = [other for other in later if evidence.is_native(other)]
    return sorted(python[-RELATED_COMMITS:] + native[-NATIVE_CHANGES:], reverse=True)


def _places_to_try(evidence: Evidence, edge: int) -> list[Place]:
    """The places around the later commits on the suspect's lines, those that may need a build last."""
    later = _later_on_same_lines(evidence, edge)
    python = [other for other in later if not evidence.is_native(other)]

    places = []
    revert = evidence.space.reverted_by(edge)
    # In one part of a slowdown's range, the revert may lie in another.
    if revert and revert <= evidence.space.last:
        places.append(Place(revert, needs_exact=evidence.is_native(revert)))
    for other in reversed(python[-RELATED_COMMITS:]):
        places.append(Place(other - 1, needs_exact=False))
        places.append(Place(other, needs_exact=False))
    if python:
        places.append(Place(python[0], needs_exact=False))
    for position in _positions_to_build(evidence, later):
        places.append(Place(position, needs_exact=True))
    return [place for place in places if edge < place.position < evidence.space.last]


def _positions_to_build(evidence: Evidence, later: list[int]) -> list[int]:
    """Of the later commits on the suspect's lines, those that are worth an exact probe."""
    native = [other for other in later if evidence.is_native(other)]
    if len(later) > 1:
        # From the last of several changes on, the lines are as at the bad end, which is known to fail.
        native = [position for position in native if position != later[-1]]
    positions = spread(native, NATIVE_CHANGES)

    # A fix in Python that a native commit takes back may not show over newer binaries, which have that commit.
    python_fixes = [
        fix for fix, reland in pairwise(later) if not evidence.is_native(fix) and evidence.is_native(reland)
    ]
    return positions + python_fixes[-1:]


def check_same_lines(judge: Judge, edges: Sequence[int]) -> Probe | None:
    """The next probe towards seeing whether later commits on these suspects' lines took the failure away again."""
    for edge in edges:
        for place in _places_to_try(judge.evidence, edge):
            if probe := check_place(judge, place):
                return probe
    return None


def possible_relands(judge: Judge, edge: int) -> list[int]:
    """Later commits on the suspect's lines before which the failure could not be seen to persist."""
    evidence = judge.evidence
    # Of two places at one position the later counts, which is the one that needs an exact probe.
    tried = {place.position: place for place in _places_to_try(evidence, edge)}
    relands = []
    for fix, reland in pairwise(_later_on_same_lines(evidence, edge)):
        if fix in tried and not _is_seen_to_persist(judge, tried[fix], reland):
            relands.append(reland)
    return relands


def _is_seen_to_persist(judge: Judge, fix: Place, reland: int) -> bool:
    """Whether the failure has shown between a commit that may have fixed it and one that may have brought it back."""
    between = [tally for tally in judge.evidence.tallies if fix.position <= tally.position < reland]
    if any(tally.exact and judge.looks_bad(tally) for tally in between):
        return True
    if fix.needs_exact:
        return False
    # Hints serve only where nothing disputes them.
    return any(map(judge.looks_bad, between)) and not any(map(judge.looks_good, between))


def _earlier_on_same_lines(evidence: Evidence, edge: int) -> list[int]:
    return [other for other in evidence.space.same_lines(edge) if other < edge]


def check_that_the_fix_lasted(judge: Judge, edge: int) -> Probe | None:
    """Both sides of the newer commits on a fix's lines must pass. They have the lower positions in such a search."""
    evidence = judge.evidence
    positions = []
    for other in _earlier_on_same_lines(evidence, edge)[:RELATED_COMMITS]:
        positions += [other, other - 1]
    native = evidence.is_native(edge)
    if native:
        # Each would cost a build.
        positions = positions[-1:]

    for position in positions:
        probe = _probe_expected_to_pass(judge, Place(position, needs_exact=native))
        if probe and judge.is_unsettled(evidence[probe], passes_at=FIX_LASTED, fails_at=1 / SEEN_TO_PASS):
            return probe
    return None


def _probe_expected_to_pass(judge: Judge, place: Place) -> Probe | None:
    """One that needs no build, where that can tell. If it fails, an exact one has the last word."""
    evidence = judge.evidence
    if not place.needs_exact:
        free = evidence.free_probes(place.position)
        if free and not judge.looks_bad(evidence[free[0]]):
            return free[0]
    return evidence.trusted_probe(place.position)


def first_episode(judge: Judge, edge: int) -> Probe | int | None:
    """Where a suspect is a reland: the commit that first brought the failure. Or the probe that would tell.

    If it is one, the last two commits on its lines are the original and its revert, and the revert's parent fails.
    """
    evidence = judge.evidence
    earlier = _earlier_on_same_lines(evidence, edge)
    if len(earlier) < 2:
        return None
    original, revert = earlier[-2:]
    free = evidence.free_probes(revert - 1)
    if not free or revert <= evidence.space.first:
        return None

    tally = evidence[replace(free[0], purpose=Purpose(Question.EPISODE))]
    if not tally.runs and not tally.hidden:
        return tally.probe
    if judge.is_seen_to_fail(tally):
        return original
    return None
