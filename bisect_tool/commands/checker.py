"""Runs many cases at single revisions, outside any search. One case's trouble is a skip, and the others go on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bisect_tool.check.catalog import Catalog
from bisect_tool.commands.run import Run
from bisect_tool.engine.engine import Engine
from bisect_tool.engine.limits import OutOfTimeError
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.engine.range import CheckPlan
from bisect_tool.errors import CannotRunError, InputError, NeedsABuildError
from bisect_tool.investigate.expected_output import expecting_the_output_of, good_end_of
from bisect_tool.investigate.planner import Planner
from bisect_tool.model import Case, Observation, Outcome
from bisect_tool.report.words import joined

# A command can be of any length, and a line of progress should not be.
_LONGEST_NAME = 60


class Wanted(NamedTuple):
    case: Case
    # A check of this name is made once. Asking for it again, even in a later invocation, reads it from the journal.
    name: str
    traced: bool = False


@dataclass(frozen=True)
class SingleCheck:
    outcome: Outcome
    # None if the check never started, and `error` says why.
    seen: Observation | None = None
    log: Path | None = None
    error: Exception | None = None

    @classmethod
    def prevented_by(cls, error: Exception) -> "SingleCheck":
        reason = "the time limit was reached" if isinstance(error, OutOfTimeError) else str(error)
        return cls(Outcome("skip", reason), error=error)


def require_a_sound_case(checks: Iterable[SingleCheck]) -> None:
    """If bad input stopped every check, the fault is the request's and not one case's, so that error is raised."""
    errors = [check.error for check in checks]
    if errors and all(isinstance(error, InputError) for error in errors):
        raise errors[0]  # type: ignore[misc]


class Checker:
    """Checks the cases of one planner, which share a device. `adapted` may change each case once it is prepared."""

    def __init__(
        self, run: Run, planner: Planner, adapted: Callable[[PreparedCase], PreparedCase] = lambda case: case
    ) -> None:
        self._run = run
        self._planner = planner
        self._adapted = adapted
        self._prepared: dict[Case, PreparedCase] = {}

    def check(self, target: CheckPlan, wanted: Sequence[Wanted], label: str) -> list[SingleCheck]:
        """Returns a result for each wanted check, in order. `label` names the target in the progress lines."""
        if not wanted:
            return []
        endings: dict[Wanted, Observation | Exception] = {}
        probes = {}
        with self._run.engine(self._planner.setup_for(target.range)) as (engine, _):
            for one in wanted:
                try:
                    probes[one] = self._probe(engine, target, one, label)
                except (InputError, CannotRunError) as error:
                    endings[one] = error
            endings |= zip(probes, engine.probe_all(list(probes.values())), strict=True)
        return [self._result(endings[one]) for one in wanted]

    @cached_property
    def _catalog(self) -> Catalog:
        return self._run.catalog(self._planner)

    def _probe(self, engine: Engine, target: CheckPlan, wanted: Wanted, label: str) -> ProbeSpec:
        if not engine.can_have(target.base):
            raise NeedsABuildError("no wheel has these native sources, and --max-builds allows no build")
        if wanted.case not in self._prepared:
            prepared = self._adapted(self._run.prepare(self._planner, wanted.case, self._catalog))
            if wanted.case.compare_output:
                prepared = expecting_the_output_of(good_end_of(self._planner), prepared, engine)
            self._prepared[wanted.case] = prepared
        prepared = self._prepared[wanted.case]
        probe = ProbeSpec.single(prepared, engine.key_of(prepared), target, wanted.name)
        whose = wanted.case.name[:_LONGEST_NAME] if len(self._planner.cases) > 1 else ""
        return replace(probe, label=joined(" at ", whose, label), traced=wanted.traced)

    def _result(self, ending: Observation | Exception) -> SingleCheck:
        if isinstance(ending, Exception):
            return SingleCheck.prevented_by(ending)
        return SingleCheck(ending.outcome, ending, self._run.out / ending.log if ending.log else None)
