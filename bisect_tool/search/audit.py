"""What the steps of the checklist in `causes.py` share: the suspects, their reverts, and a way to stop early."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

from bisect_tool.search import budget, fingerprints, relands, undoing, unseen
from bisect_tool.search.fingerprints import Comparison
from bisect_tool.search.problem import Conclusion, Probe
from bisect_tool.search.stage import Stage, Vet
from bisect_tool.search.strategy import AUDITING, Answer
from bisect_tool.search.view import View

REVERTING = "reverting a suspect at the bad end"
NEARER = "Search again with a --bad nearer to it."


class Suspect(NamedTuple):
    stage: Stage
    found: Conclusion
    edge: int
    # Whether it changes the outcome only in a tree from which other suspects are reverted.
    is_hidden: bool = False

    @property
    def is_native(self) -> bool:
        return self.stage.view.space.native[self.edge - 1]

    def convicted(self, doubt: float, notes: Sequence[str] = (), **facts: Any) -> "Suspect":
        """Returns the suspect with `doubt` taken off its confidence, and with further facts of its conclusion."""
        found = self.found
        assert found.confidence is not None
        found = replace(found, confidence=found.confidence - doubt, notes=(*found.notes, *notes), **facts)
        return self._replace(found=found)


class UnprovedError(Exception):
    """Ends a decision early, with the probe that a step needs or with the reason that it cannot be done."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class Audit:
    def __init__(self, view: View, vet: Vet) -> None:
        self.first_stage = Stage(view, vet)
        self.vet = vet
        self.view = self.first_stage.view
        self.space = self.view.space
        self.goal = view.goal
        self.allowed = budget.for_a_second_bug(view.goal)

    def without(self, group: Sequence[Suspect]) -> View:
        """Returns the view with `group` reverted. It seeks the first stage's failure, and knows that stage's rates."""
        view = self.view
        for suspect in group:
            view = view.without(suspect.edge, native=suspect.is_native)
        goal = replace(self.view.goal_of_a_later_stage, rates_so_far=self.first_stage.judge.rates_so_far)
        return replace(view, goal=goal).with_own_builds()

    def revert(self, group: Sequence[Suspect], suspects: Sequence[Suspect]) -> undoing.Verdict:
        """Returns whether the bad end passes with `group` reverted."""
        if not all(self.space.can_undo(suspect.edge) for suspect in group):
            return undoing.UNKNOWN
        view = self.without(group)
        verdict = undoing.at_the_bad_end(view.evidence, self.allowed / odds_against_a_group(group, suspects))
        if verdict != undoing.FAILS and self._has_repeated_a_known_error(view, suspects[0]):
            verdict = undoing.FAILS
        if isinstance(verdict, Probe):
            raise UnprovedError(self.first_stage.ask(REVERTING, verdict, view))
        if verdict.passes is False:
            # A later wheel that passes would spare the search for another suspect.
            self.need(AUDITING, relands.check_later_wheels(self.first_stage.judge, suspects[0].edge))
        return verdict

    def _has_repeated_a_known_error(self, reverted: View, first: Suspect) -> bool:
        """Failures with a known bug's error are neither stray nor an outage, however many passes follow them."""
        comparison = fingerprints.with_the_history_from(first.edge, self.view.evidence, reverted.evidence)
        return unseen.is_one_bug(comparison, self.goal)

    def later_on_its_lines(self, suspect: Suspect) -> list[int]:
        return [other for other in self.space.same_lines(suspect.edge) if other > suspect.edge]

    def need(self, why: str, probe: Probe | None) -> None:
        if probe:
            raise UnprovedError(self.first_stage.ask(why, probe))

    def settled(self, comparison: Comparison) -> Comparison:
        repeat = comparison.repeat
        if repeat and (not self.view.whole.needs_build(repeat) or self.view.whole.may_build):
            self.need("comparing the errors", repeat)
        return comparison

    def give_up(self, note: str, *suspects: int) -> NoReturn:
        raise UnprovedError(self.first_stage.unproved(note, *suspects))


def edges_of(suspects: Sequence[Suspect]) -> list[int]:
    return [suspect.edge for suspect in suspects]


def odds_against_a_group(group: Sequence[Suspect], suspects: Sequence[Suspect]) -> float:
    """Returns the prior odds that reverting a group does not mend the bad end. A flaky pass must outweigh them.

    Each group that is tried is one more chance of lucky passes, so the odds are the number of groups no larger.
    """
    if len(suspects) == 1:
        return unseen.EPISODE
    return sum(math.comb(len(suspects), size) for size in range(1, len(group) + 1))
