"""One invocation: its folder and repository and, for each device, a planner and an engine."""

import math
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from bisect_tool import cancellation
from bisect_tool.cache import Cache
from bisect_tool.check.catalog import Catalog
from bisect_tool.engine.activity import Activity
from bisect_tool.engine.cluster import RayExecutor
from bisect_tool.engine.engine import Engine
from bisect_tool.engine.executor import Executor, LocalExecutor
from bisect_tool.engine.headroom import Headroom
from bisect_tool.engine.limits import Limits
from bisect_tool.engine.marks import MarkReader
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.records import Records
from bisect_tool.environments.builds.store import Store
from bisect_tool.environments.choice import environments_for
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.environments.needs import Needs
from bisect_tool.environments.setup import Setup
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.venvs.runner_files import runner_files
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.history.pinned import names_of, submodules
from bisect_tool.history.repository import Repository, is_url, require_repository
from bisect_tool.host.remote import Client
from bisect_tool.host.steps import Steps
from bisect_tool.investigate import cases
from bisect_tool.investigate.commits import CommitPlanner
from bisect_tool.investigate.packages.catalog import PackageCatalog
from bisect_tool.investigate.packages.ends import PackageEnds, split_ends
from bisect_tool.investigate.planner import Planner
from bisect_tool.investigate.wheels import WheelPlanner
from bisect_tool.journal import Journal
from bisect_tool.model import Case
from bisect_tool.model.events import Event, Listener, Note, Working, setting_up
from bisect_tool.recipe import Suite
from bisect_tool.request import earlier
from bisect_tool.request.request import PROJECT, Request
from bisect_tool.search.problem import Goal


@dataclass
class Run:
    request: Request
    out: Path
    _listener: Listener
    limits: Limits
    _earlier_variants: Sequence[str]
    _stack: ExitStack
    # The request as the user gave it. `request` has the package ends removed.
    asked: Request
    package_ends: PackageEnds | None = None

    @classmethod
    @contextmanager
    def open(cls, request: Request, out: Path, tell: Listener, resuming: Sequence[Case] = ()) -> Iterator["Run"]:
        """Opens a run. `resuming` are the cases whose earlier invocations in this folder are to be continued."""
        for name, location in request.other_repos.items():
            require_repository(location, f"--repo {name}=")
        if request.share and request.uses_share:
            Store(request.share).require()
        # Only read the journal here. The folder is made and locked once the request is known to be valid.
        so_far = Journal(out)
        request = earlier.with_its_recipes(request, resuming, so_far)

        deadline = math.inf
        if request.max_time is not None:
            deadline = time.monotonic() + request.max_time
        limits = Limits(deadline, request.max_builds)
        with ExitStack() as stack:
            run = cls(request, out, tell, limits, earlier.variants_used(request, so_far), stack, asked=request)
            run.request, run.package_ends = split_ends(request, run._submodules)
            if not run.request.bad.get(PROJECT) and not run.package_ends:
                raise InputError("give the ref at which the check fails with --bad")
            yield run

    def tell(self, event: Event) -> None:
        self.activity.hear(event)
        self._listener(event)

    @cached_property
    def activity(self) -> Activity:
        return Activity(self.out)

    def begin(self, **facts: Any) -> None:
        """Records that a search begins. From here on, `status` can follow it."""
        journal = self.journal
        self._stack.enter_context(self.activity.published())
        journal.begin(**facts)

    def _submodules(self) -> set[str]:
        """Returns every name by which a submodule of the bad end is known."""
        planner = self.planner([])
        found = submodules(planner.refs.repository, planner.bad)
        return {name for path, url in found.items() for name in names_of(path, url)}

    @cached_property
    def cache(self) -> Cache:
        return Cache()

    @cached_property
    def repository(self) -> Repository | None:
        # A search of wheels clones nothing, but with --repo its ends may be commits.
        if self.request.wheels_only and PROJECT not in self.request.repos:
            return None
        location = self.request.location or ""
        if is_url(location):
            self.tell(Working("fetching the repository, which takes a while the first time"))
        return self._stack.enter_context(Repository.open(location, self.cache))

    @cached_property
    def journal(self) -> Journal:
        return self._stack.enter_context(Journal.open(self.out))

    def planner(self, on_one_device: Sequence[Case]) -> Planner:
        """Returns the planner for the request's axis: wheels with --wheels-only, and otherwise commits."""
        kind = WheelPlanner if self.request.wheels_only else CommitPlanner
        return self.planner_of_kind(kind, on_one_device, self.repository)

    def planner_between(self, good: str, bad: str, on_one_device: Sequence[Case]) -> Planner:
        """Returns such a planner for other ends than the request's."""
        request = replace(self.request, good={PROJECT: good}, bad={PROJECT: bad})
        return replace(self.planner(on_one_device), request=request)

    def planner_of_kind(self, kind: type[Planner], cases: Sequence[Case], repository: Repository | None) -> Planner:
        client = Client(self.limits.deadline)
        return kind(self.request, cases, repository, self.cache, self.out, client, self._earlier_variants)

    def package_catalog(self, planner: Planner, setup: Setup) -> PackageCatalog:
        installer = Installer(self.cache, setup.python, setup.git_redirects())
        return PackageCatalog(self.request, setup, installer, planner.client, self._stack)

    def catalog(self, planner: Planner) -> Catalog:
        """Returns the models that the runner knows at either end, and those of any model zoo that a case may be in."""
        commits: list[str] = []
        if planner.setup.watch_runner:
            commits += planner.end_commits.values()
        known = cases.catalog(self.request, planner.repository, commits)
        if commits and planner.repository and not self.request.runner:
            with runner_files(planner.setup, planner.repository, self.cache, planner.bad) as folder:
                if folder:
                    cases.add_folder(known, folder)
        for case in planner.cases:
            if not case.uses_runner:
                continue
            for suite in known.zoos_to_ask(case.model or "", case.suite):
                # If the zoo is unavailable, the case that needs it reports that later, and the rest of a batch goes on.
                with suppress(InputError, CannotRunError):
                    self._add_zoo(known, suite, planner.setup)
        return known

    def prepare(self, planner: Planner, case: Case, known: Catalog | None = None) -> PreparedCase:
        return cases.prepare_for_ends(planner, case, known or self.catalog(planner))

    def _add_zoo(self, known: Catalog, suite: Suite, setup: Setup) -> None:
        with self.environments(setup).zoos.checkout(Needs(suite=suite)) as zoo:
            if zoo:
                known.add_checkout(zoo.path)

    def environments(self, setup: Setup, settings: str | None = None) -> EnvironmentFactory:
        repository = self.repository if setup.repo else None
        return environments_for(setup, repository, self._steps, settings)

    @cached_property
    def _steps(self) -> Steps:
        return Steps(partial(setting_up, self.tell), lambda sentence: self.tell(Note(sentence)))

    @contextmanager
    def engine(
        self, setup: Setup, *, suspects: Collection[str] = (), is_answered: bool = False
    ) -> Iterator[tuple[Engine, EnvironmentFactory]]:
        """Yields an engine and its environment factory, for callers that need more from the same binaries."""
        request = self.request
        journal = self.journal
        executor: Executor
        if request.cluster:
            executor = cluster = RayExecutor(setup, request.cluster, request.jobs, self._steps)
            environments = self.environments(setup, cluster.settings)
            at_hand = cluster.builds_at_hand if setup.share else environments.builds_at_hand
        else:
            environments = self.environments(setup)
            executor = LocalExecutor(environments, request.jobs)
            at_hand = environments.builds_at_hand

        with cancellation.shielded(), closing(executor):
            if executor.capacity < request.jobs:
                self.tell(Note(f"There are cards or cores for only {executor.capacity} jobs."))
            records = Records(journal, environments, self.tell, self._builds_before, at_hand)
            goal = self._goal(is_answered=is_answered)
            headroom = self._headroom(setup)
            engine = Engine(
                environments,
                executor,
                records,
                self.tell,
                goal,
                self.limits,
                headroom,
                self.activity,
                self._marks,
                suspects,
            )
            yield engine, environments

    @cached_property
    def _marks(self) -> MarkReader:
        return MarkReader(self.out, self.tell)

    def _goal(self, *, is_answered: bool) -> Goal:
        request = self.request
        return Goal(
            request.confidence, request.exact, request.any_failure, is_answered=is_answered, steady=request.steady
        )

    def _headroom(self, setup: Setup) -> Headroom:
        request = self.request
        # Headroom measures only this machine's CPU load, so it cannot serve for a GPU or a cluster.
        has_own_slots = request.jobs > 1 or request.cluster or setup.device.visible_env
        return Headroom(request.cwd, may_be_used=not has_own_slots and not request.serial)

    @cached_property
    def _builds_before(self) -> int:
        """The builds of earlier invocations. --max-builds ignores them, so that rerunning a command makes progress."""
        return len(self.journal.builds)
