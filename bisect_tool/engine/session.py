"""One device's workshop and executor over a run's journal: the only writer of that journal."""

import math
import re
import time
from concurrent.futures import Future, wait
from dataclasses import replace

from bisect_tool.binaries.setup import Source
from bisect_tool.check.signature import TIMEOUT
from bisect_tool.engine.executor import Executor
from bisect_tool.engine.tasks import BuildTask, Checked, CheckTask, Done, Task
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.environments.needs import Needs
from bisect_tool.journal import Journal
from bisect_tool.model import Binaries, BuildRecord, Observation, Outcome, Revision
from bisect_tool.plan import cases as subjects
from bisect_tool.plan.cases import PreparedCase
from bisect_tool.plan.planner import Planner
from bisect_tool.plan.search_plan import SearchPlan
from bisect_tool.report.progress import Progress

FIRST_TIMEOUT = 3 * 3600
SHORTEST_TIMEOUT = 60
TIMEOUT_FACTOR = 10


class OutOfTimeError(Exception):
    pass


class Session:
    def __init__(
        self,
        chart: Planner,
        workshop: EnvironmentFactory,
        executor: Executor,
        journal: Journal,
        progress: Progress,
        deadline: float,
        builds_before: int,
    ) -> None:
        self.chart, self.request, self.workshop = chart, chart.request, workshop
        self.executor, self.journal, self.progress, self.deadline = executor, journal, progress, deadline
        self.build_limit, self._builds_before = self.request.max_builds, builds_before
        self.out = journal.path.parent
        self.built: set[str] = workshop.builds_at_hand() if workshop.repository else set()
        self.fetched: set[str] = set()
        self._logs = max(
            (int(found[0]) for path in self.out.glob("logs/*") if (found := re.match(r"\d+", path.name))), default=0
        )

    def key(self, subject: PreparedCase) -> str:
        return subjects.identity(subject, self.workshop, self.executor.fingerprint)

    def observations(self, key: str) -> list[Observation]:
        return [observation for observation in self.journal.observations if observation.case == key]

    @property
    def builds(self) -> list[BuildRecord]:
        return [record for record in self.journal.builds if record.settings == self.workshop.settings]

    @property
    def may_build(self) -> bool:
        limit = self.build_limit
        return limit is None or sum(record.attempts for record in self.journal.builds[self._builds_before :]) < limit

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def _log_name(self, kind: str, revision: Revision) -> str:
        self._logs += 1
        return f"logs/{self._logs:04}-{kind}-{revision.commit[:12]}.log"

    def build_task(self, source: Source) -> BuildTask:
        return BuildTask(source, self.out / self._log_name("build", source.revision))

    def check_task(
        self, subject: PreparedCase, key: str, revision: Revision, source: Source, needs: Needs
    ) -> CheckTask:
        seen = [observation for observation in self.observations(key) if observation.ran]
        finished = [observation.seconds for observation in seen if TIMEOUT not in observation.outcome.signature]
        passed = any(observation.outcome.verdict == "pass" for observation in seen)
        usual = (
            max(SHORTEST_TIMEOUT, TIMEOUT_FACTOR * max(finished))
            if passed and not subject.spec.probing
            else FIRST_TIMEOUT
        )
        spec = replace(
            subject.spec, log=self.out / self._log_name("check", revision), timeout=subject.spec.timeout or usual
        )
        # Each set of binaries is looked at once: for the device's proof, and for how it was built.
        describe = source.id not in {observation.base for observation in seen}
        return CheckTask(spec, revision, source, needs, describe)

    def record_build(self, record: BuildRecord, key: str) -> None:
        log = record.log and str(self.out.joinpath(record.log).relative_to(self.out))
        self.journal.add(replace(record, case=key, settings=self.workshop.settings, log=log))
        self.built = self.workshop.builds_at_hand()
        verdict = "built" if record.ok else f"does not build: {record.error} (see {self.out / log})"
        self.progress.line(f"{record.commit[:12]} {verdict}", record.seconds)

    def observation(
        self, key: str, task: Task, done: Checked, base: Binaries, *, exact: bool, aside: str = "", course: str = ""
    ) -> Observation:
        revision = task.revision if isinstance(task, CheckTask) else task.source.revision
        log = task.spec.log if isinstance(task, CheckTask) and done.ran else None
        return Observation(
            case=key,
            revision=Revision(revision.commit, revision.pins).id,
            commit=revision.commit,
            native_key=base.key,
            base=base.id,
            base_kind=base.kind,
            rung="overlay" if done.overlaid else base.kind,
            exact=exact,
            outcome=done.outcome,
            aside=aside,
            course=course,
            ran=done.ran,
            seconds=round(done.seconds, 3),
            setup_seconds=round(done.setup_seconds, 3),
            install_seconds=round(done.install_seconds, 3),
            version=done.version,
            dependencies=done.dependencies,
            torch=done.torch,
            log=str(log.relative_to(self.out)) if log and log.exists() else None,
        )

    def record_check(self, observation: Observation) -> None:
        self.journal.add(observation)
        if observation.base_kind == "wheel":
            self.fetched.add(observation.base)
        self.progress.observed(observation)

    def wait(self, futures: list[Future[Done]]) -> list[Future[Done]]:
        timeout = None if math.isinf(self.deadline) else max(0.0, self.seconds_left)
        done, _ = wait(futures, timeout, return_when="FIRST_COMPLETED")
        if not done:
            self.executor.cancel()
            raise OutOfTimeError
        return [future for future in futures if future in done]

    def _perform(self, task: Task) -> Done:
        if self.seconds_left <= 0:
            raise OutOfTimeError
        return self.wait([self.executor.submit(task)])[0].result()

    def probe_once(
        self,
        subject: PreparedCase,
        course: SearchPlan,
        revision: Revision,
        base: Binaries,
        aside: str,
        *,
        exact: bool = True,
        build: Revision | None = None,
        key: str | None = None,
    ) -> Observation:
        """One probe outside any search, built if need be. `aside` names it, so that a rerun finds it in the journal."""
        key, source = key or self.key(subject), course.source(base, build or revision)
        wanted = (Revision(revision.commit, revision.pins).id, base.id, aside)
        earlier = [seen for seen in self.observations(key) if (seen.revision, seen.base, seen.aside) == wanted]
        if earlier:
            return earlier[-1]
        task: Task = self.build_task(source)
        done: Done | None = None
        if base.kind == "build" and base.id not in self.built:
            failed = [record for record in self.builds if record.base == base.id and not record.ok]
            self.progress.step(f"building {revision.commit[:12]}")
            done = failed[-1] if failed else self._perform(task)
            if isinstance(done, BuildRecord) and not failed:
                self.record_build(done, key)
            if isinstance(done, BuildRecord):
                done = None if done.ok else Checked(Outcome("skip", f"it does not build: {done.error}"), ran=False)
        if done is None:
            self.progress.step(f"checking {revision.commit[:12]}")
            task = self.check_task(subject, key, revision, source, subject.needs)
            done = self._perform(task)
        assert isinstance(done, Checked)
        observation = self.observation(key, task, done, base, exact=exact, aside=aside)
        self.record_check(observation)
        return observation
