"""A plan: the ends and the cases, as JSON or YAML that a person can edit."""

import json
import re
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BeforeValidator

from bisect_tool.errors import InputError
from bisect_tool.files import parse_yaml
from bisect_tool.model.case import normalised
from bisect_tool.model.result import FORMAT
from bisect_tool.triage.vocabulary import Settings
from bisect_tool.validation import ONLY_KNOWN_FIELDS, shown, validated

# The repository that an end belongs to unless it names another.
MAIN = "pytorch"
# A report is anyone's text, and each case starts a search. docs/triage.md gives users this limit.
MOST_CASES = 2000
# How much of a report's text `unread` and `notes` quote: enough to find the place.
LONGEST_QUOTE = 200


@dataclass
class Plan:
    """What to bisect. `unread` holds rows that could not be understood; `notes`, what was left out on purpose."""

    good: dict[str, str] = field(default_factory=dict)
    bad: dict[str, str] = field(default_factory=dict)
    cases: list[Settings] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, case: Settings) -> None:
        if len(self.cases) >= MOST_CASES:
            raise InputError(f"there are more than {MOST_CASES:,} cases, which is the limit; split the report")
        self.cases.append(case)

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "good": {MAIN: None, **self.good},
            "bad": self.bad,
            "cases": self.cases,
            "unread": self.unread,
            "notes": self.notes,
        }


def unread_entry(text: str, reason: object) -> str:
    return f"{text[:LONGEST_QUOTE]} ({reason})"


def _refs(value: Any) -> dict[str, str]:
    """An end's ref for each repository. A ref by itself is PyTorch's."""
    named = value
    if not isinstance(value, dict):
        named = {MAIN: value}
    # A number is not taken for its text, since JSON's 2.10 has already become 2.1.
    if not all(ref is None or isinstance(ref, str) for ref in named.values()):
        raise ValueError(f"must be a ref in quotes, or a mapping from repositories to refs, not {shown(value)}")
    return {str(repo).lower(): ref for repo, ref in named.items() if ref}


def _known_format(value: object) -> int:
    if str(value) != str(FORMAT):
        raise ValueError(f"is {shown(value)}, and this bisect-acc reads only {FORMAT}")
    return FORMAT


@dataclass(frozen=True)
class _PlanFile:
    """The fields of a plan's file. Each of its cases is then checked as a Case."""

    __pydantic_config__ = ONLY_KNOWN_FIELDS

    cases: list[Any]
    good: Annotated[dict[str, str], BeforeValidator(_refs)] = field(default_factory=dict)
    bad: Annotated[dict[str, str], BeforeValidator(_refs)] = field(default_factory=dict)
    format: Annotated[int, BeforeValidator(_known_format)] = FORMAT
    # A printed plan has these for its reader. They are not read back.
    unread: Any = None
    notes: Any = None


def looks_like_plan(text: str) -> bool:
    if re.search(r"(?mi)^cases\s*:", text):
        return True
    return text.lstrip().startswith("{") and '"cases"' in text


def parse_plan(text: str, what: str) -> Plan:
    """Reads JSON or YAML. `what` names the text in messages, and is its path if it has one."""
    written = validated(_PlanFile, _document(text, what), what)
    plan = Plan(written.good, written.bad)
    for number, case in enumerate(written.cases, start=1):
        plan.add(_case(case, f"{what}, case {number}"))
    return plan


def _document(text: str, what: str) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except ValueError as error:
        if what.endswith(".json"):
            raise InputError(f"{what} is not valid JSON: {error}") from error
        document = parse_yaml(text, what)
    if isinstance(document, dict):
        lowered = {str(key).lower(): value for key, value in document.items()}
        if "cases" in lowered:
            return lowered
    raise InputError(f"{what} is no plan: it needs `bad` and a list of `cases`")


def _case(case: object, what: str) -> Settings:
    if not isinstance(case, dict):
        raise InputError(f"{what}: it must be a mapping, such as {{model: resnet18}}, not {shown(case)}")
    try:
        return normalised(case)
    except InputError as error:
        raise InputError(f"{what}: {error}") from error
