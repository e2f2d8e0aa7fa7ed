"""Searches between ends that each name a commit of the project and a commit of a pinned repository."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from bisect_tool.engine.limits import OutOfTimeError
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.engine.range import Range
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.history.repository import Repository
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.pins.named import pin_named
from bisect_tool.investigate.pins.range import PinnedRange, Point, range_through
from bisect_tool.investigate.planner import Planner
from bisect_tool.investigate.search_result import Answer, SearchResult
from bisect_tool.model import BisectResult


def search_two_repositories(investigation: Investigation, outer: Range, case: PreparedCase) -> Answer:
    with _pinned_range(investigation.planner, outer) as inner:
        tried = []
        for search_range in _routes(investigation, outer, inner, case):
            tried.append(investigation.search(search_range, case))
            if tried[-1].result.status != "range":
                break
    best = min(reversed(tried), key=lambda answer: _suspects_left(answer.search))
    if best.result.status == "range":
        return best.saying(_with_whose_suspects(best.result, inner))
    return best


@contextmanager
def _pinned_range(planner: Planner, outer: Range) -> Iterator[PinnedRange]:
    request = planner.request
    name, *more = request.pinned_ends
    if more or outer.space.walk_back:
        raise InputError("ends for a pinned repository need one such repository, --good for both, and no --wheels-only")
    pin = pin_named(name, planner.refs.repository, outer.line.revisions[-1].commit, request.project, request.repos)
    with Repository.open(pin.location, planner.cache) as pinned:
        good, bad = (planner.resolve_pinned(pinned, name, ends) for ends in (request.good, request.bad))
        if good == bad and not outer.line.steps:
            raise InputError("--good and --bad are the same commits; give two different ends")
        yield PinnedRange.between(pin, pinned, good, bad)


def _routes(investigation: Investigation, outer: Range, inner: PinnedRange, case: PreparedCase) -> Iterator[Range]:
    """Yields the ranges that lead from the good pair of commits to the bad pair, best first."""
    if through_a_corner := _through_a_corner(investigation, outer, inner, case):
        yield through_a_corner
    yield range_through(investigation.planner.refs.repository, outer, inner, _in_step_with_time(outer, inner))


def _through_a_corner(
    investigation: Investigation, outer: Range, inner: PinnedRange, case: PreparedCase
) -> Range | None:
    """Returns a range in which one repository moves all the way before the other starts.

    One build, at the turn, then tells which repository is guilty. Returns None if neither turn can be tested, since one
    repository's old code may not build with the other's new code.
    """
    last = outer.space.last
    if not last or not inner.last:
        return None
    outer_first = [Point(position, 0) for position in range(last)]
    outer_first += [Point(last, position) for position in range(inner.last + 1)]
    inner_first = [Point(0, position) for position in range(inner.last)]
    inner_first += [Point(position, inner.last) for position in range(last + 1)]
    for points, corner in ((outer_first, last), (inner_first, inner.last)):
        search_range = range_through(investigation.planner.refs.repository, outer, inner, points)
        if _can_be_tested(investigation, search_range, corner, case):
            return search_range
    return None


def _can_be_tested(investigation: Investigation, search_range: Range, position: int, case: PreparedCase) -> bool:
    wheels = (base for base in search_range.exact_wheels if base.key == search_range.line.keys[position])
    base = next(wheels, search_range.space.build_for(position))
    if not investigation.engine.can_have(base):
        return False
    revision = search_range.line.revisions[position]
    try:
        seen = investigation.probe(
            ProbeSpec(case, investigation.engine.key_of(case), revision, base, search_range.source(base, revision))
        )
    except (OutOfTimeError, CannotRunError):
        return False
    return seen.outcome.verdict != "skip"


def _in_step_with_time(outer: Range, inner: PinnedRange) -> list[Point]:
    """Interleaves both repositories' commits by time, since commits of the same moment were made to build together."""
    outer_steps = [(time, Point(1, 0)) for time in outer.line.times[1:]]
    inner_steps = [(time, Point(0, 1)) for time in inner.line.times[1:]]
    # In a tie, the project moves first when going forward in time, and last when going back.
    in_order = heapq.merge(
        outer_steps, inner_steps, key=lambda step: (step[0], step[1].inner), reverse=outer.space.seeks_fix
    )
    points = [Point(0, 0)]
    for _, step in in_order:
        points.append(Point(points[-1].outer + step.outer, points[-1].inner + step.inner))
    return points


def _suspects_left(search: SearchResult) -> int:
    if not search.conclusion:
        return 0
    return len(search.conclusion.suspects)


def _with_whose_suspects(result: BisectResult, inner: PinnedRange) -> BisectResult:
    name = inner.pin.name
    theirs = {step.commit for step in inner.line.steps} & set(result.suspects)
    if len(theirs) == len(result.suspects):
        result = replace(result, repo=name)
    return result.with_notes(f"{len(theirs)} of the {len(result.suspects)} suspects are commits of {name}.")
