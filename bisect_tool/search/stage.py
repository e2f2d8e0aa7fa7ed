"""One stage of a search: find where the failure begins in a view, and see whether that is why its bad end fails."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from bisect_tool.search import commit_wheels, conviction, limits, relands, undoing, unseen
from bisect_tool.search.problem import Ask, Conclusion, Probe
from bisect_tool.search.strategy import AUDITING, Answer, Strategy
from bisect_tool.search.view import View

# A further test of a suspect that has flipped the check. None lets it through.
Vet = Callable[[Conclusion], Answer | None]

# The share of the doubt that the confidence allows which may go to an unseen episode: all that luck has left.
EPISODE_SHARE = 1 - conviction.LUCK_SHARE
NOT_UNDONE = (
    "It breaks the check where it landed, but the bad end could not be tested with it undone. "
    "If it was fixed since, and a like bug came at about the same time, that would not have been seen."
)


class Stage:
    """Its answers are in the caller's terms. A commit is found with `undo_passes` False if there is another cause."""

    def __init__(self, view: View, vet: Vet) -> None:
        self.view = view.with_own_builds()
        self.strategy = Strategy(self.view.evidence)
        self.judge = self.strategy.judge
        self._vet = vet

    @cached_property
    def flip(self) -> Answer:
        """Where the failure begins. That is not yet a cause."""
        return self.strategy.decide()

    def decide(self) -> Answer:
        flip = self.flip
        if isinstance(flip, Ask):
            return self.view.restored(limits.within_limits(self.strategy, flip, self.view.whole))
        if flip.status != "found":
            return self.view.restored(flip)
        if objection := self._vet(self.view.restored(flip)):
            return objection

        step = self._audit(flip)
        if isinstance(step, Probe):
            return self.ask(AUDITING, step)
        if isinstance(step, Ask):
            return step
        return self.view.restored(step)

    def ask(self, why: str, probe: Probe, view: View | None = None) -> Answer:
        """`view` is the one that the probe belongs to, if that is another."""
        ask = self.strategy.ask(why, probe)
        answer = limits.within_limits(self.strategy, ask, self.view.whole)
        if answer is ask and view:
            return view.restored(ask)
        return self.view.restored(answer)

    def without(self, edge: int, *, native: bool, view: View | None = None) -> View:
        """A view with an edge undone too, which looks for the same failure and knows what this stage knows of it."""
        evidence = self.view.evidence
        view = (view or self.view).without(edge, native=native)
        goal = replace(
            view.goal,
            signature=evidence.signature,
            other_kinds=frozenset(evidence.failure.kinds),
            rates_so_far=self.judge.rates_so_far,
            marked_edges=range(0),  # they are of the commits as they stand, with nothing undone
        )
        return replace(view, goal=goal)

    @property
    def undo_passes_at(self) -> float:
        return EPISODE_SHARE * (1 - self.view.goal.confidence) / unseen.EPISODE

    def _audit(self, found: Conclusion) -> Probe | Answer:
        edge = found.edge
        assert edge is not None
        if self.view.space.seeks_fix:
            return relands.check_that_the_fix_lasted(self.judge, edge) or found

        # Undoing a commit that was reverted undoes its reland instead, so that shows nothing about those.
        if probe := relands.check_same_lines(self.judge, [edge]):
            return probe
        if untested := relands.possible_relands(self.judge, edge):
            note = "The first suspect breaks it, but later commits that cannot be tested may have fixed it in between."
            return self._unproved(found, f"{note} Give a fix for those with --patch.", *untested)

        step = self._with_undo(found, edge)
        if not isinstance(step, Conclusion) or step.status != "found" or step.episode is not None:
            return step
        episode = relands.first_episode(self.judge, edge)
        if isinstance(episode, Probe):
            return episode
        return replace(step, episode=episode)

    def _with_undo(self, found: Conclusion, edge: int) -> Probe | Answer:
        space = self.view.space
        if not any(map(space.changes_anything, range(edge + 1, space.last + 1))):
            return found
        verdict = undoing.UNKNOWN
        if space.can_undo(edge):
            undone = self.without(edge, native=space.native[edge - 1]).with_own_builds()
            step = undoing.at_the_bad_end(undone.evidence, self.undo_passes_at)
            if isinstance(step, Probe):
                return self._undo_or_spare_a_build(found, step, undone)
            verdict = step
            if verdict.passes is None:
                found = replace(found, notes=(*found.notes, NOT_UNDONE))
            if verdict.passes is None and (objection := self._undo_at_a_later_wheel(found, undone)):
                return objection

        if verdict.passes:
            return _with_more_doubt(replace(found, undo_passes=True), unseen.EPISODE * verdict.odds)
        if verdict.passes is None:
            return self._without_undo(found, edge)
        # A later wheel that passes would spare a search with the suspect undone.
        return relands.check_later_wheels(self.judge, edge) or replace(found, undo_passes=False)

    def _undo_or_spare_a_build(self, found: Conclusion, probe: Probe, undone: View) -> Probe | Answer:
        if undone.evidence.needs_build(probe) and (step := commit_wheels.instead_of_undoing(self.judge, found)):
            return step
        return self.ask("undoing the suspect at the bad end", probe, undone)

    def _undo_at_a_later_wheel(self, found: Conclusion, undone: View) -> Answer | None:
        step = undoing.at_a_later_wheel(undone.evidence, self.undo_passes_at)
        if isinstance(step, Probe):
            return self.ask("undoing the suspect at a later wheel", step, undone)
        if step.passes is False:
            note = "The first suspect breaks it, and so does a later commit. It cannot be undone at the bad end"
            return self._unproved(found, f"{note} to see if it still does. Search again with a --bad nearer to it.")
        return None

    def _without_undo(self, found: Conclusion, edge: int) -> Probe | Conclusion:
        goal = self.view.goal
        chance, probe, _ = unseen.unseen_episode(self.judge, edge)
        if chance <= EPISODE_SHARE * (1 - goal.confidence):
            return _with_more_doubt(found, chance)
        if goal.is_answered and (not probe or self.view.whole.needs_build(probe)):
            return _with_more_doubt(found, chance)
        note = "The first suspect breaks it, but cannot be undone at the bad end, and may have been fixed since."
        return probe or self._unproved(found, f"{note} Search again with a --bad nearer to it.")

    def _unproved(self, found: Conclusion, note: str, *others: int) -> Conclusion:
        assert found.edge is not None
        return replace(self.strategy.give_up(note), suspects=(found.edge, *others), chances={})


def _with_more_doubt(found: Conclusion, doubt: float) -> Conclusion:
    assert found.confidence is not None
    return replace(found, confidence=found.confidence - doubt)
