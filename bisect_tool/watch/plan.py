"""A plan for `watch`: cases without ends. It can name whole suites, a matrix of settings, and known failures."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from bisect_tool.errors import InputError
from bisect_tool.files import read_text
from bisect_tool.model import Case
from bisect_tool.model.case import overridden, with_field_names
from bisect_tool.model.result import FORMAT
from bisect_tool.request.stored import with_secrets
from bisect_tool.triage.plan import MOST_CASES, known_format, plan_document, refuse_too_many
from bisect_tool.validation import ONLY_KNOWN_FIELDS, shown, validated

Settings = Mapping[str, Any]
_SUBJECTS = ("model", "run", "test", "script")
# A list under any other name is a choice of values.
_TAKE_A_LIST = ("env", "options", "runner_args")
# A command decides the other settings itself, so a matrix of those would only repeat it.
_OF_A_COMMAND = ("device", "threads", "max_autotune")
# This stands for each model of a suite, until the nightly's runner has been read.
EVERY_MODEL = "*"


def _as_a_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


@dataclass(frozen=True)
class WatchPlan:
    __pydantic_config__ = ONLY_KNOWN_FIELDS

    # Each is a case's settings, in which a list is a choice of values. A suite without a model is all its models.
    cases: Sequence[Settings]
    # Choices of values for every case that does not have its own.
    matrix: Settings = field(default_factory=dict)
    # Expected-accuracy files.
    known_failures: Annotated[Sequence[Path], BeforeValidator(_as_a_list)] = ()
    format: Annotated[int, BeforeValidator(known_format)] = FORMAT

    @classmethod
    def read(cls, path: str | PathLike[str]) -> "WatchPlan":
        """Reads JSON or YAML. The paths of known failures start from the plan's folder."""
        path = Path(path)
        document = plan_document(read_text(path), str(path))
        if any(document.get(end) for end in ("good", "bad")):
            raise InputError(f"{path} has ends, and a watch finds its own; remove `good` and `bad`")
        plan = validated(cls, {key: value for key, value in document.items() if value is not None}, str(path))
        return replace(plan, known_failures=[path.parent / file.expanduser() for file in plan.known_failures])

    def with_flags(self, flags: Settings) -> "WatchPlan":
        if named := [name for name in _SUBJECTS if name in flags]:
            raise InputError(f"watch takes its cases from the plan; put the --{named[0]} there")
        return replace(self, cases=[overridden(with_field_names(case), dict(flags)) for case in self.cases])

    def drafts(self) -> list[Case]:
        """Returns each combination of settings as a case. A whole suite is still one case, for `with_suites_listed`."""
        cases: list[Case] = []
        for number, written in enumerate(self.cases, start=1):
            try:
                cases += map(_case, _combinations(with_field_names(written), with_field_names(self.matrix)))
            except InputError as error:
                raise InputError(f"case {number} of the plan: {error}") from error
            refuse_too_many(len(cases))
        if not cases:
            raise InputError("the plan has no case to watch")
        return cases


def _combinations(case: dict[str, Any], matrix: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if any(name in case for name in ("run", "test", "script")):
        matrix = {name: values for name, values in matrix.items() if name in _OF_A_COMMAND}
    settings = matrix | case
    choices = {name: value for name, value in settings.items() if isinstance(value, list) and name not in _TAKE_A_LIST}
    if empty := [name for name, values in choices.items() if not values]:
        raise InputError(f"{empty[0]} is an empty list")
    refuse_too_many(min(math.prod(map(len, choices.values())), MOST_CASES + 1))
    for values in product(*choices.values()):
        yield settings | dict(zip(choices, values, strict=True))


def _case(settings: dict[str, Any]) -> Case:
    if settings.get("suite") and not any(settings.get(name) for name in _SUBJECTS):
        settings = {**settings, "model": EVERY_MODEL}
    case = with_secrets(Case.parse(settings))
    if case.compare_output:
        raise InputError("compare_output needs a good end, and a watch has none at first; have the command assert")
    if case.model == EVERY_MODEL and not case.suite:
        raise InputError(f"the model {shown(case.model)} needs a suite")
    return case


def with_suites_listed(drafts: Sequence[Case], models_of: Callable[[Case], Sequence[str]]) -> list[Case]:
    cases: list[Case] = []
    for draft in drafts:
        cases += [replace(draft, model=model) for model in models_of(draft)] if draft.model == EVERY_MODEL else [draft]
        refuse_too_many(len(cases))
    return cases
