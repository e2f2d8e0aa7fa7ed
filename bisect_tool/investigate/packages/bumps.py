"""Finds the torch commit that brought in a guilty package, when several lie between the passing and failing sides."""

from collections.abc import Sequence
from dataclasses import dataclass

from bisect_tool.environments.venvs.chosen_packages import by_name
from bisect_tool.environments.venvs.companions import Companions
from bisect_tool.history.repository import Repository
from bisect_tool.investigate.packages.catalog import PackageCatalog, version_of
from bisect_tool.model import BisectResult
from bisect_tool.model.packages import TRITON, Package


@dataclass(frozen=True)
class Bumps:
    repository: Repository
    companions: Companions
    catalog: PackageCatalog
    passing: str
    failing: str

    def bringing(self, found: BisectResult, package: Package, moved_pins: Sequence[str]) -> str | None:
        """Returns the torch commit that brought in the cause, or None if that is not known.

        `package` is the failing side's version. A package with no pin of its own may have come with one of
        `moved_pins`.
        """
        pinned = [TRITON] if package.name == TRITON else moved_pins
        recipes = filter(None, map(self.catalog.recipe, pinned))
        if files := [path for recipe in recipes for path in recipe.pins]:
            bumps = self._commits("--", *files)
        elif package.requirement:
            # A wheel's build scripts spell out its requirements, so find the commits that add or remove this one.
            bumps = self._commits(f"-S{package.requirement}", "--")
        else:
            return None

        if len(bumps) == 1:
            return bumps[0]
        return next((bump for bump in bumps if self._pins_the_cause(bump, found)), None)

    def _commits(self, *selection: str) -> list[str]:
        options = ("--reverse", "--first-parent", "--format=%H", "--no-patch")
        return self.repository.git("log", *options, f"{self.passing}..{self.failing}", *selection).split()

    def _pins_the_cause(self, commit: str, found: BisectResult) -> bool:
        """Returns whether the pin at `commit` contains the guilty commit, or is the guilty release or a later one."""
        assert found.package is not None
        name = found.package.name
        recipe = self.catalog.recipe(name)
        if not recipe:
            return False

        package = Package.pinned(by_name(self.companions.at_pin(name, recipe, commit)).get(name, name))
        if found.guilty:
            sha = self.catalog.commit_of(package)
            return sha is not None and self.catalog.repository(name).is_ancestor(found.guilty, sha)
        version = version_of(package.ref or "")
        first_bad = version_of(found.package.first_bad or "")
        return version is not None and first_bad is not None and version >= first_bad
