"""Running tasks on a Ray cluster whose nodes share the cache, the run's folder and the repository."""

import os
import queue
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout
from typing import Any, NamedTuple

from bisect_tool import cancellation
from bisect_tool.binaries.setup import Setup
from bisect_tool.cache import Cache
from bisect_tool.engine import worker
from bisect_tool.engine.tasks import Done, Slot, Task
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.plan import variables

# A task that has crashed a live worker more often than this is going to crash every one.
MOST_CRASHES = 3
# Ray needs a moment to notice that a node has died.
SECONDS_TO_NOTICE_A_LOSS = 2
# Each look at a task is a call to the cluster, so it is made less often than at a local process.
POLL_SECONDS = 0.2
# Ray's errors hold a whole traceback, and end with the cause.
ERROR_TAIL = 200


class Seat(NamedTuple):
    node: str
    slot: Slot


class RayExecutor:
    """It uses the commonest kind of node only, so that a case never changes hardware."""

    separate_machines = True

    def __init__(self, setup: Setup, address: str, jobs: int) -> None:
        self._ray = _connect(address)
        self._setup = setup
        self._variables = variables.for_workers()
        nodes = _of_the_commonest_kind(self._survey(jobs))
        sample = next(iter(nodes.values()))
        self.fingerprint = sample.fingerprint
        self.settings = sample.settings
        # Last in, first out: timings run alone, and so stay on one node.
        self._free: queue.LifoQueue[Seat] = queue.LifoQueue()
        for id, node in nodes.items():
            for slot in node.slots:
                self._free.put(Seat(id, slot))
        self.capacity = self._free.qsize()
        # Ray announces a lost node on stdout, which is for the result alone.
        self._diversion = ExitStack()
        self._diversion.enter_context(redirect_stdout(sys.stderr))
        self._start_pool()

    def submit(self, task: Task) -> Future[Done]:
        return self._pool.submit(self._run, task)

    def cancel(self) -> None:
        self._tasks.cancel()
        self._pool.shutdown(cancel_futures=True)
        self._start_pool()

    def close(self) -> None:
        self.cancel()
        self._ray.shutdown()
        self._diversion.close()

    def _start_pool(self) -> None:
        self._pool = ThreadPoolExecutor(max(1, self.capacity))
        self._tasks = cancellation.nested()

    def _call_on(self, node: str, function: Callable[..., object], *arguments: object) -> Any:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        there = NodeAffinitySchedulingStrategy(node, soft=False)
        env = {"env_vars": {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}}  # or Ray would hide the cards
        remote = self._ray.remote(num_cpus=0, max_retries=0, scheduling_strategy=there, runtime_env=env)(function)
        return remote.remote(self._setup, self._variables, *arguments)

    def _alive(self) -> list[str]:
        return [node["NodeID"] for node in self._ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]

    def _survey(self, jobs: int) -> dict[str, worker.Node]:
        """The nodes that can run this case."""
        with Cache(self._setup.cache).scratch() as token:
            ids = self._alive()
            try:
                found = self._ray.get([self._call_on(id, worker.inspect, token, jobs) for id in ids])
            except self._ray.exceptions.RayError as error:
                self._ray.shutdown()
                cause = str(error)[-ERROR_TAIL:]
                raise InputError(f"a node cannot run bisect-acc; install it on each: {cause}") from error
        nodes = {id: node for id, node in zip(ids, found, strict=True) if node}
        if self._setup.device.proof:
            nodes = {id: node for id, node in nodes.items() if node.fingerprint.get("gpu")}
        if not nodes:
            self._ray.shutdown()
            raise InputError("no node has the device and sees the cache, --out, --repo and --python at the same paths")
        return nodes

    def _run(self, task: Task) -> Done:
        """A task whose node is lost starts again on another."""
        crashes = 0
        with self._tasks.scope():
            while True:
                seat = self._take_seat()
                is_lost = False
                try:
                    return self._await(self._call_on(seat.node, worker.perform, task.in_slot(seat.slot)))
                except self._ray.exceptions.RayError as error:
                    cancellation.sleep(SECONDS_TO_NOTICE_A_LOSS)
                    is_lost = seat.node not in self._alive()
                    if not is_lost:
                        crashes += 1
                    if crashes > MOST_CRASHES:
                        raise CannotRunError(f"a worker keeps failing: {str(error)[-ERROR_TAIL:]}") from error
                finally:
                    if is_lost:
                        self.capacity -= 1
                    else:
                        self._free.put(seat)

    def _take_seat(self) -> Seat:
        while self.capacity:
            cancellation.raise_if_cancelled()
            try:
                return self._free.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
        raise CannotRunError("every worker of the cluster was lost; run the same command again to go on")

    def _await(self, reference: Any) -> Done:
        while not self._ray.wait([reference], timeout=POLL_SECONDS)[0]:
            if self._tasks.is_cancelled:
                self._ray.cancel(reference, force=True)
                raise cancellation.CancelledError
        answer: Done | Exception = self._ray.get(reference)
        if isinstance(answer, Exception):
            raise answer
        return answer


def _connect(address: str) -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise InputError('--cluster needs Ray; install the tool with its extra: pip install ".[cluster]"') from error
    try:
        ray.init(address=address, log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach a Ray cluster at {address}: {error}") from error
    return ray


def _of_the_commonest_kind(nodes: dict[str, worker.Node]) -> dict[str, worker.Node]:
    counts = Counter(node.kind for node in nodes.values())
    # Sorted, so that a tie falls the same way when the run is resumed.
    commonest = max(sorted(counts), key=lambda kind: counts[kind])
    return {id: node for id, node in nodes.items() if node.kind == commonest}
