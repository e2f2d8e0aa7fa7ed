"""A plan: the ends and the cases, as JSON or YAML that a person can edit."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from bisect_tool.errors import InputError
from bisect_tool.files import parse_yaml
from bisect_tool.model.case import normalised
from bisect_tool.model.result import FORMAT
from bisect_tool.triage.vocabulary import Settings

MOST_CASES = 2000
MAIN = "pytorch"


@dataclass
class Plan:
    """`unread` holds rows that could not be understood; `notes`, what was left out on purpose."""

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
        ends = {"good": {MAIN: None, **self.good}, "bad": self.bad}
        return {"format": FORMAT, **ends, "cases": self.cases, "unread": self.unread, "notes": self.notes}


def looks_like_plan(text: str) -> bool:
    return bool(re.search(r"(?mi)^cases\s*:", text) or (text.lstrip().startswith("{") and '"cases"' in text))


def _ends(value: Any, name: str) -> dict[str, str]:
    named = value if isinstance(value, dict) else {MAIN: value}
    if not all(ref is None or isinstance(ref, str) for ref in named.values()):
        raise InputError(f"the plan's {name} end must be a ref in quotes, or a mapping from repositories to refs")
    return {str(repo).lower(): ref for repo, ref in named.items() if ref}


def parse_plan(text: str, what: str) -> Plan:
    try:
        document = json.loads(text)
    except ValueError as error:
        if what.endswith(".json"):
            raise InputError(f"{what} is not valid JSON: {error}") from error
        document = parse_yaml(text, what)
    document = {str(key).lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    if not isinstance(document.get("cases"), list):
        raise InputError(f"{what} is no plan: it needs `bad` and a list of `cases`")
    if unknown := document.keys() - {"format", "good", "bad", "cases", "unread", "notes"}:
        raise InputError(f"{what}: a plan has no field {min(unknown)!r}; it has good, bad and cases")
    if str(document.get("format", FORMAT)) != str(FORMAT):
        raise InputError(f"{what} is in format {document['format']}, and this bisect-acc reads only {FORMAT}")
    plan = Plan(_ends(document.get("good"), "good"), _ends(document.get("bad"), "bad"))
    for number, case in enumerate(document["cases"], start=1):
        try:
            if not isinstance(case, dict):
                raise InputError("it must be a mapping, such as {model: resnet18}")
            settings = normalised(case)
        except InputError as error:
            raise InputError(f"{what}, case {number}: {error}") from error
        plan.add(settings)
    return plan
