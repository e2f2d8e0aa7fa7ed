"""Parses a GitHub event into a request for the bot."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bisect_tool.bot.order import addressed_words
from bisect_tool.errors import InputError
from bisect_tool.files import parse_json, read_text

# The bot's comment starts with this, which GitHub does not show.
MARKER = "<!-- bisect-acc"
# These two names go into the paths of requests to GitHub.
_REPOSITORY_NAME = re.compile(r"[\w-]+/[\w.-]+")
_LOGIN = re.compile(r"[\w-]+")
# In characters. This is GitHub's limit for an issue or a comment.
_LONGEST_POST = 65_536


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


def read_event(path: Path) -> Event | None:
    """Reads GitHub's JSON. Returns None for an event that is not meant for the bot."""
    try:
        return _event(parse_json(read_text(path), str(path)))
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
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
    # If the bot posts with a personal token, only the marker shows that a comment is the bot's own.
    if author.get("type") == "Bot" or MARKER in body:
        return None
    arguments = addressed_words(body[:_LONGEST_POST])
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
        title=str(issue.get("title") or ""),
        report=str(issue.get("body") or ""),
        sender=sender,
        arguments=arguments,
    )
