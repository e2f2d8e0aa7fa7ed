"""Ends that name a commit in each of two repositories."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bisect_tool.analysis.pins.descent import name_inner_commit
from bisect_tool.analysis.pins.lines import Inner, Point, crossed
from bisect_tool.analysis.pins.locate import pins_at
from bisect_tool.analysis.results import result_of
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.loop import Loop
from bisect_tool.engine.session import OutOfTimeError, Session
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.history.refs import Refs
from bisect_tool.history.repository import Repository
from bisect_tool.model import Result
from bisect_tool.plan.cases import PreparedCase
from bisect_tool.plan.search_plan import SearchPlan


@contextmanager
def _inner_line(session: Session, outer: SearchPlan) -> Iterator[Inner]:
    request, repository = session.request, session.workshop.repository
    names = sorted(request.bad.keys() - {""})
    if len(names) > 1 or not repository or outer.space.walk_back:
        raise InputError("ends for a pinned repository need one such repository, --good for both, and no --wheels-only")
    pins = pins_at(repository, outer.line.revisions[-1].commit, request.project.pinned, request.repos)
    pin = next((pin for pin in pins if pin.name == names[0]), None)
    if not pin:
        raise InputError(
            f"{request.project.name} pins no {names[0]}; it pins {', '.join(p.name for p in pins) or 'nothing'}"
        )
    with Repository.open(pin.location, session.workshop.cache) as pinned:
        ends = [Refs(pinned, None).resolve(refs[pin.name]) for refs in (request.good, request.bad)]
        if request.published_only and not all(map(pinned.is_published, ends)):
            raise InputError(f"an end is on no branch or tag of {pin.name}")
        if ends[0] == ends[1] and not outer.line.steps:
            raise InputError("--good and --bad are the same commits; give two different ends")
        yield Inner.between(pin, pinned, *ends)


def _in_step_with_time(outer: SearchPlan, inner: Inner) -> list[Point]:
    """Each commit beside the other repository's of the same moment: those were made to build together."""
    sides = [[(time, side) for time in line.times[1:]] for side, line in enumerate((outer.line, inner.survey.line))]
    points = [(0, 0)]
    for _, side in heapq.merge(*sides, reverse=outer.space.seeks_fix):
        points.append((points[-1][0] + 1 - side, points[-1][1] + side))
    return points


def _routes(session: Session, outer: SearchPlan, inner: Inner, subject: PreparedCase) -> Iterator[SearchPlan]:
    """Through a corner, one build tells which repository is responsible. But old and new may not build together."""
    repository, last = session.workshop.repository, outer.space.last
    assert repository is not None
    outer_first = [(place, 0) for place in range(last)] + [(last, place) for place in range(inner.last + 1)]
    inner_first = [(0, place) for place in range(inner.last)] + [(place, inner.last) for place in range(last + 1)]
    for points, corner in ((outer_first, last), (inner_first, inner.last)) if last and inner.last else ():
        course = crossed(repository, outer, inner, points)
        wheels = [base for base in course.wheels if base.key == course.line.keys[corner] and not base.hint_only]
        base = wheels[0] if wheels else course.space.build_for(corner)
        if wheels or session.may_build or base.id in session.built:
            with suppress(OutOfTimeError, CannotRunError):
                if (
                    session.probe_once(subject, course, course.line.revisions[corner], base, "").outcome.verdict
                    != "skip"
                ):
                    yield course
                    break
    yield crossed(repository, outer, inner, _in_step_with_time(outer, inner))


def hunt_across(session: Session, outer: SearchPlan, subject: PreparedCase, out: Path) -> tuple[CaseSearch, Result]:
    with _inner_line(session, outer) as inner:
        tried = []
        for course in _routes(session, outer, inner, subject):
            hunt = CaseSearch(session, course, subject)
            Loop(session, [hunt]).run()
            tried.append(hunt)
            if not hunt.conclusion or hunt.conclusion.status != "range":
                break
        hunt = min(reversed(tried), key=lambda one: len(one.conclusion.suspects) if one.conclusion else 0)
        result, edge = result_of(hunt, out), hunt.conclusion and hunt.conclusion.edge
        if result.status == "range":
            theirs = {step.commit for step in inner.survey.line.steps} & set(result.suspects)
            result.repo = inner.pin.name if len(theirs) == len(result.suspects) else result.repo
            result.notes.append(
                f"{len(theirs)} of the {len(result.suspects)} suspects are commits of {inner.pin.name}."
            )
        return hunt, name_inner_commit(result, hunt, inner) if edge and hunt.course.step(edge).repo else result
