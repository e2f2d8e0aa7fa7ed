"""From parsed YAML to a recipe's dataclass, with errors that name the field."""

import difflib
import re
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bisect_tool.errors import InputError
from bisect_tool.recipe.schema import Regex, Release, Specifier

# These stay text, once their parser has accepted them.
_PARSERS: dict[Any, Callable[[str], object]] = {Regex: re.compile, Release: Version, Specifier: SpecifierSet}


def convert(value: Any, kind: Any, where: str) -> Any:
    arguments = get_args(kind)
    if type(None) in arguments:
        return None if value is None else convert(value, arguments[0], where)
    if is_dataclass(kind):
        return _record(_expect(value, dict, "a mapping", where), kind, where)
    if get_origin(kind) is list:
        return [convert(item, arguments[0], where) for item in _expect(value, list, "a list", where)]
    if get_origin(kind) is dict:
        items = _expect(value, dict, "a mapping", where).items()
        return {key: convert(item, arguments[1], f"{where}.{key}") for key, item in items}
    text = _expect(value, str, "one value", where)
    try:
        if kind in _PARSERS:
            _PARSERS[kind](text)
            return text
        return {"true": True, "yes": True, "false": False, "no": False}[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError, re.error) as error:
        raise InputError(f"{where} must be a valid {kind.__name__.lower()}, not {text!r}") from error


def _expect(value: Any, kind: type, description: str, where: str) -> Any:
    if not isinstance(value, kind):
        raise InputError(f"{where} must be {description}, not {value!r}")
    return value


def _record(values: dict[str, Any], kind: Any, where: str) -> Any:
    hints = get_type_hints(kind)
    for name in values.keys() - hints.keys():
        close = difflib.get_close_matches(str(name), hints, n=1)
        advice = f"did you mean {close[0]!r}?" if close else f"the fields are {', '.join(hints)}"
        raise InputError(f"{where} has no field {name!r}; {advice}")
    for field in fields(kind):
        if field.name not in values and field.default is MISSING and field.default_factory is MISSING:
            raise InputError(f"{where} lacks the field {field.name!r}")
    return kind(**{name: convert(value, hints[name], f"{where}.{name}") for name, value in values.items()})
