"""Finding recipes: those shipped, then the user's folder, then files named on the command line."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import platformdirs

from bisect_tool.errors import InputError
from bisect_tool.files import parse_yaml, read_text
from bisect_tool.recipe.schema import CheckRecipe, Device, Project, Suite
from bisect_tool.recipe.validate import convert

KINDS = {"project": Project, "device": Device, "suite": Suite, "check": CheckRecipe}
# Raised whenever a shipped recipe changes the names of builds or observations. recipes/edition_N keeps the old values.
EDITION = 2


def _merged(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return {**base, **{key: _merged(base.get(key), value) for key, value in changes.items()}}
    return changes


class Recipes:
    def __init__(self, files: Sequence[Path] = (), edition: int = EDITION) -> None:
        self._documents: dict[tuple[str, str], dict[str, Any]] = {}
        self._recipes: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}
        shipped = Path(str(resources.files("bisect_tool.recipes")))
        current = [shipped / f"{kind}s" for kind in KINDS]
        earlier = [shipped / f"edition_{number}" for number in reversed(range(edition, EDITION))]
        for folder in (*current, *earlier, platformdirs.user_config_path("bisect-acc") / "recipes"):
            for path in sorted(folder.rglob("*.y*ml")):
                self._add(path)
        self.files, self.edition = tuple(files), edition
        named = [self._add(path) for path in files]
        self.project: Project = self._get("project", dict(named).get("project", "pytorch"))
        self.suites: dict[str, Suite] = self._recipes["suite"]
        self.devices: dict[str, Device] = self._recipes["device"]

    def _add(self, path: Path) -> tuple[str, str]:
        document = parse_yaml(read_text(path), f"the recipe {path}")
        if not isinstance(document, dict):
            raise InputError(f"the recipe {path} must be a mapping of fields; see docs/recipes.md")
        kind, parent = str(document.pop("kind", "project")).lower(), document.pop("extends", None)
        if kind not in KINDS:
            raise InputError(f"the recipe {path}: kind is one of {', '.join(KINDS)}, not {kind!r}")
        if parent is not None:
            if (kind, str(parent)) not in self._documents:
                raise InputError(f"the recipe {path} extends {parent!r}, which is no {kind} recipe")
            document = _merged(self._documents[kind, parent], document)
        document.setdefault("name", path.stem)
        recipe = convert(document, KINDS[kind], f"the recipe {path}: {kind}")
        if isinstance(recipe, Project) and recipe.package and not (recipe.wheel_build or recipe.build):
            raise InputError(f"the recipe {path}: a project with a package needs `wheel_build`")
        self._documents[kind, recipe.name], self._recipes[kind][recipe.name] = document, recipe
        return kind, recipe.name

    def _get(self, kind: str, name: str) -> Any:
        if name not in self._recipes[kind]:
            raise InputError(f"there is no {kind} {name!r}; choose from {', '.join(self._recipes[kind])}")
        return self._recipes[kind][name]

    def device(self, name: str) -> Device:
        device: Device = self._get("device", name)
        return device

    def suite(self, name: str) -> Suite:
        suite: Suite = self._get("suite", name)
        return suite

    def check(self, name: str) -> CheckRecipe:
        check: CheckRecipe = self._get("check", name)
        return check
