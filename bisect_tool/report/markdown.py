"""A result as Markdown for an issue. Quoted text can mention nobody and cannot leave its place."""

import re
from collections.abc import Sequence

from bisect_tool.model import BisectResult
from bisect_tool.report import story
from bisect_tool.report.words import count, joined, printable

# The bot drops whole paragraphs to fit a comment, so none may be long.
CASES_IN_A_PARAGRAPH = 50
MOST_UNREAD_SHOWN = 50
_PULL_REQUEST = re.compile(r"https://github\.com/[\w.-]+/[\w.-]+/pull/\d+")
_LINKED_FACTS = ("Commit", "Pin moved by")
# These are other people's text.
_QUOTED_FACTS = ("Case", "Cause", "Subject", "Author", "Failure", "Pull request")


def code(text: str) -> str:
    """Inline, and safe inside a table."""
    text = _one_line(text).replace("|", "\\|")
    inside = _longest_run_of_backticks(text)
    if not inside:
        return f"`{text}`"
    ticks = "`" * (inside + 1)
    return f"{ticks} {text} {ticks}"


def prose(text: str) -> str:
    """A sentence of ours that may quote others. A zero-width space stops mentions and links to issues."""
    escaped = re.sub(r"([\\`*_\[\]<>|~&$])", r"\\\1", _one_line(text))
    return re.sub(r"([@#]|:(?=//))", "\\1\u200b", escaped)


def block(text: str, language: str = "text") -> str:
    fence = "`" * max(3, _longest_run_of_backticks(text) + 1)
    body = printable(text.replace("\r", "")).rstrip()
    return f"{fence}{language}\n{body}\n{fence}"


def folded(title: str, text: str, language: str = "text") -> str:
    return f"<details><summary>{title}</summary>\n\n{block(text, language)}\n\n</details>"


def markdown(result: BisectResult) -> str:
    rows = "\n".join(f"| {fact.name} | {_cell(fact)} |" for fact in story.facts(result))
    parts = [
        f"### {prose(story.headline(result))}",
        f"| | |\n|---|---|\n{rows}",
        "\n".join(f"- {prose(remark)}" for remark in story.remarks(result)),
    ]
    if patch := story.patch(result):
        parts.append(folded("The smallest change that causes it", patch, "diff"))
    if result.reproduce:
        parts += ["To reproduce:", block(result.reproduce, "sh")]
    if result.fingerprint:
        parts.append(folded("Machine", story.fingerprint_words(result).replace("; ", "\n")))
    return joined("\n\n", *parts) + "\n"


def batch_parts(results: Sequence[BisectResult], unread: Sequence[str]) -> list[str]:
    """The cases under each guilty commit, in paragraphs that each stand alone."""
    parts = [f"## {count(len(results), 'case')}"]
    for title, members in story.grouped(results).items():
        commit = members[0].commit
        heading = f"{commit.sha} {code(commit.subject)}" if commit else prose(title)
        rows = [f"- {code(story.case_words(result.case))}" for result in members]
        for start in range(0, len(rows), CASES_IN_A_PARAGRAPH):
            parts.append("\n".join([f"**{heading}**", *rows[start : start + CASES_IN_A_PARAGRAPH]]))
    if unread:
        parts.append(
            folded(f"{count(len(unread), 'part')} of the report went unused", "\n".join(unread[:MOST_UNREAD_SHOWN]))
        )
    return parts


def batch_markdown(results: Sequence[BisectResult], unread: Sequence[str]) -> str:
    details = [markdown(members[0]) for members in story.grouped(results).values()]
    return "\n\n".join([*batch_parts(results, unread), *details])


def _cell(fact: story.Fact) -> str:
    if fact.name in _LINKED_FACTS or _PULL_REQUEST.fullmatch(fact.value):
        return fact.value  # bare, so that GitHub links it
    if fact.name in _QUOTED_FACTS:
        return code(fact.value)
    return prose(fact.value)


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _longest_run_of_backticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
