"""Running tasks on a Ray cluster whose nodes share the cache, the run's folder and the repository."""

import os
import queue
import re
import sys
import threading
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bisect_tool.binaries.setup import Setup
from bisect_tool.binaries.toolchain import build_settings
from bisect_tool.cache import Cache
from bisect_tool.cancellation import CancelledError
from bisect_tool.engine.executor import slots
from bisect_tool.engine.tasks import CheckTask, Done, Task, perform
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.history.repository import Repository, is_url
from bisect_tool.host import machine
from bisect_tool.model import digest

_CARRIED = re.compile(
    r"(TORCH|PYTORCH|TRITON|OMP|MKL|KMP|ONEDNN|DNNL|ATEN|USE|BUILD|CMAKE|PIP|UV|HF_HUB|BISECT_ACC)\w*"
)
MOST_CRASHES = 3


@dataclass(frozen=True)
class Node:
    fingerprint: dict[str, str]
    settings: str
    slots: list[tuple[str, ...]]


def _adopt(variables: dict[str, str]) -> None:
    os.environ.pop("OMP_NUM_THREADS", None)  # Ray sets it from a task's share of the node
    os.environ.update(variables)


def _inspect(setup: Setup, variables: dict[str, str], token: Path, jobs: int) -> Node | None:
    _adopt(variables)
    shared = [
        token,
        setup.out,
        Path(setup.python.path),
        *([Path(setup.repo)] if setup.repo and not is_url(setup.repo) else []),
    ]
    if not all(path.exists() for path in shared):
        return None
    places = slots(setup.device, jobs)
    return Node(machine.fingerprint(setup.device, places[0]), build_settings(setup), places)


def _perform(setup: Setup, variables: dict[str, str], task: Task) -> Done | Exception:
    _adopt(variables)
    try:
        with ExitStack() as stack:
            opening = Repository.open(setup.repo, Cache(setup.cache), update=False) if setup.repo else None
            return perform(EnvironmentFactory(setup, stack.enter_context(opening) if opening else None), task)
    except (InputError, CannotRunError, OSError) as error:
        return error


class RayExecutor:
    """It uses the commonest class of hardware only, so that a case never changes class."""

    separate_machines = True

    def __init__(self, setup: Setup, address: str, jobs: int) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError as error:
            raise InputError(
                '--cluster needs Ray; install the tool with its extra: pip install ".[cluster]"'
            ) from error
        try:
            ray.init(address=address, log_to_driver=False, logging_level="ERROR")
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise InputError(f"cannot reach a Ray cluster at {address}: {error}") from error
        self._ray, self._setup, self._stopping = ray, setup, threading.Event()
        self._variables = {name: value for name, value in os.environ.items() if _CARRIED.fullmatch(name)}
        nodes = self._survey(jobs)
        classes = Counter(digest(node.fingerprint, node.settings) for node in nodes.values())
        chosen = max(sorted(classes), key=lambda name: classes[name])
        nodes = {id: node for id, node in nodes.items() if digest(node.fingerprint, node.settings) == chosen}
        sample = next(iter(nodes.values()))
        self.fingerprint, self.settings = sample.fingerprint, sample.settings
        # Last in, first out: timings run alone, and so stay on one node.
        self._free: queue.LifoQueue[tuple[str, tuple[str, ...]]] = queue.LifoQueue()
        for id, node in nodes.items():
            for slot in node.slots:
                self._free.put((id, slot))
        self._diversion = ExitStack()  # Ray announces a lost node on stdout, which is for the result alone
        self._diversion.enter_context(redirect_stdout(sys.stderr))
        self.capacity = self._free.qsize()
        self._pool = ThreadPoolExecutor(self.capacity)

    def _on(self, node: str, function: Any, *arguments: Any) -> Any:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        there = NodeAffinitySchedulingStrategy(node, soft=False)
        env = {"env_vars": {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}}  # or Ray would hide the cards
        remote = self._ray.remote(num_cpus=0, max_retries=0, scheduling_strategy=there, runtime_env=env)(function)
        return remote.remote(self._setup, self._variables, *arguments)

    def _alive(self) -> list[str]:
        return [node["NodeID"] for node in self._ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]

    def _survey(self, jobs: int) -> dict[str, Node]:
        with Cache(self._setup.cache).scratch() as token:
            ids = self._alive()
            try:
                found = self._ray.get([self._on(id, _inspect, token, jobs) for id in ids])
            except self._ray.exceptions.RayError as error:
                self._ray.shutdown()
                raise InputError(f"a node cannot run bisect-acc; install it on each: {str(error)[-200:]}") from error
        nodes = {id: node for id, node in zip(ids, found, strict=True) if node}
        if self._setup.device.proof:
            nodes = {id: node for id, node in nodes.items() if node.fingerprint.get("gpu")}
        if not nodes:
            self._ray.shutdown()
            raise InputError("no node has the device and sees the cache, --out, --repo and --python at the same paths")
        return nodes

    def _take(self) -> tuple[str, tuple[str, ...]]:
        while self.capacity:
            if self._stopping.is_set():
                raise CancelledError
            try:
                return self._free.get(timeout=0.2)
            except queue.Empty:
                continue
        raise CannotRunError("every worker of the cluster was lost; run the same command again to go on")

    def _await(self, reference: Any) -> Done | Exception:
        while not self._ray.wait([reference], timeout=0.2)[0]:
            if self._stopping.is_set():
                self._ray.cancel(reference, force=True)
                raise CancelledError
        answer: Done | Exception = self._ray.get(reference)
        return answer

    def _run(self, task: Task) -> Done:
        crashes = 0
        while True:
            node, slot = self._take()
            placed = replace(task, spec=replace(task.spec, slot=slot)) if isinstance(task, CheckTask) else task
            lost = False
            try:
                answer = self._await(self._on(node, _perform, placed))
            except self._ray.exceptions.RayError as error:
                self._stopping.wait(2)
                lost = node not in self._alive()
                crashes += not lost
                if crashes > MOST_CRASHES:
                    raise CannotRunError(f"a worker keeps failing: {str(error)[-200:]}") from error
                continue
            finally:
                if lost:
                    self.capacity -= 1
                else:
                    self._free.put((node, slot))
            if isinstance(answer, Exception):
                raise answer
            return answer

    def submit(self, task: Task) -> Future[Done]:
        return self._pool.submit(self._run, task)

    def cancel(self) -> None:
        self._stopping.set()
        self._pool.shutdown(cancel_futures=True)
        self._stopping.clear()
        self._pool = ThreadPoolExecutor(max(1, self.capacity))

    def close(self) -> None:
        self.cancel()
        self._ray.shutdown()
        self._diversion.close()
