"""What `explain` found out about a guilty commit. A field is None if its answer is unknown."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from bisect_tool.model.reproducer import Reproducer

Judgement = Literal["numerics_moved", "rule_changed", "borderline", "crash", "slower"]
BAD_END = "the bad end"


@dataclass(frozen=True)
class Undoing:
    """Whether the bad end passes with the commit reverted, or the `trouble` that prevented that test."""

    passes: bool | None = None
    trouble: str | None = None
    # Names the revision on which the commit is reverted. For a package, that is the last commit that was searched.
    end: str = BAD_END
    # The other cases of the batch that pass at the bad end, and fail there with the commit reverted.
    breaks: tuple[str, ...] = ()


@dataclass(frozen=True)
class GuiltyHunks:
    """The smallest set of the commit's hunks that was seen to flip the check."""

    files: tuple[str, ...]
    patch: str
    hunks: int
    hunks_in_commit: int
    # False if time or builds ran out before the narrowing was finished.
    minimal: bool


@dataclass(frozen=True)
class Location:
    """Where in the compiler the case fails. PyTorch's `CompilerBisector` gives `subsystem` and `detail`."""

    stage: str
    backend: str | None = None
    subsystem: str | None = None
    detail: str | None = None


@dataclass(frozen=True)
class Workaround:
    name: str
    setting: str


@dataclass(frozen=True)
class UntriedSwitch:
    name: str
    reason: str


@dataclass(frozen=True)
class Tip:
    """How the case behaves at the tip of the default branch."""

    commit: str
    still_fails: bool | None = None
    # False if the tip was tested only as Python files over another commit's binaries.
    is_exact: bool | None = None
    fixed_by: str | None = None


@dataclass(frozen=True)
class Explanation:
    undoing: Undoing = Undoing()
    cause: GuiltyHunks | None = None
    location: Location | None = None
    # Why the search for the compiler stage gave no `location`.
    location_trouble: str | None = None
    judgement: Judgement | None = None
    # The error divided by its threshold, keyed by "before" and "after" the commit. `margins` is for the default seed,
    # and `seeds` for other seeds.
    margins: Mapping[str, float | None] = field(default_factory=dict)
    seeds: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    workarounds: tuple[Workaround, ...] = ()
    # The switches with which it still fails.
    unhelpful: tuple[Workaround, ...] = ()
    untried: tuple[UntriedSwitch, ...] = ()
    tip: Tip | None = None
    reproducer: Reproducer | None = None
    # A sentence that says why the model has no reproducer.
    reproducer_trouble: str | None = None
    # False if the time limit cut the explanation short.
    complete: bool = True
    summary: tuple[str, ...] = ()

    @property
    def patch(self) -> str:
        return self.cause.patch if self.cause else ""
