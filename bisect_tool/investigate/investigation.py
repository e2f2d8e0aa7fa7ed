"""One case's investigation: every search and probe for the case starts here, and is counted here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bisect_tool.engine.batch import Batch
from bisect_tool.engine.engine import Engine
from bisect_tool.engine.limits import Limits, OutOfTimeError
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.engine.range import CheckPlan, Range
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.environments.venvs.layered import LayeredEnvironments
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.investigate.commits import CommitPlanner
from bisect_tool.investigate.expected_output import expecting_the_output_of, good_end_of
from bisect_tool.investigate.packages.catalog import PackageCatalog
from bisect_tool.investigate.planner import Planner
from bisect_tool.investigate.results import result_of
from bisect_tool.investigate.search_result import Answer
from bisect_tool.investigate.searches import SearchChain, run_to_the_end
from bisect_tool.model import BisectResult, Observation
from bisect_tool.model.events import Listener, Note
from bisect_tool.request.request import Request

# This is enough where further checks must bear out the search's answer before any commit is named.
STEERING_CONFIDENCE = 0.9


@dataclass(frozen=True)
class Investigation:
    planner: Planner
    engine: Engine
    environments: EnvironmentFactory
    # Opened on demand, since that reads indexes and most investigations never need the catalog.
    catalog: Callable[[], PackageCatalog]
    listener: Listener
    # The folder of the case's result.
    out: Path
    # The case keys of every variant of the case that has been checked.
    keys: set[str] = field(default_factory=set)
    # Skips that are kept out of the journal, so that a later invocation tries those probes again.
    _unjournaled: list[Observation] = field(default_factory=list)

    @property
    def request(self) -> Request:
        return self.planner.request

    @property
    def commits(self) -> CommitPlanner | None:
        """The planner of commits, or None in a search of wheels alone, which has no history."""
        return self.planner if isinstance(self.planner, CommitPlanner) else None

    @property
    def venvs(self) -> LayeredEnvironments | None:
        """The factory of virtual environments, or None if a --build command makes the environment."""
        return self.environments if isinstance(self.environments, LayeredEnvironments) else None

    def tell(self, sentence: str) -> None:
        self.listener(Note(sentence))

    def within(self, limits: Limits) -> "Investigation":
        return replace(self, engine=self.engine.within(limits))

    def steering(self) -> "Investigation":
        """Returns a copy for a search that only chooses where later checks look, and so may be less sure."""
        return replace(self, engine=self.engine.sure_to(STEERING_CONFIDENCE))

    def search(
        self,
        search_range: Range,
        case: PreparedCase,
        signature: str | None = None,
        prepare: Callable[[], None] = lambda: None,
    ) -> Answer:
        """Searches a range for the failure with this `signature`, if one is given.

        `prepare` runs first. An error or a time limit in it ends the search, and is reported in the answer.
        """
        chain = SearchChain(self.engine, search_range, case, Batch(1, self.listener), 1, signature)
        try:
            prepare()
            run_to_the_end(self.engine, [chain])
        except OutOfTimeError:
            chain.current.time_is_up()
        except (CannotRunError, InputError) as error:
            chain.current.stop(error)
        return self._answer(chain)

    @staticmethod
    def search_together(search_range: Range, batch: Sequence[tuple["Investigation", PreparedCase]]) -> list[Answer]:
        """Searches one range for several cases at once. Their investigations must share one engine."""
        engine = batch[0][0].engine
        shared = Batch(len(batch), batch[0][0].listener)
        chains = [
            SearchChain(engine, search_range, case, shared, number, None) for number, (_, case) in enumerate(batch, 1)
        ]
        run_to_the_end(engine, chains)
        return [investigation._answer(chain) for (investigation, _), chain in zip(batch, chains, strict=True)]

    def probe(self, probe: ProbeSpec) -> Observation:
        """Runs one probe. Raises `OutOfTimeError`, or the error that kept the probe from being set up."""
        self.keys.add(probe.key)
        return self.engine.probe(probe)

    def with_the_good_ends_output(self, case: PreparedCase, good: CheckPlan | None = None) -> PreparedCase:
        """Returns the case with the output that --compare-output expects. `good` defaults to the request's good end."""
        if not case.case.compare_output:
            return case
        self.keys.add(self.engine.key_of(case))
        return expecting_the_output_of(good or good_end_of(self.planner), case, self.engine)

    def _answer(self, chain: SearchChain) -> Answer:
        self.keys.update(chain.keys)
        self._unjournaled.extend(chain.current.unjournaled)
        search = chain.result()
        return Answer(search, result_of(search, self.request, self.out))

    def with_its_cost(self, result: BisectResult, charted: Range) -> BisectResult:
        """Returns `result` with all the case's checks and builds. A report plots them along the range `charted`."""
        work = self.engine.work_for(self.keys)
        probes = (*work.probes, *self._unjournaled)
        positions = charted.line.positions
        fingerprint = {**self.engine.fingerprint, "python": self.planner.python.version}
        for seen in probes:
            fingerprint |= seen.hardware
        return replace(
            result,
            probes=probes,
            positions={seen.revision: positions[seen.revision] for seen in probes if seen.revision in positions},
            checks=len([seen for seen in probes if seen.ran]),
            builds=work.builds,
            logs=self.engine.out,
            fingerprint=fingerprint,
        )
