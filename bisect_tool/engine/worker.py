"""What runs on a node of a cluster."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bisect_tool.binaries.setup import Setup
from bisect_tool.binaries.toolchain import build_settings
from bisect_tool.cache import Cache
from bisect_tool.engine import tasks
from bisect_tool.engine.executor import slots
from bisect_tool.engine.tasks import Done, Slot, Task
from bisect_tool.environments.choice import environments_for
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.history.repository import Repository, is_url
from bisect_tool.host import machine
from bisect_tool.host.steps import Steps
from bisect_tool.model import digest


@dataclass(frozen=True)
class Node:
    fingerprint: dict[str, str]
    settings: str
    slots: list[Slot]

    @property
    def kind(self) -> str:
        """Nodes of one kind give the same verdicts and make the same builds."""
        return digest(self.fingerprint, self.settings)


def inspect(setup: Setup, variables: dict[str, str], token: Path, jobs: int) -> Node | None:
    """None if it does not share the run's files. `token` is new in the cache, so a node's own cache lacks it."""
    _adopt(variables)
    shared = [token, setup.out, Path(setup.python.path)]
    if setup.repo and not is_url(setup.repo):
        shared.append(Path(setup.repo))
    if not all(path.exists() for path in shared):
        return None
    node_slots = slots(setup.device, jobs)
    return Node(machine.fingerprint(setup.device, node_slots[0]), build_settings(setup), node_slots)


def perform(setup: Setup, variables: dict[str, str], task: Task) -> Done | Exception:
    """An error of the tool's own is returned, since a raised one would pass for a crash of the worker."""
    _adopt(variables)
    try:
        with ExitStack() as stack:
            repository = None
            if setup.repo:
                repository = stack.enter_context(Repository.open(setup.repo, Cache(setup.cache), update=False))
            return tasks.perform(environments_for(setup, repository, Steps()), task)
    except (InputError, CannotRunError, OSError) as error:
        return error


def _adopt(variables: dict[str, str]) -> None:
    os.environ.pop("OMP_NUM_THREADS", None)  # Ray sets it from a task's share of the node
    os.environ.update(variables)
