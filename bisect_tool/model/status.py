"""Where a run stands. docs/formats.md says what the fields mean."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bisect_tool.model.case import Case
from bisect_tool.model.marks import Mark
from bisect_tool.model.result import Status

# A run records its `OwnState` itself. The other states can only be inferred by another process.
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
    # How long the step has been running, or None if it no longer is.
    seconds: float | None
    logs: tuple[LogTail, ...] = ()


@dataclass(frozen=True)
class CaseStatus:
    case: Case
    out: Path
    # These five fields come from the case's result, if it has one and is not being searched again.
    status: Status | None = None
    guilty: str | None = None
    package: str | None = None
    first_bad: str | None = None
    notes: tuple[str, ...] = ()
    # Likeliest first. During a search, only the likeliest are listed, and `suspect_count` gives the total.
    suspects: tuple[str, ...] = ()
    suspect_count: int = 0
    # As in the progress line: the number of equally likely suspects that would leave the same uncertainty.
    left: int | None = None
    seconds_left: float | None = None


@dataclass(frozen=True)
class RunStatus:
    state: RunState
    out: Path
    cases: tuple[CaseStatus, ...]
    # The finished builds and checks of all invocations, and the time that they took.
    builds: int
    checks: int
    seconds: float
    marks: tuple[Mark, ...]
    notes: tuple[str, ...] = ()
    steps: tuple[StepStatus, ...] = ()
    # The remaining fields describe the latest invocation. `began` and `updated` are Unix times.
    host: str | None = None
    pid: int | None = None
    began: float | None = None
    updated: float | None = None
    error: str | None = None
