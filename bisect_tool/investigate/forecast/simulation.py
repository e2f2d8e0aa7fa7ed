"""Runs the real search against a simulated cause, to count its work. Nothing is checked or built."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bisect_tool.model import Outcome
from bisect_tool.search.decide import ask
from bisect_tool.search.problem import Conclusion, Costs, Goal, Probe, ProbeResult, SearchSpace, State
from bisect_tool.search.reach import USUAL_REACH

# The simulated change in a metric, and the noise on each reading, as fractions of the metric.
CHANGE = 0.2
NOISE = 0.03
# Any error with enough digits to be a fingerprint.
ERROR = 0.41873


class Effort(NamedTuple):
    checks: int
    builds: int
    # Downloads of wheels that are not yet in the cache.
    fetches: int

    def seconds(self, costs: Costs) -> float:
        return self.checks * costs.check + self.builds * costs.build + self.fetches * costs.fetch

    def with_commit_wheels(self) -> "Effort":
        """Returns the effort if every commit that would be built turns out to have a wheel."""
        return Effort(self.checks, builds=0, fetches=self.fetches + self.builds)


@dataclass(frozen=True)
class Simulation:
    """Assumes that every commit builds, overlays work within `USUAL_REACH`, and the cause is the only failure.

    The simulated check is never flaky.
    """

    space: SearchSpace
    goal: Goal
    # The initial state, which has no results.
    start: State
    max_builds: int | None = None
    # Whether the failure has an error of its own size, which spares checks and builds.
    has_an_error: bool = False

    def effort(self, cause: int) -> Effort:
        """Returns the work of a search whose guilty edge is `cause`."""
        # Finding the commits that touch a suspect's lines is slow, and says nothing about the real cause.
        space = replace(self.space, same_lines=lambda edge: (), reverted_by=lambda edge: None)
        noise = random.Random(cause)
        state = self.start
        builds: list[Probe] = []
        fetches = 0
        while True:
            may_build = self.max_builds is None or len(builds) < self.max_builds
            answer = ask(space, self.goal, replace(state, may_build=may_build))
            if isinstance(answer, Conclusion):
                return Effort(len(state.results), len(builds), fetches)

            probe = answer.probes[0]
            if state.needs_build(probe):
                builds.append(probe)
                state = self._after_building(state, probe)
                continue
            fetches += probe.base.id not in state.ready
            result = ProbeResult(probe, self._outcome(probe, cause, noise), overlaid=self._is_overlaid(probe, builds))
            state = replace(
                state, results=[*state.results, result], ready=state.ready | {probe.base.id}, built_for=None
            )

    def _after_building(self, state: State, probe: Probe) -> State:
        kept = frozenset() if self.space.one_build_at_a_time else state.ready
        bases = list(state.bases)
        # A commit's own build, or a build with a commit reverted, serves no other position.
        if positions := self.space.positions_by_key.get(probe.base.key):
            shared = self.space.build_for(positions[0])
            if shared not in bases:
                bases.append(shared)
        return replace(state, bases=bases, ready=kept | {probe.base.id}, built_for=probe)

    def _outcome(self, probe: Probe, cause: int, noise: random.Random) -> Outcome:
        [distance] = self.space.native_commits_between(probe.base.position, np.array([probe.position]))
        if distance > USUAL_REACH and probe.base.key != self.space.keys[probe.position]:
            return Outcome("skip", "the overlay does not import")
        carrier = probe.base if self.space.native[cause - 1] else probe
        is_bad = carrier.position >= cause and cause not in probe.purpose.undone
        if self.goal.measure.is_figure:
            spread = NOISE if self.goal.measure.is_noisy else 0
            return Outcome("pass", figure=(1 + CHANGE * is_bad) * noise.gauss(1, spread))
        if is_bad:
            return Outcome("fail", "the imagined failure", figures={"error": ERROR} if self.has_an_error else {})
        return Outcome("pass")

    def _is_overlaid(self, probe: Probe, builds: Sequence[Probe]) -> bool:
        """Returns whether the probe's Python files differ from those that its binaries were packaged with."""
        as_packaged = Probe(self.space.nearest(probe.base.position), probe.base)
        packaged = next((built for built in reversed(builds) if built.base.id == probe.base.id), as_packaged)
        low, high = sorted([probe.position, packaged.position])
        undone_in_one = set(probe.purpose.undone) ^ set(packaged.purpose.undone)
        return any(self.space.python[low:high]) or any(self.space.python[edge - 1] for edge in undone_in_one)
