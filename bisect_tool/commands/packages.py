"""A run's packages: the torch that they are tried with, and the search among them that comes before any other."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from bisect_tool.analysis.conditions import Conditions
from bisect_tool.analysis.convictions import Convictions
from bisect_tool.analysis.explain.explainer import Explainer
from bisect_tool.analysis.packages.narrowing import Narrowing, TorchIsGuilty
from bisect_tool.analysis.packages.stages import Stages
from bisect_tool.analysis.reproduction import with_packages
from bisect_tool.analysis.results import Results
from bisect_tool.binaries.setup import Setup
from bisect_tool.commands.run import Run
from bisect_tool.engine.engine import Engine
from bisect_tool.environments.layered import LayeredEnvironments
from bisect_tool.errors import InputError
from bisect_tool.model import BisectResult, Case
from bisect_tool.model.packages import Packages
from bisect_tool.plan.cases import PreparedCase
from bisect_tool.plan.packages.axes import ReleaseAxis, SetAxis, Torch
from bisect_tool.plan.packages.catalog import PackageCatalog
from bisect_tool.plan.packages.lines import commit_line, commits_of, on_the_way, release_line
from bisect_tool.plan.packages.settings import EndSettings
from bisect_tool.plan.planner import Planner
from bisect_tool.plan.request import PROJECT, Request
from bisect_tool.plan.search_plan import CheckPlan, SearchPlan
from bisect_tool.plan.span import version_in
from bisect_tool.plan.wheel_axis import WheelPlanner


def planner_of_the_ends(run: Run, cases: Sequence[Case]) -> Planner:
    """For torch at the two ends alone. Where wheels serve for that, PyTorch is not cloned."""
    request = run.request
    are_versions = all(version_in(ref) and "+git" not in ref for ref in request.end_refs)
    if are_versions and not _needs_sources(request, cases):
        of_wheels = run.planner_of_kind(WheelPlanner, cases, repository=None)
        # In the user's own clone, a version that has no wheel can be built.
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
    """What the main search needs in order to go on from the packages' one."""

    ends: EndSettings
    packages: Packages
    notes: tuple[str, ...] = ()
    # The case keys of the checks that were made so far.
    keys: frozenset[str] = frozenset()

    def for_case(self, prepared: PreparedCase) -> PreparedCase:
        prepared = self.ends.for_case(prepared)
        return replace(prepared, needs=replace(prepared.needs, packages=self.packages))


@dataclass(frozen=True)
class PackageAnswer:
    result: BisectResult
    # Gives the result with its explanation. That takes long, so the result is written first.
    explain: Callable[[], BisectResult] | None = None


class RunPackages:
    """For cases that share a device."""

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
        return self.planner.setup_for(self._checks[1].plan)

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
        """Raises InputError for whatever is wrong with the ends."""
        return self.ends.moves()

    @property
    def do_move(self) -> bool:
        """Otherwise they are only held at the versions given, while torch moves."""
        good, bad = self.ends.settings
        request = self._run.request
        is_torchs_search = request.good != request.bad and not bad.packages.differing_from(good.packages)
        return not is_torchs_search and bool(self.groups)

    def first_plan(self) -> SearchPlan:
        """The line of the first search."""
        good, bad = self.ends.settings
        torch = self.setup.package
        name = self.groups[0][-1]
        if len(self.groups) > 1 or torch in self.groups[0]:
            return SetAxis(on_the_way(good, bad, self.groups, torch), torch).plan()
        if good.packages[name].commit or bad.packages[name].commit:
            plan = commit_line(self.catalog, name, bad, commits_of(self.catalog, name, good, bad))
            if plan.builds_each_revision:
                return plan.with_notes(f"Each commit of {name} that is tried is built too.")
            return plan
        return ReleaseAxis(release_line(self.catalog, name, good, bad), name).plan()

    @contextmanager
    def searching(self) -> Iterator["PackageSearch"]:
        with self._run.engine(self.setup) as (engine, environments):
            assert isinstance(environments, LayeredEnvironments)
            yield PackageSearch(self._run, self, engine, environments)


@dataclass(frozen=True)
class PackageSearch:
    run: Run
    packages: RunPackages
    engine: Engine
    environments: LayeredEnvironments

    def of(self, prepared: PreparedCase, out: Path) -> PackageAnswer | HeldPackages:
        run, ends = self.run, self.packages.ends
        planner = self.packages.planner
        results = Results(planner.request, self.engine, planner.python.version)
        stages = Stages(self.engine, results, Convictions(), ends.for_case(prepared), out)
        narrowing = Narrowing(run.request, stages, self.packages.catalog, self.environments, run.tell)
        good, bad = ends.settings
        answer = narrowing.between(good, bad, self.packages.groups)
        if isinstance(answer, TorchIsGuilty):
            return HeldPackages(ends, answer.packages, answer.notes, frozenset(stages.keys))

        if answer.status in ("good_fails", "not_reproduced") and (what_else := ends.ends.what_else_differs()):
            answer = answer.with_first_note(f"The packages explain nothing here. {what_else}")
        if planner.request.suspects:
            answer = answer.with_notes("--suspect has no effect on a search of packages.")
        return self._refined(with_packages(answer, run.asked, bad.packages), stages)

    def _refined(self, result: BisectResult, stages: Stages) -> PackageAnswer:
        planner = self.packages.planner
        convictions = stages.convictions
        search = convictions.search_of(result)
        if not search:
            return PackageAnswer(result)
        search.keys |= stages.keys  # later stages count towards the cost too
        result = Conditions(planner, convictions).refine(search, result)
        if not planner.request.explain:
            return PackageAnswer(result)
        if not result.commit:
            return PackageAnswer(result.with_notes("--explain needs a commit, and these are releases."))
        explainer = Explainer(self.engine, planner, self.environments, stages.results, convictions, self.run.tell)
        return PackageAnswer(result, partial(explainer.refine, search, result))
