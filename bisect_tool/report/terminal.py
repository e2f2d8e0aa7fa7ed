"""Results for a person at a terminal."""

import textwrap
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from bisect_tool.model import BisectResult, CheckResult
from bisect_tool.report import story
from bisect_tool.report.cases import case_rows
from bisect_tool.report.folder import script_path
from bisect_tool.report.words import count, failing_margin_words, figure_words, joined, patched_words, printable

STYLES = {"found": "bold green", "error": "bold red"}
# A longer script would push the answer off the screen.
MOST_SCRIPT_LINES = 60
NAME_WIDTH = 14
NARROWEST = 20


def show_result(result: BisectResult, *, stderr: bool = False) -> None:
    console = Console(stderr=stderr, highlight=False)
    _say(console, _text(f"\n{wrapped(console, story.headline(result))}\n", _style(result)))
    rows = [(name, wrapped(console, value, NAME_WIDTH + 2)) for name, value in story.facts(result)]
    # These are for copying, so they stay on one line.
    rows += [("Reproduce", result.reproduce or ""), ("Logs", str(result.out))]
    for name, value in rows:
        if value:
            _say(console, _text(f"  {name:{NAME_WIDTH}}", "dim"), _text(value))
    if remarks := story.remarks(result):
        _say(console, _text("\n".join(["", *(wrapped(console, remark) for remark in remarks)])))
    _show_script(console, result)


def wrapped(console: Console, text: str, indent: int = 0) -> str:
    """Breaks lines between words, since a terminal would break one inside a number. A file gets whole lines."""
    if not console.is_terminal:
        return text
    # Redact first, since a secret is no longer recognised once it is split.
    lines = textwrap.wrap(
        printable(text), max(console.width - indent, NARROWEST), break_long_words=False, break_on_hyphens=False
    )
    return f"\n{' ' * indent}".join(lines)


def _show_script(console: Console, result: BisectResult) -> None:
    reproducer = story.reproducer(result)
    if not reproducer:
        return
    path = script_path(result)
    if len(reproducer.script.splitlines()) > MOST_SCRIPT_LINES:
        _say(console, _text(f"\nThe script is {path}"))
        return
    _say(console, _text(f"\n{path}:\n", "bold"))
    _say(console, _text(reproducer.script.rstrip()))


def show_batch(results: Sequence[BisectResult], *, stderr: bool = False) -> None:
    console = Console(stderr=stderr, highlight=False)
    names = case_rows([result.case for result in results])
    for title, members in story.grouped(results).items():
        _say(console, _text(f"\n{title}", _style(members[0])), _text(f"  ({count(len(members), 'case')})"))
        for result in members:
            _say(console, _text(f"  {_row(result, names[result.case])}"), _text(f"  {result.out}", "dim"))
        explained = story.best_explained(members)
        for sentence in explained.explanation.summary if explained.explanation else ():
            _say(console, _text(f"    {wrapped(console, sentence, 4)}"))
    builds = sum(result.builds for result in results)
    checks = sum(result.checks for result in results)
    _say(console, _text(f"\n{count(len(results), 'case')}, {count(builds, 'build')}, {count(checks, 'check')}"))


def check_text(result: CheckResult) -> str:
    outcome = result.outcome
    verdict: str = outcome.verdict
    if result.patched_with:
        verdict += f", {patched_words(result.patched_with)}"
    if not result.exact:
        verdict += " (a hint: these are another commit's binaries)"
    # The margin row already shows the numbers that matter.
    figures = figure_words(outcome.figures) if outcome.margin is None else ""
    rows = {
        "verdict": verdict,
        "signature": outcome.words,
        "margin": failing_margin_words(outcome),
        "figures": figures or (outcome.figure is not None and f"{outcome.figure:g}"),
        "remedy": outcome.remedy,
        "log": result.log,
    }
    return printable("\n".join(f"{name}: {value}" for name, value in rows.items() if value))


def _row(result: BisectResult, case: str) -> str:
    if result.commit:
        return joined(": ", case, story.tip_words(result))
    why = story.headline(result)
    if result.notes and not result.package:
        why = result.notes[0]
    return f"{case}: {why}"


def _style(result: BisectResult) -> str:
    return STYLES.get(result.status, "bold yellow")


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _say(console: Console, *parts: Text) -> None:
    console.print(Text.assemble(*parts), soft_wrap=True)
