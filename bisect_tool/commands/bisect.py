"""The main job: find each case's guilty commit."""

import re
from collections.abc import Sequence
from pathlib import Path

from bisect_tool import __version__
from bisect_tool.analysis import pins
from bisect_tool.analysis.explain import explain
from bisect_tool.analysis.results import result_of
from bisect_tool.commands.run import Run
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.loop import Loop
from bisect_tool.engine.session import Session
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.journal import Journal
from bisect_tool.model import Case, Result
from bisect_tool.plan import cases as subjects
from bisect_tool.plan import earlier
from bisect_tool.plan.cases import PreparedCase
from bisect_tool.plan.planner import Planner
from bisect_tool.plan.request import Request
from bisect_tool.plan.search_plan import SearchPlan
from bisect_tool.plan.stored import request_json
from bisect_tool.plan.unused import unused
from bisect_tool.recipe.book import EDITION
from bisect_tool.report.folder import write_result
from bisect_tool.report.progress import Progress


def bisect(request: Request, case: Case, progress: Progress) -> Result:
    """Raises InputError for a request that is wrong."""
    return _Batch(request.checked(), [case], batch=False).run(progress)[0]


def bisect_all(request: Request, cases: Sequence[Case], progress: Progress) -> list[Result]:
    """In the order of the cases, each in a folder of its own. One case's trouble becomes its result."""
    return _Batch(request.checked(), cases, batch=True).run(progress)


class _Batch:
    def __init__(self, request: Request, cases: Sequence[Case], *, batch: bool) -> None:
        self.cases, self.batch, self.out = cases, batch, request.out_for(cases)
        self.request = earlier.with_its_recipes(request, cases, Journal(self.out))
        self.results: dict[int, Result] = {}
        self._begun = False

    def run(self, progress: Progress) -> list[Result]:
        with Run.open(self.request, self.out, progress) as run:
            for device in dict.fromkeys(case.device for case in self.cases):
                self._run_device(run, [index for index, case in enumerate(self.cases) if case.device == device])
            self._begin(run)
            for result in self.results.values():
                write_result(result)
        return [self.results[index] for index in range(len(self.cases))]

    def _folder(self, index: int) -> Path:
        case = self.cases[index]
        name = "run" if case.run else re.sub(r"[^\w.-]+", "_", case.name, flags=re.ASCII)[:60]
        return self.out / f"{index + 1:02}-{name}" if self.batch else self.out

    def _fail(self, index: int, error: Exception) -> None:
        if isinstance(error, InputError) and not self.batch:
            raise error
        project = self.request.project.name
        self.results[index] = Result("error", self.cases[index], self._folder(index), project, notes=[str(error)])

    def _begin(self, run: Run, chart: Planner | None = None) -> None:
        """The folder is made only once the request is known to be sound."""
        if not self._begun:
            cases, request = [case.as_dict() for case in self.cases], request_json(self.request)
            if chart and not self.request.wheels_only:  # branches move, and a stored run must not
                request |= {
                    end: request[end] | {"": sha} for end, sha in zip(("good", "bad"), chart.ends, strict=True) if sha
                }
            run.journal.begin(
                version=__version__,
                edition=self.request.recipes.edition,
                request=request,
                cases=cases,
                batch=self.batch,
                fresh=self.request.fresh,
            )
        self._begun = True

    def _run_device(self, run: Run, indexes: list[int]) -> None:
        if self.cases[indexes[0]].device not in self.request.recipes.devices and self.batch:
            for index in indexes:
                self._fail(index, InputError(f"there is no device {self.cases[index].device!r}"))
            return
        chart, ready = run.chart([self.cases[index] for index in indexes]), dict[int, PreparedCase]()
        known = run.catalog(chart)
        for index in indexes:
            try:
                subject = subjects.subject(self.request, self.cases[index], known)
                if not self.request.cluster and any(source.startswith("http") for source in chart.sources):
                    subjects.require_cards(subject)
                ready[index] = subject
            except (InputError, CannotRunError) as error:
                self._fail(index, error)
        if not ready:
            return
        for sentence in dict.fromkeys(row for subject in ready.values() for row in unused(self.request, subject.case)):
            run.progress.line(sentence)
        run.progress.step("reading the history and the wheels")
        course = chart.course()
        if self.request.recipes.edition < EDITION and self.request.project.wheel_build:
            course.notes.append(earlier.EDITION_NOTE)
        for note in course.notes:
            run.progress.line(note)
        self._begin(run, chart)
        with run.session(chart, course) as session:
            for index, (hunt, result) in self._search(session, course, ready):
                if isinstance(hunt.error, InputError) and not self.batch:
                    raise hunt.error
                self.results[index] = result = pins.look_inside(hunt, result)
                if self.request.explain:
                    write_result(result)
                    explain(hunt, result)

    def _search(
        self, session: Session, course: SearchPlan, ready: dict[int, PreparedCase]
    ) -> list[tuple[int, tuple[CaseSearch, Result]]]:
        if len(self.request.bad) > 1:
            return [(i, pins.hunt_across(session, course, subject, self._folder(i))) for i, subject in ready.items()]
        hunts = {index: CaseSearch(session, course, subject) for index, subject in ready.items()}
        Loop(session, list(hunts.values())).run()
        return [(index, (hunt, result_of(hunt, self._folder(index)))) for index, hunt in hunts.items()]
