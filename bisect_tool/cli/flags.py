"""From parsed flags to a request and a case."""

import os
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from bisect_tool.errors import InputError
from bisect_tool.files import parse_yaml, read_text
from bisect_tool.model import Case
from bisect_tool.model.case import overridden, with_field_names
from bisect_tool.recipe import Recipes
from bisect_tool.redaction import remember
from bisect_tool.request.request import Request, by_repository
from bisect_tool.triage.repro import parse_repro


def _given(flags: dict[str, Any], kind: Any) -> dict[str, Any]:
    """Returns the flags that were given and are fields of the dataclass `kind`."""
    given = {}
    for field in fields(kind):
        value = flags.get(field.name)
        # click has None for a flag that is absent, or an empty tuple if it is repeatable.
        if value is not None and value != ():
            given[field.name] = value
    return given


def _check_requirement(text: str) -> None:
    try:
        Requirement(text)
    except InvalidRequirement as error:
        raise InputError(f"--with {text!r} is no requirement; write it like timm or 'timm==1.0.9'") from error


def request_of(flags: dict[str, Any], over: Request | None = None) -> Request:
    """Returns the request that the flags make. Whatever they do not give is taken from `over`, a stored request."""
    over = over or Request()
    for requirement in flags.get("requirements", ()):
        _check_requirement(requirement)
    values = _given(flags, Request)
    values["good"] = over.good | by_repository("--good", flags.get("good", ()))
    values["bad"] = over.bad | by_repository("--bad", flags.get("bad", ()))
    values["repos"] = over.repos | by_repository("--repo", flags.get("repo", ()))
    if recipes := flags.get("recipe"):
        values["recipes"] = Recipes(recipes)
    return replace(over, **values)


def with_absolute_places(flags: dict[str, Any]) -> dict[str, Any]:
    """Returns the flags with each folder made absolute, for a request that has another working directory."""

    def absolute(place: str) -> str:
        return os.path.abspath(place) if os.path.exists(place) else place

    repos = by_repository("--repo", flags.get("repo", ()))
    places = {name: absolute(flags[name]) for name in ("wheels", "python", "share") if flags.get(name)}
    named = [f"{name}={absolute(place)}" if name else absolute(place) for name, place in repos.items()]
    return {**flags, **places, "repo": named, "out": flags.get("out") and flags["out"].absolute()}


def _read_case_file(path: Path) -> dict[str, Any]:
    document = parse_yaml(read_text(path), str(path))
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold a case's settings, such as `model: resnet18`")
    settings = with_field_names(document)
    # Look for a file beside the case file first. The dot tells a file name from the name of a suite's model.
    for name in ("model", "inputs", "expected"):
        value = settings.get(name)
        if isinstance(value, str) and "." in value and (path.parent / value).exists():
            settings[name] = str(path.parent / value)
    return settings


def case_settings(flags: dict[str, Any]) -> dict[str, Any]:
    """Returns the case's settings, not yet validated. Flags override the repro line, which overrides the case file."""
    settings: dict[str, Any] = {}
    if path := flags.get("case_file"):
        settings = _read_case_file(path)
    remember(settings)
    line_in_file = settings.pop("repro", None)
    if line := flags.get("repro") or line_in_file:
        settings = overridden(settings, parse_repro(str(line)))
    return overridden(settings, _given(flags, Case))


def case_of(flags: dict[str, Any], request: Request) -> Case:
    settings = case_settings(flags)
    if request.project.run and not any(settings.get(name) for name in ("model", "test", "script")):
        settings.setdefault("run", request.project.run)
    case = Case.parse(settings)
    # Otherwise the search would ignore --metric and measure something else.
    if case.metric and not (case.is_command or case.check or case.column):
        raise InputError(
            "--metric reads the output of --run or --check, or names a column of the runner's CSV; "
            "for any other figure than a model's latency, give --measure"
        )
    return case
