"""Follows a guilty commit that moves a pin into the pinned repository, to find the guilty commit there."""

from dataclasses import replace
from typing import NamedTuple

from bisect_tool.errors import InputError
from bisect_tool.history.pinned import entry_at
from bisect_tool.history.repository import Repository
from bisect_tool.investigate.inconclusive import with_nothing_convicted
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.pins.named import Pin, pins_at
from bisect_tool.investigate.pins.range import PinnedRange, Point, range_through
from bisect_tool.investigate.search_result import Answer, SearchResult
from bisect_tool.model import BisectResult
from bisect_tool.model.result import Cause
from bisect_tool.report.words import short


class _Move(NamedTuple):
    """A pin, with the commits that it points to before and after the guilty commit."""

    pin: Pin
    old: str
    new: str


def into_pins(investigation: Investigation, answer: Answer) -> Answer:
    search = answer.search
    if not search.conclusion or search.conclusion.edge not in search.range.pin_edges:
        return answer
    request = investigation.request
    repository = investigation.planner.refs.repository
    pins = pins_at(repository, _first_bad(answer.result), request.project.pinned, request.repos)
    return _through(investigation, answer, _moves(repository, pins, answer.result, prefix=""))


def _through(investigation: Investigation, answer: Answer, moves: list[_Move]) -> Answer:
    """Searches inside each pin that the guilty commit moves, until a guilty commit is found in one of them."""
    for move in moves:
        name = move.pin.name
        investigation.tell(f"{short(answer.result.guilty)} moves {name}, so the search goes on inside that.")
        try:
            with Repository.open(move.pin.location, investigation.planner.cache) as pinned:
                inner = _range_of(move, pinned)
                inside = _search_inside(investigation, answer.search, inner)
                if inside.result.status == "found":
                    return _into_submodules(investigation, inside.saying(_via(answer.result, inside.result)), inner)
                answer = _without_a_commit(answer, inside, name)
        except InputError as error:
            advice = f"To look inside, give a clone with --repo {name}=PATH"
            answer = answer.with_notes(
                f"It moves {name} from {short(move.old)} to {short(move.new)}. {advice} ({error})."
            )
    return answer


def _search_inside(investigation: Investigation, search: SearchResult, inner: PinnedRange) -> Answer:
    assert search.conclusion and search.conclusion.edge
    edge = search.conclusion.edge
    # Hold the project at the guilty commit, and else at its parent.
    # The guilty commit may have changes that the new pin needs, and then only the parent builds with the old pin.
    for outer in (edge, edge - 1):
        points = [Point(outer, position) for position in range(inner.last + 1)]
        search_range = range_through(investigation.planner.refs.repository, search.range, inner, points)
        inside = investigation.search(search_range, search.case, search.conclusion.signature)
        has_narrowed = inside.result.status != "range" or len(inside.result.suspects) < inner.last
        if has_narrowed:
            break
    return inside


def _into_submodules(investigation: Investigation, found: Answer, inner: PinnedRange) -> Answer:
    """Goes on into any submodule that the commit found inside a pin moves in its turn."""
    pins = pins_at(inner.repository, _first_bad(found.result), {}, investigation.request.repos)
    return _through(investigation, found, _moves(inner.repository, pins, found.result, prefix=f"{inner.pin.path}/"))


def _first_bad(result: BisectResult) -> str:
    assert result.first_bad and result.first_bad.commit
    return result.first_bad.commit


def _moves(owner: Repository, pins: list[Pin], result: BisectResult, prefix: str) -> list[_Move]:
    """Returns the pins that the guilty commit moves. `prefix` is the path of `owner` inside the project."""
    assert result.last_good and result.last_good.commit
    moves = []
    for pin in pins:
        old = entry_at(owner, result.last_good.commit, pin.path).value
        new = entry_at(owner, _first_bad(result), pin.path).value
        if old and new and old != new:
            moves.append(_Move(replace(pin, path=prefix + pin.path), old, new))
    return moves


def _range_of(move: _Move, pinned: Repository) -> PinnedRange:
    ends = []
    for pinned_at in (move.old, move.new):
        sha = pinned.find(pinned_at)
        if not sha:
            raise InputError(f"{move.pin.location} lacks {short(pinned_at)}; fetch it there")
        ends.append(sha)
    return PinnedRange.between(move.pin, pinned, *ends)


def _via(outer: BisectResult, found: BisectResult) -> BisectResult:
    """Returns the result found inside a pin, with the user's ends and the project's commit that moved the pin."""
    causes: list[Cause] = []
    for cause in outer.causes:
        causes += found.causes if cause.commit == outer.commit else [cause]
    via = outer.via or outer.guilty
    return replace(found, via=via, good=outer.good, bad=outer.bad, kind=outer.kind, causes=tuple(causes))


def _without_a_commit(answer: Answer, inside: Answer, name: str) -> Answer:
    if inside.ends_misbehave:
        return answer.with_notes(f"It moves {name}, but moving only that pin does not flip the check.")
    return with_nothing_convicted(answer, inside, f"It moves {name}. No commit there is convicted:")
