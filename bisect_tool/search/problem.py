"""What the search is told and what it answers.

Positions count from the good end (0) to the bad end. Edge e lies between positions e - 1 and e.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisect_tool.model import Binaries, Outcome
from bisect_tool.model.binaries import own_key
from bisect_tool.model.measure import VERDICT, Measure
from bisect_tool.model.purpose import SEARCH, Purpose
from bisect_tool.model.result import Change, Counts, FailureRates, Grade, Status

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]


@dataclass
class SearchSpace:
    """The positions from the good end to the bad end, and what differs between neighbours."""

    # For each position, the hash of its native sources.
    keys: Sequence[str]
    # Whether edge i + 1 changes Python files, and whether it changes native ones.
    python: Sequence[bool]
    native: Sequence[bool]
    # Python files can be laid over other positions' binaries.
    overlays: bool = True
    # Each position is a finished package. Nothing can be built, and all that differs belongs to the edge.
    prebuilt: bool = False
    # Each build replaces the last.
    one_build_at_a_time: bool = False
    # A build may keep what an earlier one left, unless it is a position's own.
    builds_may_be_stale: bool = False
    # The good end is the newer.
    seeks_fix: bool = False
    # Where no good end is known: the positions to try for one, newest first.
    walk_back: Sequence[int] = ()

    # The position from which the cause is sought, where that is known to be good already.
    known_good: int | None = None

    # What tells a position's sources from any other's, in any run.
    name: Callable[[int], str] = str
    # These ask git, which is too slow to do for every edge beforehand.
    # The other edges that change an edge's lines.
    same_lines: Callable[[int], Sequence[int]] = lambda edge: ()
    # The first later edge after which none of an edge's changes is left.
    reverted_by: Callable[[int], int | None] = lambda edge: None
    can_undo: Callable[[int], bool] = lambda edge: False
    # Whether two binaries are so alike that a flip over both stands for a flip over any in between.
    brackets: Callable[[Binaries, Binaries], bool] = lambda older, newer: False
    # Whether kernels may behave otherwise at a position than in the older binaries, and than in the newer ones too.
    kernels_change_on_both_sides: Callable[[Binaries, int, Binaries], bool] = lambda older, position, newer: True

    @property
    def last(self) -> int:
        return len(self.keys) - 1

    @property
    def first(self) -> int:
        return self.known_good or 0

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

    def nearest(self, position: int) -> int:
        """The position itself, or the end that it lies beyond."""
        return min(max(position, 0), self.last)

    def build_for(self, position: int) -> Binaries:
        """The one build that serves every neighbour with the same native sources. It stands at the first of them."""
        native_edges_so_far = int(np.searchsorted(self.native_edges, position, side="right"))
        first = 0
        if native_edges_so_far:
            first = int(self.native_edges[native_edges_so_far - 1])
        return Binaries.build(self.keys[position], first)

    def own_build_for(self, position: int) -> Binaries:
        """The build of a position's whole tree. It serves only those that differ in nothing but tests and docs."""
        while position and not self.changes_anything(position):
            position -= 1
        return Binaries.build(own_key(self.keys[position], self.name(position)), position)

    def native_commits_between(self, position: int, others: Ints) -> Ints:
        """How far a position's native sources are from those of each of the others."""
        so_far = self.native_edges.searchsorted
        return np.asarray(abs(so_far(others, "right") - so_far(position, "right")))

    def changes_anything(self, edge: int) -> bool:
        return self.python[edge - 1] or self.native[edge - 1]


@dataclass(frozen=True)
class Goal:
    confidence: float = 0.99
    exact_only: bool = False
    any_failure: bool = False
    # The failure that is meant. Default: the bad end's.
    signature: str | None = None
    measure: Measure = VERDICT
    # So many passes rule out, at 99%, a failure that shows in a third of the runs.
    tries_at_bad_end: int = 12
    # A weight for each edge that something outside this search points to. It steers, and never convicts.
    prior: Mapping[int, float] = field(default_factory=dict)
    # Further kinds of failure that count as the one that is meant.
    other_kinds: frozenset[str] = frozenset()
    # A pass stands for a failure with another fingerprint, so the failure that is meant may add to that one.
    is_over_another_bug: bool = False
    # What an earlier stage of the search has seen, as a log likelihood for each pair of rates.
    rates_so_far: Floats | None = None
    # The answer was given already and is only being taken up again, so no build is needed to vouch for it.
    is_answered: bool = False
    # The user vouches that a probe always gives the same verdict.
    steady: bool = False
    # For some edges, how likely they are beside the others, which have 1. It steers, and never convicts.
    relevance: Mapping[int, float] = field(default_factory=dict)
    # The edges that were convicted for other cases. That is evidence, so a conviction counts on it too.
    proved_elsewhere: frozenset[int] = frozenset()
    # The edges that a person's marks leave open, and the positions that they would rather not have probed.
    # Both steer, and never convict.
    marked_edges: range = range(0)
    skipped: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Costs:
    """Seconds, as measured on this machine. The defaults suit a small model and an incremental build of torch."""

    check: float = 60.0
    fetch: float = 60.0
    build: float = 2400.0


@dataclass(frozen=True)
class Probe:
    """A position's Python files over some binaries."""

    position: int
    base: Binaries
    purpose: Purpose = SEARCH

    def __hash__(self) -> int:
        """Each decision looks up every result by its probe, and hashing all the fields would be most of that work."""
        return hash((self.position, self.base.id))

    @property
    def identity(self) -> tuple[int, str, Purpose]:
        """What makes it the same probe anywhere: a build's own position depends on the view that it is seen in."""
        return self.position, self.base.id, self.purpose


class Pair(NamedTuple):
    """Two probes that are compared: one that should be good, and one that should be bad."""

    before: Probe
    after: Probe


class ProbeResult(NamedTuple):
    probe: Probe
    outcome: Outcome
    # A digest of the other packages' versions.
    dependencies: str = ""
    # For a noisy figure: how much likelier it is on a slow commit than on a fast one.
    log_odds: float | None = None
    # Some of its Python files were not those that its binaries were packaged with.
    overlaid: bool = False
    # How many checks had passed before it. Failures with the same number came in a row.
    streak: int = 0


@dataclass(frozen=True)
class State:
    # The wheels on offer and the builds made.
    bases: Sequence[Binaries]
    # The ids of the binaries that are at hand now.
    ready: frozenset[str]
    results: Sequence[ProbeResult]
    # The native keys whose builds have failed.
    unbuildable: frozenset[str] = frozenset()
    costs: Costs = field(default_factory=Costs)
    may_build: bool = True
    # The probe for which the latest build was made, until any check has run.
    built_for: Probe | None = None
    # The positions around which no further wheel of a single commit is to be found.
    without_wheels: frozenset[int] = frozenset()
    # For each native edge, the share of a build's objects that it recompiles. Empty where that is not known.
    recompiled: Mapping[int, float] = field(default_factory=dict)

    def needs_build(self, probe: Probe) -> bool:
        return probe.base.is_built and probe.base.id not in self.ready


@dataclass(frozen=True)
class Ask:
    # Best first. Those after the first are worth running beside it.
    probes: Sequence[Probe]
    why: str
    commits_left: int
    builds_left: float = 0.0
    # While a suspect is being confirmed: the probes before and after it.
    pairs: tuple[Pair, ...] = ()
    # The edge that is by far the likeliest, and the position that serves as the good end.
    suspect: int | None = None
    good: int = 0


@dataclass(frozen=True)
class Conclusion:
    status: Status
    edge: int | None = None
    evidence: Grade | None = None
    confidence: float | None = None
    # The probes that pass and fail, and so show it.
    pairs: tuple[Pair, ...] = ()
    # For a range: its edges, likeliest first.
    suspects: tuple[int, ...] = ()
    signature: str | None = None
    # The position that served as the good end, which a walk back finds.
    good: int = 0
    # A position at which the failure had shown before, only to be fixed again.
    episode: int | None = None
    # Whether the bad end passes with this edge alone reverted, and the edges whose joint revert was seen to mend it.
    undo_passes: bool | None = None
    mended_by: tuple[int, ...] = ()
    # The bad end fails so much like this edge that the same bug is behind both.
    has_the_same_fingerprint: bool = False
    change: Change | None = None
    notes: tuple[str, ...] = ()
    # For a figure: the edge's part of the change between the ends.
    share: float | None = None
    rates: FailureRates | None = None
    # The kinds of failure that turned out to be the bad end's, reworded.
    other_kinds: frozenset[str] = frozenset()
    # Where more than one edge is guilty: the conclusion on each, oldest first.
    causes: tuple["Conclusion", ...] = ()
    counts: Counts | None = None
    # For a range whose suspects the posterior has ranked: the chance of each.
    chances: Mapping[int, float] = field(default_factory=dict)

    @property
    def all_causes(self) -> tuple["Conclusion", ...]:
        if self.status != "found":
            return ()
        return self.causes or (self,)
