"""One pass of the nightly loop. Each step saves the state, so a pass that is killed goes on with the next command."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from bisect_tool.commands.run import Run
from bisect_tool.errors import InputError
from bisect_tool.model import Case
from bisect_tool.model.events import Listener, Note, Working
from bisect_tool.model.watch import CaseState, Regression, WatchedCase, WatchResult
from bisect_tool.redaction import redacted
from bisect_tool.report.words import count
from bisect_tool.request.request import PROJECT, Request
from bisect_tool.watch.folder import WatchFolder
from bisect_tool.watch.judge import Judge
from bisect_tool.watch.known_failures import KnownFailures
from bisect_tool.watch.night import NightsChecks, newest_nightly
from bisect_tool.watch.page import write_page
from bisect_tool.watch.plan import EVERY_MODEL, WatchPlan, with_suites_listed
from bisect_tool.watch.searches import Searches
from bisect_tool.watch.state import Track, day_of, id_of
from bisect_tool.watch.tracker import Tracker

# What a state is called once a pass has reported it.
_NO_LONGER_NEWS: dict[CaseState, CaseState] = {"new": "failing", "fixed": "passing"}


def make_a_pass(request: Request, plan: WatchPlan, github: str | None, tell: Listener) -> WatchResult:
    request = request.checked()
    if not request.out:
        raise InputError("give --out, the folder in which the watch keeps its state")
    if request.good or request.bad or request.bad_env:
        raise InputError("a watch finds its own ends, so it takes no good or bad one")
    if request.project.build or request.no_wheels:
        raise InputError("a watch runs on nightly wheels, so it cannot go with --build or --no-wheels")
    drafts = plan.drafts()
    known = KnownFailures([request.cwd / path for path in plan.known_failures])
    tracker = Tracker.of(github) if github else None
    with WatchFolder.open((request.cwd / request.out).resolve()) as folder:
        return _Pass(request, folder, known, tell).make(drafts, tracker)


class _Pass:
    def __init__(self, request: Request, folder: WatchFolder, known: KnownFailures, tell: Listener) -> None:
        self._request = request
        self._folder = folder
        self._state = folder.state
        self._known = known
        self._tell = tell
        self._deadline = time.monotonic() + (math.inf if request.max_time is None else request.max_time)

    def make(self, drafts: Sequence[Case], tracker: Tracker | None) -> WatchResult:
        nightlies, cases = self._look(drafts)
        by_id = {id_of(case): case for case in cases}
        for id, case in by_id.items():
            self._state.tracks.setdefault(id, Track(redacted(case.as_dict())))
        for device, nightly in nightlies.items():
            self._check(nightly, {id: case for id, case in by_id.items() if case.device == device})

        searches = Searches(self._folder, by_id, self._within_the_time_left, self._tell)
        searches.find_causes()
        searches.find_fixes()
        # An explanation may take an hour, so the issues do not wait for it. They are edited afterwards.
        notes = tracker.update(self._folder) if tracker else []
        write_page(self._folder, by_id)
        searches.explain()
        if tracker:
            notes = tracker.update(self._folder)

        newest = max(nightlies.values(), key=day_of)
        notes += [f"{name} is about none of the plan's cases." for name in self._known.unused_by(cases)]
        if self._state.searches:
            notes.append(f"The next pass goes on with {count(len(self._state.searches), 'unfinished batch')}.")
        self._folder.forget_the_old(day_of(newest))
        write_page(self._folder, by_id)
        return self._report(newest, cases, notes)

    def _within_the_time_left(self) -> Request | None:
        left = self._deadline - time.monotonic()
        if left <= 0:
            return None
        return replace(self._request, max_time=left if math.isfinite(left) else None)

    @contextmanager
    def _run(self, nightly: str, out: Path) -> Iterator[Run]:
        """Opens a run on one nightly. It builds nothing."""
        request = self._within_the_time_left() or replace(self._request, max_time=0)
        with Run.open(replace(request, bad={PROJECT: nightly}, max_builds=0), out, self._tell) as run:
            yield run

    def _look(self, drafts: Sequence[Case]) -> tuple[dict[str, str], list[Case]]:
        """Returns each device's newest nightly, and the cases with each whole suite's models listed."""
        self._tell(Working("looking for the newest nightly"))
        # Looking at an index writes nothing to the run's folder.
        with self._run("nightly", self._folder.path) as run:
            one_of_each = {case.device: case for case in drafts}
            nightlies = {device: newest_nightly(run, case) for device, case in one_of_each.items()}
        models_of = cache(self._models_of)
        return nightlies, with_suites_listed(
            drafts, lambda one: models_of(one.suite, one.device, nightlies[one.device])
        )

    def _models_of(self, suite: str, device: str, nightly: str) -> list[str]:
        self._request.recipes.suite(suite)  # raises if the suite is unknown
        with self._run(nightly, self._folder.claim("searches/listing")) as run:
            planner = run.planner([Case(EVERY_MODEL, suite=suite, device=device)])
            models = sorted(run.catalog(planner).listed.get(suite, ()))
        if not models:
            raise InputError(f"the runner has no list of {suite}'s models; name them in the plan, or give --runner")
        return models

    def _check(self, nightly: str, cases: dict[str, Case]) -> None:
        folder, tracks = self._folder, self._state.tracks
        judges = {
            id: Judge(case, tracks[id], nightly, self._request.confidence, self._known.of(case))
            for id, case in cases.items()
            if tracks[id].is_due(nightly)
        }
        if not judges:
            self._tell(Note(f"Every case has been checked on {nightly}, the newest nightly."))
            return
        self._tell(Note(f"Checking {count(len(judges), 'case')} on {nightly}."))
        with self._run(nightly, folder.claim(folder.of_the_night(nightly))) as run:
            run.journal.begin(nightly=nightly)
            night = NightsChecks(run, nightly, judges)
            findings, is_spoilt = night.findings(), night.is_spoilt

        for id, finding in findings.items():
            track, latest = tracks[id], night.checks[id][-1]
            finding.enter(track, nightly)
            track.log = str(latest.log.relative_to(folder.path)) if latest.log else None
            track.attempts += 1
            # The user may mend what kept a check from starting, or a model from loading. Any other skip would recur.
            has_run = latest.seen and latest.seen.ran and not (finding.state == "not_run" and latest.outcome.unloaded)
            track.is_unsettled = is_spoilt or not has_run
        folder.save()

    def _report(self, nightly: str, cases: Sequence[Case], notes: Sequence[str]) -> WatchResult:
        path, state = self._folder.path, self._state
        ids = list(map(id_of, cases))
        watched = []
        for id, case in zip(ids, cases, strict=True):
            track = state.tracks[id]
            said = _NO_LONGER_NEWS.get(track.state, track.state) if track.is_reported else track.state
            log = path / track.log if track.log else None
            watched.append(WatchedCase(case, said, track.note, track.nights[-1].figure, log))
        regressions = [
            Regression(
                one.guilty,
                one.subject,
                one.headline,
                cases=tuple(index for index, id in enumerate(ids) if id in one.cases),
                is_open=not one.closed,
                fixed_by=one.fixed_by,
                report=path / one.report,
                issue=one.issue.url if one.issue else None,
            )
            for one in state.oldest_cause_first
        ]
        for id in ids:
            state.tracks[id].is_reported = True
        self._folder.save()
        return WatchResult(nightly, tuple(watched), tuple(regressions), path, tuple(notes))
