"""What the search is told and what it answers.

Positions count from the good end (0) to the bad end. Edge e lies between positions e - 1 and e.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bisect_tool.model import Binaries, Outcome

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]


@dataclass
class SearchSpace:
    """The line as the search sees it. `python` and `native` say what edge i + 1 changes."""

    keys: Sequence[str]
    python: Sequence[bool]
    native: Sequence[bool]
    overlays: bool = True
    wheels_only: bool = False
    one_build_at_a_time: bool = False
    seeks_fix: bool = False
    walk_back: Sequence[int] = ()
    same_lines: Callable[[int], Sequence[int]] = lambda edge: ()
    can_undo: Callable[[int], bool] = lambda edge: False
    brackets: Callable[[Binaries, Binaries], bool] = lambda older, newer: False

    @property
    def last(self) -> int:
        return len(self.keys) - 1

    @cached_property
    def python_edges(self) -> Ints:
        return np.flatnonzero(self.python) + 1

    @cached_property
    def native_edges(self) -> Ints:
        return np.flatnonzero(self.native) + 1

    @cached_property
    def positions_by_key(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, key in enumerate(self.keys):
            positions.setdefault(key, []).append(position)
        return positions

    def build_for(self, position: int) -> Binaries:
        """The one build that serves every neighbour with the same native sources."""
        index = int(np.searchsorted(self.native_edges, position, side="right"))
        key = self.keys[position]
        return Binaries(f"build-{key}", "build", key, int(self.native_edges[index - 1]) if index else 0)


@dataclass(frozen=True)
class Goal:
    confidence: float = 0.99
    exact_only: bool = False
    any_failure: bool = False
    signature: str | None = None
    timing: bool = False
    higher_is_worse: bool | None = None
    tries_at_bad_end: int = 17
    leads: tuple[int, ...] = ()


@dataclass(frozen=True)
class Costs:
    """Seconds, as measured on this machine."""

    check: float = 60.0
    fetch: float = 60.0
    build: float = 2400.0


@dataclass(frozen=True)
class Probe:
    """A position over some binaries. One with an `aside` answers a side question and is no evidence of guilt."""

    position: int
    base: Binaries
    aside: str = ""


@dataclass(frozen=True)
class ProbeResult:
    """`log_odds` is set for a timing: how much likelier its figure is on a slow commit than on a fast one."""

    probe: Probe
    outcome: Outcome
    dependencies: str = ""
    log_odds: float | None = None


@dataclass(frozen=True)
class State:
    """`bases` are the wheels on candidate and the builds made; `ready` names those that are at hand now."""

    bases: Sequence[Binaries]
    ready: frozenset[str]
    results: Sequence[ProbeResult]
    unbuildable: frozenset[str] = frozenset()
    pending: frozenset[Probe] = frozenset()
    costs: Costs = field(default_factory=Costs)
    may_build: bool = True


@dataclass(frozen=True)
class Ask:
    """Probes, best first. Those after the first are worth running beside it."""

    probes: Sequence[Probe]
    why: str
    commits_left: int
    builds_left: float = 0.0
    pairs: tuple[tuple[Probe, Probe], ...] = ()


@dataclass(frozen=True)
class Conclusion:
    status: str
    edge: int | None = None
    evidence: str | None = None
    confidence: float | None = None
    pairs: tuple[tuple[Probe, Probe], ...] = ()
    suspects: tuple[int, ...] = ()
    signature: str | None = None
    good: int = 0
    episode: int | None = None
    undo_passes: bool | None = None
    change: dict[str, float] | None = None
    notes: tuple[str, ...] = ()
