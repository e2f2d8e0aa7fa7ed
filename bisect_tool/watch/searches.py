"""Runs the searches that a watch is waiting for: for the cause of each new failure, and for each fix."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from bisect_tool.commands.bisect import run_cases
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.model import BisectResult, Case, digest
from bisect_tool.model.events import Listener, Note
from bisect_tool.report.words import count, short
from bisect_tool.request.request import PROJECT, Request
from bisect_tool.search.limits import OUT_OF_BUILDS
from bisect_tool.watch import regressions
from bisect_tool.watch.folder import WatchFolder
from bisect_tool.watch.seeds import seed
from bisect_tool.watch.state import Episode, Search, day_of

# An error may be the network's or the machine's, so a search gets this many passes before its error is its answer.
MOST_ERRORS = 3


@dataclass
class Searches:
    folder: WatchFolder
    # The plan's cases by id. A case that has left the plan is searched for no further.
    cases: Mapping[str, Case]
    # Returns the request with what is left of the pass's time, or None if nothing is.
    request: Callable[[], Request | None]
    tell: Listener

    def find_causes(self) -> None:
        waiting = [(id, one, one.good, one.first_bad) for id, one in self._episodes() if one.regression is None]
        self._begin(waiting, seeks_fix=False)
        self._go_on(seeks_fix=False)

    def find_fixes(self) -> None:
        mended = regressions.to_seek_a_fix_for(self.folder.state, self.cases)
        self._begin([(id, one, one.mended or "", one.last_bad) for id, one in mended], seeks_fix=True)
        self._go_on(seeks_fix=True)

    def explain(self) -> None:
        """Explains one case of each open regression. Like `explain RUN`, it builds only if --max-builds was given."""
        state = self.folder.state
        unfinished = {search.folder for search in state.searches}
        for regression in state.regressions:
            search, request = regression.search, self.request()
            is_due = regression.guilty and not (regression.is_explained or regression.closed)
            if not request or not request.explain or not is_due or search.folder in unfinished:
                continue
            self.tell(Note(f"Explaining {short(regression.guilty)}, through one of its cases."))
            request = replace(request, max_builds=request.max_builds or 0)
            self._results(search, request, explain_only=regression.index)
            regression.is_explained = self.request() is not None
            self.folder.save()

    def _episodes(self) -> Iterator[tuple[str, Episode]]:
        for id in self.cases:
            yield from ((id, episode) for episode in self.folder.state.tracks[id].episodes)

    def _begin(self, waiting: list[tuple[str, Episode, str, str]], *, seeks_fix: bool) -> None:
        """Cases with the same good and bad nightly form one batch, in which they share builds."""
        state = self.folder.state
        batches: dict[tuple[str, str], dict[str, Episode]] = {}
        for id, episode, good, bad in waiting:
            if not episode.search:
                batches.setdefault((good, bad), {}).setdefault(id, episode)
        for (good, bad), episodes in batches.items():
            day = max(day_of(good), day_of(bad))
            name = f"searches/{day}-{'fix' if seeks_fix else 'cause'}-{digest(good, bad, list(episodes))[:8]}"
            state.searches.append(Search(name, good, bad, list(episodes), seeks_fix))
            for episode in episodes.values():
                episode.search = name
        self.folder.save()

    def _go_on(self, *, seeks_fix: bool) -> None:
        folder, state = self.folder, self.folder.state
        for search in [search for search in state.searches if search.seeks_fix == seeks_fix]:
            waiting = {id: episode for id, episode in self._episodes() if episode.search == search.folder}
            request = self.request()
            if waiting and request:
                self._search(search, waiting, replace(request, explain=False, explain_time=Request.explain_time))
            still_waiting = (one.search == search.folder for id in search.cases for one in state.tracks[id].episodes)
            if not any(still_waiting):
                state.searches.remove(search)
            folder.save()

    def _search(self, search: Search, waiting: Mapping[str, Episode], request: Request) -> None:
        folder = self.folder
        first, last = sorted([search.good, search.bad], key=day_of)
        sought = "fix" if search.seeks_fix else "cause"
        self.tell(
            Note(f"Seeking the {sought} for {count(len(waiting), 'case')}, from {day_of(first)} to {day_of(last)}.")
        )
        seed(folder.claim(search.folder), folder.path / folder.of_the_night(last), search.cases)
        results = self._results(search, request)
        search.errors += any(result.status == "error" for result in results)
        for index, (id, result) in enumerate(zip(search.cases, results, strict=True)):
            if id not in waiting:
                continue
            is_out_of_builds = OUT_OF_BUILDS in result.notes and bool(request.max_builds)
            if result.timed_out or is_out_of_builds or (result.status == "error" and search.errors < MOST_ERRORS):
                self.tell(Note(f"The next pass goes on with {result.case.name}: {result.notes[0]}"))
            elif search.seeks_fix:
                regressions.enter_fix(folder.state, id, waiting[id], search, result)
            else:
                report = str((result.out / "report.md").relative_to(folder.path))
                regressions.enter_cause(
                    folder.state, id, waiting[id], regressions.Origin(search, index, report), result
                )

    def _results(self, search: Search, request: Request, explain_only: int | None = None) -> list[BisectResult]:
        out = self.folder.path / search.folder
        request = replace(request, good={PROJECT: search.good}, bad={PROJECT: search.bad}, out=out)
        cases = [self.cases.get(id) or Case.parse(self.folder.state.tracks[id].case) for id in search.cases]
        is_answered = explain_only is not None
        try:
            return run_cases(
                request, cases, self.tell, is_batch=True, is_answered=is_answered, explain_only=explain_only
            )
        except (InputError, CannotRunError) as error:
            self.tell(Note(f"The search in {out} could not run: {error}"))
            return [BisectResult("error", case, out, notes=(str(error),)) for case in cases]
