"""The answer to one case."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bisect_tool.model.case import Case
from bisect_tool.model.line import Commit
from bisect_tool.model.probe import Observation, Outcome

FORMAT = 1
EXIT_CODES = {
    "found": 0, "error": 1, "not_reproduced": 3, "good_fails": 3, "no_good_found": 3, "range": 4, "outside_source": 4,
}  # fmt: skip


@dataclass(frozen=True)
class End:
    commit: str | None
    version: str | None = None


@dataclass
class Result:
    status: str
    case: Case
    out: Path
    repo: str = "pytorch"
    kind: str = "crash"
    commit: Commit | None = None
    via: str | None = None
    pinned: bool = False
    good: End | None = None
    bad: End | None = None
    last_good: End | None = None
    first_bad: End | None = None
    evidence: str | None = None
    confidence: float | None = None
    failure: Outcome | None = None
    passing: Outcome | None = None
    change: dict[str, float] | None = None
    timings: dict[str, dict[str, float]] = field(default_factory=dict)
    suspects: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    builds: int = 0
    checks: int = 0
    probes: list[Observation] = field(default_factory=list)
    positions: dict[str, int] = field(default_factory=dict)
    fingerprint: dict[str, str] = field(default_factory=dict)
    logs: Path | None = None
    reproduce: str | None = None
    explanation: dict[str, Any] | None = None

    @property
    def guilty(self) -> str | None:
        return self.commit.sha if self.commit else None

    @property
    def borderline(self) -> bool:
        return self.failure is not None and self.failure.borderline

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]
