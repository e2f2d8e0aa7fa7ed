"""Is the suspect what makes the bad end fail, or was it mended and something broken again?"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from bisect_tool.model import Binaries
from bisect_tool.model.purpose import Purpose, Question
from bisect_tool.search.contradictions import SETTLED, SURPRISING, chance_of_luck
from bisect_tool.search.evidence import Evidence, Tally
from bisect_tool.search.problem import Conclusion, Probe

LATER_WHEELS = 5
RELATED_COMMITS = 6
FEW_NATIVE_CHANGES = 4
BLIND_BUILDS = 3
T = TypeVar("T")


def _spread(items: Sequence[T], count: int) -> list[T]:
    if len(items) <= count:
        return list(items)
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def _first(probes: Iterable[Probe | None]) -> Probe | None:
    return next((probe for probe in probes if probe), None)


def _unsettled(evidence: Evidence, tally: Tally, luck: float = SETTLED) -> bool:
    return not tally.fails and not tally.blocked and chance_of_luck(evidence, [tally]) > luck


def _later_wheels(evidence: Evidence) -> list[Probe]:
    oldest = min((tally.position for tally in evidence.exact if tally.fails), default=evidence.space.last)
    wheels = [base for base in evidence.anchors if base.is_fetched and not base.hint_only]
    return [Probe(base.position, base) for base in wheels if oldest < base.position < evidence.space.last]


def sweep(evidence: Evidence, first: int) -> Probe | None:
    """A few of the wheels between the oldest failure and the bad end must fail too."""
    if evidence.space.seeks_fix or evidence.space.prebuilt:
        return None
    wheels = [probe for probe in _spread(_later_wheels(evidence), LATER_WHEELS) if probe.position > first]
    failing = [tally.position for tally in evidence.exact if tally.fails and tally.position >= first]
    wheels = [probe for probe in wheels if failing and probe.position > min(failing)]
    return _first(probe for probe in reversed(wheels) if _unsettled(evidence, evidence[probe]))


def _must_fail(evidence: Evidence, position: int, *, native: bool) -> Probe | None:
    """The next probe towards seeing that a position has the failure, or that it has not."""
    hints = [] if native or evidence.exact_probes(position) else [evidence[p] for p in evidence.hints(position)]
    if hints:
        if todo := _first(t.probe for t in sorted(hints, key=lambda t: t.passes) if _unsettled(evidence, t)):
            return todo
        # One base alone may be skewed, and newer binaries may fail for a native reason of their own.
        older = [tally for tally in hints if tally.probe.base.position <= position]
        if len(hints) == 2 and any(tally.fails for tally in older) and not any(tally.clean for tally in hints):
            return None
    probe = evidence.exact_probe(position)
    return probe if probe and _unsettled(evidence, evidence[probe]) else None


def _must_pass(evidence: Evidence, position: int, *, native: bool) -> Probe | None:
    probes = [] if native else evidence.free_probes(position)
    probe = probes[0] if probes and not evidence[probes[0]].fails else evidence.exact_probe(position)
    return probe if probe and _unsettled(evidence, evidence[probe], SURPRISING) else None


def _undone(evidence: Evidence, edge: int, position: int) -> Tally | None:
    probes = evidence.free_probes(position)
    if evidence.space.native[edge - 1]:
        keys = evidence.space.keys
        key = f"{keys[position]}-{keys[edge]}-{keys[edge - 1]}"
        probes = [] if key in evidence.state.unbuildable else [Probe(position, Binaries.build(key, position))]
    return evidence[replace(probes[0], purpose=Purpose(Question.UNDO, edge))] if probes else None


def _second_cause(evidence: Evidence, edge: int) -> Probe | None:
    """With the suspect undone the bad end still fails: find where that starts, and look for a gap there."""
    space = evidence.space
    low, high = edge, space.last
    while high - low > 1 and not space.native[edge - 1]:
        tally = _undone(evidence, edge, (low + high) // 2)
        if tally and _unsettled(evidence, tally, SURPRISING):
            return tally.probe
        low, high = (low, (low + high) // 2) if tally and tally.fails else ((low + high) // 2, high)
    sides = [None if space.native[edge - 1] else _undone(evidence, edge, place) for place in (low, high)]
    if sides[0] and sides[1] and sides[0].probe.base == sides[1].probe.base:
        return _first(_must_fail(evidence, place, native=False) for place in (low, high) if place > edge)
    # It starts with other binaries, so it is native. Builds of this audit must not move the places that it tries.
    wheels = [base.position for base in evidence.anchors if base.is_fetched and not base.hint_only]
    start = max([edge, *(place for place in wheels if place <= low)])
    end = min([space.last, *(place for place in wheels if place >= high)])
    return _first(_must_fail(evidence, place, native=True) for place in _spread(range(start + 1, end), BLIND_BUILDS))


def _places_to_try(evidence: Evidence, edge: int) -> list[tuple[int, bool]]:
    """Around the later commits on the suspect's lines, each with whether it needs a build to be seen."""
    space = evidence.space
    later = [other for other in space.same_lines(edge) if other > edge]
    native = [other for other in later if space.native[other - 1]]
    python = [other for other in later if not space.native[other - 1]]
    places = [(place, False) for other in reversed(python[-RELATED_COMMITS:]) for place in (other - 1, other)]
    places += [(other, False) for other in python[:1]]
    # Each of these costs a build, and lines that change all the time say little.
    places += [(other, True) for other in native[:1] + (native[-2:] if len(native) <= FEW_NATIVE_CHANGES else [])]
    places = [(place, built) for place, built in places if not built or place in later[:-1] or len(later) == 1]
    places += [(mend, True) for mend, reland in pairwise(later) if mend in python and reland in native][-1:]
    return [(place, built) for place, built in places if edge < place < space.last]


def mended_later(evidence: Evidence, edges: Sequence[int], first: int) -> Probe | None:
    """The next probe towards seeing whether the failure that these suspects began went away again."""
    places = (place for edge in edges for place in _places_to_try(evidence, edge))
    return sweep(evidence, first) or _first(_must_fail(evidence, place, native=built) for place, built in places)


def possible_relands(evidence: Evidence, edge: int) -> list[int]:
    """Later commits on the suspect's lines before which the failure could not be seen to persist."""
    later = [other for other in evidence.space.same_lines(edge) if other > edge]
    tried, hidden = dict(_places_to_try(evidence, edge)), []
    for mend, reland in pairwise(later):
        between = [tally for tally in evidence.tallies if mend <= tally.position < reland]
        seen = [tally for tally in between if tally.exact or not tried.get(mend, False)]
        disputed = any(tally.clean for tally in seen) and not any(tally.fails and tally.exact for tally in seen)
        if mend in tried and (disputed or not any(tally.fails for tally in seen)):
            hidden.append(reland)
    return hidden


def audit(evidence: Evidence, found: Conclusion, first: int) -> Probe | Conclusion:
    space, edge = evidence.space, found.edge
    assert edge is not None
    native, earlier = space.native[edge - 1], [other for other in space.same_lines(edge) if other < edge]
    if space.seeks_fix:
        places = [place for other in earlier[:RELATED_COMMITS] for place in (other, other - 1)]
        return (
            _first(_must_pass(evidence, place, native=native) for place in (places[-1:] if native else places)) or found
        )

    if probe := mended_later(evidence, [edge], first):
        return probe
    if relands := possible_relands(evidence, edge):
        note = "The first suspect breaks it, but later commits that cannot be tested may have mended it in between."
        return Conclusion("range", suspects=(edge, *relands), notes=(note,))
    # Undoing native code costs a build, so it is done only where no later wheel could show a gap.
    if edge < space.last and space.can_undo(edge) and not (native and _later_wheels(evidence)):
        undone = _undone(evidence, edge, space.last)
        if undone and _unsettled(evidence, undone, SURPRISING):
            return undone.probe
        if undone and undone.fails and (probe := _second_cause(evidence, edge)):
            return probe
        if undone and undone.decisive:
            found = replace(found, undo_passes=undone.clean)
    return found if found.episode is not None else _with_earlier_episode(evidence, found, earlier)


def _with_earlier_episode(evidence: Evidence, found: Conclusion, earlier: Sequence[int]) -> Probe | Conclusion:
    """A reland found directly: the commit before the one that undid it should show the first episode."""
    for probe in evidence.free_probes(earlier[-1] - 1)[:1] if len(earlier) > 1 else []:
        tally = evidence[replace(probe, purpose=Purpose(Question.EPISODE))]
        if not tally.decisive and not tally.hidden:
            return tally.probe
        if tally.fails:
            return replace(found, episode=earlier[-2])
    return found
