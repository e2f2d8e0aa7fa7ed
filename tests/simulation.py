"""A history that exists only as numbers, for running the search thousands of times.

The search is told what git could tell it: which kinds of file each commit changes, and which commits share lines.
"""

import math
import random
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from bisect_tool.model import Binaries, Outcome
from bisect_tool.model.binaries import is_own_key
from bisect_tool.search.decide import ask
from bisect_tool.search.marks import steered
from bisect_tool.search.problem import Conclusion, Costs, Goal, ProbeResult, SearchSpace, State

PASS, FAIL = Outcome("pass"), Outcome("fail", "wrong result")
CRASH = Outcome("fail", "another crash")


class Sources(NamedTuple):
    """A position's tree, with some edges undone."""

    position: int
    undone: frozenset = frozenset()

    def has(self, edge):
        return self.position >= edge and edge not in self.undone


@dataclass
class World:
    """`broken` lists a (cause, fix) pair of edges for each bug. A fix beyond the bad end never comes.

    A fix before its cause is a commit that the cause relies on: that bug shows only if the former is reverted.
    """

    native: list[bool]
    broken: list[tuple[int, int]]
    rate: float = 1.0
    good_rate: float = 0.0
    # The numbers of the checks that fail at any commit.
    outage: range = range(0)
    wheels: list[int] = field(default_factory=list)
    unbuildable: range = range(0)
    crashing: range = range(0)
    # Each is a native edge, a Python edge that needs it, and what a probe gives that has only one of them.
    skew: list[tuple[int, int, Outcome]] = field(default_factory=list)
    # How many commits before and after a base its overlays still import.
    reach: tuple[int, int] | None = None
    # Sets of edges that change the same lines. Undoing one of a set undoes the later ones with it.
    same_lines: list[list[int]] = field(default_factory=list)
    # For each edge that a later one takes back whole, that one.
    reverts: dict[int, int] = field(default_factory=dict)
    # Python edges that take effect only through a build.
    packaged: frozenset = frozenset()
    # From this position on, later code needs the first bug's commit, so that undoing it gives another crash.
    needed_from: int | None = None
    can_undo: bool = True
    # This edge moves the first bug's lines, so that it comes back unless both are undone.
    moved_by: int | None = None
    # The failure is any of these, or before `reworded_at` the old one.
    failures: tuple[Outcome, ...] = (FAIL,)
    reworded_at: int = 0
    old_failure: Outcome = FAIL
    # If the check prints its error: how much each bug adds to it, and how much it varies from run to run.
    errors: tuple[float, ...] = ()
    error_noise: float = 0.0
    # For each harmless edge that moves the error, the factor by which it does.
    drifts: dict[int, float] = field(default_factory=dict)
    # For a cause whose code runs only from a later edge on, that edge.
    used_from: dict[int, int] = field(default_factory=dict)
    # Whether the native commits may alter any kernel, as real ones do. The lab's only add variables.
    kernels_change: bool = True
    # As with --build: no overlays, and one build at a time. A stale build misses what these edges change.
    own_command: bool = False
    missed_by_make: frozenset = frozenset()
    # For a timing: how much each bug slows it.
    slowdowns: tuple[float, ...] = ()
    noise: float = 0.04
    slow_mode: float = 0.0
    drift: float = 0.0
    build_slowdown: float = 0.0
    costs: Costs = field(default_factory=Costs)
    seed: int = 0
    builds: int = 0
    checks: int = 0

    def __post_init__(self):
        self.random = random.Random(self.seed)
        self.last = len(self.native)
        self.keys, count = ["0."], 0
        for native in self.native:
            count += native
            self.keys.append(f"{count}.")
        self.bases = [Binaries.wheel(str(place), self.keys[place], place, None, None) for place in self.wheels]
        self.made_from = {base.id: Sources(base.position) for base in self.bases}
        self.stale_from = None
        self.names = [str(position) for position in range(self.last + 1)]
        self.results, self.failed_builds = [], set()

    @property
    def causes(self):
        return sorted(cause for cause, fix in self.broken if fix > self.last)

    def sources_of(self, probe):
        undone = set(probe.purpose.undone)
        for edges in self.same_lines:
            undone |= {edge for edge in edges if any(first in edges and first < edge for first in undone)}
        if self.moved_by and probe.position >= self.moved_by and self.moved_by not in probe.purpose.undone:
            undone.discard(self.broken[0][0])
        return Sources(probe.position, frozenset(undone))

    def has(self, edge, tree, base):
        if not 0 < edge <= self.last:
            return edge == 0
        if edge in self.missed_by_make:
            return self.stale_from.has(edge)
        return (base if self.native[edge - 1] or edge in self.packaged else tree).has(edge)

    def run(self, probe):
        self.checks += 1
        tree, base = self.sources_of(probe), self.made_from[probe.base.id]
        if trouble := self.trouble(tree, base):
            return trouble
        has = partial(self.has, tree=tree, base=base)
        bugs = [has(cause) and has(self.used_from.get(cause, 0)) and not has(fix) for cause, fix in self.broken]
        if self.slowdowns:
            return Outcome("pass", figure=self.figure(bugs, probe))
        rate = self.rate if any(bugs) else self.good_rate
        if self.checks not in self.outage and self.random.random() >= rate:
            return PASS
        failure = self.old_failure if probe.position < self.reworded_at else self.random.choice(self.failures)
        return replace(failure, figures={"error": self.error(bugs, has)}) if self.errors else failure

    def error(self, bugs, has):
        """A stray failure and an outage each have an error of their own."""
        error = sum(size for size, is_present in zip(self.errors, bugs, strict=True) if is_present) or 1.0
        error *= math.prod(factor for edge, factor in self.drifts.items() if has(edge))
        return round((error + (self.checks in self.outage)) * self.random.gauss(1, self.error_noise), 5)

    def trouble(self, tree, base):
        if tree.position in self.crashing and self.crashing.start not in tree.undone:
            return CRASH
        if self.needed_from and tree.position >= self.needed_from and self.broken[0][0] in tree.undone:
            return Outcome("fail", "an undefined name")
        if self.reach and self.keys[tree.position] != self.keys[base.position]:
            before, after = self.reach
            if not base.position - before <= tree.position <= base.position + after:
                return Outcome("skip", "ImportError", unloaded=True)
        for native_edge, python_edge, outcome in self.skew:
            has_python = tree.position >= python_edge
            mismatched = (base.position >= native_edge) != (tree.position >= native_edge)
            if mismatched and has_python == (python_edge > native_edge):
                return outcome
        return None

    def figure(self, bugs, probe):
        level = 1 + self.drift * self.checks
        for is_present, slowdown in zip(bugs, self.slowdowns, strict=True):
            level *= 1 + slowdown * is_present
        level *= 1 + self.build_slowdown * probe.base.is_built
        level *= 1 + self.slow_mode * (self.random.random() < 0.35)
        return 10 * level * self.random.gauss(1, self.noise)

    def is_overlaid(self, probe):
        tree, base = self.sources_of(probe), self.made_from[probe.base.id]
        low, high = sorted([tree.position, base.position])
        edges = [*range(low + 1, high + 1), *tree.undone, *base.undone]
        return any(not self.native[edge - 1] and tree.has(edge) != base.has(edge) for edge in edges)

    def build(self, probe):
        """Whether it builds."""
        self.builds += 1
        if probe.position in self.unbuildable:
            return False
        sources = self.made_from[probe.base.id] = self.sources_of(probe)
        if self.stale_from is None or is_own_key(probe.base.key) or self.random.random() < 0.5:
            self.stale_from = sources
        if probe.base.key in self.keys and probe.base not in self.bases:
            self.bases.append(self.space.build_for(self.keys.index(probe.base.key)))
        return True

    def search(self, goal=None, max_builds=1000, turns=lambda answer: False, ask=ask):
        """None if `turns` says that the search goes on along another line."""
        self.space = SearchSpace(
            self.keys,
            [not native for native in self.native],
            self.native,
            overlays=not self.own_command,
            one_build_at_a_time=self.own_command,
            builds_may_be_stale=self.own_command,
            same_lines=lambda edge: sorted(set().union(*(e for e in self.same_lines if edge in e)) - {edge}),
            reverted_by=self.reverts.get,
            name=self.names.__getitem__,
            can_undo=lambda edge: self.can_undo,
            brackets=lambda older, newer: newer.position - older.position <= 100,
            kernels_change_on_both_sides=lambda older, position, newer: self.kernels_change,
        )
        unbuildable = self.failed_builds
        ready = {base.id for base in self.bases if base.is_fetched}
        built_for = None
        while True:
            may_build = self.builds < max_builds
            state = State(self.bases, frozenset(ready), self.results, frozenset(unbuildable), self.costs, may_build)
            answer = ask(self.space, goal or Goal(), replace(state, built_for=built_for))
            if turns(answer):
                return None
            if isinstance(answer, Conclusion):
                return answer
            probe = answer.probes[0]
            built_for = None if probe.base.id in ready else probe
            if probe.base.id in ready:
                self.results.append(ProbeResult(probe, self.run(probe), overlaid=self.is_overlaid(probe)))
                continue
            assert probe.base.key not in unbuildable, "asked again for a build that failed"
            assert self.builds < 300, "it builds for ever"
            if self.own_command:
                ready.clear()
            if self.build(probe):
                ready.add(probe.base.id)
            else:
                unbuildable.add(probe.base.key)


def ask_with_marks(marks, after_checks=0):
    """For `World.search`: a person makes these marks once so many checks have run."""

    def marked(space, goal, state):
        if len(state.results) >= after_checks:
            goal = steered(goal, marks, space.last)
        return ask(space, goal, state)

    return marked


def uniform_world(seed, rate, commits=350):
    """Every commit can be tested for free, as in the usual statement of noisy bisection."""
    guilty = random.Random(-seed).randint(1, commits)
    return World([False] * commits, [(guilty, commits + 1)], rate, wheels=[0], seed=seed)


def lab_world(seed, guilty, *, native=False, commits=350, **settings):
    """Half the commits are native, and every fiftieth has a wheel."""
    rng = random.Random(seed)
    kinds = [rng.random() < 0.5 for _ in range(commits)]
    kinds[guilty - 1] = native
    settings = {"wheels": list(range(0, commits + 1, 50)), "broken": [(guilty, commits + 1)], **settings}
    return World(kinds, seed=seed, **{"kernels_change": False, **settings})
