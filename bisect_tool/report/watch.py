"""One pass of a watch: for the terminal, and as JSON."""

from collections import Counter
from typing import Any

from rich.console import Console
from rich.text import Text

from bisect_tool.model.result import FORMAT
from bisect_tool.model.watch import CaseState, Regression, WatchResult
from bisect_tool.redaction import redacted
from bisect_tool.report.cases import case_rows
from bisect_tool.report.words import count, joined, printable, short

# In the order of how much attention they need.
STATE_WORDS: dict[CaseState, str] = {
    "new": "new",
    "fixed": "fixed",
    "failing": "failing",
    "flaky": "flaky",
    "not_run": "not run",
    "never_passed": "never passed",
    "passing": "passing",
}
_STYLES = {"new": "bold red", "fixed": "green", "failing": "red", "flaky": "yellow"}
# The page has the rest.
MOST_CASES_OF_A_STATE = 10


def show_watch(result: WatchResult, *, stderr: bool) -> None:
    console = Console(stderr=stderr, highlight=False)

    def say(text: str, style: str = "") -> None:
        console.print(Text(printable(text), style), soft_wrap=True)

    counts = Counter(one.state for one in result.cases)
    totals = [f"{counts[state]} {words}" for state, words in STATE_WORDS.items() if counts[state]]
    say(f"\n{result.nightly}: {', '.join(totals)}\n", "bold")
    names = case_rows([one.case for one in result.cases])
    for state, words in STATE_WORDS.items():
        listed = [one for one in result.cases if one.state == state and state != "passing"]
        for one in listed[:MOST_CASES_OF_A_STATE]:
            say(f"  {words:13}{joined(': ', names[one.case], one.note)}", _STYLES.get(state, ""))
        if len(listed) > MOST_CASES_OF_A_STATE:
            say(f"  {words:13}and {len(listed) - MOST_CASES_OF_A_STATE} more", "dim")

    just_fixed = {index for index, one in enumerate(result.cases) if one.state == "fixed"}
    for regression in result.regressions:
        if regression.is_open or just_fixed.intersection(regression.cases):
            say(f"\n{_regression_words(regression)}", "bold")
            say(f"  {joined('  ', str(regression.report), regression.issue)}")
    say("\n".join(["", *result.notes, f"The page is {result.out / 'index.html'}"]))


def _regression_words(regression: Regression) -> str:
    cause = joined(" ", short(regression.guilty), regression.subject) or regression.headline
    status = "Open"
    if not regression.is_open:
        status = f"Fixed by {short(regression.fixed_by)}" if regression.fixed_by else "Closed"
    return f"{status}: {cause} ({count(len(regression.cases), 'case')})"


def watch_json(result: WatchResult) -> dict[str, Any]:
    result = redacted(result)
    cases = [
        {
            "case": one.case.as_dict(),
            "state": one.state,
            "note": one.note,
            "figure": one.figure,
            "log": str(one.log) if one.log else None,
        }
        for one in result.cases
    ]
    regressions = [{**vars(one), "cases": list(one.cases), "report": str(one.report)} for one in result.regressions]
    return {
        "format": FORMAT,
        "nightly": result.nightly,
        "cases": cases,
        "regressions": regressions,
        "notes": list(result.notes),
        "out": str(result.out),
    }
