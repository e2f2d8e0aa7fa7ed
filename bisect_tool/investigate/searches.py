"""Runs a search to its end, including its continuations inside a merge or on one thread."""

from collections.abc import Sequence

from bisect_tool.engine.batch import Batch
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.engine import Engine
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.range import Range
from bisect_tool.investigate.merges import MergeWalk
from bisect_tool.investigate.search_result import SearchResult
from bisect_tool.model.events import Note
from bisect_tool.search import goals

NEEDS_ONE_THREAD = "The bad end passes with the default threads and fails on one, so the search used one."


def run_to_the_end(engine: Engine, chains: Sequence["SearchChain"]) -> None:
    """Runs every chain until it ends. The cases of a batch run together, so that they share builds."""
    while chains:
        engine.run([chain.current for chain in chains])
        chains = [chain for chain in chains if chain.go_on()]


class SearchChain:
    """One case's search of a range, and the searches that take its place: inside a merge, or on one thread."""

    def __init__(
        self, engine: Engine, search_range: Range, case: PreparedCase, batch: Batch, number: int, signature: str | None
    ) -> None:
        """`signature` identifies the failure to look for, if an earlier search has already determined it."""
        self._batch = batch
        self._knows_the_failure = bool(signature)
        self._merges = MergeWalk(search_range)
        self._with_default_threads: CaseSearch | None = None
        self.current = engine.new_search(search_range, case, batch, number, signature, leaves=self._merges.turn)
        self.keys = {self.current.key}

    def go_on(self) -> bool:
        """Makes the next search `current`, if one follows the search that just ended. Returns whether one does."""
        ended = self.current
        if ended.has_left:
            if self._merges.announcement:
                self._batch.tell(Note(self._merges.announcement))
            self.current = ended.continued_on(self._merges.current)
        elif self._is_worth_trying_on_one_thread(ended):
            self._with_default_threads = ended
            self.current = ended.continued_on_one_thread()
        self.keys.add(self.current.key)
        return self.current is not ended

    def _is_worth_trying_on_one_thread(self, ended: CaseSearch) -> bool:
        if self._knows_the_failure or not ended.conclusion:
            return False
        return goals.is_worth_trying_on_one_thread(ended.case.case, ended.goal, ended.conclusion)

    def result(self) -> SearchResult:
        search, notes = self.current, []
        if self._with_default_threads and search.conclusion and search.conclusion.status == "not_reproduced":
            search, notes = self._with_default_threads, ["It passes on one thread too."]
        elif self._with_default_threads:
            notes = [NEEDS_ONE_THREAD]
        return SearchResult(
            range=search.range,
            case=search.case,
            key=search.key,
            goal=search.goal,
            conclusion=search.conclusion,
            error=search.error,
            timed_out=search.timed_out,
            is_taken_as_steady=search.is_taken_as_steady,
            notes=(*notes, *search.notes),
            cleared_merges=self._merges.cleared,
            replay=search.replay(),
            evidence=search.evidence,
        )
