"""One case's search: the journal replayed into what the search is told."""

import statistics
from dataclasses import replace

from bisect_tool.check.dispatch import matched_signature
from bisect_tool.engine.session import Session
from bisect_tool.engine.set_aside import SetAside
from bisect_tool.errors import CannotRunError
from bisect_tool.model import Binaries, Observation
from bisect_tool.plan.cases import PreparedCase
from bisect_tool.plan.search_plan import SearchPlan
from bisect_tool.search import Ask, Conclusion, Costs, Goal, Probe, ProbeResult, State, ask, give_up

TRIES_ON_ONE_THREAD = 3


class CaseSearch:
    def __init__(
        self, session: Session, course: SearchPlan, subject: PreparedCase, signature: str | None = None
    ) -> None:
        """`signature` is given where an earlier hunt has settled which failure is meant."""
        self.session, self.course, self.signature = session, course, signature
        self.pending: set[Probe] = set()
        self.unjournaled: list[Observation] = []
        self.set_aside = SetAside()
        self.leads: tuple[int, ...] = ()
        self.conclusion: Conclusion | None = None
        self.error: Exception | None = None
        self.notes: list[str] = []
        self.earlier_keys: list[str] = []
        self._first_try: tuple[PreparedCase, Conclusion] | None = None
        self._wheels = {base.id: base for base in course.wheels}
        self._take_up(subject)
        session.fetched |= {base.id for base in course.wheels if session.workshop.store.has(base.id)}

    def _take_up(self, subject: PreparedCase) -> None:
        self.subject, self.key = subject, self.session.key(subject)

    @property
    def is_over(self) -> bool:
        return bool(self.conclusion or self.error)

    @property
    def goal(self) -> Goal:
        request, case = self.session.request, self.subject.case
        bad_end = self.course.line.revisions[-1].id
        at_bad_end = [seen.outcome for seen in self.observations if seen.revision == bad_end and seen.exact]
        # A performance run that crashes is hunted as any other crash.
        crashes = all(outcome.verdict == "fail" for outcome in at_bad_end) if at_bad_end else case.kind == "crash"
        goal = Goal(
            confidence=request.confidence,
            exact_only=request.exact,
            any_failure=request.any_failure,
            signature=self.signature or matched_signature(case),
            timing=case.scenario == "performance" and not crashes,
            higher_is_worse=None if case.metric else True,
            leads=self.leads,
        )
        unproven = self._first_try and not any(seen.outcome.verdict == "fail" for seen in self.observations)
        return replace(goal, tries_at_bad_end=TRIES_ON_ONE_THREAD) if unproven else goal

    @property
    def observations(self) -> list[Observation]:
        return [*self.session.observations(self.key), *self.unjournaled]

    @property
    def has_run(self) -> bool:
        """Whether a check of the case has ever started, which shows that it can be set up."""
        return bool(self._first_try) or any(seen.ran for seen in self.observations)

    def _base(self, observation: Observation, position: int) -> Binaries | None:
        if observation.base_kind == "wheel":
            return self._wheels.get(observation.base)
        if observation.native_key == self.course.line.keys[position]:
            return self.course.space.build_for(position)
        undone = Binaries(observation.base, "build", observation.native_key, position) if observation.aside else None
        return min(
            self.course.builds({observation.base}), key=lambda base: abs(base.position - position), default=undone
        )

    def sighted(self) -> list[tuple[Probe, Observation]]:
        found = []
        for seen in self.observations:
            position = self.course.line.positions.get(seen.revision)
            if position is None or (seen.aside and seen.course != self.course.id):
                continue
            if base := self._base(seen, position):
                found.append((Probe(position, base, seen.aside), seen))
        return found

    def costs(self) -> Costs:
        seen, usual = [one for one in self.observations if one.ran], Costs()
        builds = [record.seconds for record in self.session.builds if record.ok and record.attempts]
        firsts = {one.base: one.setup_seconds for one in reversed(seen) if one.base_kind == "wheel"}
        repeated = [one.seconds + one.setup_seconds - one.install_seconds for one in seen]
        return Costs(
            check=statistics.median(repeated) if repeated else usual.check,
            fetch=statistics.median(firsts.values()) if firsts else usual.fetch,
            build=statistics.median(builds) if builds else usual.build,
        )

    def state(self) -> State:
        session = self.session
        made = session.built | {record.base for record in session.builds if record.ok}
        unbuildable = {record.base.removeprefix("build-") for record in session.builds if record.base not in made}
        builds = self.course.builds(made)
        unbuildable |= {base.key for base in builds if base in self.set_aside}
        sighted = [(probe, seen) for probe, seen in self.sighted() if probe.base not in self.set_aside]
        return State(
            bases=self.set_aside.usable([*self.course.wheels, *builds]),
            ready=frozenset(session.built | session.fetched),
            results=[ProbeResult(probe, seen.outcome, seen.dependencies) for probe, seen in sighted],
            unbuildable=frozenset(unbuildable),
            pending=frozenset(self.pending),
            costs=self.costs(),
            may_build=session.may_build,
        )

    def ask(self) -> Ask | None:
        """What to run next, or None once it is over. Raises if the case cannot run at all."""
        answer = ask(self.course.space, self.goal, self.state())
        if self.set_aside.errors and not self.has_run:
            answer = self._wheels_before_building(answer)
        if self._builds_are_in_vain(answer):
            note = "No build could be set up for this case, so no more were made. Mend that, and run it again."
            answer = give_up(self.course.space, self.goal, self.state(), note)
        self._stop_if_it_cannot_run(answer)
        if isinstance(answer, Ask):
            return self._good_end_before_building(answer)
        if self.pending:
            return Ask([], "", 0)
        return self._conclude(answer)

    def _wheels_before_building(self, answer: Ask | Conclusion) -> Ask | Conclusion:
        """While no binaries have served, another wheel shows for little whether any can."""
        if self.set_aside.are_many:
            raise self.set_aside.first_error
        if self.pending or (isinstance(answer, Ask) and not any(map(self.needs_build, answer.probes[:1]))):
            return answer
        last = self.course.space.last
        probes = [Probe(min(max(base.position, 0), last), base) for base in self.set_aside.usable(self.course.wheels)]
        tried = {probe for probe, _ in self.sighted()}
        if untried := [probe for probe in probes if probe not in tried]:
            return Ask([max(untried, key=lambda probe: probe.position)], "seeing whether another wheel serves", last)
        if isinstance(answer, Ask) and self.set_aside.a_build_could_help:
            return answer
        raise self.set_aside.first_error

    def _builds_are_in_vain(self, answer: Ask | Conclusion) -> bool:
        """A companion that has wheels may still fail to compile for every build, each of which takes an hour."""
        if not self.set_aside.are_many_builds or not isinstance(answer, Ask):
            return False
        one_has_served = any(seen.ran and seen.base_kind == "build" for seen in self.observations)
        return not one_has_served and any(map(self.needs_build, answer.probes[:1]))

    def _conclude(self, conclusion: Conclusion) -> Ask | None:
        case = self.subject.case
        if conclusion.status == "not_reproduced" and self._first_try:
            self.earlier_keys, self.notes = [self.key], ["It passes on one thread too."]
            self._take_up(self._first_try[0])
            conclusion = self._first_try[1]
        elif (
            conclusion.status == "not_reproduced"
            and not case.threads
            and not (self.goal.timing or case.check or self.signature)
        ):
            self._first_try, self.earlier_keys = (self.subject, conclusion), [self.key]
            self.notes = ["The bad end passes with the default threads and fails on one, so the search used one."]
            self._take_up(replace(self.subject, spec=replace(self.subject.spec, case=replace(case, threads="single"))))
            return self.ask()
        self.conclusion = conclusion
        return None

    def give_up(self, note: str) -> None:
        self.conclusion = give_up(self.course.space, self.goal, self.state(), note)

    def _stop_if_it_cannot_run(self, answer: Ask | Conclusion) -> None:
        """A model that does not load has regressed only if it loads at the good end."""
        seen = [(probe, one.outcome) for probe, one in self.sighted() if one.ran]
        if not seen or not all(outcome.remedy for _, outcome in seen):
            return
        outcome = seen[-1][1]
        at_good_end = any(probe.position == 0 or probe.position in self.course.space.walk_back for probe, _ in seen)
        lacks_package = "ModuleNotFoundError" in outcome.signature or not outcome.signature.count("Error")
        about_to_build = isinstance(answer, Ask) and any(self.needs_build(probe) for probe in answer.probes[:1])
        hopeless = isinstance(answer, Conclusion) or (at_good_end and (lacks_package or not about_to_build))
        if hopeless or not outcome.unloaded:
            raise CannotRunError(f"the check cannot run ({outcome.signature}): {outcome.remedy}")

    def _good_end_before_building(self, answer: Ask) -> Ask:
        """While the model has loaded nowhere, an overlay of the good end may show that no build would help."""
        seen = [(probe, one.outcome) for probe, one in self.sighted() if one.ran]
        if seen and all(outcome.remedy for _, outcome in seen) and self.course.space.overlays:
            probe = Probe(0, min((probe.base for probe, _ in seen), key=lambda base: base.position))
            untried = all(other.position for other, _ in self.sighted()) and not self.pending
            if untried and answer.probes and self.needs_build(answer.probes[0]):
                return replace(answer, probes=[probe], why="seeing whether the model loads at the good end")
        return answer

    def needs_build(self, probe: Probe) -> bool:
        return probe.base.kind == "build" and probe.base.id not in self.session.built
