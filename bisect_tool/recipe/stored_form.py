"""The stable text of a recipe, which goes into the keys of cached builds and of observations.

Users keep their caches and journals, so this text must not change when a class or a field is renamed, added or moved.
"""

from dataclasses import fields
from typing import Any, NamedTuple

from bisect_tool.recipe.schema import (
    BuildStep,
    CheckRecipe,
    DataCheck,
    OptionalSubmodules,
    Paths,
    Refetched,
    VersionIn,
    WheelBuild,
)


class _Form(NamedTuple):
    """A class's stored name, and the fields that are always written. Any other is written only if it is set."""

    title: str
    always_written: str


_FORMS: dict[type, _Form] = {
    Paths: _Form("Paths", "pins native ignored overlay"),
    BuildStep: _Form("BuildStep", "if_file containing requirements command"),
    VersionIn: _Form("VersionIn", "file pattern default"),
    Refetched: _Form("Refetched", "pins paths"),
    OptionalSubmodules: _Form("OptionalSubmodules", "paths needed_with"),
    WheelBuild: _Form("WheelBuild", "frontends requirement_files tools env ccache_env unset_env flag_env staging"),
    DataCheck: _Form("DataCheck", "command fails passes"),
    CheckRecipe: _Form(
        "CheckRecipe",
        "name command fails passes unsupported options arguments dtypes tolerances threshold figures with_data",
    ),
}


def stored_form(recipe: Paths | WheelBuild | BuildStep | CheckRecipe | None) -> str | None:
    if recipe is None:
        return None
    return _text(recipe)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if type(value) not in _FORMS:
        return repr(value)
    form = _FORMS[type(value)]
    always = form.always_written.split()
    others = sorted(field.name for field in fields(value) if field.name not in always)
    names = always + [name for name in others if getattr(value, name)]
    written = [f"{name}={_text(getattr(value, name))}" for name in names]
    return f"{form.title}({', '.join(written)})"
