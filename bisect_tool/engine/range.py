"""One search's ground: its line and its wheels, in the forms that the search and the engine need."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

from bisect_tool.environments.commit_wheels.found import CommitWheels
from bisect_tool.environments.setup import Source
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.history.repository import Repository
from bisect_tool.model import Binaries, Commit, End, Line, Revision, Step, digest
from bisect_tool.model.binaries import key_of_build
from bisect_tool.search.problem import Probe, SearchSpace


@dataclass(frozen=True)
class Blame:
    """A guilty edge, in the user's terms."""

    last_good: End
    first_bad: End
    # None where the edge is no single commit.
    commit: Commit | None = None
    is_merge: bool = False
    # The repository that the commit belongs to, unless that is the project's.
    pinned_repo: str | None = None


class Axis(ABC):
    """What a range's positions stand for. The search and the engine know them only as numbers."""

    # What progress counts.
    unit: ClassVar[str]
    # Whether the positions are the project's own commits, with no pin moved.
    is_the_projects_history: ClassVar[bool] = False

    @property
    def project_repository(self) -> Repository | None:
        """Where each position is a commit of the project, with or without a pin moved."""
        return None

    @abstractmethod
    def end(self, search_range: "Range", position: int) -> End: ...

    @abstractmethod
    def blame(self, search_range: "Range", edge: int) -> Blame: ...

    def through_merge(self, search_range: "Range", edge: int, good: int) -> Iterator["Range"]:
        """For each branch that the edge merges: a range from position `good` to the bad end that goes along it."""
        return iter(())

    def undone(self, search_range: "Range", position: int, edges: Sequence[int]) -> Revision:
        """A position's revision without what these edges changed. They are oldest first."""
        return search_range.line.revisions[position].undoing(
            [search_range.step(edge).commit for edge in reversed(edges)]
        )

    def label(self, search_range: "Range", position: int) -> str:
        """What a position is called, unless that is the project's commit or wheel."""
        return ""


@dataclass(frozen=True)
class Range:
    axis: Axis
    line: Line
    space: SearchSpace
    wheels: dict[Binaries, Wheel] = field(default_factory=dict)
    # The edges whose commits move a pin.
    pin_edges: Sequence[int] = ()
    notes: tuple[str, ...] = ()
    # The merges that its line reaches along a merged branch and not by their first parents.
    merges_entered: tuple[str, ...] = ()
    # A factor in (0, 1] on the prior of each edge that is unlikely to matter on this device.
    relevance: dict[int, float] = field(default_factory=dict)
    # Unlike `wheels`, these are found as the search goes.
    commit_wheels: CommitWheels | None = None
    # The first check of each revision builds a package, which counts against --max-builds.
    builds_each_revision: bool = False

    @cached_property
    def id(self) -> str:
        revisions = self.line.revisions
        # A purpose names edges by number, and lines between the same ends differ in those once they enter merges.
        if self.merges_entered:
            return digest([revision.id for revision in revisions])
        return digest(revisions[0].id, revisions[-1].id)

    @property
    def exact_wheels(self) -> list[Binaries]:
        return [base for base in self.wheels if not base.hint_only]

    @property
    def wheels_by_id(self) -> dict[str, Binaries]:
        """With those of single commits that have been found so far."""
        found = self.commit_wheels.on(self.line) if self.commit_wheels else []
        return {base.id: base for base in (*self.wheels, *found)}

    @cached_property
    def positions_by_name(self) -> dict[str, int]:
        """From the good end on, by the names that a mark uses. Sets of packages have none."""
        unit = self.axis.unit
        if unit == "package":
            return {}
        if unit == "release":
            return {self.label(position): position for position in range(self.space.last + 1)}
        if not any(step.repo for step in self.line.steps):
            return {revision.commit: position for position, revision in enumerate(self.line.revisions)}
        # Here a revision's own commit is torch's. A step that goes back in history takes its commit away.
        return {step.commit: edge - (not step.forward) for edge, step in enumerate(self.line.steps, start=1)}

    def with_notes(self, *notes: str) -> "Range":
        return replace(self, notes=(*self.notes, *notes))

    def step(self, edge: int) -> Step:
        return self.line.steps[edge - 1]

    def end(self, position: int) -> End:
        return self.axis.end(self, position)

    def blame(self, edge: int) -> Blame:
        return self.axis.blame(self, edge)

    def label(self, position: int) -> str:
        return self.axis.label(self, position)

    def wheel_at(self, position: int) -> Binaries | None:
        return next((base for base in self.exact_wheels if base.position == position), None)

    def revision(self, probe: Probe) -> Revision:
        if not probe.purpose.undone:
            return self.line.revisions[probe.position]
        return self.axis.undone(self, probe.position, probe.purpose.undone)

    def source(self, base: Binaries, revision: Revision) -> Source:
        """`revision` is what gets built, if the base is a build that does not exist yet."""
        wheel = self.wheels.get(base)
        if self.commit_wheels and base.is_of_one_commit:
            wheel = self.commit_wheels.wheel_of(base)
        if wheel:
            revision = Revision(base.commit or revision.commit)
        return Source(base.id, base.origin, base.key, revision.sources, wheel)

    def builds(self, ids: Iterable[str]) -> list[Binaries]:
        """A build stands wherever its native sources do: after a revert, that is in two places."""
        builds = []
        for id in sorted(ids):
            for position in self.space.positions_by_key.get(key_of_build(id), []):
                is_first_with_these_sources = position == 0 or self.space.native[position - 1]
                if is_first_with_these_sources:
                    builds.append(self.space.build_for(position))
        return builds


@dataclass(frozen=True)
class CheckPlan:
    """One revision over some binaries, for the `check` command."""

    range: Range
    revision: Revision
    base: Binaries
    source: Source
    exact: bool


def space_of(line: Line, *, overlays: bool) -> SearchSpace:
    only_goes_back = bool(line.steps) and not any(step.forward for step in line.steps)
    return SearchSpace(
        keys=line.keys,
        python=[step.python for step in line.steps],
        native=[step.native for step in line.steps],
        overlays=overlays,
        one_build_at_a_time=not overlays,
        builds_may_be_stale=not overlays,
        seeks_fix=only_goes_back,
        name=lambda position: line.revisions[position].id,
    )


def doubling_distances() -> list[int]:
    """How far back each stop of a walk back lies, in days or in wheels. The last is before PyTorch began."""
    return [2**power for power in range(14)]
