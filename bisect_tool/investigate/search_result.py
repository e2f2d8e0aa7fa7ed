"""The result of one search of one range."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.range import Range
from bisect_tool.engine.replay import Replay
from bisect_tool.model import BisectResult
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.problem import Conclusion, Goal


@dataclass(frozen=True)
class SearchResult:
    # The range and case that the search ended on. They may be a merged branch, or the case's single-threaded variant.
    range: Range
    case: PreparedCase
    # The case's key in the journal.
    key: str
    goal: Goal
    # Exactly one of `conclusion` and `error` is set.
    conclusion: Conclusion | None
    error: Exception | None
    timed_out: bool
    is_taken_as_steady: bool
    notes: tuple[str, ...]
    # The merges whose merged branches do not have the failure.
    cleared_merges: Collection[str]
    replay: Replay
    # Computed on demand, since weighing the checks is slow on a long range and most results never need it.
    evidence: Callable[[], Evidence]

    @property
    def guilty_edge(self) -> int | None:
        if self.conclusion and self.conclusion.status == "found":
            return self.conclusion.edge
        return None


@dataclass(frozen=True)
class Answer:
    """The best result so far, and the search that produced it. `Investigation.with_its_cost` adds the checks later."""

    search: SearchResult
    result: BisectResult

    def saying(self, result: BisectResult) -> "Answer":
        return replace(self, result=result)

    def with_notes(self, *notes: str) -> "Answer":
        return self.saying(self.result.with_notes(*notes))

    def with_first_note(self, note: str) -> "Answer":
        return self.saying(self.result.with_first_note(note))

    @property
    def ends_misbehave(self) -> bool:
        return self.result.status in ("good_fails", "not_reproduced")
