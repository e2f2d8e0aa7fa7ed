"""From a guilty commit that moves a pin to the commit inside the pinned range."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from bisect_tool.analysis.convictions import Convictions
from bisect_tool.analysis.inconclusive import with_nothing_convicted
from bisect_tool.analysis.results import Results
from bisect_tool.cache import Cache
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.engine import Engine
from bisect_tool.errors import InputError
from bisect_tool.history.pinned import entry_at
from bisect_tool.history.repository import Repository
from bisect_tool.model import BisectResult
from bisect_tool.model.events import Listener, Note
from bisect_tool.model.result import Cause
from bisect_tool.plan.pin_axis import PinnedRange, Point, plan_through
from bisect_tool.plan.pins import Pin, pins_at
from bisect_tool.plan.request import Request
from bisect_tool.report.words import short


class _Move(NamedTuple):
    """A pin, with its commit before and after the guilty one."""

    pin: Pin
    old: str
    new: str


@dataclass(frozen=True)
class PinDescent:
    request: Request
    repository: Repository
    cache: Cache
    engine: Engine
    results: Results
    convictions: Convictions
    tell: Listener

    def refine(self, search: CaseSearch, result: BisectResult) -> BisectResult:
        if not search.conclusion or search.conclusion.edge not in search.plan.pin_edges:
            return result
        pins = pins_at(self.repository, _first_bad(result), self.request.project.pinned, self.request.repos)
        deeper = self._through(search, result, _moves(self.repository, pins, result, prefix=""))
        return self.results.recounted(deeper, search)

    def _through(self, search: CaseSearch, result: BisectResult, moves: list[_Move]) -> BisectResult:
        """Try each pin that the guilty commit moves, until a commit behind one of them is convicted."""
        for move in moves:
            name = move.pin.name
            self.tell(Note(f"{short(result.guilty)} moves {name}, so the search goes on inside that."))
            try:
                with Repository.open(move.pin.location, self.cache) as pinned:
                    inner = _range_of(move, pinned)
                    inside, found = self._search_inside(search, result, inner)
                    if found.status == "found":
                        self.convictions.add(inside, found)
                        return self._on_from(inside, _via(result, found), inner)
                    result = _without_a_commit(result, found, name)
            except InputError as error:
                advice = f"To look inside, give a clone with --repo {name}=PATH"
                note = f"It moves {name} from {short(move.old)} to {short(move.new)}. {advice} ({error})."
                result = result.with_notes(note)
        return result

    def _search_inside(
        self, search: CaseSearch, result: BisectResult, inner: PinnedRange
    ) -> tuple[CaseSearch, BisectResult]:
        assert search.conclusion and search.conclusion.edge
        edge = search.conclusion.edge
        # The commit may carry what the new pin needs, and then only its parent builds with the old one.
        for outer in (edge, edge - 1):
            points = [Point(outer, position) for position in range(inner.last + 1)]
            plan = plan_through(self.repository, search.plan, inner, points)
            inside = self.engine.new_search(plan, search.case, search.conclusion.signature)
            self.engine.run([inside])
            found = self.results.of(inside, result.out)
            has_narrowed = found.status != "range" or len(found.suspects) < inner.last
            if has_narrowed:
                break
        return inside, found

    def _on_from(self, inside: CaseSearch, found: BisectResult, inner: PinnedRange) -> BisectResult:
        """The commit that was found may move a submodule in its turn."""
        pins = pins_at(inner.repository, _first_bad(found), {}, self.request.repos)
        return self._through(inside, found, _moves(inner.repository, pins, found, prefix=f"{inner.pin.path}/"))


def _first_bad(result: BisectResult) -> str:
    assert result.first_bad and result.first_bad.commit
    return result.first_bad.commit


def _moves(owner: Repository, pins: list[Pin], result: BisectResult, prefix: str) -> list[_Move]:
    """`prefix` is the owner's path inside the project."""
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
    """The ends stay those that the user gave."""
    causes: list[Cause] = []
    for cause in outer.causes:
        causes += found.causes if cause.commit == outer.commit else [cause]
    via = outer.via or outer.guilty
    return replace(found, via=via, good=outer.good, bad=outer.bad, kind=outer.kind, causes=tuple(causes))


def _without_a_commit(result: BisectResult, inside: BisectResult, name: str) -> BisectResult:
    if inside.status in ("good_fails", "not_reproduced"):
        return result.with_notes(f"It moves {name}, but moving only that pin does not flip the check.")
    return with_nothing_convicted(result, inside, f"It moves {name}. No commit there is convicted:")
