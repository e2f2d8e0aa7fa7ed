"""Checks one device's cases on the newest nightly, and repeats only what it takes to confirm a change."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from bisect_tool.commands.checker import Checker, SingleCheck, Wanted, require_a_sound_case
from bisect_tool.commands.run import Run
from bisect_tool.engine.range import CheckPlan
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.investigate.wheels import WheelPlanner
from bisect_tool.model import Case
from bisect_tool.request.request import PROJECT
from bisect_tool.search.failures import is_failure
from bisect_tool.watch.finding import Again, Finding
from bisect_tool.watch.judge import Judge
from bisect_tool.watch.state import day_of

MACHINE_FAILS = "Nothing passed, not even on a nightly that passed before, so the machine is taken to be at fault."


def newest_nightly(run: Run, case: Case) -> str:
    """Returns the version of the newest nightly for the case's device. It needs no repository."""
    planner = run.planner_of_kind(WheelPlanner, [case], repository=None)
    planner = replace(planner, request=replace(run.request, bad={PROJECT: date.today().isoformat()}))
    nightlies = [wheel for wheel in planner.wheels if wheel.day]
    if not nightlies:
        reasons = " ".join(planner.wheel_choice.notes()) or "A nightly's version is like 2.10.0.dev20260105."
        raise InputError(f"there is no nightly wheel for {case.device} to watch; see --wheels. {reasons}")
    return str(max(nightlies, key=lambda wheel: (wheel.day, wheel.version)).version)


def check_name(id: str, attempt: int, number: int | str) -> str:
    return f"{id}-{attempt}-{number}"


class NightsChecks:
    """`judges` are by the case's id. A pass that was killed comes to the same checks, and finds them in the journal."""

    def __init__(self, run: Run, nightly: str, judges: Mapping[str, Judge]) -> None:
        self._run = run
        self._nightly = nightly
        self._judges = judges
        self._benches: dict[str, tuple[Checker, CheckPlan]] = {}
        # Each case's checks on the newest nightly.
        self.checks: dict[str, list[SingleCheck]] = {id: [] for id in judges}

    def findings(self) -> dict[str, Finding]:
        while True:
            steps = {id: judge.decide() for id, judge in self._judges.items()}
            if self.is_spoilt:
                return {id: Finding("not_run", f"{MACHINE_FAILS} {self.checks[id][0].outcome.words}") for id in steps}
            asked = {id: step for id, step in steps.items() if isinstance(step, Again)}
            if not asked:
                return {id: step for id, step in steps.items() if isinstance(step, Finding)}
            for nightly in dict.fromkeys(step.nightly for step in asked.values()):
                self._check(nightly, {id: step for id, step in asked.items() if step.nightly == nightly})

    @property
    def is_spoilt(self) -> bool:
        """Whether the machine fails everything: no check has passed, and one has failed where it used to pass."""
        runs = [
            (nightly, one) for judge in self._judges.values() for nightly, all in judge.outcomes.items() for one in all
        ]
        if any(outcome.verdict == "pass" for _, outcome in runs):
            return False
        return any(nightly != self._nightly and is_failure(outcome) for nightly, outcome in runs)

    def _check(self, nightly: str, asked: Mapping[str, Again]) -> None:
        wanted = []
        for id, step in asked.items():
            judge = self._judges[id]
            so_far = sum(map(len, judge.outcomes.values()))
            wanted.append(Wanted(judge.case, check_name(id, judge.track.attempts, so_far), step.traced))
        checks = self._results(nightly, wanted)
        if not any(judge.outcomes or judge.track.nights for judge in self._judges.values()):
            require_a_sound_case(checks)
        for id, check in zip(asked, checks, strict=True):
            self._judges[id].outcomes.setdefault(nightly, []).append(check.outcome)
            if nightly == self._nightly:
                self.checks[id].append(check)

    def _results(self, nightly: str, wanted: Sequence[Wanted]) -> list[SingleCheck]:
        try:
            if nightly not in self._benches:
                # An earlier nightly is the good end of a range up to the newest, so that it gets tonight's packages.
                cases = [judge.case for judge in self._judges.values()]
                planner = self._run.planner_between(nightly, self._nightly, cases)
                self._benches[nightly] = Checker(self._run, planner), planner.plan_ends()[0]
        except (InputError, CannotRunError) as error:
            return [SingleCheck.prevented_by(error)] * len(wanted)
        checker, target = self._benches[nightly]
        return checker.check(target, wanted, str(day_of(nightly)))
