"""What runs on a node of a cluster."""

import os
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bisect_tool.cache import Cache
from bisect_tool.engine import parcels, tasks
from bisect_tool.engine.executor import slots
from bisect_tool.engine.parcels import UndeliveredError
from bisect_tool.engine.shipping import Shipment, with_texts, written_in
from bisect_tool.engine.tasks import CheckTask, Done, Slot, Task
from bisect_tool.environments.builds.cached import BuildProvider
from bisect_tool.environments.builds.shared import SharedBuilds
from bisect_tool.environments.builds.store import Store
from bisect_tool.environments.builds.toolchain import build_settings, shared_settings
from bisect_tool.environments.choice import environments_for
from bisect_tool.environments.setup import Setup
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.venvs.own_packages import OwnPackages
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.history.repository import Repository, is_url
from bisect_tool.host import machine
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.host.steps import Steps
from bisect_tool.model import digest
from bisect_tool.redaction import remember

# The prefix of the cache's variables.
# A node that does not see the driver's cache keeps its own location and size limit.
_OF_THE_CACHE = "BISECT_ACC_CACHE"


@dataclass(frozen=True)
class Node:
    fingerprint: dict[str, str]
    settings: str
    slots: list[Slot]
    # The run's setup, with this node's cache and interpreter.
    setup: Setup
    # Whether the node works from copies of the driver's files, which are sent to it.
    is_apart: bool = False
    shared_settings: str | None = None

    @property
    def kind(self) -> str:
        """A digest that is equal for nodes that give the same verdicts and make the same builds."""
        if not self.shared_settings:
            return digest(self.fingerprint, self.settings)
        return digest(self.fingerprint, self.shared_settings)


@dataclass(frozen=True)
class Holdings:
    """The ids of the builds that a node can use."""

    cached: set[str]
    shared: set[str]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Reply:
    """A task's result. The tool's own errors are returned, since a raised one would look like a worker's crash."""

    answer: Done | Exception
    notes: list[str]
    # Files to copy into the run's folder, from a node that does not see that folder.
    files: dict[str, bytes] = field(default_factory=dict)


def inspect(setup: Setup, variables: dict[str, str], token: Path, jobs: int) -> Node | str:
    """Describes this node, or returns why it cannot be used.

    `token` is a new path in the driver's cache, so only a node that shares that cache can see it.
    """
    shared = [token, setup.out]
    if setup.repo and not is_url(setup.repo):
        shared.append(Path(setup.repo))
    is_apart = not all(path.exists() for path in shared)
    try:
        if is_apart and not setup.share:
            raise InputError("it does not see the cache, --out and --repo at the same paths, and there is no --share")
        if is_apart:
            setup = replace(setup, cache=Cache().root, python=_interpreter_like(setup))
        _adopt(variables, is_apart)
        _require_what_is_not_sent(setup, is_apart)
    except InputError as error:
        return f"{socket.gethostname()}: {error}"

    node_slots = slots(setup.device, jobs)
    settings = build_settings(setup)
    node = Node(machine.fingerprint(setup.device, node_slots[0]), settings, node_slots, setup, is_apart)
    if setup.share:
        return replace(node, shared_settings=shared_settings(setup, settings))
    return node


def _interpreter_like(setup: Setup) -> Interpreter:
    wanted = setup.python
    paths = [wanted.path]
    if not setup.python_was_chosen and not setup.own_packages:
        paths.append(sys.executable)
    for path in paths:
        with suppress(InputError):
            found = Interpreter.at(path)
            if (found.version, found.abi) == (wanted.version, wanted.abi):
                return found
    raise InputError(f"it lacks Python {wanted.version} at {wanted.path}")


def _require_what_is_not_sent(setup: Setup, is_apart: bool) -> None:
    if setup.share:
        Store(setup.share).require()
    needed = {"--python": setup.python.path}
    if is_apart:
        needed |= {f"--repo {name}=": path for name, path in setup.other_repos.items() if not is_url(path)}
    if is_apart and setup.torchbench:
        needed["--torchbench"] = str(setup.torchbench)
    for flag, path in needed.items():
        if not os.path.exists(path):
            raise InputError(f"it lacks {path} ({flag})")
    own = setup.own_packages
    if is_apart and own and OwnPackages.of(setup.python, setup.package) != own:
        raise InputError(f"its {setup.python.path} has other packages than this machine's (--own-packages)")


def holdings(node: Node, variables: dict[str, str]) -> Holdings:
    _adopt(variables, node.is_apart)
    setup = node.setup
    notes: list[str] = []
    installer = Installer(Cache(setup.cache), setup.python)
    shared = SharedBuilds(setup, installer, node.settings, Steps(note=notes.append))
    builds = BuildProvider(setup, installer, node.settings, shared)
    return Holdings(builds.in_the_cache(), builds.in_the_store(), notes)


def perform(node: Node, variables: dict[str, str], task: Task) -> Reply:
    _adopt(variables, node.is_apart)
    return _attempt(node.setup, task, may_be_behind=False)


def perform_apart(
    node: Node, variables: dict[str, str], task: Task, shipment: Shipment, delivered: Mapping[str, list[Any]]
) -> Reply:
    """Runs a task from copies of the driver's files.

    `delivered` has Ray's references to the chunks of the parcels that this node has asked for.
    """
    import ray

    _adopt(variables, node.is_apart)
    cache = Cache(node.setup.cache)
    with ExitStack() as stack:
        try:
            shipment.require_fixed_files(socket.gethostname())
            folders = {}
            for name in shipment.parcels:
                chunks = map(ray.get, delivered[name]) if name in delivered else None
                folders[name] = stack.enter_context(parcels.received(cache, name, chunks))
            out = stack.enter_context(cache.scratch())
            setup, task = shipment.unpacked(node.setup, task, folders, out)
        except (UndeliveredError, InputError, CannotRunError, OSError) as error:
            return Reply(error, [])
        reply = _attempt(setup, task, may_be_behind=True)
        return replace(reply, answer=_as_at_home(reply.answer, out, node.setup.out), files=written_in(out, shipment))


def _as_at_home(answer: Done | Exception, out: Path, home: Path) -> Done | Exception:
    """Rewrites the answer's paths from `out` to `home`, the run's folder, where the logs are about to be copied."""

    def change(text: str) -> str:
        return text.replace(str(out), str(home))

    if isinstance(answer, Exception):
        answer.args = with_texts(answer.args, change)
        return answer
    return with_texts(answer, change)


def _attempt(setup: Setup, task: Task, *, may_be_behind: bool) -> Reply:
    remember(setup.repo, setup.other_repos, setup.wheel_sources, setup.requirements, task)
    notes: list[str] = []
    try:
        with _repository(setup, task, may_be_behind) as repository:
            return Reply(tasks.perform(environments_for(setup, repository, Steps(note=notes.append)), task), notes)
    except (InputError, CannotRunError, OSError) as error:
        return Reply(error, notes)


@contextmanager
def _repository(setup: Setup, task: Task, may_be_behind: bool) -> Iterator[Repository | None]:
    """Opens the repository.

    With `may_be_behind`, it fetches if the task's commits are missing. The driver updates only the clone in its own
    cache.
    """
    if not setup.repo:
        yield None
        return
    cache = Cache(setup.cache)
    commits = [task.source.revision.commit, *filter(None, [setup.pins_from])]
    if isinstance(task, CheckTask):
        commits.append(task.revision.commit)
    with Repository.open(setup.repo, cache, update=False) as repository:
        if not may_be_behind or repository.find_all(*commits) == commits:
            yield repository
            return
    with Repository.open(setup.repo, cache) as repository:
        yield repository


def _adopt(variables: dict[str, str], is_apart: bool) -> None:
    os.environ.pop("OMP_NUM_THREADS", None)  # Ray sets it from a task's share of the node
    for name, value in variables.items():
        if not (is_apart and name.startswith(_OF_THE_CACHE)):
            os.environ[name] = value
