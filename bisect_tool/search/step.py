"""The search for a slowdown between two references that are known to differ.

Each figure is weighed as evidence of a slow commit, and the ordinary search works on that.
"""

import math
from dataclasses import replace

from bisect_tool.model.purpose import Purpose, Question
from bisect_tool.search.causes import Causes
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.in_turn import InTurn, Turns
from bisect_tool.search.levels import Levels
from bisect_tool.search.problem import Ask, Conclusion, Pair, Probe
from bisect_tool.search.strategy import Answer, Strategy
from bisect_tool.search.view import View

# The signature of the "failure" in a search for a slowdown.
SLOWER = "slower"
# The builds' own zero is timed at least as often as a reference.
CALIBRATION_TIMINGS = 6
# After so many other checks the references are timed again. That follows drift, and shows if they never did differ.
REFERENCES_EVERY = 6
# Where that takes a build, it is done less often. Without it, drift would in time make every commit look slow.
REFERENCES_EVERY_IF_REBUILT = 30
# The p-value of the two intervals that must not overlap for a commit to be called only part of the change.
PARTIAL_CHANGE = 0.05


class Step:
    def __init__(self, evidence: Evidence, turns: Turns, references: Pair, in_turn: InTurn) -> None:
        """`in_turn` is the timing of the references."""
        self._evidence = evidence
        self._turns = turns
        self._references = references
        self._in_turn = in_turn
        self.levels = Levels(evidence, turns.readings, references)

    def decide(self, view: View) -> Answer:
        """`view` is of the whole line."""
        answer = Causes(self._between_the_references(view), self._time_in_turn).decide()
        if isinstance(answer, Ask):
            return replace(answer, probes=[self._probe_to_time(answer)])
        # Over a reference with other native sources, a build differs from a wheel by those commits too.
        if answer.status == "outside_source" and not all(map(self._evidence.is_exact, self._references)):
            return self.give_up(view, "An end has no wheel, and builds are slower than its stand-in. Give --no-wheels.")
        if answer.status != "found":
            return answer
        causes = tuple(map(self._with_change, answer.causes))
        return replace(self._with_change(answer), causes=causes)

    def give_up(self, view: View, note: str) -> Conclusion:
        return Strategy(self._between_the_references(view).evidence).give_up(note)

    def _between_the_references(self, view: View) -> View:
        before, after = self._references
        view = view.between(before.position, after.position)
        # Builds are set against a wheel by their calibration, but nothing sets wheels against builds.
        bases = [base for base in view.known_bases if base.is_built or before.base.is_fetched]
        whole = replace(view.whole, results=self.levels.weighed(list(view.whole.results)))
        return replace(view, goal=replace(view.goal, signature=SLOWER), known_bases=bases, whole=whole)

    def _pair_in_turn(self, pairs: tuple[Pair, ...]) -> InTurn:
        return self._turns.of(pairs, Purpose(Question.PAIR, pairs[0].after.position))

    def _probe_to_time(self, answer: Ask) -> Probe:
        """The probe that the ordinary search wants, unless the timing needs another first."""
        evidence = self._evidence
        wanted = answer.probes[0]
        if wanted.purpose.is_timed_in_turn:
            return wanted
        if self._in_turn.is_mid_pair and not evidence.needs_build(self._in_turn.next_probe):
            return self._in_turn.next_probe
        if answer.pairs and not self._is_calibration_due(wanted):
            # The suspect's pairs are timed in turn from the start, so that the same figures give its change.
            probe = self._pair_in_turn(answer.pairs).next_probe
            if not evidence.needs_build(probe) or evidence.space.one_build_at_a_time:
                return probe if not self._has_failed(probe) else wanted

        every = REFERENCES_EVERY_IF_REBUILT if evidence.space.one_build_at_a_time else REFERENCES_EVERY
        references_are_due = not set(self._references) & set(self.levels.probes[-every:])
        if references_are_due:
            return self._in_turn.next_probe
        if self.levels.calibration and self._is_calibration_due(wanted):
            return self.levels.calibration
        return wanted

    def _has_failed(self, probe: Probe) -> bool:
        """Whether it has ever given no figure."""
        results = [result for result in self._evidence.state.results if not result.outcome.figure]
        return any(result.probe.identity == probe.identity for result in results)

    def _is_calibration_due(self, wanted: Probe) -> bool:
        calibration = self.levels.calibration
        if calibration is None or not wanted.base.is_built or self._evidence[calibration].blocked:
            return False
        # Its error is in every build's figures, so it is timed as often as any of them.
        timed = self.levels.probes
        return timed.count(calibration) < max(CALIBRATION_TIMINGS, timed.count(wanted))

    def _time_in_turn(self, found: Conclusion) -> Answer | None:
        """A suspect is named only if it differs from its parent, timed in turn, the same way as the references do."""
        difference, probe, _ = self._pair_in_turn(found.pairs)
        is_real = difference.is_real(1 - self._evidence.goal.confidence)
        if is_real and difference.mean * self._in_turn.difference.mean > 0:
            return None
        if not difference.is_hopeless():
            return Ask([probe], "timing the suspect and its parent in turn", commits_left=1)
        note = "No single commit makes a change that stands out of the noise; it may be gradual. Try nearer ends."
        before, after = self._references
        return Conclusion("range", suspects=tuple(range(before.position + 1, after.position + 1)), notes=(note,))

    def _with_change(self, found: Conclusion) -> Conclusion:
        difference = self._pair_in_turn(found.pairs).difference
        found = replace(found, change=difference.as_ratio(self._evidence.goal.confidence))
        whole = self._in_turn.difference
        at_most = abs(difference.mean) + difference.half_width(PARTIAL_CHANGE)
        if found.causes or at_most >= abs(whole.mean) - whole.half_width(PARTIAL_CHANGE):
            return found
        note = f"The commits around it differ by {math.expm1(whole.mean):+.1%}, so others add to it."
        return replace(found, notes=(*found.notes, note))
