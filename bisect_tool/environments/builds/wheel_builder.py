"""Builds a wheel by the project's recipe, with build tools from the commit's date."""

import hashlib
import json
import os
import shutil
from dataclasses import asdict, replace
from fnmatch import fnmatchcase
from pathlib import Path

from bisect_tool.cache import Entry
from bisect_tool.environments.builds.build_tools import BuildTools, Reader, build_steps, reader
from bisect_tool.environments.builds.builder import Builder, sources_in
from bisect_tool.environments.builds.inputs import BuildInputs, inputs_of
from bisect_tool.environments.builds.staleness import Staleness, unused_files
from bisect_tool.environments.setup import Setup, Source
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.venvs.layers import activated
from bisect_tool.files import write_atomically
from bisect_tool.history.repository import Repository
from bisect_tool.history.worktree import Worktree
from bisect_tool.host import machine
from bisect_tool.host.steps import Steps
from bisect_tool.model import BuildRecord, digest
from bisect_tool.recipe.schema import OptionalSubmodules

# ccache's default of 5 GB is too small to keep the objects of several builds of torch.
CCACHE_SIZE = "25G"
CMAKE_FALSE = ("0", "OFF", "NO", "FALSE", "N")
WHEELS = "dist/*.whl"
INPUTS = "inputs.json"
# The wheel is unpacked at once, and compressing torch's libraries would take longer than most incremental builds.
SETUPTOOLS_CONFIG = "[bdist_wheel]\ncompression = stored\n"


class WheelBuilder(Builder):
    def __init__(self, setup: Setup, installer: Installer, repository: Repository, settings: str, steps: Steps) -> None:
        super().__init__(setup, installer.cache, repository, settings)
        assert setup.project.wheel_build is not None
        self._recipe = setup.project.wheel_build
        self._installer = installer
        self._steps = steps

    def script(self, read: Reader) -> str:
        return " && ".join(filter(None, [self.setup.device.before_build, self._packaging(read)]))

    def _packaging(self, read: Reader) -> str:
        return " && ".join(step.command for step in build_steps(self._recipe, self.setup.device, read))

    def build(self, place: Entry, source: Source, tree: str, log: Path) -> BuildRecord:
        machine.require_compiler("building from source")
        self.setup.python.require_headers("building from source")
        return super().build(place, source, tree, log)

    def wheel_in(self, place: Entry) -> Path:
        """Returns the path of the built wheel. Call it only after a successful build."""
        return next(sources_in(place).glob(WHEELS))

    def inputs(self) -> BuildInputs | None:
        entry = self.cache.find("worktrees", self._name)
        if not entry or not (entry.path / INPUTS).exists():
            return None
        inputs = BuildInputs(**json.loads((entry.path / INPUTS).read_text()))
        unused = unused_files(entry.path, self.setup.path_kinds())
        return replace(inputs, shares=inputs.shares | dict.fromkeys(unused, 0.0))

    def _unused_submodules(self) -> list[OptionalSubmodules]:
        variables = {**self._recipe.env, **self.setup.device.build_env, **os.environ}

        def is_on(name: str, default: bool) -> bool:
            return variables[name].upper() not in CMAKE_FALSE if name in variables else default

        rules = self._recipe.optional_submodules
        return [rule for rule in rules if not any(is_on(*variable) for variable in rule.needed_with.items())]

    def _must_be_clean(self, worktree: Worktree, source: Source, tree: str) -> bool:
        """With ccache, a clean build compiles no more than an incremental one."""
        pins = [pattern for fetched in self._recipe.refetched for pattern in fetched.pins]
        changed = [path for path in worktree.paths_unlike(tree) if not any(fnmatchcase(path, pin) for pin in pins)]
        return self._staleness(worktree).could_miss_any(changed)

    def _staleness(self, worktree: Worktree) -> Staleness:
        return Staleness(worktree, self.setup.path_kinds(), records=worktree.folder.parent)

    def _build_checkout(self, place: Entry, worktree: Worktree, source: Source, log: Path) -> str:
        is_clean = not worktree.has_untracked_files()
        staleness = self._staleness(worktree)
        # The files that choose the build's tools count as read too.
        watched = staleness.watch_reads(is_clean=is_clean)
        env = self._prepare(place, worktree, source)
        staleness.renew_the_configuration()
        if rewrite := self.setup.device.before_build:
            if error := self._run(rewrite, worktree, env, log):
                return error
            _keep_times_of_unchanged(worktree, place.path / "rewritten.json")
        if error := self._run(self._packaging(reader(worktree.folder)), worktree, env, log):
            return error
        if not any(worktree.folder.glob(WHEELS)):
            return "the build left no wheel in dist/"
        staleness.record_reads(watched)
        # Reading the records takes seconds, and they change little between commits. Those of rewritten sources name
        # the copies, and not the files that commits change.
        if not rewrite and (is_clean or not (place.path / INPUTS).exists()):
            write_atomically(place.path / INPUTS, json.dumps(asdict(inputs_of(worktree, env))))
        return ""

    def _prepare(self, place: Entry, worktree: Worktree, source: Source) -> dict[str, str]:
        """Prepares the worktree for a build, and returns the build's environment variables."""
        worktree.remove_untracked(self._recipe.staging, self._recipe.kept)
        self._drop_what_moved(worktree, place.path / "pins.json")
        tools = place.path / "tools"
        commit_time = self.repository.time(source.revision.commit)
        BuildTools(self.setup, self._installer, self._steps, tools).prepare(self._recipe, worktree.folder, commit_time)
        return self._variables(place, tools)

    def _variables(self, place: Entry, tools: Path) -> dict[str, str]:
        """Returns the build's environment variables. The user's values override the recipe's and the device's."""
        setuptools_config = place.path / "setuptools.cfg"
        write_atomically(setuptools_config, SETUPTOOLS_CONFIG)
        defaults = {"DIST_EXTRA_CONFIG": str(setuptools_config), **self._recipe.env, **self.setup.device.build_env}
        for name, gigabytes in self.setup.device.gigabytes_per_job.items():
            defaults[name] = str(machine.jobs_that_fit(gigabytes))
        if shutil.which("ccache"):
            defaults |= dict.fromkeys(self._recipe.ccache_env, "ccache")
            defaults |= {"CCACHE_DIR": str(place.path / "ccache"), "CCACHE_MAXSIZE": CCACHE_SIZE}
        env = defaults | activated(tools)
        for name in (*self._recipe.unset_env, "PYTHONPATH"):
            env.pop(name, None)
        # Prefer libraries from the build's requirements, such as MKL, to those installed on the machine.
        prefixes = [str(tools), env.get("CMAKE_PREFIX_PATH")]
        env["CMAKE_PREFIX_PATH"] = os.pathsep.join(filter(None, prefixes))
        if self.setup.own_packages:
            return self.setup.own_packages.on_path(env)
        return env

    def _drop_what_moved(self, worktree: Worktree, record: Path) -> None:
        """Removes what the previous build downloaded for a pin that has since changed. `record` has the old pins."""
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


def _keep_times_of_unchanged(worktree: Worktree, record: Path) -> None:
    """Restores the mtimes of generated files whose content is unchanged, so that they are not recompiled.

    hipify rewrites thousands of sources for every build. Keeping them between builds would be simpler, but CMake would
    then compile the stale ones too.
    """
    before = json.loads(record.read_text()) if record.exists() else {}
    now = {}
    for path in worktree.changed_files():
        name = str(path.relative_to(worktree.folder))
        content = hashlib.sha256(path.read_bytes()).hexdigest()
        if name in before and before[name][0] == content:
            os.utime(path, ns=(before[name][1], before[name][1]))
        now[name] = [content, path.stat().st_mtime_ns]
    write_atomically(record, json.dumps(now))
