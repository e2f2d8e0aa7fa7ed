"""A history that exists only as numbers, for running the search thousands of times."""

import random
from dataclasses import dataclass, field

from bisect_tool.model import Binaries, Outcome
from bisect_tool.model.purpose import Question
from bisect_tool.search.decide import ask
from bisect_tool.search.problem import Conclusion, Goal, ProbeResult, SearchSpace, State

PASS, FAIL = Outcome("pass"), Outcome("fail", "wrong result")


@dataclass
class World:
    """`broken` lists (first, past-last) stretches with the failure; the last one reaches the bad end."""

    native: list[bool]
    broken: list[tuple[int, int]]
    rate: float = 1.0
    wheels: list[int] = field(default_factory=list)
    unbuildable: range = range(0)
    crashing: range = range(0)
    skew: list[tuple[int, int, Outcome]] = field(default_factory=list)
    related: bool = True
    slowdown: float = 0.0
    noise: float = 0.04
    drift: float = 0.0
    build_slowdown: float = 0.0
    seed: int = 0
    builds: int = 0
    checks: int = 0

    def __post_init__(self):
        self.random = random.Random(self.seed)
        self.last = len(self.native)
        self.keys, count = ["0"], 0
        for native in self.native:
            count += native
            self.keys.append(str(count))

    def has_failure(self, probe):
        undone = probe.purpose.edge if probe.purpose.question is Question.UNDO else None

        def present(edge):
            if edge == 0 or edge > self.last:
                return edge == 0
            return (probe.base.position if self.native[edge - 1] else probe.position) >= edge

        return any(present(start) and not present(end) and start != undone for start, end in self.broken)

    def run(self, probe):
        self.checks += 1
        if probe.position in self.crashing:
            return Outcome("fail", "another crash")
        for native_edge, python_edge, outcome in self.skew:
            if (probe.base.position >= native_edge) != (probe.position >= native_edge) and (
                (probe.position >= python_edge) == (python_edge > native_edge)
            ):
                return outcome
        if self.slowdown or self.drift:
            level = 1 + self.slowdown * self.has_failure(probe) + self.drift * self.checks
            level *= 1 + self.build_slowdown * (probe.base.is_built)
            return Outcome("pass", figure=10 * level * self.random.gauss(1, self.noise))
        return FAIL if self.has_failure(probe) and self.random.random() < self.rate else PASS

    def search(self, goal=None, max_builds=1000):
        flips = [edge for stretch in self.broken for edge in stretch if 0 < edge <= self.last]
        space = SearchSpace(
            self.keys,
            [not native for native in self.native],
            self.native,
            same_lines=lambda edge: [other for other in flips if other != edge and edge in flips and self.related],
            can_undo=lambda edge: True,
            brackets=lambda older, newer: newer.position - older.position <= 100,
        )
        bases = [Binaries.wheel(str(place), self.keys[place], place, None, None) for place in self.wheels]
        results, unbuildable = [], set()
        while True:
            ready = frozenset(base.id for base in bases)
            state = State(bases, ready, results, frozenset(unbuildable), may_build=self.builds < max_builds)
            answer = ask(space, goal or Goal(), state)
            if isinstance(answer, Conclusion):
                return answer
            probe = answer.probes[0]
            if probe.base.id in ready:
                results.append(ProbeResult(probe, self.run(probe)))
                continue
            self.builds += 1
            assert probe.base.key not in unbuildable, "asked again for a build that failed"
            if probe.base.position in self.unbuildable:
                unbuildable.add(probe.base.key)
            else:
                bases.append(probe.base)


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
    return World(kinds, seed=seed, **settings)
