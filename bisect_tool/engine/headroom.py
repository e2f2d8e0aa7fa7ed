"""Estimates how many checks the machine could run at once, from the cores and memory that one check leaves idle.

Compiling a model keeps about one core busy, however many threads the model then runs on. So checks can share the whole
machine, each with the thread count that it would have alone.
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

# A search can seldom predict more useful probes than this.
MOST_AT_ONCE = 4
# In seconds. The load during a shorter check is mostly the tool's own, and overlapping such checks gains little.
SHORTEST_MEASURED = 2.0
# The system reports the peak memory of one process, and a check may have several.
MEMORY_MARGIN = 2
# Besides their working directory, scripts leave files with fixed names here. Each check has its own TMPDIR.
COMMON_FOLDER = "/tmp"
# In seconds. The user may redirect progress to a file, which can be written this long after a check began.
LOG_DELAY = 1.0


class Load(NamedTuple):
    """A reading of the wall clock, and of the idle time of the cores that this process may use.

    Load from other processes therefore counts as the check's.
    """

    seconds: float
    idle_seconds: float

    @classmethod
    def now(cls) -> "Load":
        cores = set(machine.cores())
        idle = [times.idle for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in cores]
        return cls(time.monotonic(), sum(idle))


def checks_that_fit(cores: int, idle_cores: float, free_memory: int, peak_memory: int) -> int:
    """Returns how many checks fit at once. `idle_cores` is the average number of idle cores while one check ran."""
    by_cores = round(cores / max(1.0, cores - idle_cores))
    by_memory = free_memory // max(1, MEMORY_MARGIN * peak_memory)
    return max(1, min(by_cores, by_memory, MOST_AT_ONCE))


def has_written_files(folders: Iterable[Path | str], since: float) -> bool:
    """Returns whether a file directly in one of the folders was modified after `since`.

    Two checks that write such files could read each other's.
    """
    for folder in folders:
        # A folder that cannot be listed, or a file that has vanished, is no evidence of a write.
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
        """Updates `checks_at_once` after a check that ran alone.

        Only the latest measurement counts, since the first checks also fill the caches.
        """
        self.checks_at_once = 1
        if not self._may_be_used or check_seconds < SHORTEST_MEASURED:
            return
        # Ignore writes during the check's set-up, whose progress lines the user may have redirected to a file here.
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
