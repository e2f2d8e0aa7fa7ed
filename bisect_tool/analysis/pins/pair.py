"""Ends that name a commit in each of two repositories."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_tool.analysis.results import Results
from bisect_tool.cache import Cache
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.engine import Engine
from bisect_tool.engine.limits import OutOfTimeError
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.history.refs import Refs
from bisect_tool.history.repository import Repository
from bisect_tool.model import BisectResult
from bisect_tool.plan.cases import PreparedCase
from bisect_tool.plan.pin_axis import PinnedRange, Point, plan_through
from bisect_tool.plan.pins import Pin, pin_named
from bisect_tool.plan.request import Request
from bisect_tool.plan.search_plan import SearchPlan


@dataclass(frozen=True)
class TwoRepositories:
    request: Request
    repository: Repository
    cache: Cache
    engine: Engine
    results: Results

    def search(self, outer: SearchPlan, case: PreparedCase, out: Path) -> tuple[CaseSearch, BisectResult]:
        with self._pinned_range(outer) as inner:
            tried = []
            for plan in self._routes(outer, inner, case):
                [search] = self.engine.search(plan, [case])
                tried.append(search)
                if not search.conclusion or search.conclusion.status != "range":
                    break
            best = min(reversed(tried), key=_suspects_left)
            result = self.results.of(best, out)
        if result.status == "range":
            result = _with_whose_suspects(result, inner)
        return best, result

    @contextmanager
    def _pinned_range(self, outer: SearchPlan) -> Iterator[PinnedRange]:
        pin = self._pin(outer)
        with Repository.open(pin.location, self.cache) as pinned:
            refs = Refs(pinned, None)
            good = refs.resolve(self.request.good[pin.name])
            bad = refs.resolve(self.request.bad[pin.name])
            if self.request.published_only and not (pinned.is_published(good) and pinned.is_published(bad)):
                raise InputError(f"an end is on no branch or tag of {pin.name}")
            if good == bad and not outer.line.steps:
                raise InputError("--good and --bad are the same commits; give two different ends")
            yield PinnedRange.between(pin, pinned, good, bad)

    def _pin(self, outer: SearchPlan) -> Pin:
        name, *more = self.request.pinned_ends
        if more or outer.space.walk_back:
            raise InputError(
                "ends for a pinned repository need one such repository, --good for both, and no --wheels-only"
            )
        request = self.request
        return pin_named(name, self.repository, outer.line.revisions[-1].commit, request.project, request.repos)

    def _routes(self, outer: SearchPlan, inner: PinnedRange, case: PreparedCase) -> Iterator[SearchPlan]:
        """The ways from the good pair to the bad pair, best first."""
        if through_a_corner := self._through_a_corner(outer, inner, case):
            yield through_a_corner
        yield plan_through(self.repository, outer, inner, _in_step_with_time(outer, inner))

    def _through_a_corner(self, outer: SearchPlan, inner: PinnedRange, case: PreparedCase) -> SearchPlan | None:
        """One repository moves all the way first, so one build tells which it is. But old and new may not build."""
        last = outer.space.last
        if not last or not inner.last:
            return None
        outer_first = [Point(position, 0) for position in range(last)]
        outer_first += [Point(last, position) for position in range(inner.last + 1)]
        inner_first = [Point(0, position) for position in range(inner.last)]
        inner_first += [Point(position, inner.last) for position in range(last + 1)]
        for points, corner in ((outer_first, last), (inner_first, inner.last)):
            plan = plan_through(self.repository, outer, inner, points)
            if self._can_be_tested(plan, corner, case):
                return plan
        return None

    def _can_be_tested(self, plan: SearchPlan, position: int, case: PreparedCase) -> bool:
        wheels = (base for base in plan.exact_wheels if base.key == plan.line.keys[position])
        base = next(wheels, plan.space.build_for(position))
        if not self.engine.can_have(base):
            return False
        revision = plan.line.revisions[position]
        try:
            seen = self.engine.probe(
                ProbeSpec(case, self.engine.key_of(case), revision, base, plan.source(base, revision))
            )
        except (OutOfTimeError, CannotRunError):
            return False
        return seen.outcome.verdict != "skip"


def _in_step_with_time(outer: SearchPlan, inner: PinnedRange) -> list[Point]:
    """Each commit beside the other repository's of the same moment: those were made to build together."""
    outer_steps = [(time, Point(1, 0)) for time in outer.line.times[1:]]
    inner_steps = [(time, Point(0, 1)) for time in inner.line.times[1:]]
    # At the same moment, the project goes first on the way forward, and last on the way back.
    in_order = heapq.merge(
        outer_steps, inner_steps, key=lambda step: (step[0], step[1].inner), reverse=outer.space.seeks_fix
    )
    points = [Point(0, 0)]
    for _, step in in_order:
        points.append(Point(points[-1].outer + step.outer, points[-1].inner + step.inner))
    return points


def _suspects_left(search: CaseSearch) -> int:
    if not search.conclusion:
        return 0
    return len(search.conclusion.suspects)


def _with_whose_suspects(result: BisectResult, inner: PinnedRange) -> BisectResult:
    name = inner.pin.name
    theirs = {step.commit for step in inner.line.steps} & set(result.suspects)
    if len(theirs) == len(result.suspects):
        result = replace(result, repo=name)
    return result.with_notes(f"{len(theirs)} of the {len(result.suspects)} suspects are commits of {name}.")
