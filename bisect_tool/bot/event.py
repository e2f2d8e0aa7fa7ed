"""What an event asks of the bot."""

import json
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt

from bisect_tool.errors import InputError
from bisect_tool.files import read_text
from bisect_tool.plan.request import by_repository
from bisect_tool.triage.untrusted import WORDS
from bisect_tool.triage.vocabulary import Settings

MARKER = "<!-- bisect-acc"
_MENTION = re.compile(r"(?i)\s*@bisect-acc(?:\s+(.*))?")
_REF = re.compile(r"([\w.-]+=)?(https://github\.com/)?\w[\w./+-]*", re.ASCII)
_SWITCHES = {
    "freezing": ("freezing", True),
    "no_freezing": ("freezing", False),
    "channels_last": ("channels_last", True),
}


@dataclass(frozen=True)
class Event:
    """`id` is the same when an event is delivered again."""

    id: str
    repository: str
    issue: int
    title: str
    report: str
    sender: str
    arguments: str


@dataclass(frozen=True)
class Order:
    recheck: bool = False
    good: dict[str, str] = field(default_factory=dict)
    bad: dict[str, str] = field(default_factory=dict)
    settings: Settings = field(default_factory=dict)


def _arguments(body: str) -> str | None:
    """What follows a mention at the start of a line. One in a quotation or in code calls nobody."""
    for token in MarkdownIt().parse(body):
        for line in token.content.splitlines() if token.type == "inline" and token.level == 1 else []:
            if found := _MENTION.fullmatch(line.rstrip()):
                return found[1] or ""
    return None


def read_event(path: Path) -> Event | None:
    """None for an event that is not meant for the bot."""
    try:
        event: Any = json.loads(read_text(path))
        if "issue" not in event:
            return None
        issue, comment, repository = event["issue"], event.get("comment"), event["repository"]["full_name"]
        source = comment or issue
        body, user = source.get("body") or "", source.get("user") or event["sender"]
        is_new = event.get("action") == ("created" if comment else "opened")
        arguments = _arguments(body) if is_new and user.get("type") != "Bot" and MARKER not in body else None
        if arguments is None or "pull_request" in issue:
            return None
        if not re.fullmatch(r"[\w-]+/[\w.-]+ [\w-]+", f"{repository} {user['login']}"):
            raise ValueError("the repository's or the user's name is malformed")
        id = f"comment-{int(comment['id'])}" if comment else "opened"
        return Event(
            id,
            repository,
            int(issue["number"]),
            issue.get("title") or "",
            issue.get("body") or "",
            user["login"],
            arguments,
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is no issue_comment or issues event: {error}") from error


def parse_order(arguments: str) -> Order:
    """Only the words of a case and refs: nothing that names a command, file, repository, index or variable."""
    try:
        words = shlex.split(arguments.replace("—", "--").replace("`", ""))
    except ValueError as error:
        raise InputError(f"cannot read the request: {error}") from error
    recheck = [word.lower() for word in words[:1]] == ["recheck"]
    queue, settings, refs = iter(words[recheck:]), Settings(), dict[str, list[str]](good=[], bad=[])
    for word in queue:
        flag, equals, value = word.partition("=")
        name = flag.removeprefix("--").replace("-", "_")
        if not flag.startswith("--") or name not in (*WORDS, *refs, *_SWITCHES) or name == "kind":
            allowed = ", ".join(f"--{name.replace('_', '-')}" for name in (*refs, *WORDS) if name != "kind")
            raise InputError(f"a comment cannot give {flag[:60]}; it can give recheck, or {allowed}")
        if name in _SWITCHES:
            settings.update([_SWITCHES[name]])
        elif name in refs:
            refs[name].append(value if equals else next(queue, ""))
        else:
            settings[name] = value if equals else next(queue, "")
    if odd := [ref for ref in (*refs["good"], *refs["bad"]) if not _REF.fullmatch(ref)]:
        raise InputError(f"{odd[0][:80]!r} is no hash, tag, branch, version or date")
    return Order(recheck, by_repository("--good", refs["good"]), by_repository("--bad", refs["bad"]), settings)
