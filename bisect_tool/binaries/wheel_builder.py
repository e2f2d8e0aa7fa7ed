"""Building a wheel by the project's recipe, with the tools of its commit's date."""

import json
import os
import shutil
from pathlib import Path

from bisect_tool.binaries.build_tools import BuildTools, Reader, frontend
from bisect_tool.binaries.builder import Builder, sources_in
from bisect_tool.binaries.setup import Setup, Source
from bisect_tool.cache import Entry
from bisect_tool.files import write_atomically
from bisect_tool.history.repository import Repository
from bisect_tool.history.worktree import Worktree
from bisect_tool.host import machine
from bisect_tool.host.installer import Installer
from bisect_tool.host.layers import activated
from bisect_tool.host.steps import Steps
from bisect_tool.model import BuildRecord, digest

# ccache's default of 5 GB is too small to keep the objects of several builds of torch.
CCACHE_SIZE = "25G"
WHEELS = "dist/*.whl"
CMAKE_FILES = ("CMakeLists.txt", ".cmake", ".cmake.in")
CMAKE_CACHES = ("build/CMakeCache.txt", "build/*/CMakeCache.txt")


class WheelBuilder(Builder):
    def __init__(self, setup: Setup, installer: Installer, repository: Repository, settings: str, steps: Steps) -> None:
        super().__init__(setup, installer.cache, repository, settings)
        assert setup.project.wheel_build is not None
        self._recipe = setup.project.wheel_build
        self._installer = installer
        self._steps = steps

    def script(self, read: Reader) -> str:
        commands = [self.setup.device.before_build, frontend(self._recipe, read).command]
        return " && ".join(filter(None, commands))

    def build(self, place: Entry, source: Source, tree: str, log: Path) -> BuildRecord:
        machine.require_compiler("building from source")
        return super().build(place, source, tree, log)

    def wheel_in(self, place: Entry) -> Path:
        """After a build that succeeded."""
        return next(sources_in(place).glob(WHEELS))

    def _missing_output(self, worktree: Worktree) -> str:
        if any(worktree.folder.glob(WHEELS)):
            return ""
        return "the build left no wheel in dist/"

    def _prepare(self, place: Entry, worktree: Worktree, source: Source) -> dict[str, str]:
        worktree.remove_untracked(self._recipe.staging)
        self._drop_what_moved(worktree, place.path / "pins.json")
        _configure_afresh_if_changed(worktree, place.path / "configuration.txt")
        tools = place.path / "tools"
        commit_time = self.repository.time(source.revision.commit)
        BuildTools(self.setup, self._installer, self._steps, tools).prepare(self._recipe, worktree.folder, commit_time)
        return self._variables(place, tools)

    def _variables(self, place: Entry, tools: Path) -> dict[str, str]:
        """The user's own win over the recipe's and the device's."""
        defaults = {**self._recipe.env, **self.setup.device.build_env}
        if shutil.which("ccache"):
            defaults |= dict.fromkeys(self._recipe.ccache_env, "ccache")
            defaults |= {"CCACHE_DIR": str(place.path / "ccache"), "CCACHE_MAXSIZE": CCACHE_SIZE}
        env = defaults | activated(tools)
        for name in (*self._recipe.unset_env, "PYTHONPATH"):
            env.pop(name, None)
        # Libraries among the build's requirements, such as MKL, are found before any on the machine.
        prefixes = [str(tools), env.get("CMAKE_PREFIX_PATH")]
        env["CMAKE_PREFIX_PATH"] = os.pathsep.join(filter(None, prefixes))
        if self.setup.own_packages:
            return self.setup.own_packages.on_path(env)
        return env

    def _drop_what_moved(self, worktree: Worktree, record: Path) -> None:
        """Remove what an earlier build fetched for a pin that has moved since. `record` holds that build's pins."""
        before = {}
        if record.exists():
            before = json.loads(record.read_text())
        now = {}
        for fetched in self._recipe.refetched:
            name = " ".join(fetched.pins)
            files = sorted(path for pattern in fetched.pins for path in worktree.folder.glob(pattern))
            now[name] = digest([(path.name, path.read_bytes()) for path in files])
            if now[name] != before.get(name):
                worktree.remove(fetched.paths)
        write_atomically(record, json.dumps(now))


def _configure_afresh_if_changed(worktree: Worktree, record: Path) -> None:
    """CMake keeps an option's value when its default changes. Objects whose commands stay the same are not rebuilt."""
    rows = worktree.git("ls-files", "--stage", "--recurse-submodules").splitlines()
    now = digest([row for row in rows if row.endswith(CMAKE_FILES)])
    if not record.exists() or record.read_text() != now:
        worktree.remove(CMAKE_CACHES)
    write_atomically(record, now)
