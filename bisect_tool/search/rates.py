"""The rate at which a failure shows on a commit that has it."""

import numpy as np

from bisect_tool.search.problem import Floats

RATES = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.995])
FALSE_FAILURE = 0.002

# Convictions use the flat prior: one that favours steady failures stops too early on flaky ones.
FLAT = np.array([0.1] * 9 + [0.04, 0.01]) / 0.95
STEADY = np.eye(len(RATES))[-1]
STEERING = (FLAT + STEADY) / 2

_LOG_FAIL, _LOG_PASS = np.log(RATES), np.log1p(-RATES)


def log_likelihood_if_bad(fails: Floats, passes: Floats) -> Floats:
    """One row per count, one column per rate."""
    return np.asarray(np.outer(fails, _LOG_FAIL) + np.outer(passes, _LOG_PASS))


def log_likelihood_if_good(fails: Floats, passes: Floats) -> Floats:
    return np.asarray(fails * np.log(FALSE_FAILURE) + passes * np.log1p(-FALSE_FAILURE))


def chance_of_passing(times: int, *, fails: int, passes: int, steady: bool = False) -> float:
    """How likely a bad commit is to pass so many times running, given the record of commits known to be bad."""
    log_weights = fails * _LOG_FAIL + passes * _LOG_PASS
    weights = STEADY if steady else FLAT * np.exp(log_weights - log_weights.max())
    return float(weights @ (1 - RATES) ** times / weights.sum())


def lowest_rate_ruled_out(passes: int, confidence: float) -> float:
    return float(1 - (1 - confidence) ** (1 / passes))
