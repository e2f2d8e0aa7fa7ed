"""The entry point of the engine, which runs searches and single probes for one device."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from bisect_tool.engine.activity import Activity
from bisect_tool.engine.batch import Batch
from bisect_tool.engine.case_key import case_key
from bisect_tool.engine.case_search import CaseSearch, Leaves, SearchContext
from bisect_tool.engine.executor import Executor
from bisect_tool.engine.headroom import Headroom
from bisect_tool.engine.limits import Limits
from bisect_tool.engine.loop import Loop
from bisect_tool.engine.marks import MarkReader
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.probes import Prober, ProbeSpec
from bisect_tool.engine.range import Range
from bisect_tool.engine.records import Records
from bisect_tool.engine.single_probe import SingleProbe
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.model import Binaries, Observation
from bisect_tool.model.events import Listener
from bisect_tool.search.problem import Goal


class Work(NamedTuple):
    """The probes and builds spent on a case, over every invocation of the run."""

    probes: list[Observation]
    builds: int


@dataclass(frozen=True)
class Engine:
    _environments: EnvironmentFactory
    _executor: Executor
    _records: Records
    _tell: Listener
    # The part of every search's goal that the user's flags set.
    _goal: Goal
    limits: Limits
    _headroom: Headroom
    _activity: Activity
    _marks: MarkReader
    _suspects: Collection[str] = ()

    def new_search(
        self, search_range: Range, case: PreparedCase, batch: Batch, number: int, signature: str | None, leaves: Leaves
    ) -> CaseSearch:
        """Returns a search that has not started. Pass it to `run`."""
        return CaseSearch(search_range, case, self._context(), batch, number, signature, leaves)

    def probe(self, probe: ProbeSpec, beside: Sequence[ProbeSpec] = ()) -> Observation:
        """Runs one probe, and those of `beside` that fit in the same time.

        Raises `OutOfTimeError`, or the error that kept the probe from being set up.
        """
        single = SingleProbe(probe, self._records, beside)
        self.run([single])
        if isinstance(single.ending, Exception):
            raise single.ending
        return single.ending

    def probe_all(self, probes: Sequence[ProbeSpec]) -> list[Observation | Exception]:
        """Runs several probes, side by side if there are jobs for that. One probe's error does not stop the others."""
        singles = [SingleProbe(probe, self._records) for probe in probes]
        self.run(singles)
        return [single.ending for single in singles]

    def run(self, probers: Sequence[Prober]) -> None:
        loop = Loop(
            self._environments, self._executor, self._headroom, self._records, self.limits, self._tell, self._activity
        )
        loop.run(probers)

    def within(self, limits: Limits) -> "Engine":
        """Returns a copy of the engine with other limits."""
        return replace(self, limits=limits)

    def sure_to(self, confidence: float) -> "Engine":
        """Returns a copy of the engine whose searches need at most this confidence."""
        return replace(self, _goal=replace(self._goal, confidence=min(confidence, self._goal.confidence)))

    def may_build(self) -> bool:
        return self.limits.allow_a_build(self._records.builds_made)

    def can_have(self, base: Binaries) -> bool:
        """Returns whether the binaries need no build, or --max-builds allows one more."""
        return not self._records.needs_build(base) or self.may_build()

    def key_of(self, case: PreparedCase) -> str:
        return case_key(case, self._environments, self.fingerprint)

    def work_for(self, keys: set[str]) -> Work:
        builds = sum(record.attempts for record in self._records.builds if record.case in keys)
        return Work(self._records.observations(*keys), builds)

    @property
    def fingerprint(self) -> dict[str, str]:
        return self._executor.fingerprint

    @property
    def out(self) -> Path:
        return self._records.out

    def _context(self) -> SearchContext:
        return SearchContext(
            self._records,
            self.key_of,
            self.may_build,
            self._goal,
            self._suspects,
            self._room,
            self._activity,
            self._marks,
        )

    def _room(self) -> int:
        return max(self._executor.capacity, self._headroom.checks_at_once)
