"""Follows a guilty commit that moves a pin into the pinned repository, to find the guilty commit there."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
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
    # The later edges that move the pin on, each with the commit that it moves the pin to, if those are suspects too.
    later: Mapping[int, str] = MappingProxyType({})


def into_pins(investigation: Investigation, answer: Answer) -> Answer:
    search = answer.search
    if not search.conclusion or search.conclusion.edge not in search.range.pin_edges:
        return answer
    request = investigation.request
    repository = investigation.planner.refs.repository
    pins = pins_at(repository, _first_bad(answer.result), request.project.pinned, request.repos)
    moves = _moves(repository, pins, answer.result, prefix="")
    # Reverting a move of a pin takes its later moves back too, and one of those may have swapped the bug for another.
    if not search.conclusion.has_the_same_fingerprint and not search.range.space.seeks_fix:
        moves = [move._replace(later=_later_moves(repository, search, move)) for move in moves]
    return _through(investigation, answer, moves)


def _later_moves(repository: Repository, search: SearchResult, move: _Move) -> dict[int, str]:
    assert search.conclusion and search.conclusion.edge
    moves = {}
    pinned_at = move.new
    for edge in search.range.pin_edges:
        if edge > search.conclusion.edge:
            value = entry_at(repository, search.range.line.revisions[edge].commit, move.pin.path).value
            if value and value != pinned_at:
                moves[edge] = pinned_at = value
    return moves


def _through(investigation: Investigation, answer: Answer, moves: list[_Move]) -> Answer:
    """Searches inside each pin that the guilty commit moves, until a guilty commit is found in one of them."""
    for move in moves:
        name = move.pin.name
        investigation.tell(f"{short(answer.result.guilty)} moves {name}, so the search goes on inside that.")
        try:
            with Repository.open(move.pin.location, investigation.planner.cache) as pinned:
                inside, inner = _search_inside(investigation, answer.search, move, pinned)
                if inside.result.status == "found":
                    via = _bringing(inside.result, answer, move, pinned)
                    return _into_submodules(
                        investigation, inside.saying(_via(answer.result, inside.result, via)), inner
                    )
                answer = _without_a_commit(answer, inside, name)
        except InputError as error:
            advice = f"To look inside, give a clone with --repo {name}=PATH"
            answer = answer.with_notes(
                f"It moves {name} from {short(move.old)} to {short(move.new)}. {advice} ({error})."
            )
    return answer


def _search_inside(
    investigation: Investigation, search: SearchResult, move: _Move, pinned: Repository
) -> tuple[Answer, PinnedRange]:
    assert search.conclusion and search.conclusion.edge
    edge = search.conclusion.edge
    # Hold the project at the pin's last move, or else at the guilty commit, or else at its parent.
    # Each may have changes that its own pin needs, and then only an earlier one builds with the old pin.
    for outer, new in (*list(move.later.items())[-1:], (edge, move.new), (edge - 1, move.new)):
        inner = _range_of(move._replace(new=new), pinned)
        points = [Point(outer, position) for position in range(inner.last + 1)]
        search_range = range_through(investigation.planner.refs.repository, search.range, inner, points)
        inside = investigation.search(search_range, search.case, search.conclusion.signature)
        has_narrowed = inside.result.status != "range" or 0 < len(inside.result.suspects) < inner.last
        if has_narrowed and not (outer > edge and inside.ends_misbehave):
            break
    return inside, inner


def _bringing(found: BisectResult, outer: Answer, move: _Move, pinned: Repository) -> str | None:
    """Returns the project's commit that first pinned the guilty commit."""
    if found.guilty and not pinned.is_ancestor(found.guilty, move.new):
        for edge, pinned_at in move.later.items():
            if pinned.is_ancestor(found.guilty, pinned_at):
                return outer.search.range.step(edge).commit
    return outer.result.via or outer.result.guilty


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
    good, bad = ends
    return PinnedRange.between(move.pin, pinned, good, bad)


def _via(outer: BisectResult, found: BisectResult, via: str | None) -> BisectResult:
    """Returns the result found inside a pin, with the user's ends and the project's commit that moved the pin."""
    causes: list[Cause] = []
    for cause in outer.causes:
        causes += found.causes if cause.commit == outer.commit else [cause]
    return replace(found, via=via, good=outer.good, bad=outer.bad, kind=outer.kind, causes=tuple(causes))


def _without_a_commit(answer: Answer, inside: Answer, name: str) -> Answer:
    if inside.ends_misbehave:
        return answer.with_notes(f"It moves {name}, but moving only that pin does not flip the check.")
    return with_nothing_convicted(answer, inside, f"It moves {name}. No commit there is convicted:")
