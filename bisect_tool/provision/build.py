"""Source builds: incremental, in one persistent worktree."""

import json
import os
import re
import shutil
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bisect_tool import process
from bisect_tool.cache import COSTLY, Entry, flock
from bisect_tool.files import write_atomically
from bisect_tool.history.repository import Repository
from bisect_tool.history.worktree import Worktree
from bisect_tool.model import BuildRecord, digest
from bisect_tool.provision import machine
from bisect_tool.provision.installer import Installer
from bisect_tool.provision.setup import Setup, Source
from bisect_tool.recipe.schema import BuildStep, WheelBuild

Reader = Callable[[str], str | None]


@dataclass
class Memory:
    """What the worktree last went through. `holds` is the base whose build it contains."""

    holds: str | None = None
    used: bool = False
    clean_error: str | None = None


def _first_error(output: str) -> str:
    found = re.search(r"(?im)^.*\berror\b.*$", output)
    return (found[0] if found else process.last_line(output)).strip()[:300]


def _reader(folder: Path) -> Reader:
    return lambda name: (folder / name).read_text("utf-8", "replace") if (folder / name).is_file() else None


def _fitting(steps: list[BuildStep], read: Reader) -> list[BuildStep]:
    texts = [read(step.if_file) if step.if_file else "" for step in steps]
    return [
        step
        for step, text in zip(steps, texts, strict=True)
        if text is not None and re.search(step.containing or "", text)
    ]


def _frontend(recipe: WheelBuild, read: Reader) -> BuildStep:
    return next(iter(_fitting(recipe.frontends, read)), recipe.frontends[-1])


def build_script(setup: Setup, read: Reader) -> str:
    """The shell command that builds the sources which `read` reads."""
    if setup.project.build or not setup.project.wheel_build:
        return setup.project.build or ""
    return " && ".join(filter(None, [setup.device.before_build, _frontend(setup.project.wheel_build, read).command]))


class Builder:
    def __init__(self, setup: Setup, installer: Installer, repository: Repository, settings: str) -> None:
        self.setup, self.installer, self.repository = setup, installer, repository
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
        env = {**device.build_env, **os.environ} if not project.build else self.setup.own_environment()
        env |= {"PYTHONDONTWRITEBYTECODE": "1", **self._pinned_repositories()}
        if not project.build:
            assert project.wheel_build is not None
            worktree.remove_untracked(project.wheel_build.staging)
            self._prepare(place, worktree.folder, env)
        script = build_script(self.setup, _reader(worktree.folder))
        command = process.after(device.build_setup if project.package else None, process.shell(script))
        with log.open("a", encoding="utf-8") as file:
            file.write(f"$ {script}\n")
        done = process.run(command, cwd=worktree.folder, env=env, stdout=log, stderr=log)
        if done.code:
            return _first_error(done.output) or f"exit {done.code}"
        return "" if project.build or any(worktree.folder.glob("dist/*.whl")) else "the build left no wheel in dist/"

    def _pinned_repositories(self) -> dict[str, str]:
        """The build fetches pinned repositories by itself; point it at the user's copies."""
        env, count = {}, int(os.environ.get("GIT_CONFIG_COUNT", 0))
        for name, pinned in self.setup.project.pinned.items():
            if name in self.setup.other_repos:
                env[f"GIT_CONFIG_KEY_{count}"] = f"url.{self.setup.other_repos[name]}.insteadOf"
                env[f"GIT_CONFIG_VALUE_{count}"] = pinned.repo
                env["GIT_CONFIG_COUNT"] = str(count := count + 1)
        return env

    def _prepare(self, place: Entry, folder: Path, env: dict[str, str]) -> None:
        """Install the build's requirements and complete its environment."""
        recipe = self.setup.project.wheel_build
        assert recipe is not None
        steps = [*_fitting(recipe.tools, _reader(folder)), _frontend(recipe, _reader(folder))]
        packages = [name for step in steps for name in step.requirements]
        files = [folder / name for name in recipe.requirement_files if (folder / name).exists()]
        tools, wanted = place.path / "tools", digest(packages, [file.read_bytes() for file in files])
        stamp = tools / "installed"
        if not stamp.exists():  # new, or killed while installing
            shutil.rmtree(tools, ignore_errors=True)
            self.installer.new_environment(tools)
        if (packages or files) and (not stamp.exists() or stamp.read_text() != wanted):
            stamp.unlink(missing_ok=True)
            self.installer.install(tools, *packages, *(f"--requirements={file}" for file in files))
        stamp.write_text(wanted)
        for name in (*recipe.unset_env, "PYTHONPATH", "PYTHONHOME"):
            env.pop(name, None)
        defaults = dict(recipe.env)
        if shutil.which("ccache"):
            defaults |= dict.fromkeys(recipe.ccache_env, "ccache")
            defaults |= {"CCACHE_DIR": str(place.path / "ccache"), "CCACHE_MAXSIZE": "25G"}
        env |= defaults | env
        env |= {"VIRTUAL_ENV": str(tools), "PATH": os.pathsep.join([str(tools / "bin"), env.get("PATH", "")])}
