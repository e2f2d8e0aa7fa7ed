"""The last checks before a commit is named: is it what makes the bad end fail, or was its failure fixed since?"""

from dataclasses import replace

from bisect_tool.model import Binaries
from bisect_tool.model.purpose import Purpose, Question
from bisect_tool.search import relands
from bisect_tool.search.contradictions import SURPRISING
from bisect_tool.search.evidence import Evidence, Tally
from bisect_tool.search.problem import Conclusion, Probe
from bisect_tool.search.relands import Place, is_unsettled

# How many builds are spent on looking for a gap where no commit points to one. Tuned on simulated histories.
BLIND_BUILDS = 3


def audit(evidence: Evidence, found: Conclusion, first: int) -> Probe | Conclusion:
    """The next probe of the audit, or the conclusion as the audit leaves it. `first` is the start of the span."""
    edge = found.edge
    assert edge is not None
    if evidence.space.seeks_fix:
        if probe := _check_that_the_fix_lasted(evidence, edge):
            return probe
        return found

    if probe := relands.check_for_later_fix(evidence, [edge], first):
        return probe
    if untested := relands.possible_relands(evidence, edge):
        note = "The first suspect breaks it, but later commits that cannot be tested may have fixed it in between."
        return Conclusion("range", suspects=(edge, *untested), notes=(note,))

    step = _with_undo_at_bad_end(evidence, found, edge)
    if isinstance(step, Probe) or step.episode is not None:
        return step
    return _with_earlier_episode(evidence, step, edge)


def _earlier_on_same_lines(evidence: Evidence, edge: int) -> list[int]:
    return [other for other in evidence.space.same_lines(edge) if other < edge]


def _check_that_the_fix_lasted(evidence: Evidence, edge: int) -> Probe | None:
    """Both sides of the newer commits on a fix's lines must pass. They have the lower positions in such a search."""
    positions = []
    for other in _earlier_on_same_lines(evidence, edge)[: relands.RELATED_COMMITS]:
        positions += [other, other - 1]
    native = evidence.is_native(edge)
    if native:
        # Each would cost a build.
        positions = positions[-1:]

    for position in positions:
        probe = _probe_expected_to_pass(evidence, Place(position, needs_exact=native))
        if probe and is_unsettled(evidence, evidence[probe], SURPRISING):
            return probe
    return None


def _probe_expected_to_pass(evidence: Evidence, place: Place) -> Probe | None:
    """One that needs no build, where that can tell. If it fails, an exact one has the last word."""
    if not place.needs_exact:
        free = evidence.free_probes(place.position)
        if free and not evidence[free[0]].fails:
            return free[0]
    return evidence.exact_probe(place.position)


def _undone(evidence: Evidence, edge: int, position: int) -> Tally | None:
    """The tally of a position with an edge's commit undone, or None if there can be no such probe."""
    purpose = Purpose(Question.UNDO, edge)
    if evidence.is_native(edge):
        # No commit has these native sources, so their key is made of the three that define them.
        keys = evidence.space.keys
        key = f"{keys[position]}-{keys[edge]}-{keys[edge - 1]}"
        if key in evidence.state.unbuildable:
            return None
        return evidence[Probe(position, Binaries.build(key, position), purpose)]

    free = evidence.free_probes(position)
    if not free:
        return None
    return evidence[replace(free[0], purpose=purpose)]


def _is_worth_undoing(evidence: Evidence, edge: int) -> bool:
    if edge >= evidence.space.last or not evidence.space.can_undo(edge):
        return False
    # Undoing native code costs a build, so it is done only where no later wheel could show a gap.
    return not evidence.is_native(edge) or not relands.later_wheels(evidence)


def _with_undo_at_bad_end(evidence: Evidence, found: Conclusion, edge: int) -> Probe | Conclusion:
    """See whether the bad end passes with the suspect undone, and add that to the conclusion."""
    if not _is_worth_undoing(evidence, edge):
        return found
    undone = _undone(evidence, edge, evidence.space.last)
    if undone is None:
        return found

    if is_unsettled(evidence, undone, SURPRISING):
        return undone.probe
    if undone.fails and (probe := _look_for_second_cause(evidence, edge)):
        return probe
    if undone.decisive:
        return replace(found, undo_passes=undone.clean)
    return found


def _look_for_second_cause(evidence: Evidence, edge: int) -> Probe | None:
    """With the suspect undone the bad end still fails: find where that starts, and look for a gap there."""
    low = edge
    high = evidence.space.last
    if evidence.is_native(edge):
        # Each step of a bisection with the suspect undone would be a build.
        return _look_for_native_gap(evidence, edge, low, high)

    # The search keeps no state, so each call retraces this bisection up to its first unsettled step.
    while high - low > 1:
        middle = (low + high) // 2
        undone = _undone(evidence, edge, middle)
        if undone and is_unsettled(evidence, undone, SURPRISING):
            return undone.probe
        if undone and undone.fails:
            high = middle
        else:
            low = middle

    before = _undone(evidence, edge, low)
    after = _undone(evidence, edge, high)
    if before and after and before.probe.base == after.probe.base:
        places = [Place(position, needs_exact=False) for position in (low, high) if position > edge]
        return relands.check_places(evidence, places)
    # It starts with other binaries, so the second cause is native.
    return _look_for_native_gap(evidence, edge, low, high)


def _look_for_native_gap(evidence: Evidence, edge: int, low: int, high: int) -> Probe | None:
    """Try a few places between the wheels on either side of `low` and `high`."""
    # Only wheels count, because the builds that are made here must not move the places that are tried.
    wheels = [wheel.position for wheel in evidence.exact_wheels]
    start = max([edge, *(position for position in wheels if position <= low)])
    end = min([evidence.space.last, *(position for position in wheels if position >= high)])
    positions = relands.spread(range(start + 1, end), BLIND_BUILDS)
    return relands.check_places(evidence, [Place(position, needs_exact=True) for position in positions])


def _with_earlier_episode(evidence: Evidence, found: Conclusion, edge: int) -> Probe | Conclusion:
    """See whether the suspect is a reland, and add the first episode to the conclusion.

    If it is, the last two commits on its lines are the original and its revert, and the revert's parent fails.
    """
    earlier = _earlier_on_same_lines(evidence, edge)
    if len(earlier) < 2:
        return found
    original, revert = earlier[-2:]
    free = evidence.free_probes(revert - 1)
    if not free:
        return found

    tally = evidence[replace(free[0], purpose=Purpose(Question.EPISODE))]
    if tally.untried:
        return tally.probe
    if tally.fails:
        return replace(found, episode=original)
    return found
