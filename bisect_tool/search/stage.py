"""One stage of a search: find the edge at which the failure begins in a view, and see that it did not land again."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from bisect_tool.search import limits, relands
from bisect_tool.search.problem import Ask, Conclusion, Probe
from bisect_tool.search.strategy import AUDITING, Answer, Strategy
from bisect_tool.search.view import View

# A further test of a suspect that has flipped the check. It returns None to let the suspect through.
Vet = Callable[[Conclusion], Answer | None]


class Stage:
    """Its answers are in the terms of the whole line, and not of the view."""

    def __init__(self, view: View, vet: Vet) -> None:
        self.view = view.with_own_builds()
        self.strategy = Strategy(self.view.evidence)
        self.judge = self.strategy.judge
        self._vet = vet

    @cached_property
    def flip(self) -> Answer:
        """Where the failure begins, in the view's terms."""
        return self.strategy.decide()

    def decide(self) -> Answer:
        flip = self.flip
        if isinstance(flip, Ask):
            return self.view.restored(limits.within_limits(self.strategy, flip, self.view.whole))
        if flip.status != "found":
            return self.view.restored(flip)
        if objection := self._vet(self.view.restored(flip)):
            return objection

        step = self._follow_its_lines(flip)
        if isinstance(step, Probe):
            return self.ask(AUDITING, step)
        return self.view.restored(step)

    def ask(self, why: str, probe: Probe, view: View | None = None) -> Answer:
        """Asks for a probe, or gives up if a limit forbids it. `view` is the probe's, if that is another one."""
        ask = self.strategy.ask(why, probe)
        answer = limits.within_limits(self.strategy, ask, self.view.whole)
        if answer is ask and view:
            return view.restored(ask)
        return self.view.restored(answer)

    def unproved(self, note: str, *suspects: int) -> Conclusion:
        return replace(self.strategy.give_up(note), suspects=tuple(dict.fromkeys(suspects)), chances={})

    def _follow_its_lines(self, found: Conclusion) -> Probe | Conclusion:
        """A reland has its original's fingerprint, and goes when the original is reverted. Only a probe shows it."""
        edge = found.edge
        assert edge is not None
        if self.view.space.seeks_fix:
            return relands.check_that_the_fix_lasted(self.judge, edge) or found
        if probe := relands.check_same_lines(self.judge, [edge]):
            return probe
        if untested := relands.possible_relands(self.judge, edge):
            note = "The first suspect breaks it, but later commits that cannot be tested may have fixed it in between."
            return self.unproved(f"{note} Give a fix for those with --patch.", edge, *untested)
        if found.episode is not None:
            return found
        episode = relands.first_episode(self.judge, edge)
        if isinstance(episode, Probe):
            return episode
        return replace(found, episode=episode)
