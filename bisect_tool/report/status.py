"""Where a run stands, for a person and as JSON."""

import time
from collections.abc import Sequence
from typing import Any

from bisect_tool.model.result import FORMAT
from bisect_tool.model.status import CaseStatus, RunState, RunStatus, StepStatus
from bisect_tool.redaction import redacted
from bisect_tool.report.cases import case_rows
from bisect_tool.report.marks import marks_words
from bisect_tool.report.serialise import mark_json
from bisect_tool.report.words import GO_ON, count, duration, joined, printable, short

# This many hashes fill a line.
MOST_SUSPECTS_SHOWN = 5
_HEADLINES: dict[RunState, str] = {
    "running": "Running for {age}, as process {pid}.",
    "elsewhere": "Running on {host}, unless it was killed there. It was last heard of {silence} ago.",
    "ended": "Ended.",
    "interrupted": f"Interrupted {{silence}} ago. {GO_ON}",
    "killed": f"Killed: its process is gone, and was last heard of {{silence}} ago. {GO_ON}",
    "failed": "Stopped by an error: {error}",
    "unknown": "Not ended. An earlier release began it, which left no word of whether it still runs.",
}

Row = tuple[str, str]


def status_json(status: RunStatus) -> dict[str, Any]:
    status = redacted(status)
    return {
        "format": FORMAT,
        **vars(status),
        "out": str(status.out),
        "cases": [{**vars(case), "case": case.case.as_dict(), "out": str(case.out)} for case in status.cases],
        "steps": [_step_json(step) for step in status.steps],
        "marks": [mark_json(mark) for mark in status.marks],
    }


def _step_json(step: StepStatus) -> dict[str, Any]:
    return {**vars(step), "logs": [{"path": str(log.path), "lines": log.lines} for log in step.logs]}


def status_text(status: RunStatus) -> str:
    rows: list[Row] = []
    names = case_rows([case.case for case in status.cases])
    for case in status.cases:
        rows += [("Case", names[case.case]), *_standing_rows(case)]
    cost = f"{count(status.builds, 'build')}, {count(status.checks, 'check')}, {duration(status.seconds)}"
    rows += [("Cost", cost), ("Marks", marks_words(status.marks))]
    for step in status.steps:
        rows += _step_rows(step)
    lines = [f"  {name:14}{value}" for name, value in rows if value]
    return printable(joined("\n\n", _headline(status), "\n".join(lines), *status.notes))


def _headline(status: RunStatus) -> str:
    now = time.time()
    age = duration(now - (status.began or now))
    silence = duration(now - (status.updated or now))
    return _HEADLINES[status.state].format(age=age, silence=silence, **vars(status))


def suspects_words(likeliest: Sequence[str], in_all: int) -> str:
    words = [short(suspect) for suspect in likeliest[:MOST_SUSPECTS_SHOWN]]
    if in_all > MOST_SUSPECTS_SHOWN:
        words.append(f"and {in_all - MOST_SUSPECTS_SHOWN:,} more")
    return " ".join(words)


def _standing_rows(case: CaseStatus) -> list[Row]:
    rows = [("Result", _result_words(case)), ("Suspects", suspects_words(case.suspects, case.suspect_count))]
    if case.left and case.left < case.suspect_count:
        first = "the first" if case.left == 1 else f"the first {case.left:,}"
        rows.append(("Likeliest", f"{first} of those, though the others are not cleared yet"))
    if case.seconds_left:
        rows.append(("Time left", f"about {duration(case.seconds_left)}"))
    return rows


def _result_words(case: CaseStatus) -> str:
    if case.status == "found":
        return joined(" ", "found:", case.package, short(case.guilty or case.first_bad))
    if not case.status and not case.suspects and not case.notes:
        return "none yet"
    return joined(": ", case.status, *case.notes[:1])


def _step_rows(step: StepStatus) -> list[Row]:
    rows = [("Last step", step.doing)]
    if step.seconds is not None:
        rows = [("Step", f"{step.doing}, for {duration(step.seconds)}")]
    # If all the logs are still empty, name only the first.
    for log in [log for log in step.logs if log.lines] or step.logs[:1]:
        rows.append(("Log", str(log.path)))
        rows += [("", f"| {line}") for line in log.lines]
    return rows
