"""How much a run may spend."""

import math
import time
from dataclasses import dataclass


class OutOfTimeError(Exception):
    pass


@dataclass(frozen=True)
class Limits:
    # On the monotonic clock.
    deadline: float = math.inf
    # For the whole invocation.
    max_builds: int | None = None

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def allow_a_build(self, builds_made: int) -> bool:
        return self.max_builds is None or builds_made < self.max_builds
