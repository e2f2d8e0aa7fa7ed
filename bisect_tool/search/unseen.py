"""Where a suspect cannot be undone: the chance that it was fixed, and the failure came back, between two probes."""

from itertools import pairwise
from typing import NamedTuple

from bisect_tool.search import budget, relands
from bisect_tool.search.fingerprints import Comparison
from bisect_tool.search.judge import Judge
from bisect_tool.search.problem import Goal, Probe

# The prior chance that the first commit to break it was fixed on other lines, and that another brought the same
# failure back. That is for a range of at least so many commits, a day of PyTorch. A shorter one has less room for it.
EPISODE = 0.2
COMMITS_FOR_AN_EPISODE = 50
# The prior chance that the second bug came before the fix, so that no commit in between passes. Only a change in the
# error shows that. It is for so many later commits or more, and falls with the square of their number.
OVERLAP = 0.05
COMMITS_FOR_AN_OVERLAP = 100


def is_one_bug(comparison: Comparison, goal: Goal) -> bool:
    """Whether two failures are so alike that a second bug in the first one's place is within the error budget."""
    # At a low --confidence the budget alone would allow that of failures which do not match at all.
    return comparison.coincidence < 1 and EPISODE * comparison.coincidence <= budget.for_a_second_bug(goal)


class Unseen(NamedTuple):
    chance: float
    # The probe that would lower the chance most, if any can.
    probe: Probe | None
    # The part of the chance that no probe can lower.
    incurable: float


def unseen_episode(judge: Judge, edge: int, since: int, coincidence: float) -> Unseen:
    """Returns the doubt about `edge`, which is known to be the cause at the position `since`.

    `coincidence` is the chance that another bug would give the bad end a fingerprint so like the edge's.
    """
    evidence = judge.evidence
    space = evidence.space
    needs_exact = evidence.is_native(edge) or _later_binaries_fail_without(judge, edge)
    later = {tally.position for tally in evidence.tallies if tally.position > since}
    failing = {position for position in later if _is_seen_to_last(judge, relands.Place(position, needs_exact))}
    stretches = sorted(pairwise(sorted({since, space.last, *failing})), key=lambda ends: ends[0] - ends[1])

    # The fix and the new cause are any two later commits, and go unseen if they lie in one stretch.
    # A release holds many commits, so a few releases have all the room that an episode needs.
    room = space.last if space.prebuilt else max(space.last, COMMITS_FOR_AN_EPISODE)
    in_a_stretch = EPISODE * sum(_pairs(end - start) for start, end in stretches) / max(1, _pairs(room))
    overlap = 0.0
    if coincidence == 1 and not evidence.goal.measure.is_figure:
        overlap = OVERLAP * min(1, _pairs(space.last - since) / _pairs(COMMITS_FOR_AN_OVERLAP))
    probe = relands.check_later_wheels(judge, edge) or _inside_one(judge, stretches, needs_exact=needs_exact)
    return Unseen(coincidence * in_a_stretch + overlap, probe, overlap)


def _later_binaries_fail_without(judge: Judge, edge: int) -> bool:
    """Hints would then fail over those for a native reason, and over the older ones for lack of a native fix."""
    earlier = [tally for tally in judge.evidence.tallies if tally.position < edge <= tally.probe.base.position]
    return any(map(judge.is_seen_to_fail, earlier))


def _inside_one(judge: Judge, stretches: list[tuple[int, int]], *, needs_exact: bool) -> Probe | None:
    for start, end in stretches:
        for position in _from_the_middle_out(start, end):
            if probe := relands.check_place(judge, relands.Place(position, needs_exact)):
                return probe
    return None


def _is_seen_to_last(judge: Judge, place: relands.Place) -> bool:
    tallies = [tally for tally in judge.evidence.tallies if tally.position == place.position]
    exact = [tally for tally in tallies if tally.exact]
    if exact or place.needs_exact:
        return any(map(judge.is_seen_to_fail, exact))
    # The fix of a Python commit may be native, and then older binaries go on failing without it.
    return relands.hints_show_the_failure(judge, tallies) and any(map(judge.is_seen_to_fail, tallies))


def _pairs(commits: int) -> int:
    return commits * (commits - 1) // 2


def _from_the_middle_out(start: int, end: int) -> list[int]:
    """The middle, and two more places in case that one cannot be tested."""
    places = [(start + end) // 2, (3 * start + end) // 4, (start + 3 * end) // 4]
    return [place for place in places if start < place < end]
