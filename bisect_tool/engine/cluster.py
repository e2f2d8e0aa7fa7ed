"""Runs tasks on a Ray cluster. The nodes share the driver's file system, or exchange builds through --share."""

import os
import signal
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from bisect_tool import cancellation
from bisect_tool.cache import Cache
from bisect_tool.engine import worker
from bisect_tool.engine.parcels import UndeliveredError
from bisect_tool.engine.seats import BuildLocations, Seat, Seats
from bisect_tool.engine.shipping import Shipper
from bisect_tool.engine.tasks import CheckTask, Done, Task
from bisect_tool.environments.builds.builder import NotFetchedError
from bisect_tool.environments.setup import Setup
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.host.steps import Steps
from bisect_tool.model import BuildRecord
from bisect_tool.model.binaries import BUILD
from bisect_tool.request import variables

# A task that has crashed workers on live nodes more often than this would crash every worker.
MOST_CRASHES = 3
# Ray needs a moment to notice that a node has died.
SECONDS_TO_NOTICE_A_LOSS = 2
# Polling a task is a call to the cluster, so it is done less often than polling a local process.
POLL_SECONDS = 0.2
# Ray's errors hold a whole traceback, and end with the cause.
ERROR_TAIL = 200
# Few reasons are enough, since the nodes of a large cluster mostly lack the same thing.
REASONS_SHOWN = 3


class RayExecutor:
    """Runs tasks only on the most common kind of node, so that a case never changes hardware."""

    separate_machines = True

    def __init__(self, setup: Setup, address: str, jobs: int, steps: Steps) -> None:
        self._ray = _connect(address)
        self._setup = setup
        self._steps = steps
        self._noted: set[str] = set()
        self._variables = variables.for_workers()
        self._nodes = _treated_alike(_of_the_commonest_kind(self._survey(jobs)))
        sample = next(iter(self._nodes.values()))
        self.fingerprint = sample.fingerprint
        self.settings = sample.settings
        self._seats = Seats(Seat(id, slot) for id, node in self._nodes.items() for slot in node.slots)
        self.capacity = len(self._seats)
        self._whereabouts = BuildLocations()
        self._shipper = Shipper(setup)
        # Ray's references to the chunks of each parcel that a node has asked for.
        self._chunks: dict[str, list[Any]] = {}
        self._packing = threading.Lock()
        self._writing = threading.Lock()
        # Ray announces a lost node on stdout, which is reserved for the result, so divert stdout to stderr.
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

    def builds_at_hand(self) -> set[str]:
        """Returns the ids of the builds that some node can use. The driver's cache and toolchain may be different."""
        asked = {id: self._call_on(id, worker.holdings, self._nodes[id]) for id in self._seats.nodes}
        holdings = {}
        for id, reference in asked.items():
            with suppress(self._ray.exceptions.RayError):  # a lost node holds nothing
                holdings[id] = self._await(reference)
                self._note(holdings[id].notes)
        return self._whereabouts.update(holdings)

    def _start_pool(self) -> None:
        self._pool = ThreadPoolExecutor(max(1, self.capacity))
        self._tasks = cancellation.nested()

    def _call_on(self, id: str, function: Callable[..., object], first: object, *arguments: object) -> Any:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        there = NodeAffinitySchedulingStrategy(id, soft=False)
        env = {"env_vars": {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}}  # or Ray would hide the GPUs
        remote = self._ray.remote(num_cpus=0, max_retries=0, scheduling_strategy=there, runtime_env=env)(function)
        return remote.remote(first, self._variables, *arguments)

    def _alive(self) -> list[str]:
        return [node["NodeID"] for node in self._ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]

    def _note(self, sentences: Iterable[str]) -> None:
        for sentence in sentences:
            if sentence not in self._noted:
                self._noted.add(sentence)
                self._steps.note(sentence)

    def _survey(self, jobs: int) -> dict[str, worker.Node]:
        """Returns the nodes that can run the checks, by id. Raises `InputError` if there are none."""
        with Cache(self._setup.cache).scratch() as token:
            ids = self._alive()
            try:
                found = self._ray.get([self._call_on(id, worker.inspect, self._setup, token, jobs) for id in ids])
            except self._ray.exceptions.RayError as error:
                self._ray.shutdown()
                cause = str(error)[-ERROR_TAIL:]
                raise InputError(f"a node cannot run bisect-acc; install it on each: {cause}") from error
        nodes = {id: node for id, node in zip(ids, found, strict=True) if isinstance(node, worker.Node)}
        reasons = sorted({reason for reason in found if isinstance(reason, str)})
        if self._setup.device.proof:
            nodes = {id: node for id, node in nodes.items() if node.fingerprint.get("gpu")}
        if not nodes:
            self._ray.shutdown()
            raise InputError("; ".join(["no node has the device and the run's files", *reasons[:REASONS_SHOWN]]))
        self._note(f"A node is left out. {reason}" for reason in reasons)
        return nodes

    def _run(self, task: Task) -> Done:
        """Runs a task, and starts it again if its worker crashes, or its node is lost or cannot fetch the build."""
        crashes = 0
        with self._tasks.scope():
            while True:
                seat = self._seats.take(partial(self._nodes_for, task))
                try:
                    return self._perform(seat.node, task.in_slot(seat.slot))
                except NotFetchedError:
                    for id in _builds_for(task):
                        self._whereabouts.not_fetched(id, seat.node)
                except self._ray.exceptions.RayError as error:
                    crashes += self._has_crashed(seat.node)
                    if crashes > MOST_CRASHES:
                        raise CannotRunError(f"a worker keeps failing: {str(error)[-ERROR_TAIL:]}") from error
                finally:
                    self._seats.give_back(seat)

    def _has_crashed(self, node: str) -> bool:
        """Returns True if only the worker crashed. If the node is lost, drops its seats and returns False."""
        cancellation.sleep(SECONDS_TO_NOTICE_A_LOSS)
        if node in self._alive():
            return True
        self._seats.lose(node)
        self.capacity = len(self._seats)
        return False

    def _nodes_for(self, task: Task, nodes: set[str]) -> set[str]:
        if self._setup.share:
            for id in _builds_for(task):
                nodes = self._whereabouts.nodes_for(id, nodes)
        return nodes

    def _perform(self, id: str, task: Task) -> Done:
        node = self._nodes[id]
        reply: worker.Reply
        if node.is_apart:
            reply = self._perform_apart(id, task)
        else:
            reply = self._await(self._call_on(id, worker.perform, node, task))
        self._note(reply.notes)
        if isinstance(reply.answer, Exception):
            raise reply.answer
        if isinstance(reply.answer, BuildRecord) and reply.answer.ok:
            self._whereabouts.made(task.source.id)
        return reply.answer

    def _perform_apart(self, id: str, task: Task) -> worker.Reply:
        """Runs a task on a node that does not share the driver's files.

        A parcel is packed only when a node asks for it, since the node may have cached it in an earlier run.
        """
        shipment = self._shipper.shipment(task)
        delivered: dict[str, list[Any]] = {}
        while True:
            call = self._call_on(id, worker.perform_apart, self._nodes[id], task, shipment, delivered)
            reply: worker.Reply = self._await(call)
            if not isinstance(reply.answer, UndeliveredError):
                break
            [name] = reply.answer.args
            delivered[name] = self._chunks_of(name)
        with self._writing:
            self._shipper.take_back(reply.files, shipment)
        return reply

    def _chunks_of(self, name: str) -> list[Any]:
        with self._packing:
            if name not in self._chunks:
                with self._steps.doing("packing files for the nodes"):
                    chunks = self._shipper.parcels[name].chunks(Cache(self._setup.cache))
                    self._chunks[name] = [self._ray.put(chunk) for chunk in chunks]
            return self._chunks[name]

    def _await(self, reference: Any) -> Any:
        while not self._ray.wait([reference], timeout=POLL_SECONDS)[0]:
            if self._tasks.is_cancelled:
                self._ray.cancel(reference, force=True)
                raise cancellation.CancelledError
        return self._ray.get(reference)


def _builds_for(task: Task) -> list[str]:
    """Returns the ids of the builds that the task's node must have, or be able to fetch."""
    if not isinstance(task, CheckTask):
        return []
    sources = [task.source, task.needs.requirements_of]
    return [source.id for source in sources if source and source.origin == BUILD]


def _connect(address: str) -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise InputError('--cluster needs Ray; install the tool with its extra: pip install ".[cluster]"') from error
    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address=address, log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach a Ray cluster at {address}: {error}") from error
    # Ray installs its own SIGTERM handler, which raises at an arbitrary point, so ours is restored.
    if signal.getsignal(signal.SIGTERM) is not handler:
        signal.signal(signal.SIGTERM, handler)
    return ray


def _of_the_commonest_kind(nodes: dict[str, worker.Node]) -> dict[str, worker.Node]:
    counts = Counter(node.kind for node in nodes.values())
    # Sorted, so that a tie is broken the same way when the run is resumed.
    commonest = max(sorted(counts), key=lambda kind: counts[kind])
    return {id: node for id, node in nodes.items() if node.kind == commonest}


def _treated_alike(nodes: dict[str, worker.Node]) -> dict[str, worker.Node]:
    """Makes every node work from copies of the case's files, if any node has to.

    Otherwise a file that is not sent would make the verdict depend on the node.
    """
    is_any_apart = any(node.is_apart for node in nodes.values())
    return {id: replace(node, is_apart=is_any_apart) for id, node in nodes.items()}
