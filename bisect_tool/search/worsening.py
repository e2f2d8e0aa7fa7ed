"""How much worse one value of a metric is than another, where no two ends are at hand to show which way is worse."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from bisect_tool.model import Case, Outcome
from bisect_tool.model.measure import Worse
from bisect_tool.search.goals import measure_of

# A timing that is worse by less than this share is taken for noise.
LEAST_SLOWDOWN = math.log(1.05)
# With --metric and no --measure, more is worse unless the metric is named like one of these.
_MORE_IS_BETTER = re.compile(r"(?i)speed-?up|throughput|compression|fps|flops|(?:/|per[ _])s(?:ec(?:ond)?)?\b")


class Yardstick(NamedTuple):
    is_count: bool
    # 1 if more is worse, and -1 if less is.
    direction: int

    @classmethod
    def of(cls, case: Case, outcomes: Sequence[Outcome]) -> "Yardstick":
        """`outcomes` are those of checks that gave a value."""
        measure = measure_of(case, outcomes)
        more_is_better = measure.worse is Worse.EITHER and _MORE_IS_BETTER.search(case.metric or "")
        return cls(measure.is_count, -1 if more_is_better else 1)

    def worsening(self, old: float, new: float) -> float:
        """Returns the difference of two counts, or the log ratio of two timings. Above 0, `new` is the worse."""
        return self.direction * (new - old if self.is_count else math.log(new / old))

    @property
    def least(self) -> float:
        """The worsening above which a change counts."""
        return 0 if self.is_count else LEAST_SLOWDOWN

    def words(self, old: float, new: float) -> str:
        return f"from {old:g} to {new:g}" if self.is_count else f"from {old:.4g} to {new:.4g} ({new / old - 1:+.0%})"
