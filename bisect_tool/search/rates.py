"""The rate at which a failure shows on a commit that has it."""

from typing import NamedTuple

import numpy as np

from bisect_tool.search.problem import Floats

# The rates that are considered. The last stands for "always": it is under 1 so that one stray pass is not impossible.
RATES = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.995])
# How often a good commit fails all the same. It is above 0 so that one stray failure can be outweighed.
FALSE_FAILURE = 0.002

# Three priors over RATES.
# Convictions use the flat one, because one that favours steady failures stops too early on flaky ones. The last two
# rates lie close together and so weigh less. The division makes the weights add up to 1.
FLAT = np.array([0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.04, 0.01]) / 0.95
# All the weight is on "always".
STEADY = np.eye(len(RATES))[-1]
# Probes are chosen under one that favours steady failures.
STEERING = (FLAT + STEADY) / 2

_LOG_FAIL = np.log(RATES)
_LOG_PASS = np.log1p(-RATES)


class Record(NamedTuple):
    """What the commits that are taken to have the failure have done. The rate is inferred from it."""

    fails: int
    passes: int


def log_likelihood_if_bad(fails: Floats, passes: Floats) -> Floats:
    """One row for each pair of counts, and one column for each rate."""
    return np.asarray(np.outer(fails, _LOG_FAIL) + np.outer(passes, _LOG_PASS))


def log_likelihood_if_good(fails: Floats, passes: Floats) -> Floats:
    """One value for each pair of counts."""
    return np.asarray(fails * np.log(FALSE_FAILURE) + passes * np.log1p(-FALSE_FAILURE))


def chance_of_passing(times: int, record: Record, *, steady: bool = False) -> float:
    """How likely a bad commit is to pass so many times running. With `steady`, the record is not consulted."""
    if steady:
        weights = STEADY
    else:
        log_likelihood = record.fails * _LOG_FAIL + record.passes * _LOG_PASS
        # Subtracting the maximum keeps a long record from underflowing.
        weights = FLAT * np.exp(log_likelihood - log_likelihood.max())
    chance_at_each_rate = (1 - RATES) ** times
    return float(weights @ chance_at_each_rate / weights.sum())


def lowest_rate_ruled_out(passes: int, confidence: float) -> float:
    """The rate at which so many passes running have a chance of 1 - confidence."""
    return float(1 - (1 - confidence) ** (1 / passes))
