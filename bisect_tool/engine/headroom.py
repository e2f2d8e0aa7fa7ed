"""How many checks the machine could run at once, going by what one alone leaves idle.

Compiling a model keeps about one core busy, however many threads it then runs on. So checks can share the whole
machine, each with the thread count of a check that has it alone.
"""

import os
import resource
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from bisect_tool.host import machine

# A search seldom has more probes than this ahead of it that are likely to be needed.
MOST_AT_ONCE = 4
# The load over a shorter check is mostly the tool's own, and little is to be gained there.
SHORTEST_MEASURED = 2.0
# The peak that the system reports is that of one process, and a check may have several.
MEMORY_MARGIN = 2
# Where scripts leave files under fixed names, besides their working folder. Each check's TMPDIR is its own.
COMMON_FOLDER = "/tmp"
# The line that announces a check may reach a log of the user's so many seconds after the check began.
LOG_DELAY = 1.0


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


def has_written_files(folders: Iterable[Path | str], since: float) -> bool:
    """Directly in one of these folders. Two such checks could each read what the other wrote."""
    for folder in folders:
        # What cannot be listed, or is gone by now, tells nothing.
        with suppress(OSError), os.scandir(folder) as entries:
            if any(entry.is_file() and entry.stat().st_mtime > since for entry in entries):
                return True
    return False


class Headroom:
    def __init__(self, cwd: Path, *, may_be_used: bool) -> None:
        self._folders = (cwd, COMMON_FOLDER)
        self._may_be_used = may_be_used
        self.checks_at_once = 1

    def measure(self, began: Load, check_seconds: float) -> None:
        """As a check that ran alone ends. The latest counts, since the first ones also fill the caches."""
        self.checks_at_once = 1
        if not self._may_be_used or check_seconds < SHORTEST_MEASURED:
            return
        # From the check's own start, since the lines that tell of its set-up may be in such a log too.
        if has_written_files(self._folders, since=time.time() - check_seconds + LOG_DELAY):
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
