"""A plan: the ends and the cases, as JSON or YAML that a person can edit."""

import json
import re
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator

from bisect_tool.errors import InputError
from bisect_tool.files import parse_json, parse_yaml
from bisect_tool.model.case import normalised
from bisect_tool.model.result import FORMAT
from bisect_tool.redaction import redacted
from bisect_tool.triage.vocabulary import Settings
from bisect_tool.validation import ONLY_KNOWN_FIELDS, shown, validated

# The repository that an end belongs to unless it names another.
MAIN = "pytorch"
# A report is anyone's text, and each case starts a search. docs/triage.md gives users this limit.
MOST_CASES = 2000
# A case has exactly one of these.
SUBJECTS = ("model", "test", "run", "script")
# So that an entry of `sources` or `unread` stays on one line.
_YAML_WIDTH = 400


def refuse_too_many(cases: int) -> None:
    if cases > MOST_CASES:
        raise InputError(f"there are more than {MOST_CASES:,} cases, which is the limit; split the report")


def flag_for(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def end_flag(side: str, repo: str) -> str:
    return f"--{side}" if repo == MAIN else f"--{side} {repo}"


@dataclass(frozen=True)
class Question:
    """Something that a report leaves open. Among a plan's `inferred`, its text gives the value that was taken."""

    text: str
    # Any one of these settles it: `--device`, or with the name that it must give, `--env NAME`.
    flags: list[str]
    # The models that it is about. With none, it is about every case.
    models: list[str] = field(default_factory=list)

    @property
    def is_about_ends(self) -> bool:
        return any(flag.startswith(("--good", "--bad")) for flag in self.flags)


@dataclass
class Shared:
    """What a report says, and leaves open, of a case that only a flag names."""

    settings: Settings = field(default_factory=dict)
    questions: list[Question] = field(default_factory=list)
    inferred: list[Question] = field(default_factory=list)


@dataclass
class Plan:
    """What to bisect, and an account of the report that it came from."""

    good: dict[str, str] = field(default_factory=dict)
    bad: dict[str, str] = field(default_factory=dict)
    cases: list[Settings] = field(default_factory=list)
    # The refs, rows and lines of the report that are not used, each with the reason.
    unread: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Where each end and setting came from.
    sources: list[str] = field(default_factory=list)
    # Nothing runs until a flag has answered each of these.
    questions: list[Question] = field(default_factory=list)
    # Nothing runs until a person has confirmed these.
    inferred: list[Question] = field(default_factory=list)
    # The paths of --good-env and --bad-env.
    good_env: str | None = None
    bad_env: str | None = None
    shared: Shared = field(default_factory=Shared)
    # No person has saved it as a file, so it may run no script.
    is_unreviewed: bool = False

    def add(self, case: Settings) -> None:
        refuse_too_many(len(self.cases) + 1)
        self.cases.append(case)

    def without_ends(self) -> "Plan":
        questions, inferred = (
            [one for one in some if not one.is_about_ends] for some in (self.questions, self.inferred)
        )
        return replace(self, good={}, bad={}, questions=questions, inferred=inferred)

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "good": {MAIN: None, **self.good},
            "bad": self.bad,
            **({"good_env": self.good_env, "bad_env": self.bad_env} if self.bad_env else {}),
            "cases": self.cases,
            "questions": [asdict(question) for question in self.questions],
            "inferred": [asdict(inference) for inference in self.inferred],
            "unread": self.unread,
            "notes": self.notes,
            "sources": self.sources,
        }

    def as_text(self, *, as_json: bool) -> str:
        if as_json:
            return json.dumps(redacted(self.as_json()), indent=2) + "\n"
        return yaml.dump(redacted(self.as_json()), Dumper=_Dumper, sort_keys=False, width=_YAML_WIDTH)


class _Dumper(yaml.SafeDumper):
    """Writes a script as a block, so that it can be read before it is run."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _refs(value: Any) -> dict[str, str]:
    """An end's ref for each repository. A ref by itself is PyTorch's."""
    named = value
    if not isinstance(value, dict):
        named = {MAIN: value}
    # A number is not taken for its text, since JSON's 2.10 has already become 2.1.
    if not all(ref is None or isinstance(ref, str) for ref in named.values()):
        raise ValueError(f"must be a ref in quotes, or a mapping from repositories to refs, not {shown(value)}")
    return {str(repo).lower(): ref.strip() for repo, ref in named.items() if ref and ref.strip()}


def _remarks(value: object) -> list[str]:
    """They are only for a person to read, so anything will do."""
    items = value if isinstance(value, list) else [value]
    return [str(item) for item in items if item]


def known_format(value: object) -> int:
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
    format: Annotated[int, BeforeValidator(known_format)] = FORMAT
    good_env: str | None = None
    bad_env: str | None = None
    questions: list[Question] | None = None
    inferred: list[Question] | None = None
    sources: Annotated[list[str], BeforeValidator(_remarks)] = field(default_factory=list)
    unread: Annotated[list[str], BeforeValidator(_remarks)] = field(default_factory=list)
    notes: Annotated[list[str], BeforeValidator(_remarks)] = field(default_factory=list)


def looks_like_plan(text: str) -> bool:
    """A report can have a line `Cases:` too, but it does not start with a field's name."""
    if re.search(r"(?mi)^cases\s*:", text):
        first_line = re.search(r"(?m)^(?!#|---)\S.*", text)
        return bool(first_line and re.match(r"(?i)(format|good|bad|good_env|bad_env|cases)\s*:", first_line[0]))
    return text.lstrip().startswith("{") and '"cases"' in text


def parse_plan(text: str, what: str) -> Plan:
    """Reads JSON or YAML. `what` names the text in messages, and is its path if it has one."""
    written = validated(_PlanFile, plan_document(text, what), what)
    refuse_too_many(len(written.cases))
    plan = Plan(**{name: value for name, value in vars(written).items() if value and name not in ("format", "cases")})
    for number, case in enumerate(written.cases, start=1):
        plan.add(_case(case, f"{what}, case {number}"))
    return plan


def plan_document(text: str, what: str) -> dict[str, Any]:
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as in text that was copied from a web page
    try:
        document = parse_json(text, what)
    except ValueError as error:
        if what.endswith(".json"):
            raise InputError(f"{what} is not valid JSON: {error}") from error
        document = parse_yaml(text, what)
    if isinstance(document, dict):
        lowered = {str(key).lower(): value for key, value in document.items()}
        if "cases" in lowered:
            return lowered
    raise InputError(f"{what} is no plan: it needs a list of `cases`")


def _case(case: object, what: str) -> Settings:
    if not isinstance(case, dict):
        raise InputError(f"{what}: it must be a mapping, such as {{model: resnet18}}, not {shown(case)}")
    try:
        return normalised(case)
    except InputError as error:
        raise InputError(f"{what}: {error}") from error
