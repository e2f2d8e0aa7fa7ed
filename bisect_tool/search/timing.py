"""Performance: weigh each figure as evidence of a slow commit, and let the ordinary search work on that.

Every figure is judged against the ends' figures nearest to it in time, and both the ends and the convicting
pair are measured in turn, so a machine that drifts convicts nobody.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from bisect_tool.model import Outcome
from bisect_tool.model.purpose import SEARCH, Purpose, Question
from bisect_tool.model.result import Status
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.problem import Ask, Conclusion, Goal, Probe, ProbeResult, SearchSpace, State
from bisect_tool.search.scale import Difference, Scale
from bisect_tool.search.strategy import OUT_OF_BUILDS, Strategy

SLOWER = "slower"
PAIRS_AT_THE_ENDS = 6
# One figure may be a hiccup, so it is never worth more than this.
LOG_ODDS_OF_A_FIGURE = 5.0
REFERENCE_EVERY = 3


def _plain(probe: Probe) -> Probe:
    return replace(probe, purpose=SEARCH) if probe.purpose.is_timed_in_turn else probe


class Timing:
    def __init__(self, space: SearchSpace, goal: Goal, state: State) -> None:
        self.space, self.goal, self.state = space, goal, state
        self.evidence = Evidence(space, goal, state)
        self.log = [(s.probe, math.log(s.outcome.figure)) for s in state.results if s.outcome.figure]

    def _in_turn(self, pairs: Sequence[tuple[Probe, Probe]], purpose: Purpose) -> tuple[Difference, Probe]:
        """Measure before, after, after, before: the differences so far and the next probe."""
        order = [replace(probe, purpose=purpose) for before, after in pairs for probe in (before, after, after, before)]
        seen = [(probe, value) for probe, value in self.log if probe in order]
        couples = zip(seen[::2], seen[1::2], strict=False)
        samples = [(b - a) * (1 if p.position < q.position else -1) for (p, a), (q, b) in couples if p != q]
        return Difference(samples), order[len(seen) % len(order)]

    def _ask(self, why: str, probe: Probe) -> Ask | Conclusion:
        if self.evidence[probe].hidden >= 2 and self.evidence[probe].blocked:
            trouble = next(s.outcome.signature for s in self.state.results if s.probe == probe)
            return self.give_up(f"A commit that must be timed gives no figure: {trouble}")
        if self.evidence.needs_build(probe) and not self.state.may_build:
            return self.give_up(OUT_OF_BUILDS)
        return Ask([probe], why, self.space.last)

    def give_up(self, note: str) -> Conclusion:
        references = next(
            (pair for pair in self._references() if self._in_turn([pair], Purpose(Question.ENDS))[0].is_real(0.01)),
            None,
        )
        return self._strategy(self._weighed(references) if references else []).give_up(note)

    def _references(self) -> list[tuple[Probe, Probe]]:
        """Ways to time the ends, cheapest first. Only exact ones can show that they do not differ."""
        places = [(stop, self.space.last) for stop in self.space.walk_back] or [(0, self.space.last)]
        pairs = []
        for good, bad in places:
            free = [self.evidence.hints(p)[:1] if not self._wheel(p) else [self._wheel(p)] for p in (good, bad)]
            before, after = (probes[0] if probes else None for probes in free)
            if before and after and before.base.is_fetched and after.base.is_fetched:
                pairs.append((before, after))
                if self.evidence.is_exact(before) and self.evidence.is_exact(after):
                    continue
            built_before, built_after = self.evidence.build_probe(good), self.evidence.build_probe(bad)
            if built_before and built_after:
                pairs.append((built_before, built_after))
        return pairs

    def _wheel(self, position: int) -> Probe | None:
        return next((p for p in self.evidence.exact_probes(position) if p.base.is_fetched), None)

    def decide(self) -> Ask | Conclusion:
        ends = None
        for pair in self._references():
            difference, probe = self._in_turn([pair], Purpose(Question.ENDS))
            differ = len(difference.samples) >= PAIRS_AT_THE_ENDS and difference.is_real(0.002)
            if differ and self._is_worse(difference):
                return self._search(pair, difference)
            if not self.evidence.is_exact(probe) and self.evidence[probe].blocked:
                continue
            if not difference.is_hopeless() and not differ:
                return self._ask("timing the ends in turn", probe)
            ends = difference
        if ends is None:
            return self.give_up("An end does not build here.")
        note = "The bad end is the faster." if ends.is_real(0.002) else "The two ends cannot be told apart."
        status: Status = "no_good_found" if self.space.walk_back else "not_reproduced"
        return Conclusion(status, change=ends.as_ratio(self.goal.confidence), notes=(note,))

    def _is_worse(self, difference: Difference) -> bool:
        return self.goal.measure.is_regression(difference.mean)

    def _weighed(self, references: tuple[Probe, Probe]) -> list[ProbeResult]:
        scale = Scale([(_plain(probe), value) for probe, value in self.log], references)
        zero = self._calibration(references)
        offsets = [scale.height(moment) for moment, (probe, _) in enumerate(self.log) if _plain(probe) == zero]
        results, moment = [], 0
        for result in self.state.results:
            probe = _plain(result.probe)
            if not result.outcome.figure:
                results.append(ProbeResult(probe, Outcome("skip", result.outcome.signature)))
                continue
            offset = statistics.fmean(offsets) if offsets and probe.base.is_built else 0
            odds = scale.step * (scale.height(moment) - offset - scale.step / 2) / scale.variance
            odds = (1 if probe == references[1] else -1) * math.inf if probe in references else odds
            odds = max(-LOG_ODDS_OF_A_FIGURE, min(LOG_ODDS_OF_A_FIGURE, odds))
            results.append(replace(result, probe=probe, log_odds=odds))
            moment += 1
        return results

    def _calibration(self, references: tuple[Probe, Probe]) -> Probe | None:
        """A local build is not as fast as a wheel of the same commit, so builds get a zero of their own."""
        return self.evidence.build_probe(references[0].position) if references[0].base.is_fetched else None

    def _strategy(self, results: list[ProbeResult]) -> Strategy:
        goal = replace(self.goal, signature=SLOWER, tries_at_bad_end=3)
        return Strategy(Evidence(self.space, goal, replace(self.state, results=results)))

    def _search(self, references: tuple[Probe, Probe], ends: Difference) -> Ask | Conclusion:
        answer = self._strategy(self._weighed(references)).decide()
        if isinstance(answer, Conclusion):
            if answer.status == "found":
                return self._confirm(answer, ends)
            return replace(answer, change=ends.as_ratio(self.goal.confidence))
        if answer.pairs:
            probe = self._in_turn(answer.pairs, Purpose(Question.PAIR, answer.pairs[0][1].position))[1]
            if not self.evidence.needs_build(probe) and not self.evidence[probe].hidden:
                return replace(answer, probes=[probe])
        probe, zero = answer.probes[0], self._calibration(references)
        timed = [_plain(seen) for seen, _ in self.log]
        if probe.base.is_built and zero and timed.count(zero) < PAIRS_AT_THE_ENDS:
            probe = probe if self.evidence[zero].blocked else zero
        reference = min(references, key=timed.count)
        if not set(timed[-REFERENCE_EVERY:]) & set(references) and not self.evidence.needs_build(reference):
            probe = reference
        return replace(answer, probes=[probe])

    def _confirm(self, found: Conclusion, ends: Difference) -> Ask | Conclusion:
        difference, probe = self._in_turn(found.pairs, Purpose(Question.PAIR, found.edge))
        if difference.is_real(1 - self.goal.confidence) and difference.mean * ends.mean > 0:
            partial = abs(difference.mean) + difference.half_width(0.05) < abs(ends.mean) - ends.half_width(0.05)
            notes = (f"The ends differ by {math.expm1(ends.mean):+.1%}, so other commits add to it.",) * partial
            return replace(found, change=difference.as_ratio(self.goal.confidence), notes=found.notes + notes)
        if not difference.is_hopeless():
            return self._ask("timing the suspect and its parent in turn", probe)
        note = "No single commit makes a change that stands out of the noise; it may be gradual."
        return Conclusion("range", suspects=tuple(range(1, self.space.last + 1)), notes=(note,))
