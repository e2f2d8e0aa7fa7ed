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
from bisect_tool.triage.untrusted import LONGEST_VALUE_SHOWN, WORDS
from bisect_tool.triage.vocabulary import Settings

# The bot's comment starts with this, which GitHub does not show.
MARKER = "<!-- bisect-acc"
_MENTION = re.compile(r"(?i)\s*@bisect-acc(?:\s+(.*))?")
# These two names go into the paths of requests to GitHub.
_REPOSITORY_NAME = re.compile(r"[\w-]+/[\w.-]+")
_LOGIN = re.compile(r"[\w-]+")
# `v2.7.1`, `release/2.8`, `torch-xpu-ops=1a2b3c4`, or a URL on github.com.
_REF = re.compile(r"([\w.-]+=)?(https://github\.com/)?\w[\w./+-]*", re.ASCII)

# The flags that a comment can give. A case's `kind` is what a report said of it, and has no flag.
_FLAGS = ("good", "bad", *(name for name in WORDS if name != "kind"))
# The flags that take no value.
_SWITCHES: dict[str, Settings] = {
    "freezing": {"freezing": True},
    "no_freezing": {"freezing": False},
    "channels_last": {"channels_last": True},
}
# Enough of a refused flag to recognise it by.
_LONGEST_FLAG_SHOWN = 60


@dataclass(frozen=True)
class Event:
    """A new issue or comment that mentions the bot. `id` is the same when an event is delivered again."""

    id: str
    repository: str
    issue: int
    title: str
    report: str
    sender: str
    arguments: str


@dataclass(frozen=True)
class Order:
    """What the words after the mention ask for."""

    recheck: bool = False
    good: dict[str, str] = field(default_factory=dict)
    bad: dict[str, str] = field(default_factory=dict)
    settings: Settings = field(default_factory=dict)


def read_event(path: Path) -> Event | None:
    """Reads GitHub's JSON. Returns None for an event that is not meant for the bot."""
    try:
        return _event(json.loads(read_text(path)))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is no issue_comment or issues event: {error}") from error


def _event(payload: Any) -> Event | None:
    if "issue" not in payload:
        return None
    issue = payload["issue"]
    comment = payload.get("comment")
    repository = payload["repository"]["full_name"]
    post = comment or issue
    body = post.get("body") or ""
    author = post.get("user") or payload["sender"]

    action_if_new = "created" if comment else "opened"
    if payload.get("action") != action_if_new:
        return None
    # With a person's token, only the marker shows that a comment is the bot's own.
    if author.get("type") == "Bot" or MARKER in body:
        return None
    arguments = _arguments(body)
    if arguments is None or "pull_request" in issue:
        return None

    sender = author["login"]
    if not _REPOSITORY_NAME.fullmatch(str(repository)) or not _LOGIN.fullmatch(str(sender)):
        raise ValueError("the repository's or the user's name is malformed")
    event_id = "opened"
    if comment:
        event_id = f"comment-{int(comment['id'])}"
    return Event(
        id=event_id,
        repository=repository,
        issue=int(issue["number"]),
        title=issue.get("title") or "",
        report=issue.get("body") or "",
        sender=sender,
        arguments=arguments,
    )


def _arguments(body: str) -> str | None:
    """What follows a mention at the start of a line. One in a quotation or in code calls nobody."""
    for token in MarkdownIt().parse(body):
        # The text of a quotation or a list lies deeper than level 1, and a block of code is not inline.
        if token.type != "inline" or token.level != 1:
            continue
        for line in token.content.splitlines():
            if mention := _MENTION.fullmatch(line.rstrip()):
                return mention[1] or ""
    return None


def parse_order(arguments: str) -> Order:
    """Takes only refs and a case's words: nothing that names a command, file, repository, index or variable."""
    words = _words(arguments)
    recheck = bool(words) and words[0].lower() == "recheck"
    if recheck:
        words = words[1:]

    settings: Settings = {}
    refs: dict[str, list[str]] = {"good": [], "bad": []}
    remaining = iter(words)
    for word in remaining:
        flag, equals, value = word.partition("=")
        name = _name_of(flag)
        if name in _SWITCHES:
            settings |= _SWITCHES[name]
            continue
        if not equals:
            value = next(remaining, "")
        if name in refs:
            refs[name].append(value)
        else:
            settings[name] = value

    for ref in refs["good"] + refs["bad"]:
        if not _REF.fullmatch(ref):
            raise InputError(f"{ref[:LONGEST_VALUE_SHOWN]!r} is no hash, tag, branch, version or date")
    return Order(recheck, by_repository("--good", refs["good"]), by_repository("--bad", refs["bad"]), settings)


def _words(arguments: str) -> list[str]:
    # Some keyboards turn two hyphens into a dash, and people put refs in code spans.
    line = arguments.replace("\N{EM DASH}", "--").replace("`", "")
    try:
        return shlex.split(line)
    except ValueError as error:
        raise InputError(f"cannot read the request: {error}") from error


def _name_of(flag: str) -> str:
    """`batch_size` for `--batch-size`. Raises InputError for a flag that a comment cannot give."""
    name = flag.removeprefix("--").replace("-", "_")
    if flag.startswith("--") and name in (*_FLAGS, *_SWITCHES):
        return name
    allowed = ", ".join(f"--{known.replace('_', '-')}" for known in _FLAGS)
    raise InputError(f"a comment cannot give {flag[:_LONGEST_FLAG_SHOWN]}; it can give recheck, or {allowed}")
