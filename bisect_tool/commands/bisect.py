"""The main command: find each case's guilty commit."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from bisect_tool import cancellation
from bisect_tool.cancellation import CancelledError
from bisect_tool.commands.packages import HeldPackages, RunPackages
from bisect_tool.commands.run import Run
from bisect_tool.engine.case_search import INTERRUPTED, TIME_IS_UP
from bisect_tool.engine.marks import read_marks
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.prerequisites import require_cards
from bisect_tool.engine.range import Range
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.explain.explainer import explained
from bisect_tool.investigate.driver import Concluded, conclude, first_answers
from bisect_tool.investigate.forecast.times import KnownTimes
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.planner import Planner
from bisect_tool.investigate.reproduction import with_packages
from bisect_tool.investigate.side_effects import with_what_its_revert_breaks
from bisect_tool.investigate.suspects import suspects_in
from bisect_tool.investigate.unused import unused
from bisect_tool.model import BisectResult, Case
from bisect_tool.model.events import Listener, Note, Working
from bisect_tool.report import story
from bisect_tool.report.earlier_files import stored_guilty, stored_result
from bisect_tool.report.folder import write_result
from bisect_tool.report.words import short
from bisect_tool.request import earlier
from bisect_tool.request.request import Request, case_folder
from bisect_tool.request.stored import run_record
from bisect_tool.search.limits import OUT_OF_BUILDS


class SearchCancelledError(CancelledError):
    """Raised on an interrupt. It holds the results so far, of both finished and unfinished cases."""

    def __init__(self, results: Sequence[BisectResult], *, is_batch: bool) -> None:
        super().__init__()
        self.results = tuple(results)
        self.is_batch = is_batch


def bisect(request: Request, case: Case, tell: Listener) -> BisectResult:
    """Bisects one case. Raises `InputError` if the request is invalid."""
    [result] = run_cases(request, [case], tell, is_batch=False)
    return result


def bisect_all(request: Request, cases: Sequence[Case], tell: Listener) -> list[BisectResult]:
    """Returns a result for each case, in order, each with its own folder. A case's error becomes its result."""
    return run_cases(request, cases, tell, is_batch=True)


def run_cases(
    request: Request,
    cases: Sequence[Case],
    tell: Listener,
    *,
    is_batch: bool,
    is_answered: bool = False,
    explain_only: int | None = None,
) -> list[BisectResult]:
    """With `is_answered`, a finished run is only replayed, and no stored guilty commit is replaced by another.

    `explain_only` is the index of the one case to explain, where --explain is not meant for all.
    """
    request = request.checked()
    with Run.open(request, request.out_for(cases), tell, resuming=cases) as run:
        return _Bisection(run, cases, is_batch, is_answered, explain_only).results()


class _Bisection:
    """Bisects the cases of one invocation. Cases are known by index, since a batch may hold the same one twice."""

    def __init__(
        self, run: Run, cases: Sequence[Case], is_batch: bool, is_answered: bool, explain_only: int | None
    ) -> None:
        self._run = run
        self._explain_only = explain_only
        self._request = run.request
        self._cases = cases
        self._is_batch = is_batch
        self._is_answered = is_answered
        self._results: dict[int, BisectResult] = {}
        self._written: set[int] = set()
        self._held: dict[int, HeldPackages] = {}
        self._has_begun = False

    def results(self) -> list[BisectResult]:
        try:
            return self._of_every_device()
        except (CancelledError, KeyboardInterrupt) as error:
            if not self._results or not cancellation.is_cancelled():
                raise
            so_far = [self._results[index] for index in sorted(self._results)]
            raise SearchCancelledError(so_far, is_batch=self._is_batch) from error

    def _of_every_device(self) -> list[BisectResult]:
        devices = list(dict.fromkeys(case.device for case in self._cases))
        errors = []
        for device in devices:
            try:
                self._on_device(device)
            except (InputError, CannotRunError) as error:
                cancellation.raise_if_cancelled()
                errors.append(error)
                self._fail_the_rest(device, error)
        # If nothing could be searched, the error is the request's and not one case's.
        if errors and not self._written:
            raise errors[0]

        self._begin({})  # if no case could be prepared, their errors still need a run's folder
        for index in sorted(self._results.keys() - self._written):
            self._finish(index, self._results[index])
        return [self._results[index] for index in range(len(self._cases))]

    def _fail_the_rest(self, device: str, error: Exception) -> None:
        if not self._is_batch:
            raise error
        for index, case in enumerate(self._cases):
            if case.device == device and index not in self._results:
                self._fail(index, error)

    def _finish(self, index: int, result: BisectResult, *, write: bool = True) -> None:
        """Writes a result as soon as it is known, so that no later error can lose it."""
        self._written.add(index)
        result = replace(result, marks=read_marks(self._run.out).standing)
        is_interrupted = cancellation.is_cancelled()
        if is_interrupted and INTERRUPTED not in result.notes:
            result = result.with_notes(INTERRUPTED)
        self._results[index] = result
        if is_interrupted and _holds_a_finished_result(result.out):
            self._results[index] = result.with_notes("Its folder has an earlier, finished result, which is kept.")
        elif self._loses_the_answer(result):
            self._fail(index, InputError(_not_taken_up(result)))
        elif write:
            write_result(result)
        self._run.activity.answered(index)

    def _loses_the_answer(self, result: BisectResult) -> bool:
        return self._is_answered and stored_guilty(result.out) not in (None, result.guilty)

    def _on_device(self, device: str) -> None:
        cases = {index: case for index, case in enumerate(self._cases) if case.device == device}
        if self._is_batch and device not in self._request.recipes.devices:
            for index in cases:
                self._fail(index, InputError(f"there is no device {device!r}"))
            return
        if self._run.package_ends:
            self._search_the_packages(cases)
            cases = {index: case for index, case in cases.items() if index in self._held}
        if cases:
            self._search_torch(cases)

    def _search_the_packages(self, cases: Mapping[int, Case]) -> None:
        """Gives each case either its result, or the packages to hold fixed while torch is searched."""
        self._run.tell(Working("reading the packages' releases"))
        packages = RunPackages(self._run, list(cases.values()))
        if not packages.do_move:
            self._held |= dict.fromkeys(cases, packages.held)
            return
        prepared = self._prepare(packages.planner, cases)
        if not prepared:
            return

        self._begin(packages.planner.end_commits)
        with self._run.engine(packages.setup) as (engine, environments):
            for index, case in prepared.items():
                cancellation.raise_if_cancelled()
                self._run.activity.turn_to({index: case.case})
                investigation = Investigation(
                    packages.planner,
                    engine,
                    environments,
                    lambda: packages.catalog,
                    self._run.tell,
                    self._folder(index),
                )
                try:
                    answer = packages.search(investigation, case)
                except (InputError, CannotRunError) as error:
                    cancellation.raise_if_cancelled()
                    self._fail(index, error)
                    continue
                if isinstance(answer, HeldPackages):
                    self._run.tell(Note("The cause comes with torch, so the search goes on there."))
                    self._held[index] = answer
                else:
                    self._answer(index, answer, explain=self._request.explain)

    def _search_torch(self, cases: Mapping[int, Case]) -> None:
        planner = self._run.planner(list(cases.values()))
        prepared = self._prepare(planner, cases)
        for index in prepared.keys() & self._held.keys():
            prepared[index] = self._held[index].for_case(prepared[index])
        if not prepared:
            return
        search_range = self._range(planner)
        suspects = suspects_in(search_range, planner, self._run.tell)
        self._begin(planner.end_commits)
        setup = planner.setup_for(search_range)
        with self._run.engine(setup, suspects=suspects, is_answered=self._is_answered) as (engine, environments):
            catalog = cache(lambda: self._run.package_catalog(planner, setup))
            investigate = partial(Investigation, planner, engine, environments, catalog, self._run.tell)
            batch = {}
            for index, case in prepared.items():
                investigation = investigate(self._folder(index))
                try:
                    batch[index] = investigation, investigation.with_the_good_ends_output(case)
                except (InputError, CannotRunError) as error:
                    cancellation.raise_if_cancelled()
                    self._fail(index, error)
            if batch:
                self._search(search_range, batch)

    def _prepare(self, planner: Planner, cases: Mapping[int, Case]) -> dict[int, PreparedCase]:
        known = self._run.catalog(planner)
        will_download = any(source.startswith("http") for source in planner.sources)
        prepared = {}
        for index, case in cases.items():
            try:
                ready = self._run.prepare(planner, case, known)
                if will_download and not self._request.cluster:
                    require_cards(ready)
                prepared[index] = ready
            except (InputError, CannotRunError) as error:
                self._fail(index, error)

        for sentence in unused(self._run.asked, *(ready.case for ready in prepared.values())) if prepared else ():
            self._run.tell(Note(sentence))
        return prepared

    def _range(self, planner: Planner) -> Range:
        self._run.tell(Working("reading the history and the wheels"))
        search_range = planner.plan().with_notes(*earlier.edition_notes(self._request))
        for note in search_range.notes:
            self._run.tell(Note(note))
        return search_range

    def _search(self, search_range: Range, batch: Mapping[int, tuple[Investigation, PreparedCase]]) -> None:
        self._run.activity.turn_to({index: case.case for index, (_, case) in batch.items()})
        answers = first_answers(search_range, list(batch.values()))
        for (index, (investigation, _)), first in zip(batch.items(), answers, strict=True):
            search, result = first.search, first.result
            if isinstance(search.error, InputError) and not self._is_batch:
                raise search.error
            builds = [record for record in self._run.journal.builds if record.case in investigation.keys]
            KnownTimes(self._run.cache, self._request, self._cases[index]).remember(search.replay.observations, builds)
            if held := self._held.get(index):
                result = with_packages(result.with_notes(*held.notes), self._run.asked, held.packages)
                investigation.keys.update(held.keys)
            self._run.activity.turn_to({index: search.case.case})
            concluded = conclude(investigation, first.saying(result))
            concluded = concluded._replace(answer=with_what_its_revert_breaks(investigation, concluded.answer, answers))
            self._answer(index, concluded, explain=self._request.explain and bool(investigation.commits))

    def _answer(self, index: int, concluded: Concluded, *, explain: bool) -> None:
        """Writes the result, then explains it. Explaining is slow, and an interrupt must not lose the result."""
        result = concluded.answer.result
        stored = stored_result(result.out)
        # An earlier explanation of this commit stays in place until the new one is finished.
        keeps_the_explanation = explain and "explanation" in stored and stored.get("guilty") == result.guilty
        is_left_alone = self._explain_only not in (None, index)
        self._finish(index, result, write=not keeps_the_explanation and not is_left_alone)
        if not explain or is_left_alone or self._loses_the_answer(result):
            return
        if result.commit:
            self._run.tell(Note(f"{story.headline(result)} ({result.commit.subject})"))
            self._run.tell(Note(f"Its report is in {result.out}. Explaining it can take a while."))
        with suppress(CancelledError):
            cancellation.raise_if_cancelled()
            result = explained(concluded)
            cancellation.raise_if_cancelled()
            self._finish(index, result)

    def _begin(self, end_commits: Mapping[str, str]) -> None:
        if self._has_begun:
            return
        self._run.begin(**run_record(self._run.asked, self._cases, end_commits, is_batch=self._is_batch))
        self._has_begun = True
        if not self._request.out:
            self._run.tell(Note(f"To follow it from elsewhere: bisect-acc status {shlex.quote(str(self._run.out))}"))

    def _folder(self, index: int) -> Path:
        if not self._is_batch:
            return self._run.out
        return case_folder(self._run.out, index, self._cases[index])

    def _fail(self, index: int, error: Exception) -> None:
        if isinstance(error, InputError) and not self._is_batch:
            raise error
        self._results[index] = BisectResult(
            "error", self._cases[index], self._folder(index), self._request.project.name, notes=(str(error),)
        )


def _holds_a_finished_result(folder: Path) -> bool:
    """Returns whether the folder has a result that says more than an interrupted run's suspects would."""
    stored = stored_result(folder)
    if stored.get("status") == "range":
        return not {INTERRUPTED, TIME_IS_UP, OUT_OF_BUILDS} & set(stored.get("notes", ()))
    return stored.get("status") not in (None, "error")


def _not_taken_up(result: BisectResult) -> str:
    return (
        f"{result.out} names {short(stored_guilty(result.out))}, and is left as it is. Its checks do not bear that out "
        "here: they count only on the same kind of machine, with the same script and the same variables of torch and "
        "OpenMP. Restore those, or allow builds with --max-builds"
    )
