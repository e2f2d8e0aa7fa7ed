"""A recheck's one table: for the terminal, as Markdown and as JSON."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rich.console import Console
from rich.text import Text

from bisect_tool.model.recheck import RecheckedCase, RecheckResult
from bisect_tool.model.result import FORMAT
from bisect_tool.redaction import redacted
from bisect_tool.report import markdown
from bisect_tool.report.cases import case_rows
from bisect_tool.report.progress import COLOURS
from bisect_tool.report.words import count, joined, patched_words, printable, short

_LONGEST_DETAIL = 200
# What a revert or a patch does to a case, by the verdicts without it and with it.
_EFFECTS = {("fail", "pass"): "mended", ("pass", "fail"): "broken", ("fail", "fail"): "still fails"}


class _Row(NamedTuple):
    case: str
    verdicts: list[str]
    # What the tool makes of the verdicts, and the check's own words.
    meaning: str
    detail: str


def edit_words(reverted: str | None, patches: Sequence[str]) -> str:
    return joined(" and ", reverted and f"with {short(reverted)} reverted", patched_words(patches))


def headline(result: RecheckResult) -> str:
    edit = edit_words(result.reverted, result.patched_with)
    where = joined(" ", f"At {short(result.commit)}", edit, "" if result.exact else "(a hint, over other binaries)")
    verdicts = [case.verdict for case in result.cases]
    sentence = f"{where}, {verdicts.count('pass')} of {count(len(verdicts), 'case')} pass"
    if len(verdicts) == 1:
        sentence = f"{where}, it { {'pass': 'passes', 'fail': 'fails', 'skip': 'could not be tested'}[verdicts[0]] }"
    elif skips := verdicts.count("skip"):
        sentence += f", and {skips} could not be tested"
    if not edit:
        return f"{sentence}."
    effects = [_effect(case) for case in result.cases]
    return (
        f"{sentence}. That change mends {count(effects.count('mended'), 'case')} and breaks {effects.count('broken')}."
    )


def _effect(case: RecheckedCase) -> str:
    return _EFFECTS.get((case.before.verdict, case.verdict), "") if case.before else ""


def _columns(result: RecheckResult) -> list[str]:
    edit = edit_words(result.reverted, result.patched_with)
    return ["case", *(["as it is", edit] if edit else ["verdict"]), ""]


def _rows(result: RecheckResult) -> list[_Row]:
    names = case_rows([one.case for one in result.cases])
    rows = []
    for one in result.cases:
        verdicts: list[str] = [outcome.verdict for outcome in (one.before, one.outcome) if outcome]
        meaning = "fails in another way" if one.is_another_failure and _effect(one) != "broken" else _effect(one)
        detail = joined("; ", one.outcome.words, one.outcome.remedy)
        rows.append(_Row(names[one.case], verdicts, meaning, redacted(detail)[:_LONGEST_DETAIL]))
    return rows


def show_recheck(result: RecheckResult, *, stderr: bool) -> None:
    console = Console(stderr=stderr, highlight=False)
    console.print(Text(printable(f"\n{headline(result)}\n"), "bold"), soft_wrap=True)
    # The verdicts come first, so that a long name or message can run on without breaking the columns.
    tried = joined(", ", result.reverted and "reverted", "patched" if result.patched_with else "")
    headings = ["as it is", tried] if tried else ["verdict"]
    console.print(Text("  ".join(["", *headings, "case"]), "dim"), soft_wrap=True)
    for row in _rows(result):
        cells = [Text(one.ljust(len(name)), COLOURS[one]) for one, name in zip(row.verdicts, headings, strict=True)]
        words = Text(printable(joined(": ", row.case, row.meaning, row.detail)))
        console.print(Text("  ").join([Text(), *cells, words]), soft_wrap=True)
    console.print(Text(printable("\n".join(["", *result.notes, f"Logs: {result.out}"]))), soft_wrap=True)


def recheck_parts(result: RecheckResult) -> list[str]:
    """Returns the result as paragraphs, each of which is valid Markdown by itself."""
    result = redacted(result)
    rows = []
    for row in _rows(result):
        detail = joined(": ", row.meaning, row.detail and markdown.code(row.detail))
        rows.append([markdown.code(row.case), *row.verdicts, detail])
    columns = list(map(markdown.prose, _columns(result)))
    size = markdown.CASES_IN_A_PARAGRAPH
    tables = [markdown.table(columns, rows[start : start + size]) for start in range(0, len(rows), size)]
    return [f"### {markdown.prose(headline(result))}", *map(markdown.prose, result.notes), *tables]


def recheck_json(result: RecheckResult) -> dict[str, Any]:
    result = redacted(result)
    return {
        "format": FORMAT,
        "commit": result.commit,
        "exact": result.exact,
        "reverted": result.reverted,
        "patched_with": list(result.patched_with),
        "cases": list(map(_case_json, result.cases)),
        "notes": list(result.notes),
        "out": str(result.out),
    }


def _case_json(one: RecheckedCase) -> dict[str, Any]:
    return {
        "case": one.case.as_dict(),
        "verdict": one.verdict,
        "before": one.before.verdict if one.before else None,
        "message": one.outcome.words,
        "figure": one.outcome.figure,
        "is_another_failure": one.is_another_failure,
        "log": str(one.log) if one.log else None,
    }
