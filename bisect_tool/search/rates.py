"""The rates at which a check fails: on commits that have the failure, and on those that do not."""

import math
from typing import NamedTuple

import numpy as np

from bisect_tool.search.problem import Floats

# Each rate on a bad commit, with the width of the interval that it stands for. The last stands for "always": it is
# under 1 so that one stray pass is not impossible.
_IF_BAD = {0.05: 0.03, 0.1: 0.08, 0.2: 0.1, 0.3: 0.13, 0.45: 0.15, 0.6: 0.15, 0.75: 0.14, 0.88: 0.11, 0.96: 0.07}
_ALWAYS = 0.995
# Each rate on a good commit, with its prior. The first stands for "never". A check whose good commits fail is taken
# to be one in five, which is generous, since that is where a stray failure blames the innocent.
_IF_GOOD = {0.001: 0.8, 0.03: 0.1, 0.1: 0.08, 0.25: 0.02}
# A commit that does less than triple the rate cannot be told from its parent in any affordable number of checks.
_LEAST_RISE = 2.9
# The prior that a bad commit always fails. Most do, and probes are chosen accordingly. A conviction counts on it less,
# so that its confidence holds for flaky failures too and not only on average.
_STEADY_WHEN_STEERING = 0.6
_STEADY_WHEN_CONVICTING = 0.15
# Where every failure has had one error, digit for digit: how much likelier that is of a steady failure than of a
# flaky one. A race seldom gives the same error twice. A flaky choice between two kernels does, and at this value such a
# check gets the wrong commit once in 200 searches at its worst rate (benchmarks/assumptions.py).
_ONE_ERROR_IF_STEADY = 5.0
# And how much less likely it is if good commits fail too, since a stray failure mostly has an error of its own.
ONE_ERROR_WITH_STRAYS = 0.2
# The chance of a wrong verdict from a check that is said to be steady. One verdict then serves to narrow the range,
# but what takes odds of 1,000, such as clearing every commit, takes two.
_STRAY_IF_STEADY = 0.002
# In choosing a probe, the chance that one timing points the wrong way. The real noise is in each timing's odds.
_MISLEADING_TIMING = 0.1


class Rates(NamedTuple):
    """The pairs of rates that are considered, and two priors over them."""

    if_good: Floats
    if_bad: Floats
    steering: Floats
    convicting: Floats

    @property
    def log_likelihood_of_one_error(self) -> Floats:
        steady = np.where(self.if_bad == _ALWAYS, _ONE_ERROR_IF_STEADY, 1.0)
        strays = np.where(self.if_good > min(_IF_GOOD), ONE_ERROR_WITH_STRAYS, 1.0)
        return np.asarray(np.log(steady * strays))


def _prior(pairs: list[tuple[float, float]], steady: float) -> Floats:
    flaky = (1 - steady) / sum(_IF_BAD.values())
    of_bad = {rate: flaky * width for rate, width in _IF_BAD.items()} | {_ALWAYS: steady}
    weights = np.array([_IF_GOOD[good] * of_bad[bad] for good, bad in pairs])
    return np.asarray(weights / weights.sum())


def _rates_of_verdicts() -> Rates:
    pairs = [(good, bad) for good in _IF_GOOD for bad in (*_IF_BAD, _ALWAYS) if bad >= _LEAST_RISE * good]
    if_good, if_bad = np.array(pairs).T
    return Rates(if_good, if_bad, _prior(pairs, _STEADY_WHEN_STEERING), _prior(pairs, _STEADY_WHEN_CONVICTING))


def _known_rates(chance_wrong: float) -> Rates:
    return Rates(np.array([chance_wrong]), np.array([1 - chance_wrong]), np.ones(1), np.ones(1))


OF_VERDICTS = _rates_of_verdicts()
OF_STEADY_VERDICTS = _known_rates(_STRAY_IF_STEADY)
OF_TIMINGS = _known_rates(_MISLEADING_TIMING)


def lowest_rate_ruled_out(passes: int, confidence: float) -> float:
    """The rate at which so many passes running have a chance of 1 - confidence."""
    return float(1 - (1 - confidence) ** (1 / passes))


def passes_that_rule_out(rate: float, confidence: float) -> int:
    """How many passes running it takes to be that sure that a failure which showed at this rate is gone."""
    if rate >= 1:
        return 1
    return math.ceil(math.log(1 - confidence) / math.log(1 - max(rate, min(_IF_BAD))))
