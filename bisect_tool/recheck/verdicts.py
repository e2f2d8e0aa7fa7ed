"""Turns a case's checks of one tree into a verdict, using what the search learned about the case."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_tool.model import Case, Outcome
from bisect_tool.model.failure import is_among, kind_of
from bisect_tool.report.earlier_files import stored_result
from bisect_tool.search.goals import measure_of
from bisect_tool.search.rates import passes_that_rule_out
from bisect_tool.search.worsening import Yardstick

# The median of five timings tolerates two outliers.
TIMINGS = 5


@dataclass(frozen=True)
class Earlier:
    """What a finished search found out about a case. A case from a plan has the defaults."""

    signature: str | None = None
    # How often the bad side failed.
    rate: float = 1.0
    # For a metric: the bad side's value divided by the good side's, or for a count, minus it.
    ratio: float | None = None
    difference: float | None = None

    @classmethod
    def read(cls, folder: Path) -> "Earlier":
        result = stored_result(folder)
        rates, change, counts = (result.get(key) for key in ("rates", "change", "counts"))
        return cls(
            result.get("signature"),
            rate=rates["bad"]["rate"] if rates else 1.0,
            ratio=change["ratio"] if change and result["status"] == "found" else None,
            difference=counts["after"] - counts["before"] if counts else None,
        )

    @property
    def is_of_a_metric(self) -> bool:
        return bool(self.ratio or self.difference)

    def is_another_failure(self, outcome: Outcome) -> bool:
        if outcome.verdict != "fail" or outcome.figure is not None:
            return False
        return self.is_of_a_metric or bool(
            self.signature and not is_among(outcome.signature, [kind_of(self.signature)])
        )


def is_judged_by_its_metric(case: Case, earlier: Earlier) -> bool:
    """A performance run that crashed is mended once it runs, however fast."""
    crashed = case.kind == "crash" or bool(earlier.signature and not earlier.is_of_a_metric)
    return case.scenario == "performance" and not crashed


def runs_needed(case: Case, earlier: Earlier, confidence: float) -> int:
    if is_judged_by_its_metric(case, earlier) and measure_of(case, ()).is_noisy:
        return TIMINGS
    return passes_that_rule_out(earlier.rate, confidence)


def against_the_good_end(case: Case, earlier: Earlier, runs: Sequence[Outcome], good: Sequence[Outcome]) -> Outcome:
    """Judges a metric. It fails if at least half of the regression is left, or 5% where its size is not known."""
    values = [outcome.figure for outcome in runs if outcome.figure is not None]
    good_values = [outcome.figure for outcome in good if outcome.figure is not None]
    outcome = replace(runs[-1], figure=statistics.median(values))
    if not good_values:
        reason = f"the good end gives no value ({good[-1].words})" if good else "there is no good end to compare with"
        return replace(outcome, verdict="skip", signature=f"it measures {outcome.figure:.4g}, but {reason}")

    yardstick = Yardstick.of(case, runs)
    limit = yardstick.least
    if regression := (math.log(earlier.ratio) if earlier.ratio else earlier.difference):
        yardstick = yardstick._replace(direction=1 if regression > 0 else -1)
        limit = 0 if yardstick.is_count else abs(regression) / 2
    old, new = statistics.median(good_values), statistics.median(values)
    message = f"since the good end, it has gone {yardstick.words(old, new)}"
    return replace(outcome, verdict="fail" if yardstick.worsening(old, new) > limit else "pass", message=message)
