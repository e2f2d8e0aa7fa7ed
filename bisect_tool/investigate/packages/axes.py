"""The axes of a package search. Each position is a `PackageSetting`: one torch and one choice of packages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from bisect_tool.engine.range import Axis, Blame, CheckPlan, Range, space_of
from bisect_tool.environments.setup import Source
from bisect_tool.environments.venvs.package_commits import PACKAGE_PATHS
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.history.line import survey
from bisect_tool.history.repository import Repository
from bisect_tool.investigate.commits import along_merged_branches, with_history
from bisect_tool.investigate.packages.catalog import version_of
from bisect_tool.model import Binaries, End, Line, Revision, Step
from bisect_tool.model.packages import Package, Packages
from bisect_tool.search.problem import Probe


class Torch(NamedTuple):
    """A revision of torch over some binaries, which is held fixed while the packages change."""

    revision: Revision
    base: Binaries
    wheel: Wheel | None

    @classmethod
    def of_check(cls, check: CheckPlan) -> "Torch":
        return cls(check.revision, check.base, check.source.wheel)

    @classmethod
    def of_probe(cls, search_range: Range, probe: Probe) -> "Torch":
        revision = search_range.revision(probe)
        return cls(revision, probe.base, search_range.source(probe.base, revision).wheel)

    @property
    def source(self) -> Source:
        base = self.base
        revision = Revision(base.commit or self.revision.commit) if self.wheel else self.revision
        return Source(base.id, base.origin, base.key, revision, self.wheel)

    @property
    def identity(self) -> tuple[Revision, str]:
        return self.revision, self.base.id


class PackageSetting(NamedTuple):
    torch: Torch
    packages: Packages

    def with_(self, *packages: Package) -> "PackageSetting":
        return PackageSetting(self.torch, self.packages.with_(packages))

    @property
    def revision(self) -> Revision:
        return replace(self.torch.revision, packages=self.packages)


def _range(axis: Axis, settings: Sequence[PackageSetting], steps: Sequence[Step]) -> Range:
    keys = []
    wheels = {}
    for position, setting in enumerate(settings):
        base = setting.torch.base
        # Wheels are keyed by id, so that two wheels with the same native sources stay distinct.
        key = base.id if setting.torch.wheel else base.key
        if setting.torch.wheel and key not in keys:
            wheels[replace(base, key=key, position=position, hint_only=False)] = setting.torch.wheel
        keys.append(key)

    steps = [replace(step, native=old != new) for step, (old, new) in zip(steps, pairwise(keys), strict=True)]
    line = Line([setting.revision for setting in settings], keys, [0] * len(settings), steps)
    space = replace(space_of(line, overlays=False), prebuilt=True, one_build_at_a_time=False, builds_may_be_stale=False)
    return Range(axis, line, space, wheels)


@dataclass(frozen=True)
class SetAxis(Axis):
    """Goes from one set of packages to another, changing a few at each step. Torch may be one of those that change."""

    unit = "package"

    settings: Sequence[PackageSetting]
    torch_name: str

    def moved(self, edge: int) -> list[str]:
        before, after = self.settings[edge - 1 : edge + 1]
        names = after.packages.differing_from(before.packages)
        if before.torch.identity != after.torch.identity:
            names.append(self.torch_name)
        return names

    def plan(self) -> Range:
        edges = range(1, len(self.settings))
        search_range = _range(
            self, self.settings, [Step("+".join(self.moved(edge)), python=True, native=False) for edge in edges]
        )
        return replace(
            search_range,
            space=replace(search_range.space, can_undo=lambda edge: self.torch_name not in self.moved(edge)),
        )

    def end(self, search_range: Range, position: int) -> End:
        torch = self.settings[position].torch
        return End(torch.base.commit and torch.revision.commit, torch.base.version)

    def blame(self, search_range: Range, edge: int) -> Blame:
        return Blame(self.end(search_range, edge - 1), self.end(search_range, edge))

    def undone(self, search_range: Range, position: int, edges: Sequence[int]) -> Revision:
        earlier = [self.settings[edge - 1].packages[name] for edge in edges for name in self.moved(edge)]
        return self.settings[position].with_(*earlier).revision

    def label(self, search_range: Range, position: int) -> str:
        if position in (0, search_range.space.last):
            return "the bad packages" if position else "the good packages"
        return f"{position} of {search_range.space.last} moved"


@dataclass(frozen=True)
class ReleaseAxis(Axis):
    unit = "release"

    settings: Sequence[PackageSetting]
    name: str

    def plan(self) -> Range:
        labels = [self._label(position) for position in range(1, len(self.settings))]
        good, bad = (version_of(self.settings[end].packages[self.name].version or "") for end in (0, -1))
        forward = not (good and bad and good > bad)
        return _range(
            self, self.settings, [Step(label, python=True, native=False, forward=forward) for label in labels]
        )

    def end(self, search_range: Range, position: int) -> End:
        package = self.settings[position].packages[self.name]
        return End(package.git_ref, package.version)

    def blame(self, search_range: Range, edge: int) -> Blame:
        return Blame(self.end(search_range, edge - 1), self.end(search_range, edge))

    def label(self, search_range: Range, position: int) -> str:
        return self._label(position)

    def _label(self, position: int) -> str:
        package = self.settings[position].packages[self.name]
        if package.git_ref:
            return f"{self.name} {package.git_ref[:12]}"
        return f"{self.name} {package.ref}" if package.ref else f"no {self.name}"


@dataclass(frozen=True)
class PackageHistory:
    """Makes ranges of a package's commits. Each position is `setting` with the package at one commit."""

    repository: Repository
    setting: PackageSetting
    name: str
    # Settings in which the package is already built, keyed by its commit.
    built: Mapping[str, PackageSetting]

    def at(self, commit: str, undone: tuple[str, ...] = ()) -> PackageSetting:
        if commit in self.built and not undone:
            return self.built[commit]
        package = self.setting.packages[self.name]
        assert package.commit is not None
        return self.setting.with_(replace(package, commit=replace(package.commit, commit=commit, undone=undone)))

    def between(self, good: str, bad: str, then: Mapping[str, int] | None = None) -> Range:
        """Returns the range from `good` to `bad`. `then` extends it past `bad`, as in `survey`."""
        surveyed = survey(self.repository, PACKAGE_PATHS, good, bad, then)
        line = surveyed.line
        settings = [self.at(revision.commit) for revision in line.revisions]
        search_range = _range(
            PackageCommitAxis(self, line), settings, [replace(step, repo=self.name) for step in line.steps]
        )

        space = with_history(search_range.space, self.repository, PACKAGE_PATHS, surveyed)
        commit = self.setting.packages[self.name].commit
        return replace(search_range, space=space, builds_each_revision=not (commit and commit.over))


@dataclass(frozen=True)
class PackageCommitAxis(Axis):
    unit = "commit"

    history: PackageHistory
    # The line in the package's own repository.
    line: Line

    def end(self, search_range: Range, position: int) -> End:
        return End(self.line.revisions[position].commit)

    def blame(self, search_range: Range, edge: int) -> Blame:
        repository = self.history.repository
        sha = search_range.step(edge).commit
        is_merge = len(repository.parents(sha)) > 1
        ends = (self.end(search_range, edge - 1), self.end(search_range, edge))
        return Blame(*ends, repository.commit(sha), is_merge, pinned_repo=self.history.name)

    def undone(self, search_range: Range, position: int, edges: Sequence[int]) -> Revision:
        commits = tuple(search_range.step(edge).commit for edge in reversed(edges))
        return self.history.at(self.line.revisions[position].commit, commits).revision

    def label(self, search_range: Range, position: int) -> str:
        return f"{self.history.name} {self.line.revisions[position].commit[:12]}"

    def through_merge(self, search_range: Range, edge: int, good: int) -> Iterator[Range]:
        return along_merged_branches(self.history.repository, self.history.between, self.line, search_range, edge, good)
