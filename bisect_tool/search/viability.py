"""Whether the case can run at all. These rules overrule the search while every probe has failed for want of set-up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bisect_tool.model import Outcome
from bisect_tool.search.decide import give_up
from bisect_tool.search.problem import Ask, Conclusion, Goal, Probe, ProbeResult, SearchSpace, State

# Where this many binaries have failed to be set up and none has worked, the trouble is the machine's or the network's.
MOST_BEFORE_ONE_WORKS = 3


@dataclass(frozen=True)
class SetUpRecord:
    """How the case's set-up has gone so far. Unlike the state, it includes binaries that were set aside."""

    tried: Sequence[Probe]
    # The checks that started.
    ran: Sequence[ProbeResult]
    # Whether one has ever started, in this search or another: that shows that the case can be set up.
    has_run: bool
    has_run_on_a_build: bool
    set_aside: int = 0
    builds_set_aside: int = 0
    # A build takes the place of a lost wheel, but needs the same set-up and the same device.
    only_wheels_were_lost: bool = True


@dataclass(frozen=True)
class CannotSetUp:
    """No binaries are going to serve."""


@dataclass(frozen=True)
class CannotLoad:
    """The check starts, but for this reason it is not going to get to a verdict anywhere."""

    outcome: Outcome


@dataclass(frozen=True)
class Viability:
    space: SearchSpace
    goal: Goal
    state: State
    record: SetUpRecord

    def review(self, answer: Ask | Conclusion) -> Ask | Conclusion | CannotSetUp | CannotLoad:
        """The search's answer, unless something cheaper should be tried first or nothing is worth trying."""
        if self.record.set_aside and not self.record.has_run:
            revised = self._while_no_binaries_have_served(answer)
            if isinstance(revised, CannotSetUp):
                return revised
            answer = revised
        if self._builds_are_in_vain(answer):
            note = "No build could be set up for this case, so no more were made. Fix that, and run it again."
            answer = give_up(self.space, self.goal, self.state, note)
        if self._has_loaded_nowhere():
            return self._while_it_has_loaded_nowhere(answer)
        return answer

    def _is_about_to_build(self, answer: Ask | Conclusion) -> bool:
        if isinstance(answer, Conclusion):
            return False
        return self.state.needs_build(answer.probes[0])

    def _while_no_binaries_have_served(self, answer: Ask | Conclusion) -> Ask | Conclusion | CannotSetUp:
        """Before a build or a conclusion, another wheel shows for little whether any binaries can serve."""
        if self.record.set_aside >= MOST_BEFORE_ONE_WORKS:
            return CannotSetUp()
        if isinstance(answer, Ask) and not self._is_about_to_build(answer):
            return answer

        on_wheels = [Probe(self.space.nearest(base.position), base) for base in self.state.bases if base.is_fetched]
        untried = [probe for probe in on_wheels if probe not in self.record.tried]
        if untried:
            newest = max(untried, key=lambda probe: probe.position)
            return Ask([newest], "seeing whether another wheel serves", self.space.last)
        if isinstance(answer, Ask) and self.record.only_wheels_were_lost:
            return answer
        return CannotSetUp()

    def _builds_are_in_vain(self, answer: Ask | Conclusion) -> bool:
        """A companion that has wheels may still fail to compile for every build, each of which takes an hour."""
        if self.record.has_run_on_a_build or self.record.builds_set_aside < MOST_BEFORE_ONE_WORKS:
            return False
        return self._is_about_to_build(answer)

    def _has_loaded_nowhere(self) -> bool:
        return bool(self.record.ran) and all(result.outcome.remedy for result in self.record.ran)

    def _while_it_has_loaded_nowhere(self, answer: Ask | Conclusion) -> Ask | CannotLoad:
        """A model that does not load has regressed only if it loads at the good end."""
        latest = self.record.ran[-1].outcome
        if isinstance(answer, Conclusion) or not latest.unloaded:
            return CannotLoad(latest)

        # An exception may come of an overlay that does not fit its binaries. A missing package does not.
        a_build_could_help = self._is_about_to_build(answer) and latest.symptom == "exception"
        if self._has_run_at_the_good_end() and not a_build_could_help:
            return CannotLoad(latest)
        return self._good_end_before_building(answer)

    def _has_run_at_the_good_end(self) -> bool:
        good_ends = {0, *self.space.walk_back}
        return any(result.probe.position in good_ends for result in self.record.ran)

    def _good_end_before_building(self, answer: Ask) -> Ask:
        """An overlay of the good end may show that no build would help."""
        if not self.space.overlays or not self._is_about_to_build(answer):
            return answer
        if any(probe.position == 0 for probe in self.record.tried):
            return answer
        oldest = min((result.probe.base for result in self.record.ran), key=lambda base: base.position)
        return replace(answer, probes=[Probe(0, oldest)], why="seeing whether the model loads at the good end")
