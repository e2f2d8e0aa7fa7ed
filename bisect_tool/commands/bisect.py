"""The main command: find each case's guilty commit."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bisect_tool.analysis.analysis import Analysis
from bisect_tool.commands.run import Run
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.model import BisectResult, Case
from bisect_tool.model.events import Listener, Note, Working
from bisect_tool.plan import earlier
from bisect_tool.plan.cases import PreparedCase, prepare
from bisect_tool.plan.planner import Planner
from bisect_tool.plan.prerequisites import require_cards
from bisect_tool.plan.request import Request, folder_name
from bisect_tool.plan.search_plan import SearchPlan
from bisect_tool.plan.stored import run_record
from bisect_tool.plan.unused import unused
from bisect_tool.report.folder import write_result


def bisect(request: Request, case: Case, tell: Listener) -> BisectResult:
    """Raises InputError for a request that is wrong."""
    [result] = _run(request, [case], tell, is_batch=False)
    return result


def bisect_all(request: Request, cases: Sequence[Case], tell: Listener) -> list[BisectResult]:
    """In the order of the cases, each in a folder of its own. One case's trouble becomes its result."""
    return _run(request, cases, tell, is_batch=True)


def _run(request: Request, cases: Sequence[Case], tell: Listener, *, is_batch: bool) -> list[BisectResult]:
    request = request.checked()
    with Run.open(request, request.out_for(cases), tell, resuming=cases) as run:
        return _Bisection(run, cases, is_batch).results()


class _Bisection:
    """Cases are known by their index here, since a batch may hold the same one twice."""

    def __init__(self, run: Run, cases: Sequence[Case], is_batch: bool) -> None:
        self._run = run
        self._request = run.request
        self._cases = cases
        self._is_batch = is_batch
        self._results: dict[int, BisectResult] = {}
        self._has_begun = False

    def results(self) -> list[BisectResult]:
        for device in dict.fromkeys(case.device for case in self._cases):
            self._on_device(device)
        self._begin({})  # if no case could be prepared, their errors still need a run's folder
        results = [self._results[index] for index in range(len(self._cases))]
        for result in results:
            write_result(result)
        return results

    def _on_device(self, device: str) -> None:
        cases = {index: case for index, case in enumerate(self._cases) if case.device == device}
        if self._is_batch and device not in self._request.recipes.devices:
            for index in cases:
                self._fail(index, InputError(f"there is no device {device!r}"))
            return
        planner = self._run.planner(list(cases.values()))
        prepared = self._prepare(planner, cases)
        if not prepared:
            return
        plan = self._plan(planner)
        self._begin(planner.end_commits)
        with self._run.engine(planner.setup_for(plan)) as (engine, environments):
            self._search(Analysis(planner, engine, environments, self._run.tell), plan, prepared)

    def _prepare(self, planner: Planner, cases: Mapping[int, Case]) -> dict[int, PreparedCase]:
        known = self._run.catalog(planner)
        will_download = any(source.startswith("http") for source in planner.sources)
        prepared = {}
        for index, case in cases.items():
            try:
                ready = prepare(self._request, case, known)
                if will_download and not self._request.cluster:
                    require_cards(ready)
                prepared[index] = ready
            except (InputError, CannotRunError) as error:
                self._fail(index, error)

        warnings = [sentence for ready in prepared.values() for sentence in unused(self._request, ready.case)]
        for sentence in dict.fromkeys(warnings):
            self._run.tell(Note(sentence))
        return prepared

    def _plan(self, planner: Planner) -> SearchPlan:
        self._run.tell(Working("reading the history and the wheels"))
        plan = planner.plan().with_notes(*earlier.edition_notes(self._request))
        for note in plan.notes:
            self._run.tell(Note(note))
        return plan

    def _search(self, analysis: Analysis, plan: SearchPlan, prepared: Mapping[int, PreparedCase]) -> None:
        folders = [self._folder(index) for index in prepared]
        answers = analysis.search(plan, list(prepared.values()), folders)
        for index, (search, result) in zip(prepared, answers, strict=True):
            if isinstance(search.error, InputError) and not self._is_batch:
                raise search.error
            for refiner in analysis.refiners():
                result = refiner.refine(search, result)
            if explainer := analysis.explainer():
                write_result(result)  # an explanation takes long, and an interrupt must not lose the answer
                result = explainer.refine(search, result)
            self._results[index] = result

    def _begin(self, end_commits: Mapping[str, str]) -> None:
        if not self._has_begun:
            self._run.journal.begin(**run_record(self._request, self._cases, end_commits, is_batch=self._is_batch))
            self._has_begun = True

    def _folder(self, index: int) -> Path:
        if not self._is_batch:
            return self._run.out
        return self._run.out / f"{index + 1:02}-{folder_name(self._cases[index], ascii_only=True)}"

    def _fail(self, index: int, error: Exception) -> None:
        if isinstance(error, InputError) and not self._is_batch:
            raise error
        self._results[index] = BisectResult(
            "error", self._cases[index], self._folder(index), self._request.project.name, notes=(str(error),)
        )
