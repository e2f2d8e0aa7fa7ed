"""Finding recipes: those shipped, then the user's folder, then files named on the command line."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from bisect_tool.errors import InputError
from bisect_tool.files import parse_yaml, read_text
from bisect_tool.recipe.schema import CheckRecipe, Device, Project, Suite
from bisect_tool.validation import validated

KINDS: dict[str, type[Project | Device | Suite | CheckRecipe]] = {
    "project": Project,
    "device": Device,
    "suite": Suite,
    "check": CheckRecipe,
}
# Increase this whenever a change to a shipped recipe changes the keys of builds or observations. recipes/edition_N
# keeps the old values.
EDITION = 4


class _Key(NamedTuple):
    kind: str
    name: str


def _folders(edition: int) -> list[Path]:
    """Returns the folders to read, in order. A recipe replaces an earlier one of the same name."""
    shipped = Path(str(resources.files("bisect_tool.recipes")))
    current = [shipped / f"{kind}s" for kind in KINDS]
    earlier = [shipped / f"edition_{number}" for number in reversed(range(edition, EDITION))]
    users = platformdirs.user_config_path("bisect-acc") / "recipes"
    return [*current, *earlier, users]


def _merged(parent: Any, changes: Any) -> Any:
    """Mappings are merged, and anything else is replaced."""
    if not isinstance(parent, dict) or not isinstance(changes, dict):
        return changes
    merged = dict(parent)
    for key, value in changes.items():
        merged[key] = _merged(parent.get(key), value)
    return merged


class Recipes:
    """Every known recipe. `project` is the last project recipe among `files`, or else PyTorch's."""

    def __init__(self, files: Sequence[Path] = (), edition: int = EDITION) -> None:
        self.files = tuple(files)
        self.edition = edition
        # The recipes as they were written, for others to extend.
        self._documents: dict[_Key, dict[str, Any]] = {}
        self._recipes: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}

        for folder in _folders(edition):
            for path in sorted(folder.rglob("*.y*ml")):
                self._add(path)
        project_name = "pytorch"
        for path in files:
            added = self._add(path)
            if added.kind == "project":
                project_name = added.name

        self.project: Project = self._get("project", project_name)
        self.suites: dict[str, Suite] = self._recipes["suite"]
        self.devices: dict[str, Device] = self._recipes["device"]

    def _add(self, path: Path) -> _Key:
        what = f"the recipe {path}"
        document = parse_yaml(read_text(path), what)
        if not isinstance(document, dict):
            raise InputError(f"{what} must be a mapping of fields; see docs/recipes.md")
        kind = str(document.pop("kind", "project")).lower()
        if kind not in KINDS:
            raise InputError(f"{what}: kind is one of {', '.join(KINDS)}, not {kind!r}")

        parent = document.pop("extends", None)
        if parent is not None:
            parent_key = _Key(kind, str(parent))
            if parent_key not in self._documents:
                raise InputError(f"{what} extends {parent!r}, which is no {kind} recipe")
            document = _merged(self._documents[parent_key], document)
        document.setdefault("name", path.stem)

        recipe = validated(KINDS[kind], document, f"the {kind} recipe {path}")
        if isinstance(recipe, Project) and recipe.package and not (recipe.wheel_build or recipe.build):
            raise InputError(f"{what}: a project with a package needs `wheel_build`")
        key = _Key(kind, recipe.name)
        self._documents[key] = document
        self._recipes[kind][recipe.name] = recipe
        return key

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
