"""How many checks the machine could run at once, going by what one alone leaves idle.

Compiling a model keeps about one core busy, however many threads it then runs on. So repeats can share the whole
machine, each with the thread count of a check that has it alone.
"""

import resource
import time
from typing import NamedTuple

import psutil

from bisect_tool.host import machine

# A proof seldom has more repeats than this ahead of it that are certain to be needed.
MOST_AT_ONCE = 4
# The load over a shorter check is mostly the tool's own, and little is to be gained there.
SHORTEST_MEASURED = 2.0
# The peak that the system reports is that of one process, and a check may have several.
MEMORY_MARGIN = 2


class Load(NamedTuple):
    """Two clocks: the wall's, and the idle time of this process's cores. Others' work thus counts as the check's."""

    seconds: float
    idle_seconds: float

    @classmethod
    def now(cls) -> "Load":
        cores = set(machine.cores())
        idle = [times.idle for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in cores]
        return cls(time.monotonic(), sum(idle))


def checks_that_fit(cores: int, idle_cores: float, free_memory: int, peak_memory: int) -> int:
    """`idle_cores` is their average number while one check ran."""
    by_cores = round(cores / max(1.0, cores - idle_cores))
    by_memory = free_memory // max(1, MEMORY_MARGIN * peak_memory)
    return max(1, min(by_cores, by_memory, MOST_AT_ONCE))


class Headroom:
    def __init__(self, *, may_be_used: bool) -> None:
        self._may_be_used = may_be_used
        self.checks_at_once = 1

    def measure(self, began: Load, check_seconds: float) -> None:
        """As a check that ran alone ends. The latest counts, since the first ones also fill the caches."""
        if not self._may_be_used or check_seconds < SHORTEST_MEASURED:
            self.checks_at_once = 1
            return
        now = Load.now()
        self.checks_at_once = checks_that_fit(
            cores=len(machine.cores()),
            idle_cores=(now.idle_seconds - began.idle_seconds) / (now.seconds - began.seconds),
            free_memory=psutil.virtual_memory().available,
            peak_memory=1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss,
        )

    def give_up(self) -> None:
        self._may_be_used = False
        self.checks_at_once = 1
