"""Everything that decides what an environment holds. It travels to workers, so it is plain data."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from bisect_tool.binaries.nightlies import NightlyFolder
from bisect_tool.binaries.wheel_index import Wheel
from bisect_tool.history.changes import PathKinds
from bisect_tool.history.trees import Patch
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.host.own_packages import OwnPackages
from bisect_tool.model import Revision
from bisect_tool.recipe import Device, Project


@dataclass(frozen=True)
class Setup:
    project: Project
    device: Device
    python: Interpreter
    cache: Path
    out: Path
    python_was_chosen: bool = False
    repo: str | None = None
    other_repos: dict[str, str] = field(default_factory=dict)
    patches: tuple[Patch, ...] = ()
    wheel_sources: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    runner: Path | None = None
    watch_runner: bool = False
    torchbench: Path | None = None
    pins_from: str | None = None
    as_of: str | None = None
    wheels_by_commit: dict[str, Wheel] = field(default_factory=dict)
    variant: str | None = None
    nightlies: NightlyFolder | None = None
    oldest_release: str | None = None
    own_packages: OwnPackages | None = None

    def path_kinds(self) -> PathKinds:
        runner = self.project.runner if self.watch_runner and not self.runner else None
        return PathKinds(self.project.paths, self.device.native_paths, runner)

    def own_environment(self) -> dict[str, str]:
        """For --build: the user's own, with no bytecode that could outlive a commit."""
        folders = [os.path.dirname(self.python.path), os.environ.get("PATH", "")]
        path = os.pathsep.join(folders if self.python_was_chosen else reversed(folders))
        return {**os.environ, "PATH": path, "PYTHONDONTWRITEBYTECODE": "1"}

    def git_redirects(self) -> dict[str, str]:
        """Variables that send git to the user's clones, for builds and installers that fetch by themselves."""
        urls = {name: recipe.repo for name, recipe in self.project.pinned.items()}
        urls |= {name: recipe.repo for name, recipe in self.project.companions.items()}
        env, count = {}, int(os.environ.get("GIT_CONFIG_COUNT", 0))
        for name in sorted(urls.keys() & self.other_repos.keys()):
            env[f"GIT_CONFIG_KEY_{count}"] = f"url.{self.other_repos[name]}.insteadOf"
            env[f"GIT_CONFIG_VALUE_{count}"] = urls[name]
            count += 1
            env["GIT_CONFIG_COUNT"] = str(count)
        return env

    @property
    def package(self) -> str:
        return self.project.package or self.project.name


@dataclass(frozen=True)
class Source:
    """Where a base's binaries come from: a wheel, or else a build of `revision`."""

    id: str
    key: str
    revision: Revision
    wheel: Wheel | None = None
