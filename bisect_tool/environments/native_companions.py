"""Companions that link against torch, such as torchvision, as layers: from a wheel, or else built from their pin."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from bisect_tool.binaries.setup import Setup, Source
from bisect_tool.binaries.wheels import unpack
from bisect_tool.binaries.wheel_index import Wheel
from bisect_tool.cache import COSTLY, REPLACEABLE
from bisect_tool.environments.beside_torch import BesideTorch, CommandError
from bisect_tool.environments.companion_wheels import CompanionWheels
from bisect_tool.environments.companions import Companions
from bisect_tool.environments.needs import Needs
from bisect_tool.errors import InputError
from bisect_tool.history.repository import Repository
from bisect_tool.history.worktree import Worktree
from bisect_tool.host.installer import Installer
from bisect_tool.host.steps import Steps
from bisect_tool.host.trouble import SetUpError, SetUpFailures
from bisect_tool.model import Revision, digest

_BUILD_WHEEL = ("python", "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--wheel-dir")
_PACK_PYTHON = ("python", "setup.py", "build_py", "bdist_wheel", "--skip-build", "--dist-dir")


class NativeCompanions:
    def __init__(self, setup: Setup, installer: Installer, companions: Companions, steps: Steps) -> None:
        self.setup, self.installer, self.companions, self.steps = setup, installer, companions, steps
        self.wheels = CompanionWheels(setup, installer)
        self._failures = SetUpFailures()

    def names(self, needs: Needs) -> list[str]:
        return [name for name in needs.companions if self.setup.project.companions[name].native]

    def pin(self, name: str, needs: Needs) -> str | None:
        return self.companions.pin(self.setup.project.companions[name], needs.pins_from)

    @contextmanager
    def layers(self, needs: Needs, source: Source, below: list[Path]) -> Iterator[list[Path]]:
        """`below` starts with torch's layer. A companion with neither a wheel nor a pin is left out."""
        with ExitStack() as stack:
            found = [self._layer(stack, name, needs, source, below) for name in self.names(needs)]
            yield [layer for layer in found if layer]

    def _layer(self, stack: ExitStack, name: str, needs: Needs, source: Source, below: list[Path]) -> Path | None:
        wheel, pin = self.wheels.for_torch(name, source.wheel), self.pin(name, needs)
        if wheel:
            try:
                return stack.enter_context(self._from_wheel(wheel))
            except SetUpError:
                if not pin:
                    raise
        return stack.enter_context(self._built(name, pin, source, below)) if pin else None

    @contextmanager
    def _from_wheel(self, wheel: Wheel) -> Iterator[Path]:
        def make(folder: Path) -> dict[str, Any]:
            with self._failures.remembering(wheel.id), self.steps.doing(f"fetching {wheel.filename}"):
                unpack(wheel, self.installer.new_environment(folder / "env"), self.installer)
            return {"label": wheel.filename, "rank": REPLACEABLE}

        with self.installer.cache.using("companions", digest(wheel.id, self.setup.python.abi), make) as entry:
            yield entry.path / "env"

    @contextmanager
    def _built(self, name: str, sha: str, source: Source, below: list[Path]) -> Iterator[Path]:
        entry_name = digest(name, sha, below[0])

        def make(folder: Path) -> dict[str, Any]:
            with (
                self._failures.remembering(entry_name),
                self.steps.doing(f"building {name} {sha[:12]}"),
                self.installer.cache.scratch() as scratch,
            ):
                wheel = self._build(name, sha, BesideTorch(self.setup, self.installer, source), below, scratch)
                self.installer.unpack(self.installer.new_environment(folder / "env"), wheel)
            return {"label": f"build of {name} {sha[:12]}", "rank": COSTLY}

        with self.installer.cache.using("companions", entry_name, make) as entry:
            yield entry.path / "env"

    def _build(self, name: str, sha: str, beside: BesideTorch, below: list[Path], scratch: Path) -> Path:
        companion = self.setup.project.companions[name]
        location = self.companions.location(name, companion)
        with Repository.open(location, self.installer.cache, hint=f"--repo {name}=PATH") as repository:
            commit = repository.find(sha)
            if not commit:
                raise InputError(f"{location} lacks {sha}, PyTorch's pin of {name}; fetch it there")
            Worktree(repository, scratch / "src").switch(Revision(commit), commit, {})
            environment = beside.environment(scratch / "env", below)
            self.installer.install(environment, "pip", "wheel", *companion.build_requirements)
            where = environment, scratch / "src", companion.build_env
            try:
                beside.run(f"building {name}", [*_BUILD_WHEEL, scratch / "dist", "."], *where)
            except CommandError as error:
                if not companion.python_only_if or not re.search(companion.python_only_if, error.output):
                    raise
                with self.steps.doing(f"packing {name} without its extension, which cannot be configured here"):
                    beside.run(f"packing {name}", [*_PACK_PYTHON, scratch / "dist"], *where)
        return next(scratch.glob("dist/*.whl"))
