"""Performance: weigh each figure as evidence of a slow commit, and let the ordinary search work on that.

Every figure is judged against the references, which are the probes by which the two ends are timed, as they were
nearest to it in time. Both the ends and the convicting pair are measured in turn, so drift convicts nobody.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from bisect_tool.model import Outcome
from bisect_tool.model.purpose import SEARCH, Purpose, Question
from bisect_tool.search.conviction import Pair
from bisect_tool.search.ends import TRIES_WHEN_HIDDEN
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.problem import Ask, Conclusion, Goal, Probe, ProbeResult, SearchSpace, State
from bisect_tool.search.scale import Difference, Reading, Scale
from bisect_tool.search.strategy import OUT_OF_BUILDS, Strategy

# The signature of the "failure" in a search for a slowdown.
SLOWER = "slower"

# Every other figure is judged against the ends', so they are timed in at least so many pairs.
PAIRS_AT_THE_ENDS = 6
# The builds' own zero is timed as often as an end.
CALIBRATION_TIMINGS = PAIRS_AT_THE_ENDS
# The p-value at which the ends differ. It is strict because the test is made again after every pair.
ENDS_DIFFER = 0.002
# A search that gives up only ranks its suspects, and for that a weaker difference serves.
ENDS_DIFFER_ENOUGH_TO_RANK = 0.01
# The p-value of the two intervals that must not overlap for a commit to be called only part of the change.
PARTIAL_CHANGE = 0.05
# One figure may be a hiccup, so it is never worth more than this.
LOG_ODDS_OF_A_FIGURE = 5.0
# After so many other checks an end is timed again, to follow the machine's drift.
REFERENCE_EVERY = 3
# The ends are known to differ before the ordinary search starts, so it needs few tries to verify the bad one.
TRIES_AT_BAD_END = 3


class _InTurn(NamedTuple):
    """How far the timing of some pairs in turn has got."""

    difference: Difference
    next_probe: Probe


def _as_evidence(probe: Probe) -> Probe:
    """A probe that was timed in turn is evidence about its commit like any other."""
    if probe.purpose.is_timed_in_turn:
        return replace(probe, purpose=SEARCH)
    return probe


class Timing:
    """Makes one decision, as `Strategy` does, for a check that gives a noisy figure."""

    def __init__(self, space: SearchSpace, goal: Goal, state: State) -> None:
        self.space = space
        self.goal = goal
        self.state = state
        self.evidence = Evidence(space, goal, state)
        self.readings = [
            Reading(result.probe, math.log(result.outcome.figure)) for result in state.results if result.outcome.figure
        ]

    def decide(self) -> Ask | Conclusion:
        ends = None
        for references in self._possible_references():
            difference, probe = self._ends_in_turn(references)
            differ = len(difference.samples) >= PAIRS_AT_THE_ENDS and difference.is_real(ENDS_DIFFER)
            if differ and self.goal.measure.is_regression(difference.mean):
                return self._search(references, difference)
            # An overlay that gives no figure says nothing about its commit.
            if not self.evidence.is_exact(probe) and self.evidence[probe].blocked:
                continue
            if not differ and not difference.is_hopeless():
                return self._ask("timing the ends in turn", probe)
            ends = difference

        if ends is None:
            return self.give_up("An end does not build here.")
        return self._no_regression(ends)

    def give_up(self, note: str) -> Conclusion:
        for references in self._possible_references():
            if self._ends_in_turn(references).difference.is_real(ENDS_DIFFER_ENOUGH_TO_RANK):
                return self._strategy(self._weighed_results(references)).give_up(note)
        # Without ends that differ, no figure says anything.
        return self._strategy([]).give_up(note)

    def _no_regression(self, ends: Difference) -> Conclusion:
        note = "The two ends cannot be told apart."
        if ends.is_real(ENDS_DIFFER):
            note = "The bad end is the faster."
        change = ends.as_ratio(self.goal.confidence)
        if self.space.walk_back:
            return Conclusion("no_good_found", change=change, notes=(note,))
        return Conclusion("not_reproduced", change=change, notes=(note,))

    def _ask(self, why: str, probe: Probe) -> Ask | Conclusion:
        tally = self.evidence[probe]
        if tally.blocked and tally.hidden >= TRIES_WHEN_HIDDEN:
            trouble = self.evidence.outcomes(probe)[0].signature
            return self.give_up(f"A commit that must be timed gives no figure: {trouble}")
        if self.evidence.needs_build(probe) and not self.state.may_build:
            return self.give_up(OUT_OF_BUILDS)
        return Ask([probe], why, commits_left=self.space.last)

    def _in_turn(self, pairs: Sequence[tuple[Probe, Probe]], purpose: Purpose) -> _InTurn:
        """Time each pair in the order before, after, after, before, in which a steady drift cancels out."""
        order = []
        for before, after in pairs:
            order += [replace(probe, purpose=purpose) for probe in (before, after, after, before)]
        readings = [reading for reading in self.readings if reading.probe in order]

        # Each two readings give one sample. An odd one at the end waits for its partner.
        samples = []
        for first, second in zip(readings[::2], readings[1::2], strict=False):
            if first.probe == second.probe:
                continue
            if first.probe.position < second.probe.position:
                samples.append(second.log_figure - first.log_figure)
            else:
                samples.append(first.log_figure - second.log_figure)
        return _InTurn(Difference(samples), next_probe=order[len(readings) % len(order)])

    def _ends_in_turn(self, references: Pair) -> _InTurn:
        return self._in_turn([references], Purpose(Question.ENDS))

    def _possible_references(self) -> list[Pair]:
        """Ways to time the ends, cheapest first."""
        evidence = self.evidence
        pairs = []
        for good_end in self.space.walk_back or [0]:
            before = self._on_a_wheel(good_end)
            after = self._on_a_wheel(self.space.last)
            if before and after:
                pairs.append(Pair(before, after))
                # Only exact probes can show that the ends do not differ. After any others, builds get their turn.
                if evidence.is_exact(before) and evidence.is_exact(after):
                    continue

            before = evidence.build_probe(good_end)
            after = evidence.build_probe(self.space.last)
            if before and after:
                pairs.append(Pair(before, after))
        return pairs

    def _on_a_wheel(self, position: int) -> Probe | None:
        """An exact probe on a wheel, or else an overlay on the nearest binaries if those are a wheel."""
        for probe in self.evidence.exact_probes(position):
            if probe.base.is_fetched:
                return probe
        hints = self.evidence.hints(position)
        if hints and hints[0].base.is_fetched:
            return hints[0]
        return None

    def _calibration_probe(self, references: Pair) -> Probe | None:
        """A local build may be slower than a wheel of the same commit, so builds are set against the good end's."""
        if references.before.base.is_fetched:
            return self.evidence.build_probe(references.before.position)
        return None

    def _weighed_results(self, references: Pair) -> list[ProbeResult]:
        """The results, each figure with its odds of coming from a slow commit."""
        all_odds = iter(self._log_odds(references))
        results = []
        for result in self.state.results:
            probe = _as_evidence(result.probe)
            if result.outcome.figure:
                results.append(replace(result, probe=probe, log_odds=next(all_odds)))
            else:
                results.append(ProbeResult(probe, Outcome("skip", result.outcome.signature)))
        return results

    def _log_odds(self, references: Pair) -> list[float]:
        """For each reading, the odds that its commit is slow."""
        readings = [Reading(_as_evidence(reading.probe), reading.log_figure) for reading in self.readings]
        scale = Scale(readings, good=references.before, bad=references.after)

        calibration = self._calibration_probe(references)
        heights = [scale.height(moment) for moment, reading in enumerate(readings) if reading.probe == calibration]
        build_offset = statistics.fmean(heights) if heights else 0.0

        all_odds = []
        for moment, reading in enumerate(readings):
            # The references are fast and slow by definition.
            if reading.probe == references.before:
                odds = -math.inf
            elif reading.probe == references.after:
                odds = math.inf
            elif reading.probe.base.is_built:
                odds = scale.log_odds(scale.height(moment) - build_offset)
            else:
                odds = scale.log_odds(scale.height(moment))
            all_odds.append(max(-LOG_ODDS_OF_A_FIGURE, min(LOG_ODDS_OF_A_FIGURE, odds)))
        return all_odds

    def _strategy(self, results: list[ProbeResult]) -> Strategy:
        goal = replace(self.goal, signature=SLOWER, tries_at_bad_end=TRIES_AT_BAD_END)
        return Strategy(Evidence(self.space, goal, replace(self.state, results=results)))

    def _search(self, references: Pair, ends: Difference) -> Ask | Conclusion:
        answer = self._strategy(self._weighed_results(references)).decide()
        if isinstance(answer, Ask):
            return replace(answer, probes=[self._probe_to_time(answer, references)])
        if answer.status == "found":
            return self._confirm(answer, ends)
        return replace(answer, change=ends.as_ratio(self.goal.confidence))

    def _probe_to_time(self, answer: Ask, references: Pair) -> Probe:
        """The probe that the ordinary search wants, unless the timing needs another first."""
        evidence = self.evidence
        if answer.pairs:
            # The suspect's pairs are timed in turn from the start, so that the same figures serve `_confirm`.
            _, suspect = answer.pairs[0]
            probe = self._in_turn(answer.pairs, Purpose(Question.PAIR, suspect.position)).next_probe
            if not evidence.needs_build(probe) and not evidence[probe].hidden:
                return probe

        timed = [_as_evidence(reading.probe) for reading in self.readings]
        reference_is_due = not any(probe in references for probe in timed[-REFERENCE_EVERY:])
        least_timed_reference = min(references, key=timed.count)
        if reference_is_due and not evidence.needs_build(least_timed_reference):
            return least_timed_reference

        wanted = answer.probes[0]
        calibration = self._calibration_probe(references)
        if calibration is None or not wanted.base.is_built:
            return wanted
        if timed.count(calibration) < CALIBRATION_TIMINGS and not evidence[calibration].blocked:
            return calibration
        return wanted

    def _confirm(self, found: Conclusion, ends: Difference) -> Ask | Conclusion:
        """A suspect is named only if it differs from its parent, timed in turn, the same way as the ends do."""
        difference, probe = self._in_turn(found.pairs, Purpose(Question.PAIR, found.edge))
        if difference.is_real(1 - self.goal.confidence) and difference.mean * ends.mean > 0:
            notes = found.notes
            if _is_only_part(difference, ends):
                notes += (f"The ends differ by {math.expm1(ends.mean):+.1%}, so other commits add to it.",)
            return replace(found, change=difference.as_ratio(self.goal.confidence), notes=notes)

        if not difference.is_hopeless():
            return self._ask("timing the suspect and its parent in turn", probe)
        note = "No single commit makes a change that stands out of the noise; it may be gradual."
        every_edge = tuple(range(1, self.space.last + 1))
        return Conclusion("range", suspects=every_edge, notes=(note,))


def _is_only_part(suspect: Difference, ends: Difference) -> bool:
    """Whether the suspect's change is clearly smaller than that between the ends."""
    suspect_at_most = abs(suspect.mean) + suspect.half_width(PARTIAL_CHANGE)
    ends_at_least = abs(ends.mean) - ends.half_width(PARTIAL_CHANGE)
    return suspect_at_most < ends_at_least
