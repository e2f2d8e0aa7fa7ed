"""An axis along which a pinned repository moves: alone, or in turn with the project."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from bisect_tool.engine.range import Blame, Range, space_of
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.history.changes import PathKinds
from bisect_tool.history.line import Survey, survey
from bisect_tool.history.pinned import PinEntry, entry_at
from bisect_tool.history.repository import Repository
from bisect_tool.investigate.commits import CommitAxis, along_merged_branches, with_history
from bisect_tool.investigate.pins.named import Pin
from bisect_tool.model import Binaries, End, Line, Revision
from bisect_tool.recipe import Paths
from bisect_tool.search.problem import SearchSpace

_EVERY_FILE_IS_NATIVE = PathKinds(Paths())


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
    def between(
        cls, pin: Pin, repository: Repository, good: str, bad: str, then: Mapping[str, int] | None = None
    ) -> "PinnedRange":
        return cls(pin, repository, survey(repository, _EVERY_FILE_IS_NATIVE, good, bad, then))

    @property
    def line(self) -> Line:
        return self.survey.line

    @property
    def last(self) -> int:
        return len(self.line.steps)


@dataclass(frozen=True)
class PinAxis(CommitAxis):
    outer: Range
    inner: PinnedRange
    points: Sequence[Point]

    def blame(self, search_range: Range, edge: int) -> Blame:
        step = search_range.step(edge)
        if not step.repo:
            return super().blame(search_range, edge)
        before = self.inner.line.revisions[self.points[edge - 1].inner]
        after = self.inner.line.revisions[self.points[edge].inner]
        commit = self.inner.repository.commit(step.commit)
        is_merge = len(self.inner.repository.parents(step.commit)) > 1
        return Blame(End(before.commit), End(after.commit), commit, is_merge, pinned_repo=step.repo)

    def through_merge(self, search_range: Range, edge: int, good: int) -> Iterator[Range]:
        """On the branch, the project stays where it was at the merge. The rest of the route is kept."""
        inner, merge = self.inner, self.points[edge]
        if not search_range.step(edge).repo:
            return iter(())

        def between(start: str, parent: str, then: Mapping[str, int]) -> Range:
            branch = PinnedRange.between(inner.pin, inner.repository, start, parent, then)
            # The old and the new line agree up to the fork, and from the merge on.
            pairs = enumerate(zip(inner.line.revisions, branch.line.revisions, strict=False))
            fork = next(position for position, (old, new) in pairs if old != new) - 1
            shift = branch.last - inner.last
            points = [point for point in self.points[:edge] if point.inner <= fork]
            points += [Point(outer, fork) for outer in range(points[-1].outer + 1, merge.outer + 1)]
            points += [Point(merge.outer, at) for at in range(fork + 1, merge.inner + shift)]
            points += [Point(point.outer, point.inner + shift) for point in self.points[edge:]]
            return range_through(self.repository, self.outer, branch, points)

        return along_merged_branches(inner.repository, between, inner.line, search_range, edge, 0, merge.inner)


def range_through(repository: Repository, outer: Range, inner: PinnedRange, points: Sequence[Point]) -> Range:
    """Returns the range along `points`. Neighbouring points must differ by one step in one of the two repositories."""
    line = _line_through(repository, outer, inner, points)
    space = _space_through(line, outer, inner, points)
    wheels = {}
    if points[0].outer != points[-1].outer:
        wheels = _wheels_on(line, outer)
    return Range(PinAxis(repository, outer, inner, points), line, space, wheels, notes=outer.notes)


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

    inner_space = with_history(
        space_of(inner.line, overlays=False), inner.repository, _EVERY_FILE_IS_NATIVE, inner.survey
    )

    def in_its_repository(edge: int) -> tuple[SearchSpace, int, dict[int, int]]:
        if points[edge].outer == points[edge - 1].outer:
            return inner_space, points[edge].inner, of_inner
        return outer.space, points[edge].outer, of_outer

    def same_lines(edge: int) -> list[int]:
        space, own_edge, combined = in_its_repository(edge)
        return sorted(combined[other] for other in space.same_lines(own_edge) if other in combined)

    def reverted_by(edge: int) -> int | None:
        space, own_edge, combined = in_its_repository(edge)
        return combined.get(space.reverted_by(own_edge) or 0)

    def can_undo(edge: int) -> bool:
        step = line.steps[edge - 1]
        return step.forward and not step.repo

    def brackets(older: Binaries, newer: Binaries) -> bool:
        # Only wheels can be passed on: a wheel names its commit, but a build's position is not one of the outer line.
        return older.is_fetched and newer.is_fetched and outer.space.brackets(older, newer)

    def kernels_change_on_both_sides(older: Binaries, position: int, newer: Binaries) -> bool:
        return outer.space.kernels_change_on_both_sides(older, points[position].outer, newer)

    space = replace(space_of(line, overlays=outer.space.overlays), same_lines=same_lines, reverted_by=reverted_by)
    return replace(
        space, can_undo=can_undo, brackets=brackets, kernels_change_on_both_sides=kernels_change_on_both_sides
    )


def _wheels_on(line: Line, outer: Range) -> dict[Binaries, Wheel]:
    """Returns the outer range's wheels whose commits are on this line with their own pin unchanged."""
    wheels = {}
    for base, wheel in outer.wheels.items():
        if base.commit in line.positions:
            wheels[replace(base, position=line.positions[base.commit])] = wheel
    return wheels
