"""Performance: whether the ends differ, and each step in which the figure moves from one to the other.

A probe on a level between two references divides the line there, and each part is searched in the same way.
"""

import math
from dataclasses import replace

from bisect_tool.model.measure import LATENCY
from bisect_tool.model.purpose import Purpose, Question
from bisect_tool.search import limits
from bisect_tool.search.ends import TRIES_WHEN_HIDDEN
from bisect_tool.search.in_turn import InTurn, Turns
from bisect_tool.search.problem import Ask, Conclusion, Goal, Pair, Probe, SearchSpace, State
from bisect_tool.search.scale import Difference
from bisect_tool.search.step import SLOWER, Step
from bisect_tool.search.strategy import Answer, Strategy
from bisect_tool.search.view import View

# Every other figure is judged against the references', so they are timed in at least so many pairs.
PAIRS_OF_THE_REFERENCES = 6
# The p-value at which they differ. It is strict because the test is made again after every pair.
REFERENCES_DIFFER = 0.002
# A search that gives up only ranks its suspects, and for that a weaker difference serves.
ENOUGH_TO_RANK = 0.01
# Noise seldom makes one step seem this many times the change between the ends.
LARGER_THAN_THE_WHOLE = 1.5


def _differ(difference: Difference) -> bool:
    return len(difference.samples) >= PAIRS_OF_THE_REFERENCES and difference.is_real(REFERENCES_DIFFER)


class Timing:
    """Makes one decision, for a check that gives a noisy figure."""

    def __init__(self, space: SearchSpace, goal: Goal, state: State) -> None:
        self.space = space
        self.goal = goal
        self.state = state
        self.view = View.of(space, goal, state)
        self.evidence = self.view.evidence
        self.turns = Turns(space, state)

    def decide(self) -> Answer:
        answer = self._decide()
        if isinstance(answer, Ask) and (trouble := self._why_not(answer.probes[0])):
            return self.give_up(trouble)
        return answer

    def give_up(self, note: str) -> Conclusion:
        for ends in self._ways_to_time_the_ends():
            in_turn = self._ends_in_turn(ends)
            if in_turn.difference.is_real(ENOUGH_TO_RANK):
                return Step(self.evidence, self.turns, ends, in_turn).give_up(self.view, note)
        # Without ends that differ, no figure says anything.
        nothing = View.of(self.space, replace(self.goal, signature=SLOWER), replace(self.state, results=[]))
        return Strategy(nothing.evidence).give_up(note)

    def _why_not(self, probe: Probe) -> str | None:
        if len(self.state.results) >= limits.MOST_CHECKS:
            return limits.TOO_NOISY
        if trouble := self._trouble_with(probe):
            return f"A commit that must be timed gives no figure: {trouble}"
        if self.state.needs_build(probe) and probe.base.key in self.state.unbuildable:
            return "A commit that must be timed does not build here. Give a build fix with --patch."
        if self.state.needs_build(probe) and not self.state.may_build:
            return limits.OUT_OF_BUILDS
        return None

    def _trouble_with(self, probe: Probe) -> str | None:
        outcomes = [result.outcome for result in self.state.results if result.probe.identity == probe.identity]
        troubles = [outcome.signature for outcome in outcomes if not outcome.figure]
        if len(troubles) >= TRIES_WHEN_HIDDEN and 2 * len(troubles) > len(outcomes):
            return troubles[0]
        return None

    def _ask(self, why: str, probe: Probe) -> Ask:
        return Ask([probe], why, commits_left=self.space.last)

    # The ends.

    def _decide(self) -> Answer:
        difference = None
        for ends in self._ways_to_time_the_ends():
            in_turn = self._ends_in_turn(ends)
            probe = in_turn.next_probe
            if _differ(in_turn.difference) and self.goal.measure.is_regression(in_turn.difference.mean):
                return self._search(ends, in_turn)
            # An overlay that gives no figure says nothing about its commit.
            if not self.evidence.is_exact(probe) and self.evidence[probe].blocked:
                continue
            if not _differ(in_turn.difference) and not in_turn.difference.is_hopeless():
                return self._ask("timing the ends in turn", probe)
            difference = in_turn.difference

        if difference is None:
            return self.give_up("An end does not build here. Choose another, or give a build fix with --patch.")
        return self._no_regression(difference)

    def _ends_in_turn(self, ends: Pair) -> InTurn:
        return self.turns.of([ends], Purpose(Question.ENDS))

    def _no_regression(self, ends: Difference) -> Conclusion:
        note = "The two ends cannot be told apart."
        if ends.is_real(REFERENCES_DIFFER):
            note = (
                "The bad end is the faster." if self.goal.measure is LATENCY else "The bad end's figure is the lower."
            )
        change = ends.as_ratio(self.goal.confidence)
        if self.space.walk_back:
            return Conclusion("no_good_found", change=change, notes=(note,))
        return Conclusion("not_reproduced", change=change, notes=(note,))

    def _ways_to_time_the_ends(self) -> list[Pair]:
        """Cheapest first."""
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

            before = self._on_a_build(good_end)
            after = self._on_a_build(self.space.last)
            if before and after:
                pairs.append(Pair(before, after))
        return pairs

    def _on_a_wheel(self, position: int) -> Probe | None:
        """An exact probe on a wheel, or else an overlay on the nearest wheel."""
        for probe in self.evidence.exact_probes(position):
            if probe.base.is_fetched or self.space.prebuilt:
                return probe
        wheels = [base for base in self.evidence.bases if base.is_fetched]
        if not wheels or not self.space.overlays:
            return None
        return Probe(position, min(wheels, key=lambda base: abs(base.position - position)))

    def _on_a_build(self, position: int) -> Probe | None:
        probe = self.evidence.build_probe(position)
        if probe and self.space.builds_may_be_stale:
            return self.evidence.as_packaged(probe)
        return probe

    # The steps between them.

    def _search(self, ends: Pair, in_turn: InTurn) -> Answer:
        parts = self._steps_between(ends, in_turn)
        if isinstance(parts, Ask):
            return replace(parts, good=ends.before.position)
        steps = []
        for step in (cause for part in parts for cause in part.all_causes):
            assert step.change is not None
            # A step that is larger than the whole change has been offset since, and perhaps by its own fix.
            is_offset = abs(math.log(step.change.ratio)) > LARGER_THAN_THE_WHOLE * abs(in_turn.difference.mean)
            # A step in the last part has been undone at the bad end already.
            is_undone = any(step.edge == cause.edge for cause in parts[-1].all_causes)
            lasts = (is_undone and not is_offset) or self._lasts(step, if_untimed=not is_offset)
            if isinstance(lasts, Ask):
                return lasts
            if lasts:
                steps.append(step)

        good = ends.before.position
        if not steps:
            unsettled = _together([part for part in parts if part.status != "found"], self.space)
            return replace(unsettled, good=good, change=in_turn.difference.as_ratio(self.goal.confidence))
        return replace(_with_shares(steps, parts, in_turn.difference), good=good)

    def _steps_between(self, references: Pair, in_turn: InTurn) -> Ask | list[Conclusion]:
        """What came of each part, from the good end on."""
        step = Step(self.evidence, self.turns, references, in_turn)
        if plateau := step.levels.plateau:
            parts = self._on_either_side(plateau, references, in_turn.difference)
            if parts:
                return parts
        if probe := step.levels.probe_to_repeat():
            return self._ask("seeing whether it slows in more than one step", probe)
        answer = step.decide(self.view)
        if isinstance(answer, Ask):
            return answer
        return [answer]

    def _on_either_side(self, plateau: Probe, references: Pair, whole: Difference) -> Ask | list[Conclusion]:
        """Nothing, if it turns out not to differ from both references."""
        before, after = references
        if plateau.base.toolchain != before.base.toolchain:
            built = [self._on_a_build(reference.position) for reference in references]
            if not built[0] or not built[1]:
                return []
            before, after = built[0], built[1]

        sides = []
        for pair in (Pair(before, plateau), Pair(plateau, after)):
            purpose = Purpose(Question.ENDS, label=f"{pair.before.position}-{pair.after.position}")
            in_turn = self.turns.of([pair], purpose)
            if not _differ(in_turn.difference) and not in_turn.difference.is_hopeless():
                return self._ask("timing a level between the ends", in_turn.next_probe)
            if not _differ(in_turn.difference) or in_turn.difference.mean * whole.mean < 0:
                return []
            sides.append((pair, in_turn))

        parts = []
        for pair, in_turn in sides:
            found = self._steps_between(pair, in_turn)
            if isinstance(found, Ask):
                # A line along a merged branch might not have the other steps on it.
                return replace(found, suspect=None)
            parts += found
        return parts

    def _lasts(self, step: Conclusion, *, if_untimed: bool) -> Ask | bool:
        """Whether the bad end is faster with a step undone. Returns `if_untimed` where that cannot be timed."""
        assert step.edge is not None and step.change is not None
        # Undoing a commit that was taken back would undo its reland, and so seem to help.
        if self.space.reverted_by(step.edge):
            return False
        last = self.space.last
        native = self.space.native[step.edge - 1]
        view = self.view.without(step.edge, native=native)
        if native:
            undone = view.evidence.trusted_probe(last)
            as_it_is = self._on_a_build(last)
        else:
            undone = as_it_is = self._on_a_wheel(last) or self._on_a_build(last)
        if not undone or not as_it_is or not self.space.can_undo(step.edge):
            return if_untimed

        purpose = Purpose(Question.ENDS, label=f"without-{step.edge}")
        difference, probe, _ = self.turns.of([Pair(view.probe(undone), as_it_is)], purpose)
        if difference.is_real(1 - self.goal.confidence):
            return difference.mean * math.log(step.change.ratio) > 0
        if difference.is_hopeless():
            return False
        return if_untimed if self._why_not(probe) else self._ask("timing the bad end with a step reverted", probe)


def _together(parts: list[Conclusion], space: SearchSpace) -> Conclusion:
    """Of parts in which no commit was found."""
    if not parts:
        note = "A commit slows it, but that was not seen to last until the bad end. Search again with a later --good."
        return Conclusion("range", suspects=tuple(range(1, space.last + 1)), notes=(note,))
    if len(parts) == 1:
        return parts[0]
    suspects = tuple(edge for part in parts for edge in part.suspects) or tuple(range(1, space.last + 1))
    notes = dict.fromkeys(note for part in parts for note in part.notes)
    return Conclusion("range", suspects=suspects, notes=("It slows in more than one step.", *notes))


def _with_shares(steps: list[Conclusion], parts: list[Conclusion], ends: Difference) -> Conclusion:
    """The largest step, with all of them as its causes."""
    sizes = [abs(math.log(step.change.ratio)) for step in steps if step.change]
    # By noise, the steps may add up to more than the ends differ.
    whole = max(abs(ends.mean), sum(sizes))
    causes = tuple(replace(step, share=size / whole, causes=()) for step, size in zip(steps, sizes, strict=True))
    largest = causes[sizes.index(max(sizes))]

    notes = [note for step in steps for note in step.notes]
    if any(part.status != "found" for part in parts):
        notes.append(f"The ends differ by {math.expm1(ends.mean):+.1%}, and no commit is convicted of the rest.")
    return replace(largest, causes=causes if len(causes) > 1 else (), notes=tuple(notes))
