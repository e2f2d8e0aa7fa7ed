"""A suite's model zoo, TorchBench: its checkout, its requirements, and what its installer adds for a model."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bisect_tool.cache import COSTLY, DOWNLOADS, flock
from bisect_tool.environments.needs import Needs
from bisect_tool.environments.setup import Setup, Source
from bisect_tool.environments.venvs import dependencies, layers
from bisect_tool.environments.venvs.beside_torch import BesideTorch
from bisect_tool.environments.venvs.companions import Companions
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.venvs.requirements import cutoff_after, rows_of
from bisect_tool.errors import InputError
from bisect_tool.files import read_text
from bisect_tool.history.repository import Repository, time_of_checkout
from bisect_tool.host.steps import Steps
from bisect_tool.host.trouble import SetUpFailures
from bisect_tool.model import digest
from bisect_tool.model.packages import name_of
from bisect_tool.recipe import Companion
from bisect_tool.recipe.schema import Checkout


@dataclass(frozen=True)
class Zoo:
    """A checkout of a model zoo. `committed` is the time of its commit, where that is known."""

    recipe: Checkout
    path: Path
    committed: int | None

    @property
    def as_of(self) -> str | None:
        if not self.committed:
            return None
        return cutoff_after(self.committed)

    def requirements(self) -> list[str]:
        rows = []
        for name in self.recipe.requirement_files:
            file = self.path / name
            if file.is_file():
                rows += rows_of(read_text(file))
        return rows

    def _folder_of(self, model: str) -> str | None:
        """Returns the folder in `recipe.models` that contains the model, or None."""
        for folder in self.recipe.models:
            if (self.path / folder / model).exists():
                return folder
        return None

    def has(self, model: str) -> bool:
        if self._folder_of(model):
            return True
        # If none of the expected folders exists, the layout is unknown, so assume that the model is there.
        return not any((self.path / folder).is_dir() for folder in self.recipe.models)

    def install_command(self, model: str) -> list[str] | None:
        """The command that sets a model up, or None where there is nothing to install."""
        installer = self.recipe.installer
        if not installer or not (self.path / installer).exists():
            return None
        if not self.has(model):
            return None
        flags = self.recipe.installer_flags.get(self._folder_of(model) or "", [])
        return ["python", installer, model, *flags]


class Zoos:
    def __init__(self, setup: Setup, installer: Installer, companions: Companions, steps: Steps) -> None:
        self.setup, self.installer, self.companions, self.steps = setup, installer, companions, steps
        self.cache = installer.cache
        self._failures = SetUpFailures()

    @contextmanager
    def checkout(self, needs: Needs) -> Iterator[Zoo | None]:
        """Yields the user's checkout, or else one at PyTorch's pin. Yields None if there is no zoo or no pin."""
        if not needs.suite or not needs.suite.checkout:
            yield None
            return
        recipe = needs.suite.checkout
        if self.setup.torchbench:
            yield Zoo(recipe, self.setup.torchbench, time_of_checkout(self.setup.torchbench))
            return
        companion = self.setup.project.companions.get(recipe.companion)
        if companion and (pin := self.companions.pin(companion, needs.pins_from)):
            with self._at_pin(recipe, companion, pin) as zoo:
                yield zoo
        else:
            yield None

    @contextmanager
    def _at_pin(self, recipe: Checkout, companion: Companion, pin: str) -> Iterator[Zoo]:
        name = recipe.companion
        location = self.companions.location(name, companion)

        def make(folder: Path) -> dict[str, Any]:
            with (
                self.steps.doing(f"fetching {name} at {pin[:12]}"),
                Repository.open(location, self.cache, hint=f"--repo {name}=PATH") as repository,
            ):
                if not repository.export(pin, "", folder / "src"):
                    raise InputError(f"{location} lacks {pin}, PyTorch's pin; give a checkout with --torchbench")
                return {"label": f"{name} at {pin[:12]}", "rank": COSTLY, "committed": repository.time(pin)}

        with self.cache.using("checkouts", digest(name, pin), make) as entry:
            yield Zoo(recipe, entry.path / "src", entry.facts.get("committed"))

    @contextmanager
    def model_layer(self, zoo: Zoo, needs: Needs, source: Source, stack: list[Path]) -> Iterator[Path | None]:
        """Yields one layer that merges `stack` with what the zoo's installer adds for the model, without torch.

        `stack[0]` is torch's layer. Yields None if there is nothing to install.
        """
        model = needs.model or ""
        chosen = needs.held_names
        overriding = {name: row for name, row in self.companions.over_the_zoo(needs).items() if name not in chosen}
        command = zoo.install_command(model)
        if not command:
            yield None
            return
        # The versions that the installer chose the first time are reused for all binaries, so that only torch differs.
        record = self.setup.out / dependencies.FOLDER / f"model-{digest(model, zoo.path)}.txt"
        held = [pin for pin in dependencies.read_pins(record) if name_of(pin) not in chosen]
        # The installer downloads data into the checkout, so a new checkout at the same path needs a new entry.
        name = digest(command, zoo.path, os.stat(zoo.path).st_ino, stack)
        cached = self.cache.find("models", name)
        if cached and _disagree(cached.facts["added"], held):  # another run cached it with different versions
            name = digest(name, held)

        def make(folder: Path) -> dict[str, Any]:
            with self._failures.remembering(name), self.steps.doing(f"installing {model}"):
                beside = BesideTorch(self.setup, self.installer, source)
                environment = beside.environment(folder / "env", stack)
                before = layers.versions(environment)
                constraints = folder / "constraints.txt"
                constraints.write_text("\n".join([*self._fixed(before, chosen, overriding), *held]), "utf-8")
                with self._pip_cache(stack[0]) as pip_cache, flock(zoo.path):
                    env = {"PIP_CONSTRAINT": constraints.as_uri(), "PIP_CACHE_DIR": str(pip_cache)}
                    beside.run(f"installing {model}", command, environment, zoo.path, env)
                self._put_back(overriding, before, environment)
            self._remove_torch(environment)
            return {"label": f"set-up of {model}", "rank": COSTLY, "added": _added(before, environment)}

        with self.cache.using("models", name, make) as entry:
            if not record.exists():
                dependencies.write_pins(record, entry.facts["added"])
            yield entry.path / "env"

    def _put_back(self, overriding: dict[str, str], before: dict[str, str], environment: Path) -> None:
        """Reinstalls the `overriding` packages if the zoo's installer replaced them, as PyTorch's CI does."""
        now = layers.versions(environment)
        if all(now.get(name) == before.get(name) for name in overriding):
            return
        project = self.setup.project
        with self.cache.scratch() as scratch:
            # Their dependencies are constrained to the earlier versions too.
            earlier = [f"{name}=={version}" for name, version in before.items() if name not in overriding]
            (scratch / "earlier.txt").write_text("\n".join(earlier), "utf-8")
            native = [name for name, companion in project.companions.items() if companion.native]
            (scratch / "never.txt").write_text("\n".join([self.setup.package, *native]), "utf-8")
            options = ["--constraints", str(scratch / "earlier.txt"), "--excludes", str(scratch / "never.txt")]
            rows = [
                row if "@" in row else f"{name}=={before[name]}" for name, row in overriding.items() if name in before
            ]
            self.installer.install(environment, *rows, *options)

    def _fixed(self, versions: dict[str, str], chosen: set[str], overriding: Collection[str]) -> list[str]:
        """Returns the pins that no model may change: torch, packages compiled with it, and the user's choices."""
        project = self.setup.project
        names = {self.setup.package, *chosen}
        names |= {name_of(row) for row in project.requirements}
        names |= {name_of(row) for row in self.setup.requirements} - set(overriding)
        names |= {name for name, companion in project.companions.items() if companion.native}
        return [f"{name}=={version}" for name, version in versions.items() if name in names]

    @contextmanager
    def _pip_cache(self, torch: Path) -> Iterator[Path]:
        """Yields a pip cache for this torch alone, since wheels that pip builds, like detectron2, fit no other."""
        facts = {"label": "packages built and fetched for models", "rank": DOWNLOADS}
        with self.cache.using("pip", digest(torch), lambda _: facts) as entry:
            try:
                yield entry.path / "pip"
            finally:
                self.cache.remeasure(entry)

    def _remove_torch(self, environment: Path) -> None:
        """Removes torch from the layer, so that the probe's own torch is used whatever the installer did."""
        site = layers.site_packages(environment)
        for module in self.setup.project.modules:
            for path in (*site.glob(module), *site.glob(f"{module}-*.dist-info")):
                shutil.rmtree(path)


def _added(before: dict[str, str], environment: Path) -> list[str]:
    """Returns pins for the packages that were added or changed, except those that a URL already pins."""
    site = layers.site_packages(environment)
    # pip writes direct_url.json into NAME-VERSION.dist-info when it installs from a URL.
    from_urls = {name_of(path.parent.name.partition("-")[0]) for path in site.glob("*/direct_url.json")}
    pins = []
    for name, version in layers.versions(environment).items():
        if before.get(name) != version and name_of(name) not in from_urls:
            pins.append(f"{name}=={version}")
    return pins


def _disagree(pins: list[str], others: list[str]) -> bool:
    """Whether any package is in both lists, at different versions."""
    other_pins = {name_of(pin): pin for pin in others}
    for pin in pins:
        other = other_pins.get(name_of(pin))
        if other is not None and other != pin:
            return True
    return False
