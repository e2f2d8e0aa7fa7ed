"""Which repositories a commit pins, and where they can be read."""

from collections.abc import Mapping
from dataclasses import dataclass

from bisect_tool.history.pinned import names_of, submodules
from bisect_tool.history.repository import Repository
from bisect_tool.recipe.schema import Pinned


@dataclass(frozen=True)
class Pin:
    name: str
    path: str
    location: str


def pins_at(repository: Repository, commit: str, recipes: Mapping[str, Pinned], given: Mapping[str, str]) -> list[Pin]:
    pins = [Pin(name, recipe.path, given.get(name, recipe.repo)) for name, recipe in recipes.items()]
    for path, url in submodules(repository, commit).items():
        name = next((name for name in names_of(path, url) if name in given), names_of(path, url)[0])
        pins += [] if any(pin.path == path for pin in pins) else [Pin(name, path, given.get(name, url))]
    return pins
