"""Looking for a stretch after the suspect that passes: there the failure was fixed, and later it was brought back."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

from bisect_tool.search.contradictions import SETTLED, chance_of_luck
from bisect_tool.search.evidence import Evidence, Tally
from bisect_tool.search.problem import Probe

# These limits bound the cost of the look. Their values were tuned on simulated histories.
# How many of the wheels after the oldest failure are checked.
LATER_WHEELS = 5
# How many of the other commits on the suspect's lines are checked on both sides.
RELATED_COMMITS = 6
# Each native commit on the suspect's lines costs a build, and lines that change all the time say little. So the first
# is built, and the last few only where there are few in all.
FEW_NATIVE_CHANGES = 4
LAST_NATIVE_CHANGES = 2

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


def is_unsettled(evidence: Evidence, tally: Tally, luck: float = SETTLED) -> bool:
    """Whether a probe needs another run: it has not failed, and the chance that this is luck is above `luck`."""
    if tally.fails or tally.blocked:
        return False
    return chance_of_luck(evidence, [tally]) > luck


def later_wheels(evidence: Evidence) -> list[Probe]:
    """The wheels between the oldest failure and the bad end."""
    wheels = [base for base in evidence.exact_wheels if evidence.oldest_failure < base.position < evidence.space.last]
    return [Probe(wheel.position, wheel) for wheel in wheels]


def check_later_wheels(evidence: Evidence, first: int) -> Probe | None:
    """The next probe towards seeing that a few later wheels fail too. `first` is the start of the span."""
    if evidence.space.seeks_fix or evidence.space.prebuilt:
        return None
    failing = [tally.position for tally in evidence.exact if tally.fails and tally.position >= first]
    if not failing:
        return None

    for probe in reversed(spread(later_wheels(evidence), LATER_WHEELS)):
        if probe.position > min(failing) and is_unsettled(evidence, evidence[probe]):
            return probe
    return None


def check_places(evidence: Evidence, places: Iterable[Place]) -> Probe | None:
    """The next probe towards seeing whether each of these places has the failure."""
    for place in places:
        if probe := _check_place(evidence, place):
            return probe
    return None


def _check_place(evidence: Evidence, place: Place) -> Probe | None:
    if not place.needs_exact and not evidence.exact_probes(place.position):
        hints = [evidence[probe] for probe in evidence.hints(place.position)]
        for hint in sorted(hints, key=lambda tally: tally.passes):
            if is_unsettled(evidence, hint):
                return hint.probe
        if _hints_show_the_failure(hints):
            return None

    probe = evidence.exact_probe(place.position)
    if probe and is_unsettled(evidence, evidence[probe]):
        return probe
    return None


def _hints_show_the_failure(hints: list[Tally]) -> bool:
    # One base alone may be skewed, and newer binaries may fail for a native reason of their own.
    older = [hint for hint in hints if hint.probe.base.position <= hint.position]
    newer = [hint for hint in hints if hint.probe.base.position > hint.position]
    if not older or not newer:
        return False
    return any(hint.fails for hint in older) and not any(hint.clean for hint in hints)


def _later_on_same_lines(evidence: Evidence, edge: int) -> list[int]:
    return [other for other in evidence.space.same_lines(edge) if other > edge]


def _places_to_try(evidence: Evidence, edge: int) -> list[Place]:
    """The places around the later commits on the suspect's lines, those that may need a build last."""
    later = _later_on_same_lines(evidence, edge)
    python = [other for other in later if not evidence.is_native(other)]

    places = []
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
    positions = native[:1]
    if len(native) <= FEW_NATIVE_CHANGES:
        positions += native[-LAST_NATIVE_CHANGES:]
    if len(later) > 1:
        # From the last of several changes on, the lines are as at the bad end, which is known to fail.
        positions = [position for position in positions if position != later[-1]]

    # A fix in Python that a native commit takes back may not show over newer binaries, which have that commit.
    python_fixes = [
        fix for fix, reland in pairwise(later) if not evidence.is_native(fix) and evidence.is_native(reland)
    ]
    return positions + python_fixes[-1:]


def check_for_later_fix(evidence: Evidence, edges: Sequence[int], first: int) -> Probe | None:
    """The next probe towards seeing whether the failure that these suspects began went away again."""
    if probe := check_later_wheels(evidence, first):
        return probe
    for edge in edges:
        if probe := check_places(evidence, _places_to_try(evidence, edge)):
            return probe
    return None


def possible_relands(evidence: Evidence, edge: int) -> list[int]:
    """Later commits on the suspect's lines before which the failure could not be seen to persist."""
    # Of two places at one position the later counts, which is the one that needs an exact probe.
    tried = {place.position: place for place in _places_to_try(evidence, edge)}
    relands = []
    for fix, reland in pairwise(_later_on_same_lines(evidence, edge)):
        if fix in tried and not _is_seen_to_persist(evidence, tried[fix], reland):
            relands.append(reland)
    return relands


def _is_seen_to_persist(evidence: Evidence, fix: Place, reland: int) -> bool:
    """Whether the failure has shown between a commit that may have fixed it and one that may have brought it back."""
    between = [tally for tally in evidence.tallies if fix.position <= tally.position < reland]
    if any(tally.fails and tally.exact for tally in between):
        return True
    if fix.needs_exact:
        return False
    # Hints serve only where nothing disputes them.
    return any(tally.fails for tally in between) and not any(tally.clean for tally in between)
