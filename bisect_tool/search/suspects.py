"""The honest answer where no single commit can be named."""

import numpy as np

from bisect_tool.search.evidence import Evidence
from bisect_tool.search.posterior import Posterior
from bisect_tool.search.problem import Probe

MOST_REPEATS = 60
FEW = 6


def _interval(evidence: Evidence, span: tuple[int, int]) -> tuple[int, int]:
    """The first and last edge that exact probes leave open. Hints cannot clear a commit."""
    cumulative = np.cumsum(Posterior(evidence, span, convicting=True, hints=False).by_edge)
    tail = (1 - evidence.goal.confidence) / 2
    low, high = np.searchsorted(cumulative, [tail, 1 - tail])
    seen = [tally.position for tally in evidence.exact if tally.decisive]
    before = max((place for place in seen if span[0] <= place < low), default=span[0])
    return before + 1, min((place for place in seen if max(high, before + 1) <= place <= span[1]), default=span[1])


def ranked_suspects(evidence: Evidence, span: tuple[int, int]) -> tuple[int, ...]:
    low, high = _interval(evidence, span)
    chances, space = Posterior(evidence, span).by_edge, evidence.space
    edges = [edge for edge in range(low, high + 1) if space.python[edge - 1] or space.native[edge - 1]]
    return tuple(sorted(edges, key=lambda edge: -round(float(chances[edge]), 9)))


def shorten(evidence: Evidence, span: tuple[int, int]) -> Probe | None:
    """A repeat that would shorten the list of suspects without a build."""
    low, high = _interval(evidence, span)
    inside = [t for t in evidence.exact if low <= t.position < high and not evidence.needs_build(t.probe)]
    passing = [t for t in reversed(inside) if t.clean and t.passes + t.hidden < MOST_REPEATS]
    failing = [t for t in inside if t.fails and t.fails + t.passes + t.hidden < MOST_REPEATS]
    hidden = [t for t in inside if t.blocked]
    once_hidden = [t for t in hidden if t.hidden == 1 and len(hidden) <= FEW]
    choices = sorted(passing[:1] + failing[:1], key=lambda t: t.fails + t.passes) + once_hidden
    return choices[0].probe if choices else None
