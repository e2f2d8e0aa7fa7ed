"""Running tasks on this machine."""

import os
import queue
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Protocol

from bisect_tool import cancellation
from bisect_tool.engine.tasks import CheckTask, Done, Task, perform
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.host import machine
from bisect_tool.recipe import Device


class Executor(Protocol):
    """`fingerprint` is of the hardware that its checks run on; `separate_machines` lets builds run beside checks."""

    capacity: int
    separate_machines: bool
    fingerprint: dict[str, str]

    def submit(self, task: Task) -> Future[Done]: ...
    def cancel(self) -> None: ...
    def close(self) -> None: ...


def slots(device: Device, jobs: int) -> list[tuple[str, ...]]:
    """A card or an equal set of cores for each job, for as many jobs as there are enough."""
    if jobs == 1:
        return [()]
    if device.visible_env:
        visible = os.environ.get(device.visible_env)
        cards = visible.split(",") if visible else [str(index) for index in range(len(machine.cards(device)))]
        return [(card,) for card in cards[:jobs]] or [()]
    cores = [str(core) for core in machine.cores()]
    size = max(1, len(cores) // jobs)
    return [tuple(cores[start : start + size]) for start in range(0, len(cores) - size + 1, size)][:jobs]


class LocalExecutor:
    separate_machines = False

    def __init__(self, workshop: EnvironmentFactory, jobs: int) -> None:
        self.workshop, device = workshop, workshop.setup.device
        places = slots(device, jobs)
        self.capacity, self.fingerprint = len(places), machine.fingerprint(device, places[0])
        # Last in, first out: timings run alone, and so always get the same slot.
        self._free: queue.LifoQueue[tuple[str, ...]] = queue.LifoQueue()
        for slot in reversed(places):
            self._free.put(slot)
        self._pool = ThreadPoolExecutor(self.capacity)
        self._tasks = cancellation.nested()

    def _perform(self, task: Task) -> Done:
        slot = self._free.get()
        try:
            placed = replace(task, spec=replace(task.spec, slot=slot)) if isinstance(task, CheckTask) else task
            with self._tasks.scope():
                return perform(self.workshop, placed)
        finally:
            self._free.put(slot)

    def submit(self, task: Task) -> Future[Done]:
        return self._pool.submit(self._perform, task)

    def cancel(self) -> None:
        self.close()
        self._tasks = cancellation.nested()
        self._pool = ThreadPoolExecutor(self.capacity)

    def close(self) -> None:
        self._tasks.cancel()
        self._pool.shutdown(cancel_futures=True)
