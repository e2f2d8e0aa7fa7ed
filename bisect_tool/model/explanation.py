"""From a guilty commit to its cause. What is not known is None."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from bisect_tool.model.reproducer import Reproducer

Judgement = Literal["numerics_moved", "rule_changed", "borderline", "crash", "slower"]
BAD_END = "the bad end"


@dataclass(frozen=True)
class Undoing:
    """Whether the bad end passes with the commit undone, or the `trouble` that kept that from being tried."""

    passes: bool | None = None
    trouble: str | None = None
    # What it is undone on top of. For a package, that is the last of its commits that were searched.
    end: str = BAD_END


@dataclass(frozen=True)
class GuiltyHunks:
    """The fewest of the commit's hunks that were seen to flip the check."""

    files: tuple[str, ...]
    patch: str
    hunks: int
    hunks_in_commit: int
    # False if time or builds ran out before it could be narrowed no further.
    minimal: bool


@dataclass(frozen=True)
class Location:
    """Where in the compiler it fails. PyTorch's own bisector gives the subsystem and the detail."""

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
    """The case at the tip of the default branch."""

    commit: str
    still_fails: bool | None = None
    # False where only an overlay on other binaries was tested.
    is_exact: bool | None = None
    fixed_by: str | None = None


@dataclass(frozen=True)
class Explanation:
    undoing: Undoing = Undoing()
    cause: GuiltyHunks | None = None
    location: Location | None = None
    # Why the stage is not known, though it was looked for.
    location_trouble: str | None = None
    judgement: Judgement | None = None
    # The error over its threshold, "before" and "after" the commit: with the usual seed, and with others.
    margins: Mapping[str, float | None] = field(default_factory=dict)
    seeds: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    workarounds: tuple[Workaround, ...] = ()
    untried: tuple[UntriedSwitch, ...] = ()
    tip: Tip | None = None
    reproducer: Reproducer | None = None
    # Why a model has none, as a sentence.
    reproducer_trouble: str | None = None
    # False if its time ran out.
    complete: bool = True
    summary: tuple[str, ...] = ()

    @property
    def patch(self) -> str:
        return self.cause.patch if self.cause else ""
