"""The loop that runs every probe: it asks each prober, starts a build or a check, waits, and records the result."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_tool import cancellation
from bisect_tool.engine import timeouts
from bisect_tool.engine.activity import Activity
from bisect_tool.engine.executor import Executor
from bisect_tool.engine.headroom import Headroom, Load
from bisect_tool.engine.limits import Limits, OutOfTimeError
from bisect_tool.engine.prerequisites import require_before_building
from bisect_tool.engine.probes import Prober, ProbeSpec
from bisect_tool.engine.records import Records
from bisect_tool.engine.tasks import BuildTask, CheckTask, Done, Task
from bisect_tool.environments.builds.builder import NotBuiltError, NotFetchedError
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.model import BuildRecord
from bisect_tool.model.events import Listener, Note

# A build that is evicted before its check is made again.
# More losses than this mean that runs evict each other's builds.
MOST_LOST_BUILDS = 5


@dataclass(frozen=True)
class Running:
    prober: Prober
    probe: ProbeSpec
    log: Path
    is_build: bool
    alone: bool
    # The machine's load when the task began.
    began: Load
    shares_its_cores: bool = False


class Loop:
    def __init__(
        self,
        environments: EnvironmentFactory,
        executor: Executor,
        headroom: Headroom,
        records: Records,
        limits: Limits,
        tell: Listener,
        activity: Activity,
    ) -> None:
        self._environments = environments
        self._executor = executor
        self._headroom = headroom
        self._records = records
        self._limits = limits
        self._tell = tell
        self._activity = activity
        self._running: dict[Future[Done], Running] = {}
        self._lost_builds = 0
        self._misses: Counter[str] = Counter()

    def run(self, probers: Sequence[Prober]) -> None:
        """Runs until every prober is over. Earlier probers go first, so that later ones can reuse their builds.

        A cancellation reaches the probers as `time_is_up`, like a time limit.
        """
        try:
            while self._running or not all(prober.is_over for prober in probers):
                cancellation.raise_if_cancelled()
                self._fill(probers)
                for future in self._wait():
                    cancellation.raise_if_cancelled()  # Ctrl-C may have killed the task's processes too
                    self._finish(future, self._running.pop(future))
        except (OutOfTimeError, cancellation.CancelledError):
            self._executor.cancel()
            for running in self._running.values():
                self._activity.step_ended(running.log)
            for prober in probers:
                if not prober.is_over:
                    prober.time_is_up()

    def _fill(self, probers: Sequence[Prober]) -> None:
        """Starts each idle prober's best probe, and then fills any remaining capacity with their other probes."""
        spare: list[tuple[Prober, ProbeSpec]] = []
        for prober in probers:
            if not self._has_room():
                return
            probes = self._ask(prober)
            if not probes:
                continue
            if self._must_run_alone(probes[0]) and self._running:
                return  # wait for the running tasks to finish
            self._start(prober, probes[0])
            spare += [(prober, probe) for probe in probes[1:]]

        for prober, probe in spare:
            if prober.is_over or self._must_run_alone(probe):
                continue
            if self._has_room():
                self._start(prober, probe)
            elif self._fits_beside_its_group(probe):
                self._start(prober, probe)
                self._running = {future: replace(one, shares_its_cores=True) for future, one in self._running.items()}

    def _fits_beside_its_group(self, probe: ProbeSpec) -> bool:
        if not probe.group or len(self._running) >= self._headroom.checks_at_once:
            return False
        return all(running.probe.group is probe.group for running in self._running.values())

    def _ask(self, prober: Prober) -> Sequence[ProbeSpec]:
        is_waiting = any(running.prober is prober for running in self._running.values())
        if prober.is_over or is_waiting:
            return []
        return prober.next_probes()

    def _has_room(self) -> bool:
        if any(running.alone for running in self._running.values()):
            return False
        # A cluster that has lost every node still gets one task, so that the task's error reports the loss.
        return len(self._running) < max(1, self._executor.capacity)

    def _must_run_alone(self, probe: ProbeSpec) -> bool:
        if self._records.needs_build(probe.base):
            return not self._executor.separate_machines  # a build takes every core
        return probe.alone

    def _start(self, prober: Prober, probe: ProbeSpec) -> None:
        if self._limits.seconds_left <= 0:
            raise OutOfTimeError
        is_build = self._records.needs_build(probe.base)
        if is_build and not self._may_start_building(prober, probe):
            return

        task: Task
        if is_build:
            task = BuildTask(probe.source, self._records.new_log("build", probe.source.revision))
            doing, log = "building", task.log
        else:
            task = self._check_task(probe)
            doing, log = "checking", task.spec.log
        working = prober.announce(f"{doing} {probe.label or probe.revision.commit[:12]}")
        self._tell(working)
        self._activity.step_began(log, working.doing, log)
        running = Running(prober, probe, log, is_build, self._must_run_alone(probe), Load.now())
        self._running[self._executor.submit(task)] = running

    def _may_start_building(self, prober: Prober, probe: ProbeSpec) -> bool:
        under_way = [running.probe for running in self._running.values() if running.is_build]
        # A build counts against --max-builds only once it is done, so parallel builds could exceed the limit.
        if under_way and self._limits.max_builds is not None:
            return False
        if not all(prober.is_worth_building(probe, other) for other in under_way):
            return False
        if probe.is_untried:
            try:
                require_before_building(probe.case, self._environments)
            except (CannotRunError, InputError) as error:
                prober.stop(error)
                return False
        return True

    def _check_task(self, probe: ProbeSpec) -> CheckTask:
        earlier = [seen for seen in self._records.observations(probe.key) if seen.ran]
        spec = probe.case.spec
        timeout = timeouts.PATIENCE if probe.is_impatient else timeouts.timeout_for(spec, earlier)
        log = self._records.new_log("check", probe.revision)
        spec = replace(spec, log=log, timeout=timeout, is_hint=not probe.exact)
        is_first_on_these_binaries = all(seen.base != probe.base.id for seen in earlier)
        return CheckTask(spec, probe.revision, probe.source, probe.case.needs, is_first_on_these_binaries, probe.traced)

    def _wait(self) -> list[Future[Done]]:
        """Waits for a task to finish. Returns the finished futures, in the order in which they were started."""
        if not self._running:
            return []
        # Poll, because a wait with no timeout misses a signal that arrives just before it.
        while not (finished := wait(self._running, cancellation.POLL_SECONDS, FIRST_COMPLETED).done):
            cancellation.raise_if_cancelled()
            if self._limits.seconds_left <= 0:
                raise OutOfTimeError
        return [future for future in self._running if future in finished]

    def _finish(self, future: Future[Done], running: Running) -> None:
        self._activity.step_ended(running.log)
        try:
            done = future.result()
        except NotFetchedError as error:
            self._miss_build(running, error)
        except NotBuiltError as error:
            self._lose_build(running.prober, error)
        except (CannotRunError, InputError) as error:
            if running.is_build:
                running.prober.stop(error)
            else:
                running.prober.could_not_check(running.probe, error)
        else:
            self._record(running, done)

    def _miss_build(self, running: Running, error: NotFetchedError) -> None:
        """Handles a build that could not be fetched from the store.

        That can happen to any number of builds, and to every check already started on each. So a build counts as lost
        only once it has more misses than the executor has slots.
        """
        self._misses[running.probe.base.id] += 1
        if self._misses[running.probe.base.id] > self._executor.capacity:
            self._lose_build(running.prober, error)
        else:
            self._records.look_for_builds()

    def _lose_build(self, prober: Prober, error: NotBuiltError) -> None:
        self._records.look_for_builds()
        self._lost_builds += 1
        if self._lost_builds > MOST_LOST_BUILDS:
            prober.stop(CannotRunError(f"{error}; raise BISECT_ACC_CACHE_SIZE, or run one search at a time"))

    def _record(self, running: Running, done: Done) -> None:
        if isinstance(done, BuildRecord):
            # The prober is asked again after a build, and may then choose this check or another.
            self._records.add_build(running.probe, done)
            return
        if running.probe.is_impatient and done.seconds >= timeouts.PATIENCE:
            running.prober.could_not_check(running.probe, timeouts.OutOfPatienceError())
            return
        group = running.probe.group
        if not running.shares_its_cores:
            self._headroom.measure(running.began, done.seconds)
        elif group and done.ran and group.may_have_spoilt(done.outcome):
            self._headroom.give_up()
            self._tell(Note(f"A check beside another gave '{done.outcome.words}'. It is run again, alone."))
            return
        running.prober.observed(self._records.add_check(running.probe, done))
