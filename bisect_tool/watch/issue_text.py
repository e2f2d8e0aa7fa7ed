"""A regression as an issue. It opens with the tables that the nightly teams' reports have, which `triage` reads."""

from collections.abc import Sequence
from pathlib import Path

from bisect_tool.model import Case
from bisect_tool.redaction import redacted
from bisect_tool.report import markdown
from bisect_tool.report.local_paths import without_folders
from bisect_tool.report.words import count, joined, listed, setting_words, short
from bisect_tool.triage.report import END_OF_THE_REPORT
from bisect_tool.watch.state import State, StoredRegression, day_of

# GitHub allows 256 characters in a title and 65,536 in a body.
LONGEST_TITLE = 200
LONGEST_BODY = 60_000
# The tables take at most about half of a body.
MOST_ROWS = 100
LONGEST_CELL = 120
LONGEST_NAME = 60
_SETTINGS = ("device", "mode", "dtype", "shape", "wrapper", "backend")
_COLUMNS = ("suite", "name", *_SETTINGS, "thread", "batch size", "freezing", "settings", "measure", "accuracy", "perf")
_REASON = "reason(reference only)"


def marker(state: State, regression: StoredRegression) -> str:
    return f"<!-- bisect-acc watch {state.name} {regression.number} -->"


def title(state: State, regression: StoredRegression) -> str:
    cases = _cases(state, regression)
    devices = "".join(f"[{device}]" for device in dict.fromkeys(case.device for case in cases.values()))
    names = listed(list(dict.fromkeys(without_folders(case.name)[:LONGEST_NAME] for case in cases.values())), most=2)
    harm = "regressed" if all(case.scenario == "performance" for case in cases.values()) else "failing"
    text = f"{devices} {names} {harm} since the nightly of {day_of(regression.first_bad)}"
    return " ".join(redacted(text).split())[:LONGEST_TITLE]


def body(state: State, regression: StoredRegression, folder: Path) -> str:
    cases = _cases(state, regression)
    rows = [_row(case, regression.cases[id]) for id, case in list(cases.items())[:MOST_ROWS]]
    ends = [end.commit or end.version or "" for end in (regression.bad, regression.good)]
    parts = [
        marker(state, regression),
        f"**new_failures in {day_of(regression.first_bad)}**",
        _without_empty_columns((*_COLUMNS, _REASON), rows),
        "**SW info**",
        markdown.table(("SW", "target", "reference"), [("Pytorch", *ends)]),
        END_OF_THE_REPORT,
        f"The table leaves out {count(len(cases) - MOST_ROWS, 'case')}." if len(cases) > MOST_ROWS else "",
        _status(state, regression),
    ]
    head = joined("\n\n", *parts)
    return redacted(f"{head}\n\n{_report(folder / regression.report, regression, LONGEST_BODY - len(head))}")


def _cases(state: State, regression: StoredRegression) -> dict[str, Case]:
    return {id: Case.parse(state.tracks[id].case) for id in regression.cases}


def _row(case: Case, words: str) -> list[str]:
    # A command has its own settings, but for the device.
    settings = [getattr(case, name) if name == "device" or not case.is_command else "" for name in _SETTINGS]
    return [
        markdown.code(case.suite) if case.suite else "",
        markdown.code(without_folders(case.test or case.name)[:LONGEST_CELL]),
        *(markdown.code(value) if value else "" for value in settings),
        case.threads or "",
        str(case.batch_size or ""),
        "" if case.freezing is None else setting_words(case.freezing),
        " ".join(name for name in ("channels_last", "max_autotune") if getattr(case, name)),
        case.measure or "",
        *(["√", "X"] if case.scenario == "performance" else ["X", "√"]),
        markdown.code(without_folders(words)[:LONGEST_CELL] or "it fails"),
    ]


def _without_empty_columns(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    kept = [index for index in range(len(headings)) if any(row[index] for row in rows)]
    headings, *rows = ([cells[index] for index in kept] for cells in (headings, *rows))
    return markdown.table(headings, rows)


def _status(state: State, regression: StoredRegression) -> str:
    if regression.closed:
        return f"**Closed.** {regression.ending}"
    episodes = [episode for _, episode in state.episodes_of(regression)]
    failing = [episode for episode in episodes if not episode.mended]
    if not failing:
        return "**Its cases pass again**, and the fix is being sought."
    latest = max(day_of(episode.last_bad) for episode in failing)
    still = len({id for id, episode in state.episodes_of(regression) if not episode.mended})
    return f"**Open.** With the nightly of {latest}, it affects {still} of {count(len(regression.cases), 'case')}."


def _report(path: Path, regression: StoredRegression, room: int) -> str:
    """A report that was cut could leave a code block open, so one that does not fit is left out."""
    text = path.read_text("utf-8") if path.exists() else ""
    if text and len(text) < room:
        return text
    commit = joined(" ", regression.guilty, regression.subject and markdown.code(regression.subject[:LONGEST_TITLE]))
    where = f"The report on {short(regression.guilty) or 'it'} is in the watch's folder."
    return joined("\n\n", f"### {markdown.prose(regression.headline)}", commit, where if text else "")
