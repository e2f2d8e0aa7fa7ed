"""What the wheels of single commits stand in for: a proof's two builds, and the build that undoes a suspect."""

from itertools import pairwise

from bisect_tool.search import relands, unseen
from bisect_tool.search.evidence import Evidence, nearest_first
from bisect_tool.search.judge import Judge
from bisect_tool.search.problem import Conclusion, Pair, Probe

# A stretch under this share of the longest holds a tenth of its doubt, and is not worth a download.
SHORT_STRETCH = 1 / 3
# While there are wheels to try, the chance of a fix is brought down to this share of the doubt that the confidence
# allows. An undo would leave far less than it may, and a wheel costs little beside a build.
AIMED_SHARE = 0.2


def own_pair(evidence: Evidence, edge: int) -> Pair | None:
    """The wheels of a commit and of its parent, each with the Python files that it was packaged with.

    No other commit's wheel will do, however alike its sources: one that touches only CI's files may change the image.
    """
    wheels = {base.position: base for base in evidence.exact_wheels if base.is_of_one_commit}
    if edge - 1 not in wheels or edge not in wheels:
        return None
    pair = Pair(Probe(edge - 1, wheels[edge - 1]), Probe(edge, wheels[edge]))
    if any(not evidence.is_exact(probe) or evidence[probe].overlaid for probe in pair):
        return None
    return pair


def doubt_without_a_revert(judge: Judge, found: Conclusion, coincidence: float) -> Probe | float | None:
    """Returns the chance that the suspect was fixed since, or a wheel that would lower that chance.

    Returns None unless the revert would take the only build, and the bad end has the suspect's error.
    """
    evidence = judge.evidence
    edge = found.edge
    assert edge is not None
    if coincidence == 1 or not _may_go_without(evidence, found, edge):
        return None
    # A wheel that passes is worth its check even where the doubt is small already.
    if probe := relands.check_later_wheels(judge, edge):
        return probe
    doubt = unseen.unseen_episode(judge, edge, edge, coincidence).chance
    if doubt > AIMED_SHARE * (1 - evidence.goal.confidence):
        return _in_the_longest_stretch(judge, edge) or doubt
    return doubt


def _may_go_without(evidence: Evidence, found: Conclusion, edge: int) -> bool:
    # Only a revert can show that a failure in other words is the bad end's.
    if evidence.goal.exact_only or evidence.goal.other_kinds or not evidence.is_native(edge):
        return False
    # After one build, the next is incremental.
    own = own_pair(evidence, edge)
    return bool(own) and found.pairs == (own,) and not any(base.is_built for base in evidence.bases)


def _in_the_longest_stretch(judge: Judge, edge: int) -> Probe | None:
    """A wheel between two later failures. Where none has been looked for yet, the build that it would stand in for."""
    evidence = judge.evidence
    failing = {tally.position for tally in evidence.exact if tally.position > edge and judge.is_seen_to_fail(tally)}
    stretches = sorted(pairwise(sorted({edge, *failing, evidence.space.last})), key=lambda ends: ends[0] - ends[1])
    longest = max(end - start for start, end in stretches)
    for start, end in stretches:
        if end - start < SHORT_STRETCH * longest:
            break
        middle = (start + end) // 2
        wheels = [base for base in evidence.exact_wheels if start < base.position < end]
        for wheel in nearest_first(wheels, middle):
            if judge.is_unsettled(evidence[Probe(wheel.position, wheel)]):
                return Probe(wheel.position, wheel)
        if middle > start and middle not in evidence.state.without_wheels:
            return evidence.build_probe(middle)
    return None
