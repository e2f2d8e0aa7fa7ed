"""The limits on a run's time and builds."""

import math
import time
from dataclasses import dataclass


class OutOfTimeError(Exception):
    pass


@dataclass(frozen=True)
class Limits:
    # A value of `time.monotonic()`.
    deadline: float = math.inf
    # Counted over the whole invocation.
    max_builds: int | None = None

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def allow_a_build(self, builds_made: int) -> bool:
        return self.max_builds is None or builds_made < self.max_builds
