"""All the results of one probe, counted."""

from dataclasses import dataclass, field

from bisect_tool.search.problem import Probe

# Timings count as one pass or failure for each time that they reach these odds, which are 20 to 1.
LOG_ODDS_OF_A_VERDICT = 3.0
# No probe is run more often than this but for a proof. Even a failure at a rate of 10% shows in so many runs
# with a chance of over 99%.
MOST_REPEATS = 60


@dataclass
class Tally:
    probe: Probe
    exact: bool
    # Only the failure that is searched for counts here.
    fails: int = 0
    passes: int = 0
    # Skips and other failures, which are neither good nor bad.
    hidden: int = 0
    # The part of `hidden` that is other failures.
    other_failures: int = 0
    # The streak in which each failure came, and the one that the first pass ended.
    failed_in: list[int] = field(default_factory=list)
    first_passed_in: int | None = None
    # Those of the latest result.
    dependencies: str = ""
    overlaid: bool = False
    timings: int = 0
    # The sum over the timings. Above 0 means slow.
    log_odds: float = 0.0

    def add_pass(self, streak: int) -> None:
        self.passes += 1
        if self.first_passed_in is None:
            self.first_passed_in = streak

    def add_failure(self, streak: int) -> None:
        self.fails += 1
        self.failed_in.append(streak)

    def add_timing(self, log_odds: float) -> None:
        self.timings += 1
        self.log_odds += log_odds
        verdicts = int(self.log_odds / LOG_ODDS_OF_A_VERDICT)
        self.fails = max(0, verdicts)
        self.passes = max(0, -verdicts)

    @property
    def position(self) -> int:
        return self.probe.position

    @property
    def verdicts(self) -> int:
        return self.fails + self.passes

    @property
    def runs(self) -> int:
        """Those that gave a verdict or a figure."""
        return self.timings or self.verdicts

    @property
    def decisive(self) -> bool:
        """It has passed or failed at least once."""
        return self.verdicts > 0

    @property
    def untried(self) -> bool:
        """It has no verdict, and nothing has hidden one."""
        return not self.decisive and not self.hidden

    @property
    def clean(self) -> bool:
        """It has passed, and never failed."""
        return self.passes > 0 and not self.fails

    @property
    def blocked(self) -> bool:
        """Its answer was hidden more often than it was given, or it keeps failing in another way.

        That other failure may be the same flaky bug in other words, so the passes in between clear nothing.
        """
        return self.hidden > self.runs or (self.other_failures > 1 and not self.fails)

    def has_nothing_in_common_with(self, other: "Tally") -> bool:
        """Both have run, and neither has ever done what the other has."""
        mine = (self.fails, self.passes, self.hidden)
        theirs = (other.fails, other.passes, other.hidden)
        return any(mine) and any(theirs) and not any(map(min, mine, theirs))
