"""Writes reference.md and the plan's JSON Schema from the code. Usage: python docs/generate.py"""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from bisect_tool import cli
from bisect_tool.model import Case
from bisect_tool.model.case_fields import CHOICES
from bisect_tool.report.words import joined

DOCS = Path(__file__).parent
Json = dict[str, Any]

_TEXTS = {"type": "array", "items": {"type": "string"}}
_END = {"type": ["string", "object", "null"], "additionalProperties": {"type": ["string", "null"]}}
_QUESTIONS = {
    "type": ["array", "null"],
    "items": {
        "type": "object",
        "properties": {"text": {"type": "string"}, "flags": _TEXTS, "models": _TEXTS},
        "required": ["text", "flags"],
    },
}
_PLAN_KEYS: Json = {
    "cases": {"type": "array", "items": {"$ref": "#/$defs/case"}, "description": "What to check."},
    "good": {**_END, "description": "A ref in quotes, or one for each name: `{pytorch: 2.7.1, triton: 3.5.0}`."},
    "bad": {**_END, "description": "The same, for the end that fails."},
    "good_env": {"type": ["string", "null"], "description": "As `--good-env`."},
    "bad_env": {"type": ["string", "null"], "description": "As `--bad-env`."},
    "questions": {**_QUESTIONS, "description": "What is open. Nothing runs until one of each one's `flags` is given."},
    "inferred": {**_QUESTIONS, "description": "What the report only implies. It must be confirmed, or deleted."},
    "sources": {**_TEXTS, "description": "The line or row that each value came from."},
    "unread": {**_TEXTS, "description": "Each ref, row or line that was not used, with the reason."},
    "notes": {**_TEXTS, "description": "Sentences for a person."},
    "format": {"const": 1, "description": "The version of this format."},
}
# The fields of a case that no visible flag describes.
_WITHOUT_A_FLAG = {
    "script": "Python source, which is run as a file and judged as `--run` is.",
    "kind": "What the report called it: `accuracy`, `crash` or `drop`.",
}
_TYPES: Json = {"env": {"type": "object"}, "options": {"type": "object"}, "runner_args": _TEXTS}
_TYPES |= {"batch_size": {"type": "integer"}, "threads": {"type": ["string", "integer"]}}
_TYPES |= {name: {"enum": list(choices)} for name, choices in CHOICES.items()}


def _options(command: click.Command) -> list[click.Option]:
    return [one for one in command.params if isinstance(one, click.Option) and not one.hidden]


def plan_schema() -> Json:
    flags = {option.name: option for option in _options(cli.bisect.command)}
    case = {}
    for name in (field.name for field in fields(Case)):
        flag = flags.get(name)
        kind = _TYPES.get(name, {"type": "boolean" if flag and flag.is_flag else "string"})
        case[name] = {**kind, "description": flag.help if flag else _WITHOUT_A_FLAG[name]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A plan for bisect-acc triage",
        "type": "object",
        "properties": _PLAN_KEYS,
        "required": ["cases"],
        "additionalProperties": False,
        "$defs": {"case": {"type": "object", "properties": case, "additionalProperties": False}},
    }


def _table(heading: str, rows: dict[str, str]) -> str:
    lines = [f"| `{name}` | {meaning} |" for name, meaning in rows.items()]
    return "\n".join([f"| {heading} | meaning |", "|---|---|", *lines])


def _flags(options: list[click.Option]) -> str:
    rows = {}
    for option in options:
        name = ", ".join([*option.opts, *option.secondary_opts])
        rows[f"{name} {option.metavar or ''}".strip().replace("|", "\\|")] = option.help or ""
    return _table("flag", rows)


def _keys(schema: Json, definitions: Json) -> str:
    """A key that holds a small record also lists that record's keys."""
    rows = {}
    for name, key in schema["properties"].items():
        inner = definitions.get(str(key.get("anyOf", [key.get("items", key)])[0].get("$ref")).rpartition("/")[2], {})
        is_small = inner and not any("description" in one for one in inner["properties"].values())
        names = inner["properties"] if is_small else filter(None, key.get("enum", ()))
        listing = ", ".join(f"`{one}`" for one in names)
        rows[name] = joined(" ", key["description"], listing and f"({listing})")
    return _table("key", rows)


def reference() -> str:
    parts = ["# Flags and keys", "`docs/generate.py` writes this page from the code."]
    shared = _options(cli.bisect.command)
    groups: dict[str, list[click.Option]] = {}
    for option in shared:
        groups.setdefault(getattr(option, "group", "Output"), []).append(option)
    for title, options in groups.items():
        parts += [f"## {title}", _flags(options)]

    parts += ["## The other commands", "Each also takes those of the flags above that its `--help` lists."]
    known = {(option.opts[0], option.help) for option in shared}
    for name, command in cli.COMMANDS.items():
        arguments = [one.human_readable_name for one in command.params if isinstance(one, click.Argument)]
        own = [one for one in _options(command) if (one.opts[0], one.help) not in known and one.opts[0] != "--json"]
        if own:
            parts += [f"### {' '.join([name, *arguments])}", _flags(own)]

    plan, result = plan_schema(), json.loads((DOCS / "schemas" / "result.schema.json").read_text())
    definitions = result["$defs"]
    parts += ["## A plan", "[Its JSON Schema](schemas/plan.schema.json) has a case's keys too.", _keys(plan, {})]
    parts += ["## A result", "[Its JSON Schema](schemas/result.schema.json) has a probe's keys too."]
    parts += [_keys(result, definitions), "### Its explanation", _keys(definitions["explanation"], definitions)]
    return "\n\n".join(parts) + "\n"


def generated() -> dict[Path, str]:
    schema = json.dumps(plan_schema(), indent=2) + "\n"
    return {DOCS / "reference.md": reference(), DOCS / "schemas" / "plan.schema.json": schema}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
