"""Where a run stands. docs/steering.md says what the fields mean."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bisect_tool.model.case import Case
from bisect_tool.model.marks import Mark
from bisect_tool.model.result import Status

# What a run says of itself, and what only another process can say of it.
OwnState = Literal["running", "ended", "interrupted", "failed"]
RunState = Literal[OwnState, "killed", "elsewhere", "unknown"]


@dataclass(frozen=True)
class LogTail:
    path: Path
    lines: tuple[str, ...]


@dataclass(frozen=True)
class StepStatus:
    """A build, a check or a step of set-up that is under way, or was when the run was killed."""

    doing: str
    # None unless it is still going.
    seconds: float | None
    logs: tuple[LogTail, ...] = ()


@dataclass(frozen=True)
class CaseStatus:
    case: Case
    out: Path
    # These are its result's, if it has one and is not being searched again.
    status: Status | None = None
    guilty: str | None = None
    package: str | None = None
    first_bad: str | None = None
    notes: tuple[str, ...] = ()
    # Likeliest first. During a search, only the first of them are listed.
    suspects: tuple[str, ...] = ()
    suspect_count: int = 0
    # As in the progress line: how many equally likely suspects would leave as much doubt.
    left: int | None = None
    seconds_left: float | None = None


@dataclass(frozen=True)
class RunStatus:
    state: RunState
    out: Path
    cases: tuple[CaseStatus, ...]
    # Finished ones, over every invocation, and the time that they took.
    builds: int
    checks: int
    seconds: float
    marks: tuple[Mark, ...]
    notes: tuple[str, ...] = ()
    steps: tuple[StepStatus, ...] = ()
    # These are of the latest invocation. Its times are in seconds since 1970.
    host: str | None = None
    pid: int | None = None
    began: float | None = None
    updated: float | None = None
    error: str | None = None
