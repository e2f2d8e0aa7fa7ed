"""What the wheels of single commits stand in for: a proof's two builds, and the build that undoes a suspect."""

from dataclasses import replace
from itertools import pairwise

from bisect_tool.search import relands, unseen
from bisect_tool.search.evidence import Evidence, nearest_first
from bisect_tool.search.judge import Judge
from bisect_tool.search.problem import Conclusion, Pair, Probe
from bisect_tool.search.tally import Tally

# A stretch under this share of the longest holds a tenth of its doubt, and is not worth a download.
SHORT_STRETCH = 1 / 3
# The odds at which the later Python commits are taken not to break it too. To miss one blames nobody.
NO_PYTHON_CAUSE = 0.1
# While there are wheels to try, the chance of a fix is brought down to this share of the doubt that the confidence
# allows. An undo would leave far less than it may, and a wheel costs little beside a build.
AIMED_SHARE = 0.2

_NOT_UNDONE = (
    "It was not undone at the bad end, which would take the only build. Each later wheel that was tried fails, but "
    "a second native bug would not show, nor a fix after that. To have it undone, run it again with --exact."
)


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


def instead_of_undoing(judge: Judge, found: Conclusion) -> Probe | Conclusion | None:
    """Where nothing has been built: show without a build that the suspect was not fixed since.

    None if that leaves more doubt than the confidence allows, so that the suspect must be undone after all.
    """
    evidence = judge.evidence
    edge = found.edge
    assert edge is not None and found.confidence is not None
    if not _may_go_without(evidence, found, edge):
        return None

    # The bad end's Python files over the pair's wheels are all that can be undone without a build.
    without, with_it = (evidence[Probe(evidence.space.last, probe.base)] for probe in found.pairs[0])
    if judge.is_unsettled(without, passes_at=NO_PYTHON_CAUSE):
        return without.probe
    # That is another cause, unless it is the suspect's own Python files.
    if judge.looks_bad(without) and not evidence.space.python[edge - 1]:
        return None
    # A wheel that passes is worth its check even where the doubt is small already.
    if probe := relands.check_later_wheels(judge, edge):
        return probe

    doubt = _chance_of_a_fix(judge, edge, without, with_it)
    confidence = found.confidence - doubt
    is_sure_enough = confidence >= evidence.goal.confidence
    if doubt > AIMED_SHARE * (1 - evidence.goal.confidence) or not is_sure_enough:
        if judge.looks_good(without) and judge.is_unsettled(with_it):
            return with_it.probe
        if probe := _in_the_longest_stretch(judge, edge):
            return probe
    if not is_sure_enough:
        return None
    return replace(found, confidence=confidence, notes=(*found.notes, _NOT_UNDONE))


def _chance_of_a_fix(judge: Judge, edge: int, without: Tally, with_it: Tally) -> float:
    """If the pair still flips under the bad end's Python files, neither a fix nor a new cause lies in those."""
    chance, _, in_native_files = unseen.unseen_episode(judge, edge)
    if not judge.looks_good(without) or not judge.is_seen_to_fail(with_it):
        return chance
    was_luck = min(1.0, judge.odds(without) + 1 / judge.odds(with_it))
    return in_native_files + was_luck * (chance - in_native_files)


def _may_go_without(evidence: Evidence, found: Conclusion, edge: int) -> bool:
    # Only undoing can show that a failure in other words is the bad end's, or what fails after a revert.
    if evidence.goal.exact_only or evidence.goal.other_kinds or evidence.space.reverted_by(edge):
        return False
    # After one build, the next is incremental.
    return found.pairs == (own_pair(evidence, edge),) and not any(base.is_built for base in evidence.bases)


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
