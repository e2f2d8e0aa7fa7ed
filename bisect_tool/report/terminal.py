"""Results for a person at a terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from bisect_tool.model import Result
from bisect_tool.report import story
from bisect_tool.report.words import count, printable

COLOURS = {"found": "bold green", "error": "bold red"}


def _say(console: Console, *parts: str | tuple[str, str]) -> None:
    safe = [printable(part) if isinstance(part, str) else (printable(part[0]), part[1]) for part in parts]
    console.print(Text.assemble(*safe), soft_wrap=True)


def show_result(result: Result, *, stderr: bool = False) -> None:
    console = Console(stderr=stderr, highlight=False)
    _say(console, "\n", (story.headline(result), COLOURS.get(result.status, "bold yellow")), "\n")
    for name, value in [*story.facts(result), *([("Reproduce", result.reproduce)] if result.reproduce else [])]:
        _say(console, (f"  {name:14}", "dim"), value)
    _say(console, (f"  {'Logs':14}", "dim"), str(result.out))
    if remarks := story.remarks(result):
        _say(console, "\n" + "\n".join(remarks))


def show_batch(results: Sequence[Result], *, stderr: bool = False) -> None:
    console = Console(stderr=stderr, highlight=False)
    for title, members in story.grouped(results).items():
        _say(
            console, "\n", (title, COLOURS.get(members[0].status, "bold yellow")), f"  ({count(len(members), 'case')})"
        )
        for result in members:
            why = "" if result.commit else f": {next(iter(result.notes), story.headline(result))}"
            _say(console, f"  {story.facts(result)[0][1]}{why}", (f"  {result.out}", "dim"))
    builds, checks = sum(result.builds for result in results), sum(result.checks for result in results)
    _say(console, f"\n{count(len(results), 'case')}, {count(builds, 'build')}, {count(checks, 'check')}")
