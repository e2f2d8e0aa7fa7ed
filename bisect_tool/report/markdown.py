"""A result as Markdown for an issue. Quoted text can neither @-mention anyone nor break out of its markup.

The Markdown is for other people, so local paths are cut down to their file names.
"""

import re
from collections.abc import Sequence

from bisect_tool.model import BisectResult
from bisect_tool.model.reproducer import SCRIPT, Reproducer
from bisect_tool.report import story
from bisect_tool.report.cases import case_rows
from bisect_tool.report.local_paths import without_folders
from bisect_tool.report.words import count, joined, printable

# The bot drops whole paragraphs to fit a comment, so none may be long.
CASES_IN_A_PARAGRAPH = 50
MOST_UNREAD_SHOWN = 50
_PULL_REQUEST = re.compile(r"https://github\.com/[\w.-]+/[\w.-]+/pull/\d+")
_LINKED_FACTS = ("Commit", "Parent", "Pin moved by")
# The values of these rows are text that other people wrote, so they are shown as code.
_QUOTED_FACTS = ("Case", "Cause", "Suspect", "Subject", "Author", "Failure", "Wrong output", "Pull request", "Settings")


def code(text: str) -> str:
    """Returns the text as inline code that is safe inside a table."""
    text = _one_line(text).replace("|", "\\|")
    inside = _longest_run_of_backticks(text)
    if not inside:
        return f"`{text}`"
    ticks = "`" * (inside + 1)
    return f"{ticks} {text} {ticks}"


def prose(text: str) -> str:
    """Escapes a sentence that may quote untrusted text. A zero-width space stops mentions and links to issues."""
    escaped = re.sub(r"([\\`*_\[\]<>|~&$])", r"\\\1", _one_line(text))
    return re.sub(r"([@#]|:(?=//))", "\\1\u200b", escaped)


def block(text: str, language: str = "text") -> str:
    return _verbatim(without_folders(text), language)


def _verbatim(text: str, language: str) -> str:
    """Returns a code block with its paths intact, for a patch or a verified script, which must not be altered."""
    fence = "`" * max(3, _longest_run_of_backticks(text) + 1)
    body = printable(text.replace("\r", "")).rstrip()
    return f"{fence}{language}\n{body}\n{fence}"


def table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The headings and cells must be Markdown already."""
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (columns, ["---"] * len(columns), *rows))


def folded(title: str, text: str, language: str = "text") -> str:
    return _fold(title, block(text, language))


def _fold(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def markdown(result: BisectResult) -> str:
    return "\n\n".join(result_parts(result)) + "\n"


def result_parts(result: BisectResult) -> list[str]:
    """Returns the result as paragraphs, each of which is valid Markdown by itself."""
    reproducer = story.reproducer(result)
    parts = [f"### {prose(story.headline(result))}", _facts_table(story.main_facts(result))]
    if output := story.failure_output(result):
        parts.append(block(output))
    parts += _script_parts(reproducer) if reproducer else []
    parts.append("\n".join(f"- {prose(remark)}" for remark in story.remarks(result)))
    if command := _command(result):
        # When there is a reproducer script, the command is only an alternative, so it is collapsed.
        parts.append(
            _fold("To reproduce with the whole model", command) if reproducer else f"To reproduce:\n\n{command}"
        )
    if patch := story.patch(result):
        parts.append(_fold("The smallest change that causes it", _verbatim(patch, "diff")))
    parts.append(_fold(story.DETAILS_TITLE, _facts_table(story.details(result))))
    if result.fingerprint:
        parts.append(folded("Machine", story.fingerprint_words(result).replace("; ", "\n")))
    return [part for part in parts if part]


def _facts_table(facts: Sequence[story.Fact]) -> str:
    return "\n".join(["| | |", "|---|---|", *(f"| {fact.name} | {_cell(fact)} |" for fact in facts)])


def _script_parts(reproducer: Reproducer) -> list[str]:
    parts = []
    if reproducer.script:
        parts.append(f"To reproduce, run this as `{SCRIPT}`:\n\n{_verbatim(reproducer.script, 'python')}")
    if reproducer.output:
        parts.append(folded(story.SCRIPT_OUTPUT_TITLE, reproducer.output))
    if reproducer.code_diff:
        parts.append(folded(story.CODE_DIFF_TITLE, reproducer.code_diff, "diff"))
    return parts


def _command(result: BisectResult) -> str | None:
    if result.case.script and result.status == "found":
        return block(result.case.script, "python")
    return result.command and block(result.command, "sh")


def batch_parts(results: Sequence[BisectResult], unread: Sequence[str]) -> list[str]:
    """Returns the cases grouped by guilty commit, as paragraphs that are each valid Markdown by themselves."""
    parts = [f"## {count(len(results), 'case')}"]
    names = case_rows([result.case for result in results])
    for title, members in story.grouped(results).items():
        commit = members[0].commit
        heading = f"{commit.sha} {code(commit.subject)}" if commit else prose(title)
        rows = [joined(": ", f"- {code(names[result.case])}", story.tip_words(result)) for result in members]
        for start in range(0, len(rows), CASES_IN_A_PARAGRAPH):
            parts.append("\n".join([f"**{heading}**", *rows[start : start + CASES_IN_A_PARAGRAPH]]))
    if unread:
        parts.append(
            folded(f"{count(len(unread), 'part')} of the report went unused", "\n".join(unread[:MOST_UNREAD_SHOWN]))
        )
    return parts


def batch_markdown(results: Sequence[BisectResult], unread: Sequence[str]) -> str:
    details = [markdown(story.best_explained(members)) for members in story.grouped(results).values()]
    return "\n\n".join([*batch_parts(results, unread), *details])


def _cell(fact: story.Fact) -> str:
    if fact.name in _LINKED_FACTS or _PULL_REQUEST.fullmatch(fact.value):
        return fact.value  # bare, so that GitHub links it
    if fact.name in _QUOTED_FACTS:
        return code(fact.value)
    return prose(fact.value)


def _one_line(text: str) -> str:
    return " ".join(printable(without_folders(text)).split())


def _longest_run_of_backticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
