"""Which repositories a commit pins, and where they can be read."""

from collections.abc import Mapping
from dataclasses import dataclass

from bisect_tool.errors import InputError
from bisect_tool.history.pinned import names_of, submodules
from bisect_tool.history.repository import Repository
from bisect_tool.recipe import Project
from bisect_tool.recipe.schema import Pinned


@dataclass(frozen=True)
class Pin:
    name: str
    path: str
    location: str


def pins_at(repository: Repository, commit: str, recipes: Mapping[str, Pinned], given: Mapping[str, str]) -> list[Pin]:
    """Returns the recipe's pins, then the submodules. `given` maps names to the user's own clones."""
    pins = [Pin(name, recipe.path, given.get(name, recipe.repo)) for name, recipe in recipes.items()]
    for path, url in submodules(repository, commit).items():
        if any(pin.path == path for pin in pins):
            continue
        names = names_of(path, url)
        name = next((name for name in names if name in given), names[0])
        pins.append(Pin(name, path, given.get(name, url)))
    return pins


def pin_named(name: str, repository: Repository, commit: str, project: Project, given: Mapping[str, str]) -> Pin:
    pins = pins_at(repository, commit, project.pinned, given)
    for pin in pins:
        if pin.name == name:
            return pin
    pinned = ", ".join(pin.name for pin in pins) or "nothing"
    raise InputError(f"{project.name} pins no {name}; it pins {pinned}")
