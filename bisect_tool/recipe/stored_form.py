"""Recipes as they enter the names of cached builds and of observations.

Users keep both, so this text must not change when a class or a field is renamed, added or moved.
"""

from dataclasses import fields
from typing import Any

from bisect_tool.recipe.schema import BuildStep, CheckRecipe, DataCheck, Paths, Refetched, VersionIn, WheelBuild

# For each class: its stored name, and the fields that are always written. Any other is written only if it is set.
_FORMS: dict[type, tuple[str, str]] = {
    Paths: ("Paths", "pins native ignored overlay"),
    BuildStep: ("BuildStep", "if_file containing requirements command"),
    VersionIn: ("VersionIn", "file pattern default"),
    Refetched: ("Refetched", "pins paths"),
    WheelBuild: ("WheelBuild", "frontends requirement_files tools env ccache_env unset_env flag_env staging"),
    DataCheck: ("DataCheck", "command fails passes"),
    CheckRecipe: (
        "CheckRecipe",
        "name command fails passes unsupported options arguments dtypes tolerances threshold figures with_data",
    ),
}


def stored_form(recipe: Paths | WheelBuild | CheckRecipe | None) -> str | None:
    return None if recipe is None else _text(recipe)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if type(value) not in _FORMS:
        return repr(value)
    title, always = _FORMS[type(value)]
    names = always.split()
    names += sorted(field.name for field in fields(value) if field.name not in names and getattr(value, field.name))
    written = [f"{name}={_text(getattr(value, name))}" for name in names]
    return f"{title}({', '.join(written)})"
