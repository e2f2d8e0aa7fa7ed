"""The packages that PyTorch pins beside itself, as requirements: timm, transformers and Triton."""

import re
from pathlib import Path

from bisect_tool.binaries.setup import Setup, Source
from bisect_tool.binaries.wheel_facts import read_facts
from bisect_tool.cache import Cache
from bisect_tool.environments.needs import Needs
from bisect_tool.history.repository import Repository, is_url
from bisect_tool.host.requirements import name_of, rows_of
from bisect_tool.host.steps import Steps
from bisect_tool.host.trouble import BadWheelError, SetUpFailures
from bisect_tool.recipe import Companion


class Companions:
    def __init__(self, setup: Setup, repository: Repository | None, cache: Cache, steps: Steps) -> None:
        self.setup, self.repository, self.cache, self.steps = setup, repository, cache, steps
        self._tritons: dict[str, list[str]] = {}
        self._failures = SetUpFailures()

    def pin(self, companion: Companion, commit: str | None = None) -> str | None:
        commit = commit or self.setup.pins_from
        return self.repository.read(commit, *companion.pins) if self.repository and commit else None

    def location(self, name: str, companion: Companion) -> str:
        return self.setup.other_repos.get(name, companion.repo)

    def _from_git(self, name: str, companion: Companion, sha: str) -> str:
        location = self.location(name, companion)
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
                wanted += rows_of(pin or name)
            wanted += companion.requirements
        return wanted

    def triton(self, source: Source) -> list[str]:
        """A build names no Triton, so it gets what a wheel with the same pin requires, or else the pin's source."""
        recipe = self.setup.device.triton
        pin = self.pin(recipe, source.revision.commit) if recipe and not source.wheel else None
        if not recipe or not pin:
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
            if rows := [row for row in requires if "triton" in name_of(row)]:
                return rows
        return []

    def _triton_source(self, recipe: Companion, pin: str) -> str:
        """Its setup.py moved from python/ to the top, and only the pinned tree can say where it is."""
        requirement = self._from_git("triton", recipe, pin)
        if not recipe.source_folders:
            return requirement
        with (
            self._failures.remembering(pin),
            self.steps.doing("fetching Triton's sources"),
            Repository.open(self.location("triton", recipe), self.cache) as repository,
        ):
            scripts = (Path(folder, "setup.py") for folder in recipe.source_folders)
            script = next((path for path in scripts if repository.read(pin, str(path))), Path("setup.py"))
        return f"{requirement}#subdirectory={script.parent}" if script.parent.name else requirement
