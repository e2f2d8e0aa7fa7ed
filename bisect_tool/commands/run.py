"""Opening a run: its folder, repository and, for each device, a session."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bisect_tool.binaries.setup import Setup
from bisect_tool.cache import Cache
from bisect_tool.check.catalog import Catalog
from bisect_tool.engine.cluster import RayExecutor
from bisect_tool.engine.executor import Executor, LocalExecutor
from bisect_tool.engine.session import Session
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.environments.needs import Needs
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.history.repository import Repository, is_url, require_repository
from bisect_tool.host.remote import Client
from bisect_tool.host.steps import Steps
from bisect_tool.journal import Journal
from bisect_tool.model import Case
from bisect_tool.plan import cases as subjects
from bisect_tool.plan.planner import Planner
from bisect_tool.plan.request import Request
from bisect_tool.plan.search_plan import SearchPlan
from bisect_tool.recipe import Suite
from bisect_tool.report.progress import Progress


@dataclass
class Run:
    request: Request
    out: Path
    progress: Progress
    stack: ExitStack
    deadline: float

    @classmethod
    @contextmanager
    def open(cls, request: Request, out: Path, progress: Progress) -> Iterator["Run"]:
        if not request.bad.get(""):
            raise InputError("give the ref at which the check fails with --bad")
        for name in request.repos.keys() - {""}:
            require_repository(request.repos[name], f"--repo {name}=")
        with ExitStack() as stack:
            deadline = math.inf if request.max_time is None else time.monotonic() + request.max_time
            yield cls(request, out, progress, stack, deadline)

    @cached_property
    def cache(self) -> Cache:
        return Cache()

    @cached_property
    def repository(self) -> Repository | None:
        location = self.request.location or ""
        if self.request.wheels_only and "" not in self.request.repos:
            return None
        if is_url(location):
            self.progress.step("fetching the repository, which takes a while the first time")
        return self.stack.enter_context(Repository.open(location, self.cache))

    @cached_property
    def journal(self) -> Journal:
        return self.stack.enter_context(Journal.open(self.out))

    def chart(self, cases: Sequence[Case]) -> Planner:
        return Planner(self.request, cases, self.repository, self.cache, self.out, Client(self.deadline))

    def catalog(self, chart: Planner) -> Catalog:
        wanted = chart.setup.watch_runner and not self.request.wheels_only
        known = subjects.catalog(self.request, self.repository, [end for end in chart.ends if end] if wanted else [])
        for case in (case for case in chart.cases if case.uses_runner):
            for suite in known.zoos_to_ask(case.model or "", case.suite):
                # If it cannot be had, the case says so when it needs it, and the rest of a batch goes on.
                with suppress(InputError, CannotRunError):
                    self._add_zoo(known, suite, chart.setup)
        return known

    def _add_zoo(self, known: Catalog, suite: Suite, setup: Setup) -> None:
        with self.workshop(setup).zoos.checkout(Needs(suite=suite)) as zoo:
            if zoo:
                known.add_checkout(zoo.path)

    def workshop(self, setup: Setup, settings: str | None = None) -> EnvironmentFactory:
        return EnvironmentFactory(
            setup, self.repository if setup.repo else None, settings, Steps(self.progress.preparing)
        )

    @cached_property
    def _builds_before(self) -> int:
        """--max-builds counts from the start of this invocation, so the same command goes on."""
        return len(self.journal.builds)

    @contextmanager
    def session(self, chart: Planner, course: SearchPlan) -> Iterator[Session]:
        setup, journal = chart.setup_for(course), self.journal
        executor: Executor
        if self.request.cluster:
            executor = cluster = RayExecutor(setup, self.request.cluster, self.request.jobs)
            workshop = self.workshop(setup, cluster.settings)
        else:
            workshop = self.workshop(setup)
            executor = LocalExecutor(workshop, self.request.jobs)
        if executor.capacity < self.request.jobs:
            self.progress.line(f"There are cards or cores for only {executor.capacity} jobs.")
        with closing(executor):
            yield Session(chart, workshop, executor, journal, self.progress, self.deadline, self._builds_before)
