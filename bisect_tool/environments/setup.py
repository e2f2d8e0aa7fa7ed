"""Everything that decides what binaries and environments hold. It travels to workers, so it is plain data."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from bisect_tool.environments.venvs.own_packages import OwnPackages
from bisect_tool.environments.wheels.nightlies import NightlyFolder
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.history.changes import PathKinds
from bisect_tool.history.git import redirects
from bisect_tool.history.trees import Patch
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.model import Revision
from bisect_tool.model.binaries import Origin
from bisect_tool.recipe import Device, Project


@dataclass(frozen=True)
class Setup:
    project: Project
    device: Device
    python: Interpreter
    cache: Path
    out: Path
    python_was_chosen: bool = False
    # None where the search uses no sources.
    repo: str | None = None
    other_repos: dict[str, str] = field(default_factory=dict)
    patches: tuple[Patch, ...] = ()
    wheel_sources: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    runner: Path | None = None
    # A case uses the benchmark runner, so a commit that changes only that can be guilty.
    watch_runner: bool = False
    torchbench: Path | None = None
    # The commit whose pins the companions are held at, and the date as of which packages are resolved.
    pins_from: str | None = None
    as_of: str | None = None
    wheels_by_commit: dict[str, Wheel] = field(default_factory=dict)
    variant: str | None = None
    nightlies: NightlyFolder | None = None
    oldest_release: str | None = None
    own_packages: OwnPackages | None = None
    # The URL of a team's store of builds.
    share: str | None = None
    # On a cluster's node, where `repo` is a copy that each search brings anew: the original's location.
    repo_copy_of: str | None = None
    # A case runs a test from one of these, so a commit that changes only that can be guilty.
    test_folders: tuple[str, ...] = ()

    @property
    def package(self) -> str:
        return self.project.package or self.project.name

    def path_kinds(self) -> PathKinds:
        watched = list(self.test_folders)
        if self.watch_runner and self.project.runner and not self.runner:
            watched.append(self.project.runner)
        never_compiled = self.project.paths_on(self.device.name).never_compiled
        return PathKinds(self.project.paths, self.device.native_paths, watched, never_compiled)

    def own_environment(self) -> dict[str, str]:
        """For --build: the user's own, with no bytecode that could outlive a commit."""
        folders = [os.environ.get("PATH", ""), os.path.dirname(self.python.path)]
        if self.python_was_chosen:
            folders.reverse()
        return {**os.environ, "PATH": os.pathsep.join(folders), "PYTHONDONTWRITEBYTECODE": "1"}

    def git_redirects(self) -> dict[str, str]:
        """Variables that send git to the user's clones, for builds and installers that fetch by themselves."""
        urls = {name: recipe.repo for name, recipe in self.project.pinned.items()}
        urls |= {name: recipe.repo for name, recipe in self.project.companions.items()}
        return redirects({urls[name]: self.other_repos[name] for name in sorted(urls.keys() & self.other_repos.keys())})


@dataclass(frozen=True)
class Source:
    """What a provider needs in order to give some binaries: a wheel, or else the revision to build."""

    id: str
    origin: Origin
    key: str
    revision: Revision
    wheel: Wheel | None = None

    @property
    def brings_its_runtime(self) -> bool:
        """A published wheel does, and the toolkit's would shadow it. One out of CI's archives is as a build."""
        return self.wheel is not None and not self.wheel.member
