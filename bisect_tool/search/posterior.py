"""The posterior over the guilty edge, the kind of file that carries the failure, and its rate.

An exact probe tells the truth. The hints over one base are true or skewed together: a skewed base flips at a
place of its own, so hints that agree over one base are not independent evidence.

Arrays have one row for each hypothesis and, if they have columns, one for each of `rates.RATES`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bisect_tool.model import Binaries
from bisect_tool.search import rates
from bisect_tool.search.evidence import Evidence, Tally
from bisect_tool.search.problem import Floats, Goal, Ints, Probe

# The prior chance that the hints over a base are skewed. Tuned on simulated histories.
SKEWED = 0.15
# The prior odds that the failure is older than the span. They are above 0 because a pass at its start may be luck.
GOOD_END_IS_BAD = 0.01
# The share of the prior that goes to the edges of `Goal.prior`. The rest keeps a wrong lead cheap.
FAVOURED_SHARE = 0.5
# In choosing a probe, the chance that one timing points the wrong way. Tuned on simulated histories.
MISLEADING_TIMING = 0.1

# Added to a divisor, or under a logarithm, that may have underflowed to 0.
TINY = 1e-300
# A chance that is left out of an entropy, where log(0) would spoil the sum.
NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Span:
    """The positions between which the cause lies."""

    first: int
    last: int
    # A position outside the span at which the failure has shown too.
    episode: int | None = None


class _HintLikelihood(NamedTuple):
    """The likelihood of all the hints over one base, up to a common factor."""

    if_true: Floats
    true_or_skewed: Floats


class Posterior:
    """Hypothesis i is that `edges[i]` is guilty, through its native files if `native[i]` and else its Python files.

    Edge `first` lies just outside the span, and stands for everything before it.
    """

    def __init__(
        self,
        evidence: Evidence,
        span: Span,
        *,
        convicting: bool = False,
        hints: bool = True,
        trusted: Collection[Probe] = (),
    ) -> None:
        """`convicting` takes priors that favour nothing. Hints that are `trusted` count as exact probes."""
        self.first = span.first
        self.last = span.last

        python_edges = self._within_span(evidence.space.python_edges)
        native_edges = self._within_span(evidence.space.native_edges)
        self.edges: Ints = np.concatenate([python_edges, native_edges])
        self.native = np.arange(len(self.edges)) >= len(python_edges)
        self._prior = self._even_prior()

        true_tallies, hints_by_base = self._sort_tallies(evidence, trusted)
        log_likelihood = _log_likelihood(true_tallies, [tally.position for tally in true_tallies], self.edges)
        self._hints: dict[Binaries, _HintLikelihood] = {}
        if hints:
            for base, tallies in hints_by_base.items():
                self._hints[base] = self._likelihood_of_hints(base, tallies)
                log_likelihood += np.log(self._hints[base].true_or_skewed)
        self._joint = self._apply_priors(log_likelihood, evidence.goal, convicting=convicting)

        # The chance of each hypothesis, and of each edge.
        self.weights: Floats = self._joint.sum(axis=1)
        self.by_edge: Floats = self.per_edge(self.weights)

        # How often a bad commit is expected to fail under each hypothesis, and how often a good one.
        self.rates: Floats = self._joint @ rates.RATES / (self.weights + TINY)
        self.false_failure = rates.FALSE_FAILURE
        if evidence.goal.measure.is_noisy:
            self.rates = np.full_like(self.rates, 1 - MISLEADING_TIMING)
            self.false_failure = MISLEADING_TIMING

    def _within_span(self, edges: Ints) -> Ints:
        """The edge `first`, and those of `edges` that lie inside the span."""
        inside = edges[(edges > self.first) & (edges <= self.last)]
        return np.concatenate([[self.first], inside])

    def _even_prior(self) -> Floats:
        """Every edge is as likely as any other. One that changes both kinds of file splits its share between them."""
        hypotheses_per_edge = np.bincount(self.edges)
        prior = 1 / hypotheses_per_edge[self.edges]
        # The edge `first` always has both hypotheses.
        prior[self.edges == self.first] = GOOD_END_IS_BAD * prior.sum() / 2
        return np.asarray(prior / prior.sum())

    def _prior_favouring(self, weights: Mapping[int, float]) -> Floats:
        by_edge = np.zeros(self.last + 1)
        for edge, weight in weights.items():
            if self.first < edge <= self.last:
                by_edge[edge] = weight
        favoured = by_edge[self.edges]
        if not favoured.any():
            return self._prior
        return np.asarray((1 - FAVOURED_SHARE) * self._prior + FAVOURED_SHARE * favoured / favoured.sum())

    def _sort_tallies(
        self, evidence: Evidence, trusted: Collection[Probe]
    ) -> tuple[list[Tally], dict[Binaries, list[Tally]]]:
        """Of the tallies in the span that say anything: those that tell the truth, and the hints over each base."""
        true_tallies = []
        hints_by_base: dict[Binaries, list[Tally]] = {}
        for tally in evidence.tallies:
            if not tally.decisive and not tally.timings:
                continue
            if not self.first <= tally.position <= self.last:
                continue
            if tally.exact or tally.probe in trusted:
                true_tallies.append(tally)
            else:
                hints_by_base.setdefault(tally.probe.base, []).append(tally)
        return true_tallies, hints_by_base

    def _position_of(self, base: Binaries) -> int:
        """A base from before the span counts as standing at its start."""
        return max(base.position, self.first)

    def _likelihood_of_hints(self, base: Binaries, tallies: Sequence[Tally]) -> _HintLikelihood:
        # An overlay has the Python files of its own position, but the native files of its base's.
        python_positions = [tally.position for tally in tallies]
        native_positions = [self._position_of(base)] * len(tallies)
        if_python = _log_likelihood(tallies, python_positions, self.edges[~self.native])
        if_native = _log_likelihood(tallies, native_positions, self.edges[self.native])
        log_likelihood = np.concatenate([if_python, if_native])
        if_true = np.exp(log_likelihood - log_likelihood.max())

        # A skewed base behaves as if some edge drawn from the prior were guilty, whichever really is.
        if_skewed = self._prior @ if_true
        return _HintLikelihood(if_true, (1 - SKEWED) * if_true + SKEWED * if_skewed + TINY)

    def _apply_priors(self, log_likelihood: Floats, goal: Goal, *, convicting: bool) -> Floats:
        """The chance of each hypothesis together with each rate."""
        if convicting:
            edge_prior = self._prior
            rate_prior = rates.FLAT
        else:
            edge_prior = self._prior_favouring(goal.prior)
            rate_prior = rates.STEERING
        if goal.measure.is_noisy:
            # A slow commit is always slow. The noise is already in each timing's odds.
            rate_prior = rates.STEADY

        # Scaling by the likeliest case that the prior allows keeps the product from underflowing everywhere.
        likelihood = np.exp(log_likelihood - log_likelihood[:, rate_prior > 0].max())
        joint = likelihood * rate_prior * edge_prior[:, None]
        return np.asarray(joint / joint.sum())

    def per_edge(self, values: Floats) -> Floats:
        """Add up values of the hypotheses by their edges. The result is indexed by edge."""
        return np.asarray(np.bincount(self.edges, values, self.last + 1), dtype=np.float64)

    def hint_failure_chances(self, base: Binaries, positions: Ints) -> Floats:
        """The chance that an overlay on `base` fails: one row for each position, one column for each hypothesis."""
        # Where the files that carry the failure come from: the base if they are native, and else the overlay.
        files_from = np.where(self.native, self._position_of(base), positions[:, None])
        bad_if_true = np.where(files_from >= self.edges, 1.0, 0.0)

        chance_true, skewed_flips = self._skew_of(base)
        bad_if_skewed = bad_if_true @ skewed_flips / (skewed_flips.sum() + TINY)

        chance_bad = chance_true * bad_if_true + (1 - chance_true) * bad_if_skewed[:, None]
        return np.asarray(chance_bad * self.rates + (1 - chance_bad) * self.false_failure)

    def _skew_of(self, base: Binaries) -> tuple[Floats, Floats]:
        """For each hypothesis: the chance that a base's hints are true, and the weight that skewed ones mimic it."""
        if base not in self._hints:
            return np.full(len(self.edges), 1 - SKEWED), self._prior

        # Both follow from Bayes' rule at each rate, and are then averaged over the rates.
        if_true, true_or_skewed = self._hints[base]
        true_at_each_rate = (1 - SKEWED) * if_true / true_or_skewed
        chance_true = (true_at_each_rate * self._joint).sum(axis=1) / (self.weights + TINY)

        fit_at_each_rate = if_true / (self._prior @ if_true + TINY)
        chance_of_each_rate = self._joint.sum(axis=0)
        skewed_flips = self._prior * (fit_at_each_rate @ chance_of_each_rate)
        return chance_true, skewed_flips

    @property
    def suspect(self) -> tuple[int, float]:
        """The likeliest edge and its chance."""
        edge = int(self.by_edge.argmax())
        return edge, float(self.by_edge[edge])

    @property
    def chance_native(self) -> float:
        """The chance that native files carry the failure."""
        return float(self.weights @ self.native)

    @property
    def effective_size(self) -> int:
        """The number of equally likely edges that would be as uncertain."""
        chances = self.by_edge[self.by_edge > NEGLIGIBLE]
        entropy = -(chances @ np.log2(chances))
        return round(float(2**entropy))


def _log_likelihood(tallies: Sequence[Tally], positions: Sequence[int], edges: Ints) -> Floats:
    """For each edge and rate, if the tallies before the edge are good and the rest bad. `positions` are in order."""
    # Running totals start at 0, so that item n is the total of the first n tallies. This gives each edge its n.
    tallies_before = np.searchsorted(positions, edges)

    if any(tally.timings for tally in tallies):
        # Against "all are slow", each tally that is taken to be fast loses its odds. The rate plays no part.
        odds_before = np.cumsum([0, *(tally.log_odds for tally in tallies)])
        return np.outer(-odds_before[tallies_before], np.ones_like(rates.RATES))

    fails_before = np.cumsum([0, *(tally.fails for tally in tallies)], dtype=np.float64)
    passes_before = np.cumsum([0, *(tally.passes for tally in tallies)], dtype=np.float64)
    fails_after = fails_before[-1] - fails_before
    passes_after = passes_before[-1] - passes_before
    log_likelihood = rates.log_likelihood_if_bad(fails_after, passes_after)
    log_likelihood += rates.log_likelihood_if_good(fails_before, passes_before)[:, None]
    return np.asarray(log_likelihood[tallies_before])
