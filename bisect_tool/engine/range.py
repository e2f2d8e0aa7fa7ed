"""A `Range` is what one search covers: a line of revisions and its wheels. An `Axis` says what the positions are."""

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
    # None if the edge is not a single commit.
    commit: Commit | None = None
    is_merge: bool = False
    # The name of the repository that has the commit. None for the project itself.
    pinned_repo: str | None = None


class Axis(ABC):
    """What a range's positions stand for. The search and the engine know them only as numbers."""

    # The noun that the progress line counts, such as "commit" or "wheel".
    unit: ClassVar[str]
    # Whether the positions are the project's own commits, with no pin moved.
    is_the_projects_history: ClassVar[bool] = False

    @property
    def project_repository(self) -> Repository | None:
        """The project's repository, if each position is one of its commits (perhaps with a pin moved). Else None."""
        return None

    @abstractmethod
    def end(self, search_range: "Range", position: int) -> End: ...

    @abstractmethod
    def blame(self, search_range: "Range", edge: int) -> Blame: ...

    def through_merge(self, search_range: "Range", edge: int, good: int) -> Iterator["Range"]:
        """Yields, for each branch that the edge merges, a range along it from position `good` to the bad end."""
        return iter(())

    def undone(self, search_range: "Range", position: int, edges: Sequence[int]) -> Revision:
        """Returns the position's revision with `edges` reverted. `edges` are oldest first."""
        return search_range.line.revisions[position].undoing(
            [search_range.step(edge).commit for edge in reversed(edges)]
        )

    def label(self, search_range: "Range", position: int) -> str:
        """Returns the name to show for a position, or "" if the position is a commit or a wheel of the project."""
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
    # The merge commits that the line reaches along a merged branch, and not through their first parents.
    merges_entered: tuple[str, ...] = ()
    # A factor on the prior of each edge that is more or less likely to matter on this device than the others.
    relevance: dict[int, float] = field(default_factory=dict)
    # The native files that each edge changes, where the edges are the project's own commits.
    native_paths: dict[int, list[str]] = field(default_factory=dict)
    # Finds wheels of single commits during the search, whereas `wheels` are known from the start.
    commit_wheels: CommitWheels | None = None
    # Whether the first check of each revision builds a package, which counts against --max-builds.
    builds_each_revision: bool = False

    @cached_property
    def id(self) -> str:
        revisions = self.line.revisions
        # A `Purpose` names edges by number. Lines with the same ends number edges differently once they enter merges.
        if self.merges_entered:
            return digest([revision.id for revision in revisions])
        return digest(revisions[0].id, revisions[-1].id)

    @property
    def exact_wheels(self) -> list[Binaries]:
        return [base for base in self.wheels if not base.hint_only]

    @property
    def wheels_by_id(self) -> dict[str, Binaries]:
        """The range's wheels, including the commit wheels found so far."""
        found = self.commit_wheels.on(self.line) if self.commit_wheels else []
        return {base.id: base for base in (*self.wheels, *found)}

    @cached_property
    def positions_by_name(self) -> dict[str, int]:
        """Maps the names that marks use to positions, starting at the good end. Empty for sets of packages."""
        unit = self.axis.unit
        if unit == "package":
            return {}
        if unit == "release":
            return {self.label(position): position for position in range(self.space.last + 1)}
        if not any(step.repo for step in self.line.steps):
            return {revision.commit: position for position, revision in enumerate(self.line.revisions)}
        # With a pin or a package, `revision.commit` is torch's, so use the steps' commits.
        # A step that goes back in history removes its commit, so that commit names the position before the step.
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
        """Returns where `base` comes from. `revision` is what gets built, if `base` is a build not yet made."""
        wheel = self.wheels.get(base)
        if self.commit_wheels and base.is_of_one_commit:
            wheel = self.commit_wheels.wheel_of(base)
        if wheel:
            revision = Revision(base.commit or revision.commit)
        return Source(base.id, base.origin, base.key, revision.sources, wheel)

    def builds(self, ids: Iterable[str]) -> list[Binaries]:
        """Places each build wherever its native sources begin on the line. After a revert, that is in two places."""
        builds = []
        for id in sorted(ids):
            for position in self.space.positions_by_key.get(key_of_build(id), []):
                is_first_with_these_sources = position == 0 or self.space.native[position - 1]
                if is_first_with_these_sources:
                    builds.append(self.space.build_for(position))
        return builds


@dataclass(frozen=True)
class CheckPlan:
    """One revision over some binaries, for a check outside any search."""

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
    """Returns how far back, in days or in wheels, each stop of a walk back lies. The last predates PyTorch."""
    return [2**power for power in range(14)]
