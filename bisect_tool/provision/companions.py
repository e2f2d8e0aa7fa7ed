"""What a model needs beside torch: libraries at PyTorch's pins, native companions, and TorchBench's own set-up."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.version import Version

from bisect_tool import process
from bisect_tool.cache import COSTLY, REPLACEABLE, flock
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.history.repository import Repository, is_url
from bisect_tool.history.worktree import Worktree
from bisect_tool.model import Revision, digest
from bisect_tool.provision import layers
from bisect_tool.provision.binaries import Binaries, fetched
from bisect_tool.provision.dependencies import Dependencies, name_of
from bisect_tool.provision.installer import Installer
from bisect_tool.provision.setup import Needs, Setup, Source
from bisect_tool.provision.wheel_facts import read_facts
from bisect_tool.provision.wheel_index import Wheel, fitting, list_from_any
from bisect_tool.recipe import Companion

MOST_WHEELS_TRIED = 12


def activated(environment: Path) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "PYTHONPYCACHEPREFIX")}
    return env | {"VIRTUAL_ENV": str(environment), "PATH": f"{environment / 'bin'}{os.pathsep}{env.get('PATH', '')}"}


class Companions:
    def __init__(self, setup: Setup, dependencies: Dependencies, repository: Repository | None) -> None:
        self.setup, self.dependencies, self.repository = setup, dependencies, repository
        self.installer: Installer = dependencies.installer
        self._wheels: dict[tuple[str, str], Wheel | None] = {}

    def pin(self, companion: Companion, commit: str | None = None) -> str | None:
        commit = commit or self.setup.pins_from
        return self.repository.read(commit, *companion.pins) if self.repository and commit else None

    def _from_git(self, name: str, companion: Companion, sha: str) -> str:
        location = self.setup.other_repos.get(name, companion.repo)
        return f"{name} @ git+{location if is_url(location) else Path(location).as_uri()}@{sha}"

    def requirements(self, needs: Needs) -> list[str]:
        """For the pure-Python companions, which stay at one commit's pins for the whole search."""
        wanted = []
        for name in needs.companions:
            companion = self.setup.project.companions[name]
            if not companion.native and name in map(name_of, self.setup.requirements):
                continue  # --with overrides the pin
            pin = None if companion.native else self.pin(companion, needs.pins_from)
            if pin and re.fullmatch(r"[\w.]+", pin):
                wanted.append(self._from_git(name, companion, pin))
            elif not companion.native:
                wanted += [row for row in (pin or name).splitlines() if row.strip() and not row.startswith("#")]
            wanted += companion.requirements
        return wanted

    def triton(self, source: Source) -> list[str]:
        """A build names no Triton, so it gets what a wheel with the same pin requires, or else the pin's source."""
        recipe = self.setup.device.triton
        pin = self.pin(recipe, source.revision.commit) if recipe and not source.wheel else None
        if not recipe or not pin:
            return []
        for commit, wheel in self.setup.wheels_by_commit.items():
            if self.pin(recipe, commit) == pin:
                requires = read_facts(wheel, self.setup.package, self.installer.cache).requires
                return [row for row in requires if "triton" in name_of(row)]
        return [self._from_git("triton", recipe, pin)]

    def _matching_wheel(self, name: str, torch: Wheel) -> Wheel | None:
        """One whose Requires-Dist names this torch, and of its variant: they share C++ symbols."""
        if (name, torch.id) not in self._wheels:
            sources = [*self.setup.wheel_sources, *([] if torch.version.local else self.installer.sources())]
            wheels = fitting(list_from_any(sources, name), self.setup.python)
            wheels = [w for w in wheels if w.day == torch.day and w.version.local in (torch.version.local, None)]
            wheels = [w for w in wheels if w.version.local == torch.version.local or not w.is_remote]
            now = torch.uploaded or datetime.now(timezone.utc)
            wheels.sort(key=lambda wheel: wheel.version, reverse=True)
            wheels.sort(key=lambda wheel: abs((wheel.uploaded or now) - now))
            tried = wheels[:MOST_WHEELS_TRIED] if torch.uploaded else wheels
            self._wheels[name, torch.id] = next((w for w in tried if self._names(w, name, torch.version)), None)
        return self._wheels[name, torch.id]

    def _names(self, wheel: Wheel, name: str, torch: Version) -> bool:
        requires = map(Requirement, read_facts(wheel, name, self.installer.cache).requires)
        specifiers = [requirement.specifier for requirement in requires if requirement.name == self.setup.package]
        return any(len(specifier) and specifier.contains(torch, prereleases=True) for specifier in specifiers)

    @contextmanager
    def native_layers(self, needs: Needs, source: Source, base: Binaries, packages: Path) -> Iterator[list[Path]]:
        """Redone only when torch's binaries change. One with neither a wheel nor a pin is left out."""
        with ExitStack() as stack:
            found: list[Path] = []
            for name in needs.companions:
                companion = self.setup.project.companions[name]
                wheel = self._matching_wheel(name, source.wheel) if companion.native and source.wheel else None
                pin = self.pin(companion, needs.pins_from) if companion.native else None
                if wheel:
                    found.append(stack.enter_context(self._from_wheel(wheel)))
                elif pin:
                    found.append(stack.enter_context(self._built(name, companion, pin, [base.layer, packages])))
            yield found

    @contextmanager
    def _from_wheel(self, wheel: Wheel) -> Iterator[Path]:
        def make(folder: Path) -> dict[str, Any]:
            with fetched(wheel, self.installer.cache) as file:
                self.installer.unpack(self.installer.new_environment(folder / "env"), file)
            return {"label": wheel.filename, "rank": REPLACEABLE}

        with self.installer.cache.using("companions", digest(wheel.id, self.setup.python.abi), make) as entry:
            yield entry.path / "env"

    def _run_beside_torch(self, what: str, environment: Path, command: Sequence[str | Path], cwd: Path) -> None:
        log = self.setup.out / "logs" / f"setup-{digest(what)}.log"
        log.parent.mkdir(exist_ok=True)
        present = layers.versions(environment)
        pins = {name_of(pin): pin for pin in self.dependencies.held()} | {n: f"{n}=={v}" for n, v in present.items()}
        (environment / "constraints.txt").write_text("\n".join(pins.values()), "utf-8")
        # pip would reuse a native wheel that it built against another torch.
        env = {"PIP_CONSTRAINT": str(environment / "constraints.txt"), "PIP_NO_CACHE_DIR": "1"}
        full = process.after(self.setup.device.build_setup, command)
        done = process.run(full, cwd=cwd, env=activated(environment) | env, stdout=log, stderr=log)
        if done.code:
            raise CannotRunError(f"{what} failed: {process.last_line(done.output)} (see {log})")

    def _clone(self, folder: Path, stack: Sequence[Path]) -> Path:
        environment = self.installer.new_environment(folder)
        for layer in stack:
            layers.merge(layer, environment, symbolic=False)
        return environment

    @contextmanager
    def _built(self, name: str, companion: Companion, sha: str, stack: list[Path]) -> Iterator[Path]:
        def make(folder: Path) -> dict[str, Any]:
            cache = self.installer.cache
            location = self.setup.other_repos.get(name, companion.repo)
            with cache.scratch() as scratch, Repository.open(location, cache) as repository:
                commit = repository.find(sha)
                if not commit:
                    raise InputError(f"{location} lacks {sha}, PyTorch's pin of {name}; fetch it there")
                Worktree(repository, scratch / "src").switch(Revision(commit), commit, {})
                environment = self._clone(scratch / "env", stack)
                self.installer.install(environment, "pip", "wheel")
                command = ["python", "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", "../dist", "."]
                self._run_beside_torch(f"building {name}", environment, command, scratch / "src")
                self.installer.unpack(self.installer.new_environment(folder / "env"), next(scratch.glob("dist/*.whl")))
            return {"label": f"build of {name} {sha[:12]}", "rank": COSTLY}

        with self.installer.cache.using("companions", digest(name, sha, stack[0]), make) as entry:
            yield entry.path / "env"

    @contextmanager
    def checkout(self, needs: Needs) -> Iterator[Path | None]:
        """The suite's model zoo: the user's, or one at PyTorch's pin."""
        recipe = needs.suite.checkout if needs.suite else None
        companion = self.setup.project.companions.get(recipe.companion) if recipe else None
        pin = self.pin(companion, needs.pins_from) if companion else None
        if not recipe or not companion or self.setup.torchbench or not pin:
            yield self.setup.torchbench if recipe else None
            return

        def make(folder: Path) -> dict[str, Any]:
            location = self.setup.other_repos.get(recipe.companion, companion.repo)
            with Repository.open(location, self.installer.cache) as repository:
                if not repository.export(pin, "", folder / "src"):
                    raise InputError(f"{location} lacks {pin}, PyTorch's pin; give a checkout with --torchbench")
            return {"label": f"{recipe.companion} at {pin[:12]}", "rank": COSTLY}

        with self.installer.cache.using("checkouts", digest(recipe.companion, pin), make) as entry:
            yield entry.path / "src"

    @contextmanager
    def model_layer(self, needs: Needs, checkout: Path, stack: list[Path]) -> Iterator[Path | None]:
        """What the zoo's own installer adds for one model over one torch, which is `stack[0]`."""
        recipe = needs.suite.checkout if needs.suite else None
        known = recipe and any((checkout / folder / str(needs.model)).exists() for folder in recipe.models)
        unlisted = recipe and not any((checkout / folder).is_dir() for folder in recipe.models)
        if not recipe or not recipe.installer or not (checkout / recipe.installer).exists() or not (known or unlisted):
            yield None
            return

        def make(folder: Path) -> dict[str, Any]:
            environment = self._clone(folder / "env", stack)
            with flock(checkout):
                command = ["python", str(recipe.installer), str(needs.model)]
                self._run_beside_torch(f"setting up {needs.model}", environment, command, checkout)
            site = layers.site_packages(environment)
            for module in self.setup.project.modules:  # whatever it did to torch, the probe's own is used
                for path in (*site.glob(module), *site.glob(f"{module}-*.dist-info")):
                    shutil.rmtree(path)
            native = {name for name, companion in self.setup.project.companions.items() if companion.native}
            from_source = {path.parent.stem.partition("-")[0].lower() for path in site.glob("*/direct_url.json")}
            versions = layers.versions(environment).items()
            with flock(self.dependencies.folder):
                self.dependencies.hold([f"{n}=={v}" for n, v in versions if n not in native | from_source])
            return {"label": f"set-up of {needs.model}", "rank": COSTLY}

        name = digest(needs.model, checkout, os.stat(checkout).st_ino, stack)
        with self.installer.cache.using("models", name, make) as entry:
            yield entry.path / "env"
