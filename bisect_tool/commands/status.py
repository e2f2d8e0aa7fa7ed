"""The `status` command, which reports a run's progress from its folder alone. It writes nothing and takes no lock."""

import re
import socket
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from bisect_tool.check.spec import live_streams
from bisect_tool.engine.activity import ActiveStep, Prospect, Snapshot
from bisect_tool.engine.marks import read_marks
from bisect_tool.files import read_tail
from bisect_tool.journal import Journal
from bisect_tool.model import Case
from bisect_tool.model.status import CaseStatus, LogTail, RunState, RunStatus, StepStatus
from bisect_tool.report.earlier_files import stored_result
from bisect_tool.report.words import printable
from bisect_tool.request.stored import StoredSearch

TAIL_LINES = 8
TAIL_BYTES = 8 * 1024
# A process's start time is derived from the machine's boot time, which shifts when the clock is set.
CLOCK_SLACK_SECONDS = 60
_COLOUR_OR_CURSOR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def status(stored: StoredSearch) -> RunStatus:
    out = stored.request.out
    assert out is not None
    snapshot, state = _snapshot_and_state(out)
    is_going = state in ("running", "elsewhere")
    prospects = snapshot.prospects if snapshot else {}
    cases = []
    for index, case in enumerate(stored.cases):
        folder = stored.folder_of(index)
        cases.append(_case_status(case, folder, prospects.get(index), is_going))
    if not snapshot and all(case.status for case in cases):
        state = "ended"

    journal = Journal(out)
    checks = [seen for seen in journal.observations if seen.ran]
    checking = sum(seen.seconds + seen.setup_seconds for seen in checks)
    building = sum(record.seconds for record in journal.builds)
    builds = sum(record.attempts for record in journal.builds)
    marks, trouble = read_marks(out)
    notes = (trouble,) if trouble else ()
    found = RunStatus(state, out, tuple(cases), builds, len(checks), checking + building, marks, notes)
    if not snapshot:
        return found
    return replace(
        found,
        steps=tuple(_step_status(step, out, is_going) for step in snapshot.steps),
        host=snapshot.host,
        pid=snapshot.pid,
        began=snapshot.began,
        updated=snapshot.updated,
        error=snapshot.error,
    )


def _snapshot_and_state(out: Path) -> tuple[Snapshot | None, RunState]:
    snapshot = Snapshot.read(out)
    if snapshot is None:
        return None, "unknown"
    if snapshot.state != "running":
        return snapshot, snapshot.state
    if snapshot.host != socket.gethostname():
        return snapshot, "elsewhere"
    if _is_alive(snapshot):
        return snapshot, "running"
    # The run may have ended normally between reading the snapshot and looking for its process.
    if Snapshot.read(out) != snapshot:
        return _snapshot_and_state(out)
    return snapshot, "killed"


def _is_alive(snapshot: Snapshot) -> bool:
    try:
        process = psutil.Process(snapshot.pid)
        has_inherited_the_pid = process.create_time() > snapshot.updated + CLOCK_SLACK_SECONDS
        return not has_inherited_the_pid and process.status() != psutil.STATUS_ZOMBIE
    except psutil.AccessDenied:
        return True
    except psutil.NoSuchProcess:
        return False


def _case_status(case: Case, folder: Path, prospect: Prospect | None, is_going: bool) -> CaseStatus:
    result = stored_result(folder)
    if prospect and not _has_ended_at(prospect, result):
        so_far = CaseStatus(case, folder, suspects=tuple(prospect.likeliest), suspect_count=prospect.suspect_count)
        if prospect.left is None:
            return replace(so_far, notes=("Its search has ended, and its result is yet to be written.",))
        seconds_left = (prospect.expected_end or 0) - time.time()
        if is_going and seconds_left > 0:
            so_far = replace(so_far, seconds_left=seconds_left)
        return replace(so_far, left=prospect.left)

    first_bad = result.get("first_bad") or {}
    package = result.get("package") or {}
    suspects = tuple(result.get("suspects", ()))
    return CaseStatus(
        case,
        folder,
        status=result.get("status"),
        guilty=result.get("guilty"),
        package=package.get("name"),
        first_bad=first_bad.get("version") or first_bad.get("commit"),
        notes=tuple(result.get("notes", ())),
        suspects=suspects,
        suspect_count=len(suspects),
    )


def _has_ended_at(prospect: Prospect, stored: dict[str, Any]) -> bool:
    """Whether a search has come to the answer that is stored already, as each does that `explain` replays."""
    guilty = stored.get("guilty")
    return (
        bool(stored) and prospect.left is None and (guilty in prospect.likeliest if guilty else not prospect.likeliest)
    )


def _step_status(step: ActiveStep, out: Path, is_going: bool) -> StepStatus:
    logs = []
    if step.log:
        for path in (out / step.log, *live_streams(out / step.log).values()):
            with suppress(OSError):  # the log does not exist yet, or is gone
                logs.append(LogTail(path, _last_lines(path)))
    seconds = time.time() - step.began if is_going else None
    return StepStatus(step.doing, seconds, tuple(logs))


def _last_lines(path: Path) -> tuple[str, ...]:
    text = _COLOUR_OR_CURSOR.sub("", read_tail(path, TAIL_BYTES))
    # A progress bar redraws itself after each carriage return, so keep only the last drawing.
    lines = [line.rstrip().rpartition("\r")[2] for line in text.split("\n") if line.strip()]
    return tuple(printable(line) for line in lines[-TAIL_LINES:])
