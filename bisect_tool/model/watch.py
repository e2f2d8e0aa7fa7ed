"""The answer of one pass of `watch`. docs/formats.md says what its fields mean."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bisect_tool.model.case import Case

CaseState = Literal["passing", "new", "failing", "fixed", "never_passed", "flaky", "not_run"]


@dataclass(frozen=True)
class WatchedCase:
    case: Case
    state: CaseState
    note: str = ""
    # The value of its metric, if it has one.
    figure: float | None = None
    log: Path | None = None


@dataclass(frozen=True)
class Regression:
    # None if the search named no commit. The headline then says what it found.
    guilty: str | None
    subject: str | None
    headline: str
    # Indexes into the pass's cases.
    cases: tuple[int, ...]
    is_open: bool
    fixed_by: str | None
    report: Path
    issue: str | None


@dataclass(frozen=True)
class WatchResult:
    # The newest wheel's version.
    nightly: str
    cases: tuple[WatchedCase, ...]
    # Oldest cause first.
    regressions: tuple[Regression, ...]
    out: Path
    notes: tuple[str, ...] = ()
