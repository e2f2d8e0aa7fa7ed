"""The settings that determine binaries and environments. They are sent to workers, so they are plain data."""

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
    # None if the search uses no repository.
    repo: str | None = None
    other_repos: dict[str, str] = field(default_factory=dict)
    patches: tuple[Patch, ...] = ()
    wheel_sources: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    runner: Path | None = None
    # True if a case uses the benchmark runner, so a commit that changes only the runner can be the culprit.
    watch_runner: bool = False
    torchbench: Path | None = None
    # The commit whose pin files set the companions' versions, and the cutoff date for resolving packages.
    pins_from: str | None = None
    as_of: str | None = None
    wheels_by_commit: dict[str, Wheel] = field(default_factory=dict)
    variant: str | None = None
    nightlies: NightlyFolder | None = None
    oldest_release: str | None = None
    own_packages: OwnPackages | None = None
    # The --share location: a folder or S3 URL where a team shares builds.
    share: str | None = None
    # The original location of `repo`. Set on a cluster node, where `repo` is a fresh copy for each search.
    repo_copy_of: str | None = None
    # A case runs a test from these folders, so a commit that changes only a file in them can be the culprit.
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
        """Returns the user's variables, for --build. Bytecode is turned off, since it could go stale across commits."""
        folders = [os.environ.get("PATH", ""), os.path.dirname(self.python.path)]
        if self.python_was_chosen:
            folders.reverse()
        return {**os.environ, "PATH": os.pathsep.join(folders), "PYTHONDONTWRITEBYTECODE": "1"}

    def git_redirects(self) -> dict[str, str]:
        """Returns variables that redirect git to the user's clones, for builds and installers that run git."""
        urls = {name: recipe.repo for name, recipe in self.project.pinned.items()}
        urls |= {name: recipe.repo for name, recipe in self.project.companions.items()}
        return redirects({urls[name]: self.other_repos[name] for name in sorted(urls.keys() & self.other_repos.keys())})


@dataclass(frozen=True)
class Source:
    """Tells a provider where to get one set of binaries: from `wheel` if it is set, or by building `revision`."""

    id: str
    origin: Origin
    key: str
    revision: Revision
    wheel: Wheel | None = None

    @property
    def brings_its_runtime(self) -> bool:
        """Whether the binaries bring their own device runtime, which the local toolkit's libraries must not shadow.

        Published wheels do. A wheel from a CI archive needs the toolkit, like a local build.
        """
        return self.wheel is not None and not self.wheel.member
