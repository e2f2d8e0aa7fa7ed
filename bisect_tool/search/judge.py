"""Whether one probe has the failure, going by its own results and by what is known of the noise."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from bisect_tool.search.evidence import Evidence
from bisect_tool.search.likelihood import log_sum
from bisect_tool.search.problem import Floats
from bisect_tool.search.tally import Tally

# Odds that a probe has the failure. From these on it has been seen to: one failure reaches them where good commits
# do not fail, and two where they do.
SEEN_TO_FAIL = 30.0
# At these, its passes are believed, however much else rests on that.
SEEN_TO_PASS = 1 / 1000
# exp() overflows a little above this.
_LARGEST_LOG = 700.0


class Judge:
    def __init__(self, evidence: Evidence, log_weights: Floats) -> None:
        """`log_weights` are those of each outage (rows) together with each pair of rates (columns)."""
        self.evidence = evidence
        self.log_weights = log_weights - log_sum(log_weights)

    @classmethod
    def given(cls, evidence: Evidence, *, good: Iterable[Tally] = (), bad: Iterable[Tally] = ()) -> "Judge":
        """One that goes by earlier stages and by these probes alone, and so takes no view of the others."""
        likelihood = evidence.likelihood
        log_weights = likelihood.log_prior + np.log(likelihood.rates.convicting)
        log_weights += likelihood.log_if_good[:, likelihood.rows(good)].sum(axis=1)
        log_weights += likelihood.log_if_bad[:, likelihood.rows(bad)].sum(axis=1)
        return cls(evidence, log_weights)

    def odds(self, *tallies: Tally) -> float:
        """How much likelier their results are if they all have the failure than if none has."""
        likelihood = self.evidence.likelihood
        rows = likelihood.rows(tallies)
        if_bad = log_sum(self.log_weights + likelihood.log_if_bad[:, rows].sum(axis=1))
        if_good = log_sum(self.log_weights + likelihood.log_if_good[:, rows].sum(axis=1))
        return float(np.exp(min(float(if_bad - if_good), _LARGEST_LOG)))

    def looks_bad(self, tally: Tally) -> bool:
        # Without passes the odds are above 1 anyway, and working them out is slow.
        return bool(tally.fails) and (not tally.passes or self.odds(tally) > 1)

    def looks_good(self, tally: Tally) -> bool:
        return bool(tally.passes) and not self.looks_bad(tally)

    def is_seen_to_fail(self, tally: Tally) -> bool:
        return bool(tally.fails) and self.odds(tally) >= SEEN_TO_FAIL

    def is_unsettled(self, tally: Tally, passes_at: float = SEEN_TO_PASS, fails_at: float = SEEN_TO_FAIL) -> bool:
        """Whether a probe needs another run before it can be called good or bad."""
        return not tally.blocked and passes_at < self.odds(tally) < fails_at

    def first_bad(self, tallies: Iterable[Tally]) -> int:
        """The first position at which one of these looks bad, or else the bad end."""
        return next((tally.position for tally in tallies if self.looks_bad(tally)), self.evidence.space.last)

    @cached_property
    def oldest_failure(self) -> int:
        return self.first_bad(self.evidence.exact)

    @cached_property
    def outage(self) -> int | None:
        """The streak that was more likely than not the machine's fault."""
        chances = np.exp(self.log_weights).sum(axis=1)
        for streak, chance in zip(self.evidence.likelihood.outages, chances[1:], strict=True):
            if chance > 1 - chance:
                return streak
        return None

    @property
    def rates_so_far(self) -> Floats:
        """What it knows of the rates beyond their prior, for a later stage's goal."""
        return np.asarray(log_sum(self.log_weights, axis=0) - np.log(self.evidence.likelihood.rates.convicting))
