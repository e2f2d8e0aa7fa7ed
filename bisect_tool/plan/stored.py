"""A request as the journal keeps it, so that a finished run can be taken up again."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from bisect_tool.plan.request import Request
from bisect_tool.recipe import Recipes
from bisect_tool.urls import without_password

_PATHS = ("runner", "torchbench", "cwd")
_FOR_ONE_INVOCATION = ("out", "fresh", "max_time", "explain_time", "cluster", "recipes", "patches")


def request_json(request: Request) -> dict[str, Any]:
    values = {f.name: getattr(request, f.name) for f in fields(request) if f.name not in _FOR_ONE_INVOCATION}
    values |= {name: str(values[name]) for name in _PATHS if values[name]}
    values["wheels"] = request.wheels and without_password(request.wheels)
    values["repos"] = {
        name: without_password(url) if url.startswith("http") else url for name, url in request.repos.items()
    }
    return values | {"recipes": list(map(str, request.recipes.files)), "patches": list(map(str, request.patches))}


def request_from(stored: dict[str, Any], out: Path) -> Request:
    values: dict[str, Any] = stored | {name: Path(stored[name]) for name in _PATHS if stored.get(name)}
    values |= {"recipes": Recipes(list(map(Path, stored["recipes"]))), "patches": tuple(map(Path, stored["patches"]))}
    values |= {"requirements": tuple(stored["requirements"]), "out": out}
    return Request(**values)
