"""Layers for companions that link against torch, such as torchvision: from a wheel, or else built from the pin."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from bisect_tool.cache import COSTLY, REPLACEABLE
from bisect_tool.environments.builds.shared import SharedBuilds
from bisect_tool.environments.needs import Needs
from bisect_tool.environments.setup import Setup, Source
from bisect_tool.environments.venvs import layers
from bisect_tool.environments.venvs.beside_torch import BesideTorch, CommandError
from bisect_tool.environments.venvs.companions import Companions
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.wheels.companion_wheels import CompanionWheels
from bisect_tool.environments.wheels.published import unpack
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.errors import InputError
from bisect_tool.history.repository import Repository
from bisect_tool.history.worktree import Worktree
from bisect_tool.host.steps import Steps
from bisect_tool.host.trouble import SetUpError, SetUpFailures
from bisect_tool.model import Revision, digest

# Callers append the wheel's output folder. Build isolation is off, since it would hide the torch under test.
_BUILD_WHEEL = ("python", "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--wheel-dir")
_PACK_PYTHON = ("python", "setup.py", "build_py", "bdist_wheel", "--skip-build", "--dist-dir")


class NativeCompanions:
    def __init__(
        self, setup: Setup, installer: Installer, companions: Companions, steps: Steps, shared: SharedBuilds
    ) -> None:
        self.setup, self.installer, self.companions, self.steps = setup, installer, companions, steps
        self._shared = shared
        self.wheels = CompanionWheels(setup, installer)
        self._failures = SetUpFailures()

    def names(self, needs: Needs) -> list[str]:
        chosen = needs.held_names
        return [name for name in needs.companions if self.setup.project.companions[name].native and name not in chosen]

    def pin(self, name: str, needs: Needs) -> str | None:
        return self.companions.pin(self.setup.project.companions[name], needs.pins_from)

    @contextmanager
    def layers(self, needs: Needs, source: Source, below: list[Path]) -> Iterator[list[Path]]:
        """Yields the companions' layers, skipping any with no wheel and no pin. `below[0]` is torch's layer."""
        with ExitStack() as stack:
            found = []
            for name in self.names(needs):
                if layer := self._layer(stack, name, needs, source, below):
                    found.append(layer)
            yield found

    def _layer(self, stack: ExitStack, name: str, needs: Needs, source: Source, below: list[Path]) -> Path | None:
        wheel = self.wheels.for_torch(name, source.wheel)
        pin = self.pin(name, needs)
        if wheel:
            try:
                return stack.enter_context(self._from_wheel(wheel))
            except SetUpError:
                if not pin:
                    raise
        if not pin:
            return None
        return stack.enter_context(self.built(name, pin, source, below))

    @contextmanager
    def _from_wheel(self, wheel: Wheel) -> Iterator[Path]:
        def make(folder: Path) -> dict[str, Any]:
            with self._failures.remembering(wheel.id), self.steps.doing(f"fetching {wheel.filename}"):
                environment = self.installer.new_environment(folder / "env")
                unpack(wheel, environment, self.installer)
            return {"label": wheel.filename, "rank": REPLACEABLE}

        with layers.cached(self.installer.cache, "companions", digest(wheel.id, self.setup.python.abi), make) as layer:
            yield layer

    @contextmanager
    def built(
        self,
        name: str,
        sha: str,
        source: Source,
        below: list[Path],
        *,
        tree: str | None = None,
        on_build: Callable[[], None] = lambda: None,
    ) -> Iterator[Path]:
        """Yields a layer with the companion built from source. Pass `tree` to build an edited tree of `sha`."""
        tree = tree or sha
        torch_layer = below[0]
        entry_name = digest(name, tree, torch_layer)
        title = f"build of {name} {sha[:12]}"
        companion = self.setup.project.companions[name]
        shared_id = digest(tree, source.id, companion.build_env, companion.build_requirements)

        def make(folder: Path) -> dict[str, Any]:
            if not self._shared.fetch(name, shared_id, title, folder):
                build(folder)
                on_build()
                self._shared.put(name, shared_id, title, folder)
            return {"label": title, "rank": COSTLY}

        def build(folder: Path) -> None:
            with (
                self._failures.remembering(entry_name),
                self.steps.doing(f"building {name} {sha[:12]}"),
                self.installer.cache.scratch() as scratch,
            ):
                beside = BesideTorch(self.setup, self.installer, source)
                wheel = self._build(name, sha, tree, beside, below, scratch)
                environment = self.installer.new_environment(folder / "env")
                self.installer.unpack(environment, wheel)

        with layers.cached(self.installer.cache, "companions", entry_name, make) as layer:
            yield layer

    def _build(self, name: str, sha: str, tree: str, beside: BesideTorch, below: list[Path], scratch: Path) -> Path:
        companion = self.setup.project.companions[name]
        location = self.companions.location(name, companion)
        sources = scratch / "src"
        dist = scratch / "dist"
        with Repository.open(location, self.installer.cache, hint=f"--repo {name}=PATH") as repository:
            commit = repository.find(sha)
            if not commit:
                raise InputError(f"{location} lacks {sha}, PyTorch's pin of {name}; fetch it there")
            Worktree(repository, sources).switch(Revision(commit), tree, {})
            environment = beside.environment(scratch / "env", below)
            self.installer.install(environment, "pip", "wheel", *companion.build_requirements)
            try:
                beside.run(f"building {name}", [*_BUILD_WHEEL, dist, "."], environment, sources, companion.build_env)
            except CommandError as error:
                if not companion.python_only_if or not re.search(companion.python_only_if, error.output):
                    raise
                with self.steps.doing(f"packing {name} without its extension, which cannot be configured here"):
                    beside.run(f"packing {name}", [*_PACK_PYTHON, dist], environment, sources, companion.build_env)
        return next(dist.glob("*.whl"))
