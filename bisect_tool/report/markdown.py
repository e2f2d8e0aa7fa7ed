"""A result as Markdown for an issue. Quoted text can mention nobody and cannot leave its place."""

import re
from collections.abc import Sequence

from bisect_tool.model import Result
from bisect_tool.report import story
from bisect_tool.report.story import grouped
from bisect_tool.report.words import count, printable

CASES_IN_A_PARAGRAPH = 50
_PULL_REQUEST = re.compile(r"https://github\.com/[\w.-]+/[\w.-]+/pull/\d+")


def code(text: str) -> str:
    """Inline, and safe inside a table."""
    text = " ".join(printable(text).split())
    ticks = "`" * (1 + max(map(len, re.findall(r"`+", text)), default=0))
    escaped = text.replace("|", "\\|")
    return f"{ticks} {escaped} {ticks}" if len(ticks) > 1 else f"`{escaped}`"


def prose(text: str) -> str:
    """A sentence of ours that may quote others. A zero-width space stops mentions and links to issues."""
    escaped = re.sub(r"([\\`*_\[\]<>|~&$])", r"\\\1", " ".join(printable(text).split()))
    return re.sub(r"([@#]|:(?=//))", "\\1\u200b", escaped)


def block(text: str, language: str = "text") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}{language}\n{printable(text.replace(chr(13), '')).rstrip()}\n{fence}"


def folded(title: str, text: str, language: str = "text") -> str:
    return f"<details><summary>{title}</summary>\n\n{block(text, language)}\n\n</details>"


def _cell(name: str, value: str) -> str:
    if name in ("Commit", "Pin moved by") or _PULL_REQUEST.fullmatch(value):
        return value  # bare, so that GitHub links it
    return code(value) if name in ("Case", "Subject", "Author", "Failure", "Pull request") else prose(value)


def batch_parts(results: Sequence[Result], unread: Sequence[str]) -> list[str]:
    """The cases under each guilty commit, in paragraphs that each stand alone."""
    parts = [f"## {count(len(results), 'case')}"]
    for title, members in grouped(results).items():
        first = members[0]
        heading = f"{first.guilty} {code(first.commit.subject)}" if first.commit else prose(title)
        for start in range(0, len(members), CASES_IN_A_PARAGRAPH):
            rows = [f"- {code(story.facts(result)[0][1])}" for result in members[start : start + CASES_IN_A_PARAGRAPH]]
            parts.append("\n".join([f"**{heading}**", *rows]))
    return parts + (
        [folded(f"{count(len(unread), 'row')} could not be read", "\n".join(unread[:50]))] if unread else []
    )


def batch_markdown(results: Sequence[Result], unread: Sequence[str]) -> str:
    details = [markdown(members[0]) for members in grouped(results).values()]
    return "\n\n".join([*batch_parts(results, unread), *details])


def markdown(result: Result) -> str:
    rows = "\n".join(f"| {name} | {_cell(name, value)} |" for name, value in story.facts(result))
    parts = [f"### {prose(story.headline(result))}", f"| | |\n|---|---|\n{rows}"]
    parts.append("\n".join(f"- {prose(remark)}" for remark in story.remarks(result)))
    if patch := (result.explanation or {}).get("patch"):
        parts.append(folded("The smallest change that causes it", patch, "diff"))
    if result.reproduce:
        parts += ["To reproduce:", block(result.reproduce, "sh")]
    parts.append(folded("Machine", story.fingerprint_words(result).replace("; ", "\n")) if result.fingerprint else "")
    return "\n\n".join(filter(None, parts)) + "\n"
