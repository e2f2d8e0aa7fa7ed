"""Source builds: incremental, in one persistent worktree."""

import json
import re
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from bisect_tool import process
from bisect_tool.cache import COSTLY, Cache, Entry, flock
from bisect_tool.environments.builds.build_tools import Reader
from bisect_tool.environments.builds.inputs import BuildInputs
from bisect_tool.environments.setup import Setup, Source
from bisect_tool.errors import CannotRunError
from bisect_tool.files import write_atomically
from bisect_tool.history.repository import Repository
from bisect_tool.history.submodules import SubmoduleError
from bisect_tool.history.worktree import Worktree
from bisect_tool.model import BuildRecord, digest
from bisect_tool.model.binaries import is_own_key
from bisect_tool.recipe.schema import OptionalSubmodules
from bisect_tool.redaction import redacted

# A compiler's error line can hold a whole template instantiation, so it is truncated. The log has all of it.
LONGEST_ERROR = 300


class NotBuiltError(CannotRunError):
    """A build was evicted, or replaced in its worktree, between being made and being used."""


class NotFetchedError(NotBuiltError):
    """A build could not be downloaded from the --share store. The download is not retried."""


@dataclass(frozen=True)
class Memory:
    """The state that the last build left the worktree in."""

    # The id of the build that the worktree contains.
    holds: str | None = None
    used: bool = False
    # The error of the last clean build that failed, with its numbers removed.
    clean_error: str | None = None


class Builder(ABC):
    def __init__(self, setup: Setup, cache: Cache, repository: Repository, settings: str) -> None:
        self.setup = setup
        self.cache = cache
        self.repository = repository
        # The nodes of a cluster may share the cache, and each needs a worktree of its own.
        self._name = digest(setup.repo_copy_of or repository.location, settings, socket.gethostname())

    @abstractmethod
    def script(self, read: Reader) -> str:
        """Returns the shell command that builds the sources. `read` gives access to their files."""

    @abstractmethod
    def _build_checkout(self, place: Entry, worktree: Worktree, source: Source, log: Path) -> str:
        """Builds the checked-out sources. Returns the error, or "" on success."""

    def inputs(self) -> BuildInputs | None:
        """Returns what a build in this worktree compiles, if one has left records of that."""
        return None

    def _unused_submodules(self) -> list[OptionalSubmodules]:
        return []

    @abstractmethod
    def _must_be_clean(self, worktree: Worktree, source: Source, tree: str) -> bool:
        """Returns whether a build of `tree` cannot rely on what the last build left in the worktree."""

    @contextmanager
    def workplace(self, *, shared: bool = False) -> Iterator[Entry]:
        """Locks and yields the cache entry that holds the worktree."""
        facts = {"label": f"worktree of {self.setup.project.name} for {self.setup.device.name}", "rank": COSTLY}
        with self.cache.using("worktrees", self._name, lambda _: facts) as entry, flock(entry.path, shared=shared):
            yield entry

    def memory(self) -> Memory:
        entry = self.cache.find("worktrees", self._name)
        if not entry or not (entry.path / "memory.json").exists():
            return Memory()
        return Memory(**json.loads((entry.path / "memory.json").read_text()))

    def build(self, place: Entry, source: Source, tree: str, log: Path) -> BuildRecord:
        """Builds `tree` in the worktree. The caller must hold the lock from `workplace`."""
        began = time.monotonic()
        before = self.memory()
        # Forget the previous build first, so that an interrupted build is not mistaken for it.
        _remember(place, Memory(holds=None, used=True, clean_error=before.clean_error))

        worktree = Worktree(self.repository, sources_in(place))
        is_clean = not before.used
        if before.used and self._must_be_clean(worktree, source, tree):
            worktree.scrub()
            is_clean = True
        error = self._attempt(place, worktree, source, tree, log)
        attempts = 1
        # Stale files may be the cause, so retry from a clean tree, unless a clean build already gave this error.
        if error and not is_clean and _without_numbers(error) != before.clean_error:
            worktree.scrub()
            error = self._attempt(place, worktree, source, tree, log)
            attempts = 2

        if error:
            _remember(place, Memory(holds=None, used=True, clean_error=_without_numbers(error)))
        else:
            _remember(place, Memory(holds=source.id, used=True, clean_error=before.clean_error))
        self.cache.remeasure(place)
        seconds = time.monotonic() - began
        return BuildRecord(source.id, source.revision.commit, not error, attempts, seconds, str(log), error)

    def _attempt(self, place: Entry, worktree: Worktree, source: Source, tree: str, log: Path) -> str:
        """Checks out `tree` and builds it. Returns the error, or "" on success."""
        left_out = worktree.switch(source.revision, tree, self.setup.other_repos, self._unused_submodules())
        error = self._build_checkout(place, worktree, source, log)
        if not error or not left_out:
            return error
        # This commit may need a submodule that the recipe lists as unused, so retry with all of them.
        _append(log, f"The build failed, so it is tried again with {', '.join(left_out)}.")
        try:
            worktree.switch(source.revision, tree, self.setup.other_repos)
        except SubmoduleError as trouble:
            _append(log, str(trouble))
            return error
        return self._build_checkout(place, worktree, source, log)

    def _run(self, script: str, worktree: Worktree, env: dict[str, str], log: Path) -> str:
        """Runs a build script in the worktree. Returns the error, or "" on success."""
        env = env | {"PYTHONDONTWRITEBYTECODE": "1", **self.setup.git_redirects()}
        command = process.shell(script)
        # The device's `build_setup` prepares the toolkit for torch. Other projects run only the user's command.
        if self.setup.project.package:
            command = process.after(self.setup.device.build_setup, command)
        _append(log, f"$ {script}")
        done = process.run(command, cwd=worktree.folder, env=env, stdout=log, stderr=log)
        if done.code:
            return _first_error(done.output) or f"exit {done.code}"
        return ""


class CommandBuilder(Builder):
    """Runs the user's --build command in the user's own environment. Its outputs stay in the worktree."""

    def script(self, read: Reader) -> str:
        return self.setup.project.build or ""

    def _build_checkout(self, place: Entry, worktree: Worktree, source: Source, log: Path) -> str:
        return self._run(self.setup.project.build or "", worktree, self.setup.own_environment(), log)

    def _must_be_clean(self, worktree: Worktree, source: Source, tree: str) -> bool:
        """A commit's own build starts clean, since the user's command may not rebuild everything that is stale."""
        return is_own_key(source.key)


def sources_in(place: Entry) -> Path:
    return place.path / "src"


def _append(log: Path, line: str) -> None:
    with log.open("a", encoding="utf-8") as file:
        file.write(f"{redacted(line)}\n")


def _remember(place: Entry, memory: Memory) -> None:
    write_atomically(place.path / "memory.json", json.dumps(asdict(memory)))


def _without_numbers(error: str) -> str:
    """Strips numbers, so that an error still compares equal after its line number changes."""
    return re.sub(r"\d+", "", error)


def _first_error(output: str) -> str:
    found = re.search(r"(?im)^.*\berror\b.*$", output)
    line = found[0] if found else process.last_line(output)
    return line.strip()[:LONGEST_ERROR]
