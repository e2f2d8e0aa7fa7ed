"""Binaries, and what was seen on them."""

from dataclasses import dataclass, field
from typing import Literal

Verdict = Literal["pass", "fail", "skip"]
# How a check went wrong. A signature is text for telling failures apart; decisions are made on this.
Symptom = Literal["wrong_result", "exception", "missing_module", "signal", "timeout", "other"]
BORDERLINE = 1.1


@dataclass(frozen=True)
class Binaries:
    """Binaries that Python files can be laid over. `position` may lie just outside the line."""

    id: str
    kind: Literal["wheel", "build"]
    key: str
    position: int
    commit: str | None = None
    version: str | None = None
    hint_only: bool = False


@dataclass(frozen=True)
class Outcome:
    """One check's verdict. A model that is `unloaded` has regressed only if it loads at the good end."""

    verdict: Verdict
    signature: str = ""
    figure: float | None = None
    figures: dict[str, float] = field(default_factory=dict)
    remedy: str | None = None
    unloaded: bool = False
    symptom: Symptom | None = None
    # It went wrong before the compiler had any part.
    in_eager: bool = False
    # From a probe that asks PyTorch's compiler bisector: the `backend`, `subsystem` and `detail` that it found.
    location: dict[str, str | None] | None = None

    @property
    def margin(self) -> float | None:
        """The error as a multiple of its threshold; above 1 fails."""
        error, threshold = self.figures.get("error"), self.figures.get("threshold")
        return error / threshold if error is not None and threshold else None

    @property
    def borderline(self) -> bool:
        return self.verdict == "fail" and self.margin is not None and 1 <= self.margin <= BORDERLINE


@dataclass(frozen=True)
class Observation:
    """A finished probe, as the journal keeps it. `install_seconds` is the part of its set-up that is done only once."""

    case: str
    revision: str
    commit: str
    native_key: str
    base: str
    base_kind: str
    rung: str
    exact: bool
    outcome: Outcome
    aside: str = ""
    course: str = ""
    ran: bool = True
    seconds: float = 0.0
    setup_seconds: float = 0.0
    version: str | None = None
    dependencies: str = ""
    torch: dict[str, str] = field(default_factory=dict)
    log: str | None = None
    install_seconds: float = 0.0


@dataclass(frozen=True)
class BuildRecord:
    base: str
    commit: str
    ok: bool
    attempts: int
    seconds: float
    log: str
    error: str = ""
    case: str = ""
    settings: str = ""
