"""Statistics of log figures on a machine that may drift."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import stdtrit

from bisect_tool.model.result import Change
from bisect_tool.search.problem import Floats, Ints, Probe

FEWEST_PAIRS, USUAL_PAIRS, MOST_PAIRS = 4, 10, 40
SMALLEST_CHANGE = 0.01
MEMORIES = (4.0, 12.0, 1e6)


@dataclass(frozen=True)
class Difference:
    """Of log figures, after minus before, from pairs measured back to back."""

    samples: Sequence[float]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.samples)

    def half_width(self, doubt: float) -> float:
        count = len(self.samples)
        return float(stdtrit(count - 1, 1 - doubt / 2)) * statistics.stdev(self.samples) / math.sqrt(count)

    def is_real(self, doubt: float) -> bool:
        return len(self.samples) >= FEWEST_PAIRS and abs(self.mean) > max(self.half_width(doubt), SMALLEST_CHANGE)

    def is_hopeless(self) -> bool:
        return len(self.samples) >= MOST_PAIRS or (len(self.samples) >= USUAL_PAIRS and not self.is_real(0.1))

    def as_ratio(self, confidence: float) -> Change:
        width = self.half_width(1 - confidence)
        return Change(math.exp(self.mean), low=math.exp(self.mean - width), high=math.exp(self.mean + width))


class Scale:
    """Where a figure stands between the two reference probes, as they were at that moment."""

    def __init__(self, log: Sequence[tuple[Probe, float]], references: tuple[Probe, Probe]) -> None:
        self._values = np.array([value for _, value in log])
        timed = [(moment, probe == references[1]) for moment, (probe, _) in enumerate(log) if probe in references]
        rises = [(self._values[b] - self._values[a]) * (y - x) for (a, x), (b, y) in pairwise(timed) if x != y]
        self.step = statistics.fmean(rises)
        moments = np.array([moment for moment, _ in timed])
        levels = np.array([self._values[moment] - self.step * bad for moment, bad in timed])
        # The memory that best predicts each reference from the others is short only if the machine drifts.
        errors = {
            memory: float(np.mean((_smoothed(moments, moments, levels, memory, own=False) - levels) ** 2))
            for memory in MEMORIES
        }
        memory = min(MEMORIES, key=lambda memory: errors[memory] * (0.75 if memory == MEMORIES[-1] else 1))
        self._zeros = _smoothed(np.arange(len(log)), moments, levels, memory, own=True)
        self.variance = max(1.2 * errors[memory], (self.step / 8) ** 2)

    def height(self, moment: int) -> float:
        return float(self._values[moment] - self._zeros[moment])


def _smoothed(at: Ints, moments: Ints, levels: Floats, memory: float, *, own: bool) -> Floats:
    distance = abs(at[:, None] - moments)
    weights = np.exp(-distance / memory) * (own | (distance > 0))
    return np.asarray(weights @ levels / weights.sum(axis=1))
