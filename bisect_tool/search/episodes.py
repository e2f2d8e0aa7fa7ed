"""Passes after failures: luck, noise, or an episode in which the failure came and went.

Two accounts of the results are compared, each at whatever rates and outage suit it. In one the failure begins once.
In the other it begins, ends at a gap, and begins again.
"""

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np

from bisect_tool.search.evidence import Evidence
from bisect_tool.search.likelihood import log_sum
from bisect_tool.search.posterior import Span
from bisect_tool.search.problem import Floats, Probe
from bisect_tool.search.tally import MOST_REPEATS, Tally

# Odds for an episode. From these on, it is worth a repeat: about one search in five meets an episode.
WORTH_A_REPEAT = 7.0
# From these on, the search leaves the episode out. If that is wrong, the start of the span fails and shows it.
BELIEVED = 300.0


class LiveSpan(NamedTuple):
    """The span that holds the cause. Where the failure came and went, that is after its last absence."""

    span: Span
    # A probe that would tell whether it is narrower.
    repeat: Probe | None = None


class _Episode(NamedTuple):
    """The best account with a gap. Its indices are into the list of tested positions."""

    log_odds: float
    start: int
    gap: int
    comes_back: int
    # Where the failure begins in the best account without one.
    otherwise: int


def live_span(evidence: Evidence) -> LiveSpan:
    """In the search for a fix, the positions run from new to old, so the fix that lasted is the first."""
    space = evidence.space
    span = Span(space.first, space.last)
    tested = _reliable_by_position(evidence)
    while episode := _likeliest_episode(evidence, tested):
        if episode.log_odds < math.log(WORTH_A_REPEAT):
            break
        if episode.log_odds < math.log(BELIEVED):
            return LiveSpan(span, _probe_in_dispute(evidence, tested, episode))
        if space.seeks_fix:
            span = Span(span.first, tested[episode.gap - 1][0].position, episode=space.last)
            tested = tested[: episode.gap]
        else:
            span = Span(tested[episode.gap][0].position, span.last, episode=tested[episode.start][0].position)
            tested = tested[episode.gap :]
    return LiveSpan(span)


def _reliable_by_position(evidence: Evidence) -> list[list[Tally]]:
    with_results = [tally for tally in evidence.tallies if tally.runs]
    groups = [_reliable(list(tallies)) for _, tallies in groupby(with_results, key=lambda tally: tally.position)]
    return [group for group in groups if group]


def _reliable(tallies: list[Tally]) -> list[Tally]:
    """Of one position's tallies, the exact ones, or else hints that agree over binaries on both sides."""
    exact = [tally for tally in tallies if tally.exact]
    if exact:
        return exact

    sides = {tally.probe.base.position > tally.position for tally in tallies}
    verdicts = {tally.fails > 0 for tally in tallies}
    if len(sides) > 1 and len(verdicts) == 1:
        return tallies
    return []


def _has_a_pass_after_a_failure(tested: list[list[Tally]]) -> bool:
    has_failed = False
    for tallies in tested[:-1]:
        if has_failed and any(tally.passes for tally in tallies):
            return True
        has_failed = has_failed or any(tally.fails for tally in tallies)
    return False


def _likeliest_episode(evidence: Evidence, tested: list[list[Tally]]) -> _Episode | None:
    # The failure is back by the end of the span, even if no reliable probe has shown that. This stands for it.
    tested = [*tested, []]
    if not _has_a_pass_after_a_failure(tested):
        return None
    likelihood = evidence.likelihood
    rows = likelihood.rows(tally for tallies in tested for tally in tallies)
    if_all_were_good = likelihood.log_if_good[:, rows].sum(axis=1)
    log_weights = if_all_were_good + likelihood.log_prior + np.log(likelihood.rates.convicting)

    # Item i is the log odds that the first i positions are bad, so any stretch's are a difference of two.
    running = np.cumsum(likelihood.log_odds[:, rows], axis=1)
    ends = np.cumsum([len(tallies) for tallies in tested[:-1]]) - 1
    before = np.concatenate([np.zeros_like(running[:, :1]), running[:, ends]], axis=1)
    from_here_on = before[:, -1:] - before

    # Item i of these two is for a gap that starts at position i + 1: the best episode before it, and return after it.
    episodes = before[:, 1:-1] - np.minimum.accumulate(before, axis=1)[:, :-2]
    returns = np.maximum.accumulate(from_here_on[:, ::-1], axis=1)[:, ::-1][:, 2:]
    with_gap = log_weights[:, None] + episodes + returns
    scores = log_sum(with_gap, axis=(0, 2))
    gap = int(scores.argmax()) + 1

    without_gap = log_weights[:, None] + from_here_on
    log_odds = float(scores[gap - 1] - log_sum(without_gap.max(axis=1)))
    outage, rates = np.unravel_index(with_gap[:, gap - 1].argmax(), log_weights.shape)
    return _Episode(
        log_odds,
        start=int(before[outage, :gap, rates].argmin()),
        gap=gap,
        comes_back=gap + 1 + int(from_here_on[outage, gap + 1 :, rates].argmax()),
        otherwise=_best_start(without_gap),
    )


def _best_start(log_likelihood: Floats) -> int:
    return int(log_sum(log_likelihood, axis=(0, 2)).argmax())


def _probe_in_dispute(evidence: Evidence, tested: list[list[Tally]], episode: _Episode) -> Probe | None:
    """Of the probes on which the two accounts differ, the least repeated that needs no build."""
    if episode.otherwise <= episode.gap:
        disputed = tested[episode.gap : episode.comes_back]
    else:
        disputed = tested[episode.start : episode.gap]
    tallies = [tally for tallies in disputed for tally in tallies]
    at_hand = [tally for tally in tallies if not evidence.needs_build(tally.probe) and not tally.blocked]
    at_hand = [tally for tally in at_hand if tally.runs < MOST_REPEATS]
    if not at_hand:
        return None
    return min(at_hand, key=lambda tally: (not tally.exact, tally.runs)).probe
