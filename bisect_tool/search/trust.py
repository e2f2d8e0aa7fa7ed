"""Whether the wheels of single commits show the failure at all. It was seen with another toolchain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bisect_tool.model import Binaries, Outcome
from bisect_tool.search.decide import evidence_of
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.failures import is_failure
from bisect_tool.search.judge import Judge
from bisect_tool.search.problem import Goal, Probe, SearchSpace, State
from bisect_tool.search.tally import Tally

# The odds at which a wheel is taken not to have the failure. A mistake costs builds, and blames nobody.
LACKS_THE_FAILURE = 0.05


@dataclass(frozen=True)
class Trial:
    """Until one has failed as the other binaries do, their results count for nothing. `state` has none as a base."""

    space: SearchSpace
    goal: Goal
    state: State

    @cached_property
    def _others(self) -> Evidence:
        return evidence_of(self.space, self.goal, self.state)

    @cached_property
    def _failing(self) -> list[Tally]:
        return [tally for tally in self._others.exact if tally.fails]

    @cached_property
    def known_bad(self) -> int:
        """The position at which a wheel should fail. The earlier it is, the likelier that its wheel serves again."""
        return Judge.given(self._others).oldest_failure

    @property
    def is_passed(self) -> bool:
        outcomes = [result.outcome for result in self.state.results if result.probe.base.is_of_one_commit]
        return any(map(self._is_the_failure, outcomes))

    def _is_the_failure(self, outcome: Outcome) -> bool:
        # So far only hints may have failed, and they can do so in ways of their own.
        if not self._failing and not self.goal.signature:
            return is_failure(outcome)
        return self._others.is_the_failure(outcome)

    def next_probe(self, wheel: Binaries) -> Probe | None:
        """None once it has had its chance to fail."""
        probe = Probe(wheel.position, wheel)
        evidence = evidence_of(self.space, self.goal, with_bases(self.state, [wheel]))
        tally = evidence[probe]
        if tally.fails or tally.hidden or tally.passes >= self.goal.tries_at_bad_end:
            return None
        judge = Judge.given(evidence, bad=[evidence[other.probe] for other in self._failing])
        if tally.passes and judge.odds(tally) <= LACKS_THE_FAILURE:
            return None
        return probe


def with_bases(state: State, more: Sequence[Binaries]) -> State:
    return replace(state, bases=[*state.bases, *more])
