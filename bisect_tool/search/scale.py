"""Statistics of figures on a machine that may drift. They work on logarithms, so that a ratio is a difference."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from bisect_tool.model.result import Change
from bisect_tool.search.problem import Floats, Ints, Probe

# Fewer pairs say too little about the noise for any difference to count.
FEWEST_PAIRS = 4
# After so many pairs, timing goes on only while a difference is in sight at this p-value, or one that matters is not
# yet ruled out. The dashboards report a change from about a tenth on.
USUAL_PAIRS = 10
SOME_SIGN = 0.1
CHANGE_THAT_MATTERS = 0.06
# So that timing ends even if it never becomes clear. They show a step of 12% through a slow mode of 25%.
MOST_PAIRS = 80
# A change of under about 1% does not count, however steady the figures are.
SMALLEST_CHANGE = 0.01

# The rest were tuned on simulated histories.
# A memory is the number of checks over which a reference's weight falls by a factor of e.
SHORT_MEMORIES = (4.0, 12.0)
# This one weighs all references alike, which is best on a machine that does not drift.
LONG_MEMORY = 1e6
# A short memory is taken only if its error is at most this share of the long one's.
SHORT_MEMORY_MUST_REACH = 0.75
# The variance is estimated from few figures, so it is raised by this factor.
VARIANCE_MARGIN = 1.5
# However steady the references are, the noise is taken to be at least this share of the step between them.
LEAST_NOISE = 1 / 8


class Reading(NamedTuple):
    """One check's figure. A reading's moment is its index among all the readings."""

    probe: Probe
    log_figure: float


@dataclass(frozen=True)
class Difference:
    """Of log figures, after minus before, from pairs measured back to back. Each `doubt` is a two-sided p-value."""

    samples: Sequence[float]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.samples)

    def half_width(self, doubt: float) -> float:
        """Half the width of the mean's confidence interval, by Student's t."""
        count = len(self.samples)
        quantile = float(stdtrit(count - 1, 1 - doubt / 2))
        return quantile * float(np.std(self.samples, ddof=1)) / math.sqrt(count)

    def is_real(self, doubt: float) -> bool:
        if len(self.samples) < FEWEST_PAIRS:
            return False
        return abs(self.mean) > max(self.half_width(doubt), SMALLEST_CHANGE)

    def is_hopeless(self) -> bool:
        """Whether more pairs are not worth timing."""
        if len(self.samples) >= MOST_PAIRS:
            return True
        if len(self.samples) < USUAL_PAIRS or self.is_real(SOME_SIGN):
            return False
        return abs(self.mean) + self.half_width(SOME_SIGN) < CHANGE_THAT_MATTERS

    def as_ratio(self, confidence: float) -> Change:
        width = self.half_width(1 - confidence)
        return Change(math.exp(self.mean), low=math.exp(self.mean - width), high=math.exp(self.mean + width))


class Scale:
    """Where a figure stands between two reference probes, a good and a bad one, as they were at that moment."""

    def __init__(self, readings: Sequence[Reading], good: Probe, bad: Probe) -> None:
        self._log_figures = np.array([reading.log_figure for reading in readings])
        moments = np.array([moment for moment, reading in enumerate(readings) if reading.probe in (good, bad)])
        references = [readings[moment] for moment in moments]
        # How far the bad reference lies above the good one.
        self.step = _step(references, bad)

        # With the step taken off the bad one, each reading of either says what a good commit gave at that moment.
        is_bad = np.array([reading.probe == bad for reading in references])
        levels = self._log_figures[moments] - np.where(is_bad, self.step, 0.0)

        memory, error = _best_memory(moments, levels)
        weights = _weights(np.arange(len(readings)), moments, memory)
        self._good_levels = weights @ levels / weights.sum(axis=1)
        # The variance of one figure's height.
        self.variance = max(VARIANCE_MARGIN * error, (LEAST_NOISE * self.step) ** 2)

    def height(self, moment: int) -> float:
        """How far a reading lies above a good commit's: about 0 if it is good, and about `step` if it is bad."""
        return float(self._log_figures[moment] - self._good_levels[moment])

    def log_odds(self, height: float) -> float:
        """How much likelier a height is on a bad commit than on a good one, if the noise is normal."""
        return self.step * (height - self.step / 2) / self.variance


def _step(references: Sequence[Reading], bad: Probe) -> float:
    """Bad minus good. Only successive readings are compared, since drift has little time to act between them."""
    rises = []
    for earlier, later in pairwise(references):
        if earlier.probe == later.probe:
            continue
        if later.probe == bad:
            rises.append(later.log_figure - earlier.log_figure)
        else:
            rises.append(earlier.log_figure - later.log_figure)
    return statistics.fmean(rises)


def _weights(at: Ints, moments: Ints, memory: float) -> Floats:
    """The weight of each reference's moment (columns) in the estimate for each moment of `at` (rows)."""
    distance = abs(at[:, None] - moments)
    return np.asarray(np.exp(-distance / memory))


def _prediction_error(moments: Ints, levels: Floats, memory: float) -> float:
    """The mean squared error of predicting each level from all the others."""
    weights = _weights(moments, moments, memory)
    np.fill_diagonal(weights, 0)
    predicted = weights @ levels / weights.sum(axis=1)
    return float(np.mean((predicted - levels) ** 2))


def _best_memory(moments: Ints, levels: Floats) -> tuple[float, float]:
    """The memory that predicts the levels best, and its error. It is short only if the machine drifts."""
    errors = {memory: _prediction_error(moments, levels, memory) for memory in (*SHORT_MEMORIES, LONG_MEMORY)}
    short = min(SHORT_MEMORIES, key=lambda memory: errors[memory])
    if errors[short] <= SHORT_MEMORY_MUST_REACH * errors[LONG_MEMORY]:
        return short, errors[short]
    return LONG_MEMORY, errors[LONG_MEMORY]
