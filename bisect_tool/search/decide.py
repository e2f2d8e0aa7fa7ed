"""The search's entry points."""

from dataclasses import replace

from bisect_tool.model.failure import kind_of
from bisect_tool.search import steadiness, suspects
from bisect_tool.search.causes import Causes
from bisect_tool.search.counts import WORSE, Counting
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.problem import Ask, Conclusion, Goal, SearchSpace, State
from bisect_tool.search.strategy import Strategy
from bisect_tool.search.view import View


def ask(space: SearchSpace, goal: Goal, state: State) -> Ask | Conclusion:
    """The probes to run next, or the conclusion."""
    if goal.measure.is_count:
        answer = _decide_on_counts(space, goal, state)
    else:
        answer = _decide(space, steadiness.as_borne_out(goal, state), state)
    # What is at hand steers the choice. So where each build replaces the last, two could oust each other for ever.
    waiting = state.built_for
    if not waiting or not space.one_build_at_a_time or state.needs_build(waiting):
        return answer
    if isinstance(answer, Ask) and state.needs_build(answer.probes[0]):
        return replace(answer, probes=[waiting])
    return answer


def in_verdicts(space: SearchSpace, goal: Goal, state: State) -> tuple[Goal, State]:
    """Counts become passes and failures. A count can be flaky too, as when it depends on the hash seed."""
    if not goal.measure.is_count:
        return goal, state
    return replace(goal, signature=WORSE), Counting(space, goal, state).state


def _decide_on_counts(space: SearchSpace, goal: Goal, state: State) -> Ask | Conclusion:
    counting = Counting(space, goal, state)
    if step := counting.first_step():
        return step
    goal, state = in_verdicts(space, goal, state)
    answer = _decide(space, steadiness.as_borne_out(goal, state), state)
    if isinstance(answer, Ask):
        return answer
    return counting.concluded(answer)


def _decide(space: SearchSpace, goal: Goal, state: State) -> Ask | Conclusion:
    if goal.measure.is_noisy:
        from bisect_tool.search.timing import Timing  # SciPy is slow to import

        return Timing(space, goal, state).decide()

    view = View.of(space, goal, state)
    causes = Causes(view)
    answer = causes.decide()
    if isinstance(answer, Ask):
        return answer
    return _counting_other_failures(view, causes.first_stage.view.evidence, answer) or answer


def _counting_other_failures(view: View, evidence: Evidence, answer: Conclusion) -> Ask | Conclusion | None:
    """Another failure just before the bad end's may be the same, reworded. It is if the proof of its cause holds."""
    edges = answer.suspects if answer.status == "range" else [cause.edge or 0 for cause in answer.all_causes[:1]]
    # A failure that the caller has named is the only one meant.
    if not edges or view.goal.signature or not view.space.can_undo(min(edges)):
        return None
    kinds = frozenset(kind_of(seen.signature) for seen in suspects.hiding(evidence, edges) if seen.verdict == "fail")
    if not kinds:
        return None

    wider = Causes(replace(view, goal=replace(view.goal, other_kinds=kinds))).decide()
    if isinstance(wider, Ask):
        return wider
    if any(cause.mended_by or cause.has_the_same_fingerprint for cause in wider.all_causes):
        return replace(wider, other_kinds=kinds)
    return None


def give_up(space: SearchSpace, goal: Goal, state: State, note: str) -> Conclusion:
    """A `range` of the suspects so far, likeliest first. `note` says why the search stops."""
    if goal.measure.is_noisy:
        from bisect_tool.search.timing import Timing

        return Timing(space, goal, state).give_up(note)
    return Strategy(evidence_of(space, goal, state)).give_up(note)


def evidence_of(space: SearchSpace, goal: Goal, state: State) -> Evidence:
    """The results with nothing undone, as the rules read them."""
    goal, state = in_verdicts(space, goal, state)
    return View.of(space, steadiness.as_borne_out(goal, state), state).evidence
