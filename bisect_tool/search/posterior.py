"""The posterior over the guilty edge, the kind of file that carries the failure, both rates, and an outage.

An exact probe tells the truth. The hints over one base are true or skewed together: a skewed base flips at a
place of its own, so hints that agree over one base are not independent evidence.

No result tells apart two edges of one kind that have no tested position between them. They form a cell, and the
likelihood is worked out for each cell: its arrays have the axes outage, cell and pair of rates.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from bisect_tool.model import Binaries
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.judge import Judge
from bisect_tool.search.problem import Floats, Ints, Probe
from bisect_tool.search.tally import Tally

# The prior chance that the hints over a base are skewed: that of a day of PyTorch in which Python and native files
# change together in a way that the check notices.
SKEWED = 0.15
# The prior odds that the failure is older than the span. They are above 0 because a pass at its start may be luck.
OLDER_THAN_THE_SPAN = 0.01
# The share of the prior that goes to the edges which something points to. The rest keeps a wrong lead cheap.
FAVOURED_SHARE = 0.5
# The share of the prior that follows `Goal.relevance`. The rest makes a cause outside it cost about three more checks.
RELEVANT_SHARE = 0.9
# The share of the prior that goes to the edges which a person's marks leave open. The rest outlives a wrong mark.
MARKED_SHARE = 0.98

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
    if_skewed: Floats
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
        """`convicting` takes priors that nothing steers. Hints that are `trusted` are taken not to be skewed."""
        self.evidence = evidence
        self.first = span.first
        self.last = span.last
        self._likelihood = evidence.likelihood

        python_edges = self._within_span(evidence.space.python_edges)
        native_edges = self._within_span(evidence.space.native_edges)
        self.edges: Ints = np.concatenate([python_edges, native_edges])
        self.native = np.arange(len(self.edges)) >= len(python_edges)
        self._prior = self._favouring(self._even_prior(), dict.fromkeys(evidence.goal.proved_elsewhere, 1.0))

        self._reverts = {edge: tally for edge, tally in evidence.reverts.items() if self.first < edge <= self.last}
        true_tallies, hints_by_base = self._sort_tallies(trusted)
        if not hints:
            hints_by_base = {}
        self._divide_into_cells(true_tallies, hints_by_base)
        self._hints: dict[Binaries, _HintLikelihood] = {}
        log_likelihood = self._log_likelihood(true_tallies, hints_by_base)
        # Scaling by the likeliest case keeps the product from underflowing everywhere.
        self._fit = np.exp(log_likelihood - log_likelihood.max())
        self._apply_priors(convicting=convicting)

    def _within_span(self, edges: Ints) -> Ints:
        """The edge `first`, and those of `edges` that lie inside the span."""
        inside = edges[(edges > self.first) & (edges <= self.last)]
        return np.concatenate([[self.first], inside])

    def _even_prior(self) -> Floats:
        """Every edge is as likely as any other. One that changes both kinds of file splits its share between them."""
        hypotheses_per_edge = np.bincount(self.edges)
        prior = 1 / hypotheses_per_edge[self.edges]
        older = OLDER_THAN_THE_SPAN
        if self.first == self.evidence.space.known_good:
            older = NEGLIGIBLE
        # The edge `first` always has both hypotheses.
        prior[self.edges == self.first] = older * prior.sum() / 2
        return np.asarray(prior / prior.sum())

    def _steering_prior(self) -> Floats:
        goal = self.evidence.goal
        prior = self._prior
        if goal.relevance:
            prior = self._mixed(prior, prior * self._of_hypotheses(goal.relevance, default=1.0), RELEVANT_SHARE)
        return self._favouring(prior, goal.prior)

    def _as_marked(self, prior: Floats) -> Floats:
        marked = self.evidence.goal.marked_edges
        is_open = (marked.start <= self.edges) & (self.edges < marked.stop)
        return self._mixed(prior, prior * is_open, MARKED_SHARE)

    def _favouring(self, prior: Floats, weights: Mapping[int, float]) -> Floats:
        return self._mixed(prior, self._of_hypotheses(weights, default=0.0), FAVOURED_SHARE)

    def _of_hypotheses(self, of_edges: Mapping[int, float], default: float) -> Floats:
        if not of_edges:
            return np.full(len(self.edges), default)
        return np.array([of_edges.get(edge, default) for edge in self.edges.tolist()])

    def _mixed(self, prior: Floats, weights: Floats, share: float) -> Floats:
        """With a share of the span's prior spread by these weights. The chance of an older cause stays as it is."""
        inside = self.edges > self.first
        if not weights[inside].any():
            return prior
        spread = weights * prior[inside].sum() / weights[inside].sum()
        return np.where(inside, prior + share * (spread - prior), prior)

    def _sort_tallies(self, trusted: Collection[Probe]) -> tuple[list[Tally], dict[Binaries, list[Tally]]]:
        """Of the tallies in the span that say anything: those that tell the truth, and the hints over each base."""
        true_tallies = []
        hints_by_base: dict[Binaries, list[Tally]] = {}
        for tally in self.evidence.tallies:
            if not tally.runs or not self.first <= tally.position <= self.last:
                continue
            if tally.exact or tally.probe in trusted:
                true_tallies.append(tally)
            else:
                hints_by_base.setdefault(tally.probe.base, []).append(tally)
        return true_tallies, hints_by_base

    def _position_of(self, base: Binaries) -> int:
        """A base from before the span counts as standing at its start."""
        return max(base.position, self.first)

    def _divide_into_cells(self, true_tallies: list[Tally], hints_by_base: dict[Binaries, list[Tally]]) -> None:
        tested = {self.last}
        for tally in chain(true_tallies, *hints_by_base.values()):
            tested |= {tally.position, self._native_from(tally)}
        for edge in self._reverts:
            tested |= {edge - 1, edge}
        # Each cell ends at one of these. The cells of Python hypotheses come first, and then the native ones.
        self._cell_ends = np.array(sorted(tested))
        self._cells = np.searchsorted(self._cell_ends, self.edges) + len(tested) * self.native
        self._cell_prior = self._per_cell(self._prior)

    def _per_cell(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._cells, values, 2 * len(self._cell_ends)), dtype=np.float64)

    def _native_from(self, tally: Tally) -> int:
        """A hint has the Python files of its own position, but the native files of its base's."""
        return tally.position if tally.exact else self._position_of(tally.probe.base)

    def _log_odds(self, tallies: Sequence[Tally]) -> Floats:
        """Against all of them being good."""
        ends = self._cell_ends[:, None]
        native_from = [self._native_from(tally) for tally in tallies]
        is_bad = np.concatenate([ends <= [tally.position for tally in tallies], ends <= native_from])
        return np.asarray(is_bad.astype(np.float64) @ self._likelihood.log_odds[:, self._likelihood.rows(tallies)])

    def _log_odds_of_a_revert(self, edge: int, tally: Tally) -> Floats:
        """With an edge reverted, the bad end still fails if another is guilty, unless the revert takes that too."""
        takes_later_edges = any(other > edge for other in self.evidence.space.same_lines(edge))
        is_bad = self._cell_ends < edge if takes_later_edges else self._cell_ends != edge
        log_odds = self._likelihood.log_odds[:, self._likelihood.rows([tally])]
        return np.asarray(np.tile(is_bad, 2)[:, None] * log_odds)

    def _log_likelihood(self, true_tallies: list[Tally], hints_by_base: dict[Binaries, list[Tally]]) -> Floats:
        """With the prior of each outage."""
        likelihood = self._likelihood
        log_likelihood = self._log_odds(true_tallies)
        rows = likelihood.rows([*true_tallies, *self._reverts.values()])
        for edge, tally in self._reverts.items():
            log_likelihood += self._log_odds_of_a_revert(edge, tally)
        for base, tallies in hints_by_base.items():
            rows += likelihood.rows(tallies)
            log_odds = self._log_odds(tallies)
            peak = log_odds.max(axis=1, keepdims=True)
            if_true = np.exp(log_odds - peak)
            # A skewed base behaves as if some edge drawn from the prior were guilty, whichever really is.
            if_skewed = (self._cell_prior @ if_true)[:, None] + TINY
            true_or_skewed = (1 - SKEWED) * if_true + SKEWED * if_skewed
            self._hints[base] = _HintLikelihood(if_true, if_skewed, true_or_skewed)
            log_likelihood += np.log(true_or_skewed) + peak

        if_all_were_good = likelihood.log_if_good[:, rows].sum(axis=1)
        log_likelihood += (if_all_were_good + likelihood.log_prior)[:, None]
        # A cell without edges must not be the one by which the others are scaled.
        log_likelihood[:, self._cell_prior == 0] = -np.inf
        return log_likelihood

    def _apply_priors(self, *, convicting: bool) -> None:
        rates = self._likelihood.rates
        if convicting:
            edge_prior = self._prior
            rate_prior = rates.convicting
        else:
            edge_prior = self._steering_prior()
            rate_prior = rates.steering
        given_cell = self._fit * rate_prior
        by_cell_and_rates = given_cell.sum(axis=0)
        fit_of_cell = by_cell_and_rates.sum(axis=1)

        # The good end is judged by this, so marks have no part in it.
        weights = edge_prior * fit_of_cell[self._cells]
        self._chance_of_an_older_cause = float(self.per_edge(weights / weights.sum())[self.first])

        # The chance of each hypothesis, and of each edge.
        if not convicting:
            weights = self._as_marked(edge_prior) * fit_of_cell[self._cells]
        self.weights: Floats = weights / weights.sum()
        self.by_edge: Floats = self.per_edge(self.weights)
        # The chance of each outage and pair of rates, given a cell.
        self._given_cell = given_cell / (fit_of_cell[:, None] + TINY)
        self._noise = self._per_cell(self.weights) @ self._given_cell

        # How often a bad commit is expected to fail under each hypothesis, and how often a good one.
        self.rates: Floats = (by_cell_and_rates @ rates.if_bad / (fit_of_cell + TINY))[self._cells]
        self.false_failure = float(self._noise.sum(axis=0) @ rates.if_good)

    @cached_property
    def judge(self) -> Judge:
        """It goes by the rates that a conviction would, whichever this posterior is for."""
        weights = (self._cell_prior @ self._fit) * self._likelihood.rates.convicting
        return Judge(self.evidence, np.log(weights + TINY))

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

        # Both follow from Bayes' rule for each outage and pair of rates, and are then averaged over those.
        if_true, if_skewed, true_or_skewed = self._hints[base]
        chance_true = ((1 - SKEWED) * if_true / true_or_skewed * self._given_cell).sum(axis=(0, 2))
        mimics = (if_true * (self._noise[:, None] / if_skewed)).sum(axis=(0, 2))
        return chance_true[self._cells], self._prior * mimics[self._cells]

    @property
    def suspect(self) -> tuple[int, float]:
        """The likeliest edge and its chance."""
        edge = int(self.by_edge.argmax())
        return edge, float(self.by_edge[edge])

    def prior_odds_against(self, edge: int) -> float:
        """Those of an earlier edge, if other cases make this one likelier than all of them together. Otherwise 1."""
        if edge not in self.evidence.goal.proved_elsewhere:
            return 1.0
        return min(1.0, float(self._prior[self.edges < edge].sum() / self._prior[self.edges == edge].sum()))

    @property
    def odds_of_an_older_cause(self) -> float:
        """How much likelier the results are if the span's start has the failure too than if it has not."""
        chance = self._chance_of_an_older_cause
        return chance / (1 - chance + TINY) / OLDER_THAN_THE_SPAN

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
