"""Running hunts to their conclusions. One search is a batch of one."""

import math
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace

from bisect_tool.analysis.differences import build_unlike_wheel
from bisect_tool.binaries.store import NotBuiltError
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.session import OutOfTimeError, Session
from bisect_tool.engine.tasks import BuildTask, Checked, Done, Task
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.host.installer import InstallError
from bisect_tool.host.trouble import AbsentDeviceError, BadWheelError, SetUpError
from bisect_tool.model import BuildRecord, Observation, Outcome
from bisect_tool.plan import cases as subjects
from bisect_tool.search import Ask, Probe

CHECKS_TO_CONFIRM = 9
MOST_LOST_BUILDS = 5


@dataclass(frozen=True)
class Running:
    hunt: CaseSearch
    key: str
    probe: Probe
    task: Task
    alone: bool


class Loop:
    """Earlier hunts go first, so that later ones find their builds made and their guilty commits to try."""

    def __init__(self, session: Session, hunts: Sequence[CaseSearch]) -> None:
        self.session, self.hunts = session, hunts
        self.running: dict[Future[Done], Running] = {}
        self._lost_builds = 0
        self._compared = False
        self._confirming: Counter[CaseSearch] = Counter()

    def run(self) -> None:
        try:
            while self.running or not all(hunt.is_over for hunt in self.hunts):
                self._fill()
                for future in self.session.wait(list(self.running)) if self.running else []:
                    self._finish(future, self.running.pop(future))
        except OutOfTimeError:
            for hunt in self.hunts:
                hunt.pending.clear()
                self._ask(hunt)
                if not hunt.is_over:
                    hunt.give_up("The time limit was reached. Run the same command again to go on.")

    def _ask(self, hunt: CaseSearch) -> Ask | None:
        if hunt.is_over:
            return None
        found = (other.conclusion.edge for other in self.hunts if other.conclusion and other.course is hunt.course)
        hunt.leads = tuple(sorted({edge for edge in found if edge}))
        try:
            return hunt.ask()
        except (CannotRunError, InputError) as error:
            hunt.error = error
            return None

    def _has_room(self) -> bool:
        busy = self.running.values()
        return len(busy) < max(1, self.session.executor.capacity) and not any(running.alone for running in busy)

    def _fill(self) -> None:
        spare: list[tuple[CaseSearch, Ask]] = []
        for hunt in self.hunts:
            if not self._has_room():
                return
            answer = None if hunt.pending else self._ask(hunt)
            if answer and answer.probes:
                if self._is_solitary(hunt, answer.probes[0]) and self.running:
                    return  # let the machine empty
                self._start(hunt, answer, answer.probes[0])
                spare.append((hunt, answer))
        for hunt, answer in spare:
            for probe in answer.probes[1:]:
                if self._has_room() and not hunt.is_over and not self._is_solitary(hunt, probe):
                    self._start(hunt, answer, probe)

    def _is_solitary(self, hunt: CaseSearch, probe: Probe) -> bool:
        if hunt.needs_build(probe):
            return not self.session.executor.separate_machines
        return hunt.goal.timing

    def _would_double_a_build(self, hunt: CaseSearch, probe: Probe) -> bool:
        """Two builds between the same binaries tell little more than one."""
        cuts = [base.position for base in hunt.state().bases]
        building = [run.probe.position for run in self.running.values() if isinstance(run.task, BuildTask)]
        limited = self.session.build_limit is not None
        return any(
            limited or not any(min(p, probe.position) < cut < max(p, probe.position) for cut in cuts) for p in building
        )

    def _start(self, hunt: CaseSearch, answer: Ask, probe: Probe) -> None:
        session, course, subject = self.session, hunt.course, hunt.subject
        if session.seconds_left <= 0:
            session.executor.cancel()
            raise OutOfTimeError
        revision = course.revision(probe)
        source, needs = course.source(probe.base, revision), subject.needs
        task: Task
        if hunt.needs_build(probe):
            if self._would_double_a_build(hunt, probe):
                return
            try:
                if not session.request.project.build and not hunt.observations:
                    subjects.require_imports(subject, session.workshop)
                    subjects.require_cards(subject)
            except (CannotRunError, InputError) as error:
                hunt.error = error
                return
            task = session.build_task(source)
        else:
            if probe.aside.startswith("dependencies:"):
                other = course.space.build_for(probe.position + 1)
                needs = replace(needs, requirements_of=course.source(other, course.line.revisions[probe.position + 1]))
            task = session.check_task(subject, hunt.key, revision, source, needs)
        self._show(hunt, answer, f"{'building' if isinstance(task, BuildTask) else 'checking'} {revision.commit[:12]}")
        hunt.pending.add(probe)
        self.running[session.executor.submit(task)] = Running(
            hunt, hunt.key, probe, task, self._is_solitary(hunt, probe)
        )

    def _show(self, hunt: CaseSearch, answer: Ask, doing: str) -> None:
        costs = hunt.costs()
        self._confirming[hunt] = self._confirming[hunt] + 1 if answer.commits_left <= 1 else 0
        to_confirm = max(1, CHECKS_TO_CONFIRM - self._confirming[hunt])
        seconds = (math.log2(max(1, answer.commits_left)) + to_confirm) * costs.check
        name = f"case {self.hunts.index(hunt) + 1} of {len(self.hunts)}: " if len(self.hunts) > 1 else ""
        estimate = seconds + answer.builds_left * costs.build if hunt.observations else None
        unit = "wheel" if hunt.course.space.wheels_only else "commit"
        self.session.progress.step(f"{name}{answer.why}: {doing}", (answer.commits_left, unit), estimate)

    def _compare_build(self, hunt: CaseSearch, seen: Observation) -> None:
        """Say it at the first build, while a user can still spare the others."""
        note = build_unlike_wheel(hunt) if "build_config" in seen.torch else None
        if note and not self._compared:
            self._compared = True
            self.session.progress.line(note)

    def _is_a_skip(self, running: Running, error: Exception) -> bool:
        """Deal with a probe that could not be set up. Trouble with one set of binaries costs only that set."""
        hunt = running.hunt
        of_the_binaries = isinstance(error, BadWheelError | SetUpError | AbsentDeviceError)
        if isinstance(running.task, BuildTask) or not (of_the_binaries or isinstance(error, InstallError)):
            hunt.error = error
        elif hunt.course.space.wheels_only and hunt.has_run:
            return True  # there, a wheel is a step of the line and cannot be taken out of it
        elif hunt.course.space.wheels_only or not (of_the_binaries or hunt.has_run):
            hunt.error = error
        else:
            hunt.set_aside.add(running.probe.base, running.task.revision.commit, error)
            self.session.progress.line(hunt.set_aside.notes[-1])
        return False

    def _finish(self, future: Future[Done], running: Running) -> None:
        hunt, probe, session = running.hunt, running.probe, self.session
        hunt.pending.discard(probe)
        journaled = True
        try:
            done = future.result()
        except NotBuiltError as error:
            session.built, self._lost_builds = session.workshop.builds_at_hand(), self._lost_builds + 1
            if self._lost_builds > MOST_LOST_BUILDS:
                hunt.error = CannotRunError(f"{error}; raise BISECT_ACC_CACHE_SIZE, or run one search at a time")
            return
        except (CannotRunError, InputError) as error:
            if not self._is_a_skip(running, error):
                return
            done, journaled = Checked(Outcome("skip", str(error)), ran=False), False
        if isinstance(done, BuildRecord):
            session.record_build(done, running.key)
            return
        exact = not probe.base.hint_only and probe.base.key.startswith(hunt.course.line.keys[probe.position])
        seen = session.observation(
            running.key, running.task, done, probe.base, exact=exact, aside=probe.aside, course=hunt.course.id
        )
        if journaled:
            session.record_check(seen)
            self._compare_build(hunt, seen)
        else:
            hunt.unjournaled.append(seen)
            session.progress.observed(seen)
