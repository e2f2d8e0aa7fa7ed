"""An axis along which a pinned repository moves: alone, or in turn with the project."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from bisect_tool.engine.range import Blame, Range, space_of
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.history import hunks
from bisect_tool.history.changes import PathKinds
from bisect_tool.history.line import Survey, survey
from bisect_tool.history.pinned import PinEntry, entry_at
from bisect_tool.history.repository import Repository
from bisect_tool.investigate.commits import CommitAxis
from bisect_tool.investigate.pins.named import Pin
from bisect_tool.model import Binaries, End, Line, Revision
from bisect_tool.recipe import Paths
from bisect_tool.search.problem import SearchSpace


class Point(NamedTuple):
    """A position on the project's line, paired with a position on the pinned repository's line."""

    outer: int
    inner: int


@dataclass(frozen=True)
class PinnedRange:
    """A pinned repository's own line. Each of its commits needs a build."""

    pin: Pin
    repository: Repository
    survey: Survey

    @classmethod
    def between(cls, pin: Pin, repository: Repository, good: str, bad: str) -> "PinnedRange":
        every_file_is_native = PathKinds(Paths())
        return cls(pin, repository, survey(repository, every_file_is_native, good, bad))

    @property
    def line(self) -> Line:
        return self.survey.line

    @property
    def last(self) -> int:
        return len(self.line.steps)


@dataclass(frozen=True)
class PinAxis(CommitAxis):
    inner: PinnedRange
    points: Sequence[Point]

    def blame(self, search_range: Range, edge: int) -> Blame:
        step = search_range.step(edge)
        if not step.repo:
            return super().blame(search_range, edge)
        before = self.inner.line.revisions[self.points[edge - 1].inner]
        after = self.inner.line.revisions[self.points[edge].inner]
        commit = self.inner.repository.commit(step.commit)
        return Blame(End(before.commit), End(after.commit), commit, pinned_repo=step.repo)


def range_through(repository: Repository, outer: Range, inner: PinnedRange, points: Sequence[Point]) -> Range:
    """Returns the range along `points`. Neighbouring points must differ by one step in one of the two repositories."""
    line = _line_through(repository, outer, inner, points)
    space = _space_through(line, outer, inner, points)
    wheels = {}
    if points[0].outer != points[-1].outer:
        wheels = _wheels_on(line, outer)
    return Range(PinAxis(repository, inner, points), line, space, wheels, notes=outer.notes)


def _line_through(repository: Repository, outer: Range, inner: PinnedRange, points: Sequence[Point]) -> Line:
    path = inner.pin.path
    entries = _pin_entries(repository, outer, path, {point.outer for point in points})
    line = Line(revisions=[], keys=[], times=[])
    for point in points:
        revision = outer.line.revisions[point.outer]
        entry = entries[point.outer]
        sha = inner.line.revisions[point.inner].commit
        if entry.value != sha:
            revision = Revision(revision.commit, (*revision.pins, (path, sha)))
        key = int(outer.line.keys[point.outer], 16) ^ entry.key_change(sha)
        line.revisions.append(revision)
        line.keys.append(f"{key:032x}")
        line.times.append(outer.line.times[point.outer])

    for edge, (before, after) in enumerate(pairwise(points), start=1):
        if before.outer == after.outer:
            step = replace(inner.line.steps[after.inner - 1], python=False, native=True, repo=inner.pin.name)
        else:
            # A commit that only moves this pin changes nothing here, since each point sets the pin itself.
            step = replace(outer.step(after.outer), native=line.keys[edge] != line.keys[edge - 1])
        line.steps.append(step)
    return line


def _pin_entries(repository: Repository, outer: Range, path: str, positions: set[int]) -> dict[int, PinEntry]:
    """Returns the pin's entry at each position's commit. Git is asked only where the pin may have moved."""
    entries: dict[int, PinEntry] = {}
    pin_edges = set(outer.pin_edges)
    for position in sorted(positions):
        if position - 1 in entries and position not in pin_edges and not outer.step(position).repo:
            entries[position] = entries[position - 1]
        else:
            entries[position] = entry_at(repository, outer.line.revisions[position].commit, path)
    return entries


def _space_through(line: Line, outer: Range, inner: PinnedRange, points: Sequence[Point]) -> SearchSpace:
    # These map each repository's own edges to the edges of the combined line.
    of_outer, of_inner = {}, {}
    for edge, (before, after) in enumerate(pairwise(points), start=1):
        if before.outer == after.outer:
            of_inner[after.inner] = edge
        else:
            of_outer[after.outer] = edge

    def same_lines(edge: int) -> list[int]:
        point = points[edge]
        if point.outer == points[edge - 1].outer:
            related = hunks.edges_on_same_lines(inner.repository, inner.survey, point.inner)
            return sorted(of_inner[other] for other in related if other in of_inner)
        return sorted(of_outer[other] for other in outer.space.same_lines(point.outer) if other in of_outer)

    def can_undo(edge: int) -> bool:
        step = line.steps[edge - 1]
        return step.forward and not step.repo

    def brackets(older: Binaries, newer: Binaries) -> bool:
        # Only wheels can be passed on: a wheel names its commit, but a build's position is not one of the outer line.
        return older.is_fetched and newer.is_fetched and outer.space.brackets(older, newer)

    space = space_of(line, overlays=outer.space.overlays)
    return replace(space, same_lines=same_lines, can_undo=can_undo, brackets=brackets)


def _wheels_on(line: Line, outer: Range) -> dict[Binaries, Wheel]:
    """Returns the outer range's wheels whose commits are on this line with their own pin unchanged."""
    wheels = {}
    for base, wheel in outer.wheels.items():
        if base.commit in line.positions:
            wheels[replace(base, position=line.positions[base.commit])] = wheel
    return wheels
