"""The list of suspects, which is the answer where no single commit can be named."""

from collections.abc import Sequence

import numpy as np

from bisect_tool.model import Outcome
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.judge import Judge
from bisect_tool.search.posterior import Posterior, Span
from bisect_tool.search.problem import Probe
from bisect_tool.search.tally import MOST_REPEATS

# Up to so many hidden probes may each have met a passing trouble, and get a second try. Tuned on simulated histories.
FEW_HIDDEN = 6
# Chances are rounded before they are compared, so that rounding errors do not reorder edges that are equally likely.
DIGITS_COMPARED = 9


def _open_edges(evidence: Evidence, span: Span) -> tuple[int, int]:
    """The first and last edge that exact probes leave open. Hints cannot clear a commit."""
    posterior = Posterior(evidence, span, convicting=True, hints=False)
    tail = (1 - evidence.goal.confidence) / 2
    low, high = np.searchsorted(np.cumsum(posterior.by_edge), [tail, 1 - tail])

    # The credible interval is widened to the nearest positions that were tested.
    tested = [tally.position for tally in evidence.exact if tally.decisive]
    tested_before = [position for position in tested if span.first <= position < low]
    first_edge = max(tested_before, default=span.first) + 1
    tested_after = [position for position in tested if max(high, first_edge) <= position <= span.last]
    last_edge = min(tested_after, default=span.last)
    return first_edge, last_edge


def ranked_suspects(evidence: Evidence, span: Span) -> tuple[int, ...]:
    """The open edges that change anything, likeliest first. Hints do count towards the order."""
    space = evidence.space
    first_edge, last_edge = _open_edges(evidence, span)
    edges = [edge for edge in range(first_edge, last_edge + 1) if space.changes_anything(edge)]

    chances = Posterior(evidence, span).by_edge
    edges.sort(key=lambda edge: round(float(chances[edge]), DIGITS_COMPARED), reverse=True)
    return tuple(edges)


def shorten(judge: Judge, span: Span) -> Probe | None:
    """A repeat that would shorten the list of suspects without a build."""
    evidence = judge.evidence
    first_edge, last_edge = _open_edges(evidence, span)
    inside = [tally for tally in evidence.exact if first_edge <= tally.position < last_edge]
    at_hand = [tally for tally in inside if not evidence.needs_build(tally.probe)]

    # The newest pass and the oldest failure would clear the most commits, if they were believed.
    repeatable = [tally for tally in at_hand if tally.runs + tally.hidden < MOST_REPEATS]
    newest_passing = [tally for tally in repeatable if judge.looks_good(tally)][-1:]
    oldest_failing = [tally for tally in repeatable if judge.looks_bad(tally)][:1]
    if newest_passing or oldest_failing:
        return min(newest_passing + oldest_failing, key=lambda tally: tally.runs).probe

    blocked = [tally for tally in at_hand if tally.blocked]
    if len(blocked) > FEW_HIDDEN:
        return None
    return next((tally.probe for tally in blocked if tally.hidden == 1), None)


def _positions_around(suspects: Sequence[int]) -> range:
    """The suspects and their parents."""
    return range(min(suspects) - 1, max(suspects) + 1)


def hiding(evidence: Evidence, suspects: Sequence[int]) -> list[Outcome]:
    """The skips and other failures of these edges' commits and their parents."""
    around = _positions_around(suspects)
    tallies = [tally for tally in evidence.tallies if tally.hidden and tally.position in around]
    # A hint's trouble may be its base's, unless no exact probe could be had there.
    tested = {tally.position for tally in evidence.exact if tally.runs and not tally.hidden}
    outcomes = [seen for tally in tallies if tally.position not in tested for seen in evidence.outcomes(tally.probe)]
    return [outcome for outcome in outcomes if outcome.verdict != "pass" and not evidence.is_the_failure(outcome)]


def why_none_is_convicted(evidence: Evidence, suspects: Sequence[int]) -> str:
    """With what the user can do next."""
    if not suspects:
        return "No commit in the range changes anything that the check could notice."
    space = evidence.space
    positions = _positions_around(suspects)
    keys = {key for position in positions for key in (space.keys[position], space.own_build_for(position).key)}
    reasons = []
    if keys & evidence.state.unbuildable:
        reasons.append("Some of these commits do not build. Give a build fix with --patch, or run it again to retry.")

    troubles = hiding(evidence, suspects)
    if failures := [outcome for outcome in troubles if outcome.verdict == "fail"]:
        advice = "Give a fix for that with --patch, or count it as the same failure with --any-failure."
        reasons.append(f"Some of these commits fail in another way ({failures[-1].words}). {advice}")
    if skips := [outcome for outcome in troubles if outcome.verdict == "skip"]:
        reasons.append(f"Some of these commits cannot be tested ({skips[-1].words}). Run it again to retry.")
    advice = "Make the check steadier, or lower --confidence."
    return " ".join(reasons) or f"All could be tested, but the results do not single one out. {advice}"
