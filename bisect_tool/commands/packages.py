"""Handles ends that name packages: chooses the torch to try them with, and searches them before torch is searched."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bisect_tool.commands.run import Run
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.range import CheckPlan, Range
from bisect_tool.environments.setup import Setup
from bisect_tool.environments.venvs.layered import LayeredEnvironments
from bisect_tool.environments.wheels.span import version_in
from bisect_tool.errors import InputError
from bisect_tool.investigate.driver import Concluded, conclude
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.packages.axes import ReleaseAxis, SetAxis, Torch
from bisect_tool.investigate.packages.catalog import PackageCatalog
from bisect_tool.investigate.packages.lines import commit_line, commits_of, on_the_way, release_line
from bisect_tool.investigate.packages.narrowing import PackageNarrowing, TorchIsGuilty
from bisect_tool.investigate.packages.settings import EndSettings
from bisect_tool.investigate.packages.stages import PackageStages
from bisect_tool.investigate.planner import Planner
from bisect_tool.investigate.reproduction import with_packages
from bisect_tool.investigate.wheels import WheelPlanner
from bisect_tool.model import Case
from bisect_tool.model.packages import Packages
from bisect_tool.request.request import PROJECT, Request


def planner_of_the_ends(run: Run, cases: Sequence[Case]) -> Planner:
    """Returns a planner for torch at the two ends only. If wheels are enough for that, PyTorch is not cloned."""
    request = run.request
    are_versions = all(version_in(ref) and "+git" not in ref for ref in request.end_refs)
    if are_versions and not _needs_sources(request, cases):
        of_wheels = run.planner_of_kind(WheelPlanner, cases, repository=None)
        # With the user's own --repo, a version that has no wheel is built instead.
        if PROJECT not in request.repos or not request.end_refs or _has_both_ends(of_wheels):
            return of_wheels

    if PROJECT not in request.bad:
        raise InputError(f"this needs {request.project.name}'s sources, so give the ref to hold it at with --bad")
    return run.planner(cases)


def _needs_sources(request: Request, cases: Sequence[Case]) -> bool:
    if request.wheels_only:
        return False
    if request.patches or request.no_wheels or request.pinned_ends:
        return True
    tests = [request.cwd / case.test_file for case in cases if case.test_file]
    if any(PROJECT in request.repos or not os.path.exists(test) for test in tests):
        return True
    return not request.runner and any(case.uses_runner for case in cases)


def _has_both_ends(planner: Planner) -> bool:
    try:
        planner.plan_ends()
    except InputError:
        return False
    return True


@dataclass(frozen=True)
class HeldPackages:
    """The packages to hold fixed while torch is searched, and what any earlier search of packages passes on."""

    ends: EndSettings
    packages: Packages
    notes: tuple[str, ...] = ()
    # The case keys of the checks that were made so far.
    keys: frozenset[str] = frozenset()

    def for_case(self, prepared: PreparedCase) -> PreparedCase:
        prepared = self.ends.for_case(prepared)
        return replace(prepared, needs=replace(prepared.needs, packages=self.packages))


class RunPackages:
    """The package ends of a run, for cases that share a device."""

    def __init__(self, run: Run, cases: Sequence[Case], planner: Planner | None = None) -> None:
        assert run.package_ends is not None
        self._run = run
        self._ends = run.package_ends
        self.planner = planner or planner_of_the_ends(run, cases)

    @cached_property
    def _checks(self) -> tuple[CheckPlan, CheckPlan]:
        return self.planner.plan_ends()

    @cached_property
    def setup(self) -> Setup:
        return self.planner.setup_for(self._checks[1].range)

    @cached_property
    def catalog(self) -> PackageCatalog:
        return self._run.package_catalog(self.planner, self.setup)

    @cached_property
    def ends(self) -> EndSettings:
        good, bad = map(Torch.of_check, self._checks)
        environments = self._run.environments(self.setup)
        assert isinstance(environments, LayeredEnvironments)
        asked = self._run.asked
        has_other_torch = good.identity != bad.identity or PROJECT in (*asked.good, *asked.bad)
        return EndSettings(self._ends, self.planner, self.catalog, environments.chosen, (good, bad), has_other_torch)

    @property
    def held(self) -> HeldPackages:
        return HeldPackages(self.ends, self.ends.settings[1].packages)

    @cached_property
    def groups(self) -> list[list[str]]:
        """The groups of packages to move, in order. Raises `InputError` if the ends are invalid."""
        return self.ends.moves()

    @property
    def do_move(self) -> bool:
        """Whether the packages are searched. If not, they are held at the given versions while torch is searched."""
        good, bad = self.ends.settings
        request = self._run.request
        is_torchs_search = request.good != request.bad and not bad.packages.differing_from(good.packages)
        return not is_torchs_search and bool(self.groups)

    def first_range(self) -> Range:
        """Returns the range of the first search, for --dry-run."""
        good, bad = self.ends.settings
        torch = self.setup.package
        name = self.groups[0][-1]
        if len(self.groups) > 1 or torch in self.groups[0]:
            return SetAxis(on_the_way(good, bad, self.groups, torch), torch).plan()
        if good.packages[name].commit or bad.packages[name].commit:
            search_range = commit_line(self.catalog, name, bad, commits_of(self.catalog, name, good, bad))
            if search_range.builds_each_revision:
                return search_range.with_notes(f"Each commit of {name} that is tried is built too.")
            return search_range
        return ReleaseAxis(release_line(self.catalog, name, good, bad), name).plan()

    def search(self, investigation: Investigation, prepared: PreparedCase) -> Concluded | HeldPackages:
        assert investigation.venvs is not None
        ends = self.ends
        good, bad = ends.settings
        good_end = replace(self._checks[0], revision=good.revision)
        stages = PackageStages(
            investigation, investigation.with_the_good_ends_output(ends.for_case(prepared), good_end)
        )
        answer = PackageNarrowing(stages, investigation.venvs).between(good, bad, self.groups)
        if isinstance(answer, TorchIsGuilty):
            return HeldPackages(ends, answer.packages, answer.notes, frozenset(investigation.keys))

        if answer.ends_misbehave and (what_else := ends.ends.what_else_differs()):
            answer = answer.with_first_note(f"The packages explain nothing here. {what_else}")
        if unknown := ends.ends.without_versions():
            answer = answer.with_notes(f"The freeze has no version for {unknown}, so none of those was searched.")
        if investigation.request.suspects:
            answer = answer.with_notes("--suspect has no effect on a search of packages.")
        if investigation.request.explain and answer.result.status == "found" and not answer.result.commit:
            answer = answer.with_notes("--explain needs a commit, and these are releases.")
        answer = answer.saying(with_packages(answer.result, self._run.asked, bad.packages))
        return conclude(investigation, answer, leads=())
