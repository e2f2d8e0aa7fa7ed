"""Source builds: incremental, in one persistent worktree."""

import json
import os
import re
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bisect_tool import process
from bisect_tool.binaries.build_tools import BuildTools, Reader, frontend, reader
from bisect_tool.binaries.setup import Setup, Source
from bisect_tool.cache import COSTLY, Entry, flock
from bisect_tool.files import write_atomically
from bisect_tool.history.repository import Repository
from bisect_tool.history.worktree import Worktree
from bisect_tool.host import machine
from bisect_tool.host.installer import Installer
from bisect_tool.host.layers import activated
from bisect_tool.host.steps import Steps
from bisect_tool.model import BuildRecord, digest
from bisect_tool.recipe.schema import WheelBuild


@dataclass
class Memory:
    """What the worktree last went through. `holds` is the base whose build it contains."""

    holds: str | None = None
    used: bool = False
    clean_error: str | None = None


def _first_error(output: str) -> str:
    found = re.search(r"(?im)^.*\berror\b.*$", output)
    return (found[0] if found else process.last_line(output)).strip()[:300]


def build_script(setup: Setup, read: Reader) -> str:
    """The shell command that builds the sources which `read` reads."""
    if setup.project.build or not setup.project.wheel_build:
        return setup.project.build or ""
    return " && ".join(filter(None, [setup.device.before_build, frontend(setup.project.wheel_build, read).command]))


class Builder:
    def __init__(self, setup: Setup, installer: Installer, repository: Repository, settings: str, steps: Steps) -> None:
        self.setup, self.installer, self.repository, self.steps = setup, installer, repository, steps
        self.name = digest(repository.location, settings, socket.gethostname())

    @contextmanager
    def workplace(self, *, shared: bool = False) -> Iterator[Entry]:
        cache = self.installer.cache
        facts = {"label": f"worktree of {self.setup.project.name} for {self.setup.device.name}", "rank": COSTLY}
        with cache.using("worktrees", self.name, lambda _: facts) as entry, flock(entry.path, shared=shared):
            yield entry

    def memory(self) -> Memory:
        entry = self.installer.cache.find("worktrees", self.name)
        remembered = entry.path / "memory.json" if entry else None
        return Memory(**json.loads(remembered.read_text())) if remembered and remembered.exists() else Memory()

    def build(self, place: Entry, source: Source, tree: str, log: Path) -> tuple[BuildRecord, Path | None]:
        """The record, and the wheel if there is one. The caller holds the workplace."""
        began, memory = time.monotonic(), self.memory()
        if self.setup.project.wheel_build and not self.setup.project.build:
            machine.require_compiler("building from source")
        self._remember(place, Memory(None, True, memory.clean_error))
        worktree = Worktree(self.repository, place.path / "src")
        error, attempts = self._attempt(place, worktree, source, tree, log), 1
        # An error that a clean build has given already is not down to stale files.
        if error and memory.used and re.sub(r"\d+", "", error) != memory.clean_error:
            worktree.scrub()
            error, attempts = self._attempt(place, worktree, source, tree, log), 2
        clean_error = re.sub(r"\d+", "", error) if error else memory.clean_error
        self._remember(place, Memory(None if error else source.id, True, clean_error))
        self.installer.cache.remeasure(place)
        seconds = time.monotonic() - began
        record = BuildRecord(source.id, source.revision.commit, not error, attempts, seconds, str(log), error)
        return record, None if error else next(worktree.folder.glob("dist/*.whl"), None)

    def _remember(self, place: Entry, memory: Memory) -> None:
        write_atomically(place.path / "memory.json", json.dumps(vars(memory)))

    def _attempt(self, place: Entry, worktree: Worktree, source: Source, tree: str, log: Path) -> str:
        """The error, if it fails."""
        project, device = self.setup.project, self.setup.device
        worktree.switch(source.revision, tree, self.setup.other_repos)
        if project.build:
            env = self.setup.own_environment()
        else:
            recipe = project.wheel_build
            assert recipe is not None
            worktree.remove_untracked(recipe.staging)
            _drop_what_moved(worktree, recipe, place.path / "pins.json")
            tools = BuildTools(self.setup, self.installer, self.steps, place.path / "tools")
            tools.prepare(recipe, worktree.folder, self.repository.time(source.revision.commit))
            env = self._wheel_environment(place, recipe)
        env |= {"PYTHONDONTWRITEBYTECODE": "1", **self.setup.git_redirects()}
        script = build_script(self.setup, reader(worktree.folder))
        command = process.after(device.build_setup if project.package else None, process.shell(script))
        with log.open("a", encoding="utf-8") as file:
            file.write(f"$ {script}\n")
        done = process.run(command, cwd=worktree.folder, env=env, stdout=log, stderr=log)
        if done.code:
            return _first_error(done.output) or f"exit {done.code}"
        return "" if project.build or any(worktree.folder.glob("dist/*.whl")) else "the build left no wheel in dist/"

    def _wheel_environment(self, place: Entry, recipe: WheelBuild) -> dict[str, str]:
        """The user's own variables win over the recipe's and the device's."""
        tools = place.path / "tools"
        defaults = {**recipe.env, **self.setup.device.build_env}
        if shutil.which("ccache"):
            defaults |= dict.fromkeys(recipe.ccache_env, "ccache")
            defaults |= {"CCACHE_DIR": str(place.path / "ccache"), "CCACHE_MAXSIZE": "25G"}
        env = defaults | activated(tools)
        for name in (*recipe.unset_env, "PYTHONPATH"):
            env.pop(name, None)
        # Libraries among the build's requirements, such as MKL, are found before any on the machine.
        env["CMAKE_PREFIX_PATH"] = os.pathsep.join(filter(None, [str(tools), env.get("CMAKE_PREFIX_PATH")]))
        return self.setup.own_packages.on_path(env) if self.setup.own_packages else env


def _drop_what_moved(worktree: Worktree, recipe: WheelBuild, record: Path) -> None:
    """Remove what an earlier build fetched for a pin that has moved since. `record` holds the pins of that build."""
    before = json.loads(record.read_text()) if record.exists() else {}
    now = {}
    for fetched in recipe.refetched:
        name = " ".join(fetched.pins)
        files = sorted(path for pattern in fetched.pins for path in worktree.folder.glob(pattern))
        now[name] = digest([(path.name, path.read_bytes()) for path in files])
        if now[name] != before.get(name):
            worktree.remove(fetched.paths)
    write_atomically(record, json.dumps(now))
