"""Exact figures, such as graph breaks. A count that is worse than the good end's is a failure like any other."""

from dataclasses import replace

from bisect_tool.model import Outcome
from bisect_tool.model.measure import Worse
from bisect_tool.model.result import Counts
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.problem import Ask, Conclusion, Goal, Probe, ProbeResult, SearchSpace, State

# The signature of the "failure".
WORSE = "a worse count"
# A count that is missing twice is not going to come.
_TRIES = 2


def as_verdict(outcome: Outcome, *, fails: bool) -> Outcome:
    if fails:
        return replace(outcome, verdict="fail", signature=WORSE)
    return replace(outcome, verdict="pass", signature="")


class Counting:
    """Makes one decision's worth of verdicts. They change if a better reference comes."""

    def __init__(self, space: SearchSpace, goal: Goal, state: State) -> None:
        self._space = space
        self._goal = goal
        self._state = state
        self._evidence = Evidence(space, goal, state)
        self._at_bad_end = self._reference_at(space.last)
        self._at_good_end = self._good_reference()

    @property
    def state(self) -> State:
        """With a verdict on each count."""
        return replace(self._state, results=[self._judged(result) for result in self._state.results])

    def _judged(self, result: ProbeResult) -> ProbeResult:
        count = result.outcome.figure
        if count is None:
            return result
        return result._replace(outcome=as_verdict(result.outcome, fails=self._fails(count)))

    def _fails(self, count: float) -> bool:
        good = _count_of(self._at_good_end)
        bad = _count_of(self._at_bad_end)
        if good is None:  # until a good end is known, whatever is no better than the bad end fails
            return bad is None or not self._is_worse(bad, than=count)
        if self._goal.measure.worse is Worse.EITHER and bad is not None and bad != good:
            return (count - good) * (bad - good) > 0
        return self._is_worse(count, than=good)

    def _is_worse(self, count: float, than: float) -> bool:
        return count != than and self._goal.measure.is_regression(count - than)

    # The references.

    def _reference_at(self, position: int) -> ProbeResult | None:
        """The first count at a position: an exact probe's, or else a hint's."""
        there = [result for result in self._state.results if result.probe.position == position]
        counted = [result for result in there if result.outcome.figure is not None and not result.probe.purpose.undone]
        exact = [result for result in counted if self._evidence.is_exact(result.probe)]
        return next(iter(exact or counted), None)

    def _good_reference(self) -> ProbeResult | None:
        if not self._space.walk_back:
            return self._reference_at(0)
        bad = _count_of(self._at_bad_end)
        for stop in self._space.walk_back:
            reference = self._reference_at(stop)
            count = _count_of(reference)
            if bad is not None and count is not None and self._is_worse(bad, than=count):
                return reference
        return None

    def _may_yet_count(self, probe: Probe | None) -> bool:
        if probe is None or (self._state.needs_build(probe) and not self._state.may_build):
            return False
        return len(self._evidence.outcomes(probe)) < _TRIES

    def _ask(self, probe: Probe) -> Ask:
        return Ask([probe], "counting at the good end", commits_left=self._space.last)

    def first_step(self) -> Ask | Conclusion | None:
        """Once the bad end has given a count, no other means anything without the good end's."""
        if self._space.walk_back or self._at_good_end or not self._at_bad_end:
            return None
        for probe in (*self._evidence.free_probes(0), self._evidence.exact_probe(0)):
            if probe and self._may_yet_count(probe):
                return self._ask(probe)
        troubles = [result.outcome.signature for result in self._state.results if result.probe.position == 0]
        note = f"The good end gives no count: {troubles[-1] if troubles else 'it needs a build that was not made'}"
        return Conclusion("range", suspects=tuple(range(1, self._space.last + 1)), notes=(note,))

    # The answer.

    def concluded(self, conclusion: Conclusion) -> Ask | Conclusion:
        if conclusion.status == "found":
            return self._with_counts(conclusion)
        if conclusion.status != "not_reproduced" or not self._at_good_end or not self._at_bad_end:
            return conclusion
        # A hint has its binaries' count, and those may have the regression already.
        probe = self._evidence.exact_probe(0)
        if probe and not self._evidence.is_exact(self._at_good_end.probe) and self._may_yet_count(probe):
            return self._ask(probe)
        good, bad = _count_of(self._at_good_end), _count_of(self._at_bad_end)
        return replace(conclusion, notes=(f"The count is {good:g} at the good end, and {bad:g} at the bad end.",))

    def _with_counts(self, found: Conclusion) -> Conclusion:
        """The largest step, with all of them as its causes."""
        counts = [self._counts_across(cause) for cause in found.all_causes]
        sizes = [abs(step.after - step.before) for step in counts]
        whole = abs((_count_of(self._at_bad_end) or 0) - (_count_of(self._at_good_end) or 0))
        causes = tuple(
            replace(cause, counts=step, share=size / max(whole, sum(sizes)), causes=())
            for cause, step, size in zip(found.all_causes, counts, sizes, strict=True)
        )
        largest = causes[sizes.index(max(sizes))]
        return replace(
            found,
            edge=largest.edge,
            evidence=largest.evidence,
            confidence=largest.confidence,
            pairs=largest.pairs,
            counts=largest.counts,
            share=largest.share,
            rates=None,
            causes=causes if len(causes) > 1 else (),
        )

    def _counts_across(self, cause: Conclusion) -> Counts:
        def count(probe: Probe, *, fails: bool) -> float:
            own = [result.outcome.figure for result in self._state.results if result.probe.identity == probe.identity]
            return next((figure for figure in own if figure is not None and self._fails(figure) == fails), 0.0)

        before, after = cause.pairs[0]
        return Counts(count(before, fails=False), count(after, fails=True))


def _count_of(result: ProbeResult | None) -> float | None:
    return result.outcome.figure if result else None
