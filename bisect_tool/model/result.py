"""The answers that the tool gives. docs/reference.md says what their fields mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from bisect_tool.model.case import Case
from bisect_tool.model.explanation import Explanation, Undoing
from bisect_tool.model.line import Commit
from bisect_tool.model.marks import Mark
from bisect_tool.model.measure import Kind
from bisect_tool.model.probe import Observation, Outcome

# The format version of results, journals and plans.
FORMAT = 1

Status = Literal["found", "error", "not_reproduced", "good_fails", "no_good_found", "range", "outside_source"]
Grade = Literal["exact", "bracketed"]

EXIT_CODES: dict[Status, int] = {
    "found": 0,
    "error": 1,
    "not_reproduced": 3,
    "good_fails": 3,
    "no_good_found": 3,
    "range": 4,
    "outside_source": 4,
}


@dataclass(frozen=True)
class End:
    commit: str | None
    version: str | None = None


@dataclass(frozen=True)
class Change:
    """The slow side's metric divided by the fast side's, with the ratio's confidence interval."""

    ratio: float
    low: float
    high: float


@dataclass(frozen=True)
class Counts:
    """A noise-free metric, such as the number of graph breaks, on the good and the bad side of a commit."""

    before: float
    after: float


@dataclass(frozen=True)
class FailureRate:
    """How often the failure showed on one side of a commit."""

    failures: int
    runs: int

    @property
    def rate(self) -> float:
        return self.failures / max(1, self.runs)


@dataclass(frozen=True)
class FailureRates:
    good: FailureRate
    bad: FailureRate


@dataclass(frozen=True)
class Cause:
    """A commit that breaks the bad end, or slows it, on its own."""

    commit: Commit
    evidence: Grade
    confidence: float
    change: Change | None = None
    # For a metric: this commit's share of the change between the good and the bad end.
    share: float | None = None
    # Earlier causes that had to be reverted to test this one, since they mask it.
    undone: tuple[str, ...] = ()
    counts: Counts | None = None


@dataclass(frozen=True)
class Favourite:
    """One of a range's likeliest suspects. `chance` is None if the search has no reliable probability for it."""

    commit: Commit
    chance: float | None


@dataclass(frozen=True)
class GuiltyPackage:
    """The package to blame. A version is None if the package is not installed, and a hash if no release is known."""

    name: str
    last_good: str | None
    first_bad: str | None


@dataclass(frozen=True)
class BisectResult:
    """The answer to one case."""

    status: Status
    case: Case
    out: Path
    # The repository of `commit`: the project, or a repository that the project pins.
    repo: str = "pytorch"
    kind: Kind = "crash"
    commit: Commit | None = None
    # The project's commit that moved the pin.
    via: str | None = None
    pinned: bool = False
    good: End | None = None
    bad: End | None = None
    last_good: End | None = None
    first_bad: End | None = None
    evidence: Grade | None = None
    confidence: float | None = None
    # The outcomes at the guilty commit and at its parent.
    failure: Outcome | None = None
    passing: Outcome | None = None
    change: Change | None = None
    timings: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    suspects: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    builds: int = 0
    checks: int = 0
    probes: tuple[Observation, ...] = ()
    # Maps each probed revision to its number of steps from the good end.
    positions: Mapping[str, int] = field(default_factory=dict)
    fingerprint: Mapping[str, str] = field(default_factory=dict)
    # The folder that the probes' logs are relative to. In a batch it is the parent of `out`.
    logs: Path | None = None
    reproduce: str | None = None
    explanation: Explanation | None = None
    # True if the time limit cut the search short, so that repeating the request would resume it.
    timed_out: bool = False
    # Oldest first. `commit` is one of the causes: the first for a failure, and the largest change for a metric.
    causes: tuple[Cause, ...] = ()
    rates: FailureRates | None = None
    # True if the answer relies on the user's claim (--steady) that the check is deterministic.
    steady: bool = False
    counts: Counts | None = None
    package: GuiltyPackage | None = None
    undoing: Undoing = field(default_factory=Undoing)
    # What is needed to reproduce the failure elsewhere: every setting, the packages' versions, and a command that needs
    # none of this run's files.
    settings: Mapping[str, str] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    command: str | None = None
    # The user's marks, which steered the search but are not evidence.
    marks: tuple[Mark, ...] = ()
    # The likeliest suspects, in order, when the result is a range of commits.
    favourites: tuple[Favourite, ...] = ()

    @property
    def guilty(self) -> str | None:
        return self.commit.sha if self.commit else None

    @property
    def borderline(self) -> bool:
        return self.failure is not None and self.failure.borderline

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    def with_notes(self, *notes: str) -> "BisectResult":
        return replace(self, notes=(*self.notes, *notes))

    def with_first_note(self, note: str) -> "BisectResult":
        """Returns the result with `note` put first, since a batch's summary shows only the first note."""
        return replace(self, notes=(note, *self.notes))


@dataclass(frozen=True)
class CheckResult:
    """One run of one case."""

    outcome: Outcome
    commit: str | None = None
    version: str | None = None
    # False if the case ran over another commit's binaries.
    exact: bool = True
    log: Path | None = None
    fingerprint: Mapping[str, str] = field(default_factory=dict)
    patched_with: tuple[str, ...] = ()
