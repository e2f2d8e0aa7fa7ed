"""From parsed flags to a request and a case."""

from dataclasses import fields
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from bisect_tool.errors import InputError
from bisect_tool.files import parse_yaml, read_text
from bisect_tool.model import Case
from bisect_tool.model.case import overridden
from bisect_tool.plan.request import Request, by_repository
from bisect_tool.recipe import Recipes
from bisect_tool.triage.repro import parse_repro


def _given(flags: dict[str, Any], kind: Any) -> dict[str, Any]:
    return {f.name: flags[f.name] for f in fields(kind) if flags.get(f.name) is not None and flags[f.name] != ()}


def request_of(flags: dict[str, Any]) -> Request:
    for requirement in flags.get("requirements", ()):
        try:
            Requirement(requirement)
        except InvalidRequirement as error:
            raise InputError(
                f"--with {requirement!r} is no requirement; write it like timm or 'timm==1.0.9'"
            ) from error
    named = {
        name: by_repository(f"--{flag}", flags.get(flag, ()))
        for name, flag in (("good", "good"), ("bad", "bad"), ("repos", "repo"))
    }
    return Request(**{**_given(flags, Request), **named, "recipes": Recipes(flags.get("recipe", ()))})


def case_settings(flags: dict[str, Any]) -> dict[str, Any]:
    """Flags beat the repro line, which beats the file."""
    settings: dict[str, Any] = {}
    if path := flags.get("case_file"):
        document = parse_yaml(read_text(path), str(path))
        if not isinstance(document, dict):
            raise InputError(f"{path} must hold a case's settings, such as `model: resnet18`")
        settings = {str(name).strip().lower().replace("-", "_"): value for name, value in document.items()}
        for name in ("model", "inputs", "expected"):
            if (
                isinstance(settings.get(name), str)
                and "." in settings[name]
                and (path.parent / settings[name]).exists()
            ):
                settings[name] = str(path.parent / settings[name])
    if line := flags.get("repro") or settings.pop("repro", None):
        settings = overridden(settings, parse_repro(str(line)))
    return overridden(settings, _given(flags, Case))


def case_of(flags: dict[str, Any], request: Request) -> Case:
    settings = case_settings(flags)
    if request.project.run and not settings.get("model"):
        settings.setdefault("run", request.project.run)
    case = Case.parse(settings)
    if case.metric and not (case.run or case.check):  # the search would measure something else than was asked
        raise InputError("--metric reads the output of --run or --check; a model's figure is its latency, so drop it")
    return case
