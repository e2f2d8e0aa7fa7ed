"""What is compared between the two ends."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

# The last part of the name of a result's long log, spelt as in the nightly reports.
Kind = Literal["crash", "fixed", "drop", "improve"]


class Worse(Enum):
    """Which way a metric moves in a regression."""

    HIGHER = "higher"
    LOWER = "lower"
    EITHER = "either"


@dataclass(frozen=True)
class Measure:
    name: str
    # None if the check gives only a verdict, and no metric.
    worse: Worse | None
    # A noisy metric is compared with its values at the two ends, and is measured with nothing else running.
    is_noisy: bool

    @property
    def is_figure(self) -> bool:
        return self.worse is not None

    @property
    def is_count(self) -> bool:
        """Whether the metric is a count, which has no noise and may be zero."""
        return self.is_figure and not self.is_noisy

    def is_regression(self, change: float) -> bool:
        """Returns whether `change`, the bad end's metric minus the good end's, is for the worse."""
        if self.worse is Worse.HIGHER:
            return change > 0
        if self.worse is Worse.LOWER:
            return change < 0
        return True

    @property
    def kind_of_regression(self) -> Kind:
        return "drop" if self.is_figure else "crash"

    @property
    def kind_of_fix(self) -> Kind:
        return "improve" if self.is_figure else "fixed"


VERDICT = Measure("verdict", worse=None, is_noisy=False)
LATENCY = Measure("latency", Worse.HIGHER, is_noisy=True)
# The value of --metric may be a time or a throughput, so a change either way counts.
METRIC = Measure("metric", Worse.EITHER, is_noisy=True)
COUNTED_METRIC = Measure("metric", Worse.EITHER, is_noisy=False)
# Keyed by the names that --measure takes.
MEASURES = {
    measure.name: measure
    for measure in (
        LATENCY,
        Measure("compile_time", Worse.HIGHER, is_noisy=True),
        Measure("memory", Worse.HIGHER, is_noisy=True),
        Measure("graph_breaks", Worse.HIGHER, is_noisy=False),
        Measure("recompiles", Worse.HIGHER, is_noisy=False),
    )
}
