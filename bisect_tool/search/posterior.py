"""The posterior over the guilty edge, the kind of file that carries the failure, and its rate.

An exact probe tells the truth. The hints over one base are true or skewed together: a skewed base flips at a
place of its own, so however many hints agree on it, they are one witness.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from bisect_tool.model import Binaries
from bisect_tool.search import rates
from bisect_tool.search.evidence import Evidence, Tally
from bisect_tool.search.problem import Floats, Ints, Probe

SKEWED = 0.15
GOOD_END_IS_BAD = 0.01
FAVOURED_SHARE = 0.5
MISLEADING_TIMING = 0.1


class Posterior:
    """Hypothesis i: `edges[i]` is guilty, through native files if `native[i]`. Edge `first` blames what came before."""

    def __init__(
        self,
        evidence: Evidence,
        span: tuple[int, int],
        *,
        convicting: bool = False,
        hints: bool = True,
        trusted: Collection[Probe] = (),
    ) -> None:
        self.first, self.last = span
        self._lay_out_hypotheses(evidence)
        tallies = [t for t in evidence.tallies if (t.decisive or t.timings) and self.first <= t.position <= self.last]
        true = [t for t in tallies if t.exact or t.probe in trusted]
        log_likelihood = self._log_likelihood(true, [t.position for t in true], self.edges)

        hinted: dict[Binaries, list[Tally]] = {}
        for tally in tallies:
            if hints and not tally.exact and tally.probe not in trusted:
                hinted.setdefault(tally.probe.base, []).append(tally)
        self._tracks: dict[Binaries, tuple[Floats, Floats]] = {}
        for base, seen in hinted.items():
            if_true = self._likelihood_of_hints(base, seen)
            either = (1 - SKEWED) * if_true + SKEWED * (self._prior @ if_true) + 1e-300
            self._tracks[base] = (if_true, either)
            log_likelihood += np.log(either)

        rate_prior = rates.STEADY if evidence.goal.measure.is_noisy else rates.FLAT if convicting else rates.STEERING
        prior = self._prior if convicting else self._favouring(evidence.goal.prior)
        joint = np.exp(log_likelihood - log_likelihood[:, rate_prior > 0].max()) * rate_prior * prior[:, None]
        self._joint = joint / joint.sum()
        self.weights: Floats = self._joint.sum(axis=1)
        self.rates: Floats = self._joint @ rates.RATES / (self.weights + 1e-300)
        self.false_failure = rates.FALSE_FAILURE
        if evidence.goal.measure.is_noisy:
            self.rates, self.false_failure = np.full_like(self.rates, 1 - MISLEADING_TIMING), MISLEADING_TIMING
        self.by_edge: Floats = self.per_edge(self.weights)

    def _lay_out_hypotheses(self, evidence: Evidence) -> None:
        python, native = (
            np.concatenate([[self.first], edges[(edges > self.first) & (edges <= self.last)]])
            for edges in (evidence.space.python_edges, evidence.space.native_edges)
        )
        self.edges: Ints = np.concatenate([python, native])
        self.native = np.arange(len(self.edges)) >= len(python)
        prior = 1 / np.bincount(self.edges)[self.edges]
        prior[self.edges == self.first] = GOOD_END_IS_BAD * prior.sum() / 2
        self._prior: Floats = prior / prior.sum()

    def _favouring(self, weights: Mapping[int, float]) -> Floats:
        by_edge = np.zeros(self.last + 1)
        for edge, weight in weights.items():
            if self.first < edge <= self.last:
                by_edge[edge] = weight
        favoured = by_edge[self.edges]
        if not favoured.any():
            return self._prior
        return np.asarray((1 - FAVOURED_SHARE) * self._prior + FAVOURED_SHARE * favoured / favoured.sum())

    @staticmethod
    def _log_likelihood(tallies: Sequence[Tally], places: Sequence[int], edges: Ints) -> Floats:
        """For each edge and rate, if the tallies placed before the edge are good and the rest bad."""
        if any(tally.timings for tally in tallies):
            odds = np.cumsum([0, *(tally.log_odds for tally in tallies)])
            return np.outer(-odds[np.searchsorted(places, edges)], np.ones_like(rates.RATES))
        fails = np.cumsum([0, *(tally.fails for tally in tallies)], dtype=np.float64)
        passes = np.cumsum([0, *(tally.passes for tally in tallies)], dtype=np.float64)
        by_cut = rates.log_likelihood_if_bad(fails[-1] - fails, passes[-1] - passes)
        by_cut += rates.log_likelihood_if_good(fails, passes)[:, None]
        return np.asarray(by_cut[np.searchsorted(places, edges)])

    def _place(self, base: Binaries) -> int:
        return max(base.position, self.first)

    def _likelihood_of_hints(self, base: Binaries, seen: Sequence[Tally]) -> Floats:
        log_likelihood = np.concatenate(
            [
                self._log_likelihood(seen, [tally.position for tally in seen], self.edges[~self.native]),
                self._log_likelihood(seen, [self._place(base)] * len(seen), self.edges[self.native]),
            ]
        )
        return np.asarray(np.exp(log_likelihood - log_likelihood.max()))

    def per_edge(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.edges, values, self.last + 1), dtype=np.float64)

    def hint_failure_chances(self, base: Binaries, positions: Ints) -> Floats:
        """One row per position: the chance under each hypothesis that its overlay on `base` fails."""
        bad = np.where(self.native, self._place(base), positions[:, None]) >= self.edges
        if base in self._tracks:
            if_true, either = self._tracks[base]
            honest = ((1 - SKEWED) * if_true / either * self._joint).sum(axis=1) / (self.weights + 1e-300)
            own_flip = self._prior * (if_true / (self._prior @ if_true + 1e-300) @ self._joint.sum(axis=0))
        else:
            honest, own_flip = np.full(len(self.edges), 1 - SKEWED), self._prior
        chance_bad = honest * bad + (1 - honest) * (bad @ own_flip / (own_flip.sum() + 1e-300))[:, None]
        return np.asarray(chance_bad * self.rates + (1 - chance_bad) * self.false_failure)

    @property
    def suspect(self) -> tuple[int, float]:
        edge = int(self.by_edge.argmax())
        return edge, float(self.by_edge[edge])

    @property
    def effective_size(self) -> int:
        """The number of equally likely edges that would be as uncertain."""
        likely = self.by_edge[self.by_edge > 1e-12]
        return round(float(2 ** -(likely @ np.log2(likely))))
