"""Which failures are the one that is searched for. One bug may show in several ways, and the bad side tells which."""

from collections import Counter
from collections.abc import Sequence

from bisect_tool.model import Outcome
from bisect_tool.model.failure import is_among, kind_of
from bisect_tool.search.problem import Goal, Probe, ProbeResult


def is_failure(outcome: Outcome) -> bool:
    return outcome.verdict == "fail" or outcome.unloaded


class TheFailure:
    def __init__(self, goal: Goal, at_bad_end: Sequence[Outcome], results: Sequence[ProbeResult]) -> None:
        self._any_failure = goal.any_failure
        if goal.signature:
            self.signature: str | None = goal.signature
            self.kinds = {kind_of(goal.signature)}
        else:
            signatures = Counter(outcome.signature for outcome in at_bad_end if is_failure(outcome))
            self.signature = max(signatures, key=lambda signature: signatures[signature], default=None)
            self.kinds = {kind_of(signature) for signature in signatures}
            self.kinds |= _seen_in_turns_with(self.kinds, results)
        self.kinds |= goal.other_kinds

    def includes(self, outcome: Outcome) -> bool:
        if self._any_failure and outcome.verdict == "fail":
            return True
        return is_failure(outcome) and is_among(outcome.signature, self.kinds)


def _seen_in_turns_with(kinds: set[str], results: Sequence[ProbeResult]) -> set[str]:
    """The kinds of failure of any probe that has also failed in one of these ways."""
    failures = [result for result in results if result.outcome.verdict == "fail"]
    others = [result for result in failures if kind_of(result.outcome.signature) not in kinds]
    if not others:
        return set()
    on_the_bad_side: set[Probe] = {result.probe for result in failures if kind_of(result.outcome.signature) in kinds}
    return {kind_of(result.outcome.signature) for result in others if result.probe in on_the_bad_side}
