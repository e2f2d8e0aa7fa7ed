"""How likely each probe's results are if its commit is good, and if it is bad.

That depends on two unknowns, which every array here has as axes: which failures were the machine's fault (first
axis), and the pair of failure rates (last axis). Between them is one row for each tally.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from bisect_tool.search import rates
from bisect_tool.search.problem import Floats, Goal
from bisect_tool.search.tally import Tally

# The prior odds that two failures in a row are an outage: a full disk, say, or a lost card. That gives one search in
# twenty an outage. Each further failure in the streak makes it less likely by the second factor.
OUTAGE = 0.003
OUTAGE_GOES_ON = 0.65
# Each streak that may be an outage adds to the work. The longest do the most harm, and the rest pass for noise.
MOST_STREAKS = 6


def log_sum(logs: Floats, axis: int | tuple[int, ...] | None = None) -> Floats:
    """The logarithm of a sum, from those of its terms, without underflow."""
    peak = logs.max(axis=axis, keepdims=True)
    return np.asarray(np.log(np.exp(logs - peak).sum(axis=axis)) + peak.squeeze(axis=axis))


class Likelihood:
    """Outage 0 is that there was none. Each other one explains all the failures of one streak."""

    def __init__(self, tallies: Sequence[Tally], goal: Goal, *, has_one_error: bool) -> None:
        """`has_one_error` says that all the failures have had the same error, and that it has repeated exactly."""
        self._rows = {id(tally): row for row, tally in enumerate(tallies)}
        lengths = Counter(streak for tally in tallies for streak in tally.failed_in)
        longest = sorted(lengths, key=lambda streak: (lengths[streak], streak), reverse=True)[:MOST_STREAKS]
        self.outages = [streak for streak in longest if lengths[streak] > 1]

        if goal.measure.is_noisy:
            self.rates = rates.OF_TIMINGS
            self.log_if_bad = np.array([tally.log_odds for tally in tallies]).reshape(1, -1, 1)
            self.log_if_good = np.zeros_like(self.log_if_bad)
        else:
            self.rates = rates.OF_STEADY_VERDICTS if goal.steady else rates.OF_VERDICTS
            counts = self._counts(tallies)
            self.log_if_bad = counts @ np.log([self.rates.if_bad, 1 - self.rates.if_bad])
            self.log_if_good = counts @ np.log([self.rates.if_good, 1 - self.rates.if_good])
        self.log_odds = self.log_if_bad - self.log_if_good

        outage = OUTAGE * (rates.ONE_ERROR_WITH_STRAYS if has_one_error else 1)
        of_outages = [1.0] + [outage * OUTAGE_GOES_ON ** (lengths[streak] - 2) for streak in self.outages]
        # A later stage of the search is told of that by the first, in `rates_so_far`.
        of_rates = goal.rates_so_far
        if of_rates is None:
            of_rates = has_one_error * self.rates.log_likelihood_of_one_error
        # It lacks only the prior of the rates, of which there are two.
        self.log_prior: Floats = np.log(of_outages)[:, None] + of_rates

    def _counts(self, tallies: Sequence[Tally]) -> Floats:
        """For each outage and tally: the failures that the outage leaves to be explained, and the passes."""
        counts = np.zeros((1 + len(self.outages), len(tallies), 2))
        counts[:, :, 0] = [tally.fails for tally in tallies]
        counts[:, :, 1] = [tally.passes for tally in tallies]
        outage_of = {streak: outage for outage, streak in enumerate(self.outages, start=1)}
        for row, tally in enumerate(tallies):
            for streak in tally.failed_in:
                if streak in outage_of:
                    counts[outage_of[streak], row, 0] -= 1
        return counts

    def rows(self, tallies: Iterable[Tally]) -> list[int]:
        """A tally without results has none."""
        return [self._rows[id(tally)] for tally in tallies if id(tally) in self._rows]
