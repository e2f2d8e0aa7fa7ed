"""The layer's front: which searches a plan gets, and which refiners follow them."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from bisect_tool.analysis.changed_tests import ChangedTests
from bisect_tool.analysis.companion_pins import GoodEndsOwnPins
from bisect_tool.analysis.conditions import Conditions
from bisect_tool.analysis.convictions import Convictions
from bisect_tool.analysis.differences import BinaryDifferences
from bisect_tool.analysis.explain.explainer import Explainer
from bisect_tool.analysis.packages.descent import PackageDescent
from bisect_tool.analysis.pins.descent import PinDescent
from bisect_tool.analysis.pins.pair import TwoRepositories
from bisect_tool.analysis.refiner import Refiner
from bisect_tool.analysis.results import Results
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.engine import Engine
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.environments.layered import LayeredEnvironments
from bisect_tool.model import BisectResult
from bisect_tool.model.events import Listener
from bisect_tool.plan.cases import PreparedCase
from bisect_tool.plan.commit_axis import CommitPlanner
from bisect_tool.plan.packages.catalog import PackageCatalog
from bisect_tool.plan.planner import Planner
from bisect_tool.plan.search_plan import SearchPlan


class Analysis:
    def __init__(
        self,
        planner: Planner,
        engine: Engine,
        environments: EnvironmentFactory,
        catalog: Callable[[], PackageCatalog],
        tell: Listener,
    ) -> None:
        self._planner = planner
        self._request = planner.request
        self._engine = engine
        self._environments = environments
        self._catalog = catalog
        self._tell = tell
        self._results = Results(planner.request, engine, planner.python.version)
        self._convictions = Convictions()

    def search(
        self, plan: SearchPlan, cases: Sequence[PreparedCase], folders: Sequence[Path]
    ) -> list[tuple[CaseSearch, BisectResult]]:
        """Each case's search, with its result before any refiner has seen it."""
        if self._request.pinned_ends:
            planner = self._planner
            across = TwoRepositories(self._request, planner.refs.repository, planner.cache, self._engine, self._results)
            return [across.search(plan, case, out) for case, out in zip(cases, folders, strict=True)]
        searches = self._engine.search(plan, cases)
        answers = [(search, self._results.of(search, out)) for search, out in zip(searches, folders, strict=True)]
        if not isinstance(self._planner, CommitPlanner):
            return answers
        changed_tests = ChangedTests(self._planner, self._engine, self._results, self._tell)
        return [changed_tests.settle(search, result) for search, result in answers]

    def counting(self, search: CaseSearch, result: BisectResult, keys: Iterable[str]) -> BisectResult:
        """With the checks that were made for the same case under other keys."""
        search.keys.update(keys)
        return self._results.recounted(result, search)

    def refiners(self) -> list[Refiner]:
        """In the order in which they run."""
        return [*self._refiners_of_commits(), Conditions(self._planner, self._convictions)]

    def _refiners_of_commits(self) -> list[Refiner]:
        planner = self._planner
        if not isinstance(planner, CommitPlanner):
            return []
        engine, results, convictions, tell = self._engine, self._results, self._convictions, self._tell
        refiners: list[Refiner] = [
            GoodEndsOwnPins(engine, self._environments, results),
            PinDescent(self._request, planner.refs.repository, planner.cache, engine, results, convictions, tell),
        ]
        if isinstance(self._environments, LayeredEnvironments):
            layered = self._environments
            refiners.append(BinaryDifferences(layered))
            refiners.append(PackageDescent(planner, engine, layered, results, convictions, self._catalog, tell))
        return refiners

    def explainer(self) -> Refiner | None:
        """The last refiner, if it was asked for."""
        if not self._request.explain or not isinstance(self._planner, CommitPlanner):
            return None
        return Explainer(self._engine, self._planner, self._environments, self._results, self._convictions, self._tell)
