"""The `Executor` protocol, and the executor for this machine. `cluster.py` has the one for a Ray cluster."""

import os
import queue
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from bisect_tool import cancellation
from bisect_tool.engine.headroom import MOST_AT_ONCE
from bisect_tool.engine.tasks import Done, Slot, Task, perform
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.host import machine
from bisect_tool.recipe import Device

WHOLE_MACHINE: Slot = ()


class Executor(Protocol):
    capacity: int
    # Whether tasks run on separate machines, so that builds can run beside checks without slowing them.
    separate_machines: bool
    # Describes the hardware that the checks run on.
    fingerprint: dict[str, str]

    def submit(self, task: Task) -> Future[Done]: ...

    def cancel(self) -> None:
        """Ends the running tasks. The executor still accepts new ones."""

    def close(self) -> None: ...


def slots(device: Device, jobs: int) -> list[Slot]:
    """Returns one slot for each job: a GPU, or an equal share of the cores. There may be fewer slots than jobs."""
    if jobs == 1:
        return [WHOLE_MACHINE]
    if device.visible_env:
        return _card_slots(device, device.visible_env)[:jobs] or [WHOLE_MACHINE]
    cores = [str(core) for core in machine.cores()]
    size = max(1, len(cores) // jobs)
    starts = range(0, len(cores) - size + 1, size)
    return [tuple(cores[start : start + size]) for start in starts[:jobs]]


def _card_slots(device: Device, visible_env: str) -> list[Slot]:
    if visible := os.environ.get(visible_env):
        return [(card,) for card in visible.split(",")]
    return [(str(index),) for index in range(len(machine.cards(device)))]


class LocalExecutor:
    separate_machines = False

    def __init__(self, environments: EnvironmentFactory, jobs: int) -> None:
        self._environments = environments
        device = environments.setup.device
        all_slots = slots(device, jobs)
        self.capacity = len(all_slots)
        self.fingerprint = machine.fingerprint(device, all_slots[0])
        # Last in, first out: timings run alone, and so always get the same slot.
        self._free: queue.LifoQueue[Slot] = queue.LifoQueue()
        if all_slots == [WHOLE_MACHINE]:
            all_slots *= MOST_AT_ONCE  # checks may share the machine if it has headroom
        self._threads = len(all_slots)
        for slot in reversed(all_slots):
            self._free.put(slot)
        self._start_pool()

    def _start_pool(self) -> None:
        self._pool = ThreadPoolExecutor(self._threads)
        self._tasks = cancellation.nested()

    def _perform(self, task: Task) -> Done:
        slot = self._free.get()
        try:
            with self._tasks.scope():
                return perform(self._environments, task.in_slot(slot))
        finally:
            self._free.put(slot)

    def submit(self, task: Task) -> Future[Done]:
        return self._pool.submit(self._perform, task)

    def cancel(self) -> None:
        self.close()
        self._start_pool()

    def close(self) -> None:
        self._tasks.cancel()
        self._pool.shutdown(cancel_futures=True)
