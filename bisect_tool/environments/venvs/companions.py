"""Turns PyTorch's pins of companion packages, such as timm, transformers and Triton, into requirements."""

import re
from collections.abc import Sequence
from pathlib import Path

from bisect_tool.cache import Cache
from bisect_tool.environments.needs import Needs
from bisect_tool.environments.setup import Setup, Source
from bisect_tool.environments.venvs.requirements import rows_of
from bisect_tool.environments.wheels.wheel_facts import read_facts
from bisect_tool.history.repository import Repository, is_url
from bisect_tool.host.steps import Steps
from bisect_tool.host.trouble import BadWheelError, SetUpFailures
from bisect_tool.model.binaries import WHEEL
from bisect_tool.model.packages import name_of
from bisect_tool.recipe import Companion


class Companions:
    def __init__(self, setup: Setup, repository: Repository | None, cache: Cache, steps: Steps) -> None:
        self.setup, self.repository, self.cache, self.steps = setup, repository, cache, steps
        self._tritons: dict[str, list[str]] = {}
        self._failures = SetUpFailures()

    def pin(self, companion: Companion, commit: str | None = None) -> str | None:
        """Returns the text of the companion's pin file at `commit`, which defaults to `setup.pins_from`."""
        commit = commit or self.setup.pins_from
        if not self.repository or not commit:
            return None
        return self.repository.read(commit, *companion.pins)

    def location(self, name: str, companion: Companion) -> str:
        """Returns the companion's repository: the user's clone if one was given, and otherwise the recipe's URL."""
        return self.setup.other_repos.get(name, companion.repo)

    def _from_git(self, name: str, companion: Companion, sha: str) -> str:
        location = self.location(name, companion)
        if not is_url(location):
            location = Path(location).as_uri()
        return f"{name} @ git+{location}@{sha}"

    def requirements(self, needs: Needs) -> list[str]:
        """Returns the pure-Python companions at one commit's pins, and the extra requirements of all companions."""
        overridden = {name_of(row) for row in self.setup.requirements}  # --with overrides a pin
        rows = []
        for name in needs.companions:
            companion = self.setup.project.companions[name]
            if companion.native:  # a native companion gets its own layer
                rows += companion.requirements
            elif name not in overridden:
                rows += self.at_pin(name, companion, needs.pins_from)
                rows += companion.requirements
        return [*rows, *(row for row in self.over_the_zoo(needs).values() if row not in self.setup.requirements)]

    def over_the_zoo(self, needs: Needs) -> dict[str, str]:
        """Returns the requirements that override a model zoo's, by name: from --with, or else PyTorch's pins."""
        given = {name_of(row): row for row in self.setup.requirements}
        rows = {}
        for name in needs.suite.pinned_over if needs.suite else ():
            companion = self.setup.project.companions.get(name)
            if name in given:
                rows[name] = given[name]
            elif companion and self.pin(companion, needs.pins_from):
                rows |= {name_of(row): row for row in self.at_pin(name, companion, needs.pins_from)}
        return rows

    def at_pin(self, name: str, companion: Companion, commit: str | None) -> list[str]:
        """Returns the requirements for a companion's pin file, which holds a commit, a tag or a list of requirements.

        If there is no pin, any version is accepted.
        """
        pin = self.pin(companion, commit)
        if pin and re.fullmatch(r"[\w.]+", pin):
            return [self._from_git(name, companion, pin)]
        return rows_of(pin or name)

    def triton(self, source: Source, requires: Sequence[str] = ()) -> list[str]:
        """Returns the Triton requirement for binaries that declare none, such as a source build.

        It is copied from a published wheel with the same Triton pin. Failing that, Triton is built from the pin.
        """
        recipe = self.setup.device.triton
        # A per-commit wheel may or may not declare Triton, so its `requires` are checked.
        if not recipe or source.origin == WHEEL or any("triton" in name_of(row) for row in requires):
            return []
        pin = self.pin(recipe, source.revision.commit)
        if not pin:
            return []
        if pin not in self._tritons:
            self._tritons[pin] = self._triton_of_a_wheel(recipe, pin) or [self._triton_source(recipe, pin)]
        return self._tritons[pin]

    def _triton_of_a_wheel(self, recipe: Companion, pin: str) -> list[str]:
        for commit, wheel in self.setup.wheels_by_commit.items():
            if self.pin(recipe, commit) != pin:
                continue
            try:
                requires = read_facts(wheel, self.setup.package, self.cache).requires
            except BadWheelError:
                continue
            # The name varies: triton, pytorch-triton, triton-rocm and more.
            rows = [row for row in requires if "triton" in name_of(row)]
            if rows:
                return rows
        return []

    def _triton_source(self, recipe: Companion, pin: str) -> str:
        """Returns a requirement that builds Triton from source at its pin."""
        requirement = self._from_git("triton", recipe, pin)
        if not recipe.source_folders:
            return requirement
        with (
            self._failures.remembering(pin),
            self.steps.doing("fetching Triton's sources"),
            Repository.open(self.location("triton", recipe), self.cache) as repository,
        ):
            # Triton's setup.py moved from python/ to the root, so look it up in the pinned tree.
            folder = folder_of_setup_py(repository, pin, recipe.source_folders)
        if not folder.name:
            return requirement
        return f"{requirement}#subdirectory={folder}"


def folder_of_setup_py(repository: Repository, commit: str, folders: list[str]) -> Path:
    """Returns the first of `folders` that has a setup.py, or the repository's root if none does."""
    for folder in folders:
        if repository.read(commit, str(Path(folder, "setup.py"))):
            return Path(folder)
    return Path()
