"""The list of suspects, which is the answer where no single commit can be named."""

import numpy as np

from bisect_tool.search.evidence import Evidence
from bisect_tool.search.posterior import Posterior, Span
from bisect_tool.search.problem import Probe

# No probe is run more often than this to shorten the list. Even a failure at the lowest rate, 10%, shows in so many
# runs with a chance of over 99%.
MOST_REPEATS = 60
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
    edges = [edge for edge in range(first_edge, last_edge + 1) if space.python[edge - 1] or space.native[edge - 1]]

    chances = Posterior(evidence, span).by_edge
    edges.sort(key=lambda edge: round(float(chances[edge]), DIGITS_COMPARED), reverse=True)
    return tuple(edges)


def shorten(evidence: Evidence, span: Span) -> Probe | None:
    """A repeat that would shorten the list of suspects without a build."""
    first_edge, last_edge = _open_edges(evidence, span)
    inside = [tally for tally in evidence.exact if first_edge <= tally.position < last_edge]
    at_hand = [tally for tally in inside if not evidence.needs_build(tally.probe)]

    # The newest pass and the oldest failure would clear the most commits, if they were believed.
    repeatable = [tally for tally in at_hand if tally.verdicts + tally.hidden < MOST_REPEATS]
    newest_passing = [tally for tally in repeatable if tally.clean][-1:]
    oldest_failing = [tally for tally in repeatable if tally.fails][:1]
    if newest_passing or oldest_failing:
        return min(newest_passing + oldest_failing, key=lambda tally: tally.verdicts).probe

    blocked = [tally for tally in at_hand if tally.blocked]
    if len(blocked) > FEW_HIDDEN:
        return None
    return next((tally.probe for tally in blocked if tally.hidden == 1), None)
