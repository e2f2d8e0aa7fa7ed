"""The results so far, counted for each probe, and the probes that a position offers."""

from collections.abc import Mapping
from functools import cached_property

from bisect_tool.model import Binaries, Outcome
from bisect_tool.model.fingerprint import have_one_error
from bisect_tool.search.failures import TheFailure
from bisect_tool.search.likelihood import Likelihood
from bisect_tool.search.problem import Goal, Probe, ProbeResult, SearchSpace, State
from bisect_tool.search.tally import Tally


class Evidence:
    """What the search's rules read. `evidence[probe]` is a probe's tally, which is empty if it has not run."""

    def __init__(
        self, space: SearchSpace, goal: Goal, state: State, reverts: Mapping[int, Tally] | None = None
    ) -> None:
        """`reverts` has the passes of the bad end without an edge, for each edge whose revert has always mended it."""
        self.reverts = reverts or {}
        self.space = space
        self.goal = goal
        self.state = state
        self.failure = TheFailure(goal, self._at_bad_end(), state.results)
        self.signature = self.failure.signature

        self._tallies: dict[Probe, Tally] = {}
        for result in state.results:
            self._count(result)

        # The tallies that bear on which commit is guilty, from the good end to the bad end.
        self.tallies = [tally for tally in self._tallies.values() if not tally.probe.purpose.is_aside]
        self.tallies.sort(key=lambda tally: tally.position)
        self.exact = [tally for tally in self.tallies if tally.exact]

    def __getitem__(self, probe: Probe) -> Tally:
        return self._tallies.get(probe) or Tally(probe, self.is_exact(probe))

    def _count(self, result: ProbeResult) -> None:
        tally = self._tallies.get(result.probe)
        if tally is None:
            tally = self._tallies[result.probe] = self[result.probe]
        tally.dependencies = result.dependencies
        tally.overlaid = result.overlaid
        if result.log_odds is not None:
            tally.add_timing(result.log_odds)
        elif result.outcome.verdict == "pass":
            tally.add_pass(result.streak)
        elif self.is_the_failure(result.outcome):
            tally.add_failure(result.streak)
        else:
            tally.hidden += 1
            tally.other_failures += result.outcome.verdict == "fail"

    def _at_bad_end(self) -> list[Outcome]:
        """Hints count only while it has no binaries of its own."""
        last = self.space.last
        results = [result for result in self.state.results if result.probe.position == last]
        results = [result for result in results if not result.probe.purpose.is_aside]
        if self.exact_probes(last):
            results = [result for result in results if self.is_exact(result.probe)]
        return [result.outcome for result in results]

    def is_the_failure(self, outcome: Outcome) -> bool:
        return self.failure.includes(outcome)

    @cached_property
    def likelihood(self) -> Likelihood:
        failures = [result.outcome for result in self.state.results if self.is_the_failure(result.outcome)]
        tallies = [*self._tallies.values(), *self.reverts.values()]
        return Likelihood(tallies, self.goal, has_one_error=have_one_error(failures))

    def outcomes(self, probe: Probe) -> list[Outcome]:
        """A probe's outcomes, in the order in which they came."""
        return [result.outcome for result in self.state.results if result.probe == probe]

    def is_native(self, edge: int) -> bool:
        """Whether an edge changes native files. It may change Python files too."""
        return self.space.native[edge - 1]

    def is_exact(self, probe: Probe) -> bool:
        if probe.base.hint_only:
            return False
        if probe.base.key == self.space.keys[probe.position]:
            return True
        return probe.base.is_built and probe.base.key == self.space.own_build_for(probe.position).key

    def needs_build(self, probe: Probe) -> bool:
        return self.state.needs_build(probe)

    @cached_property
    def bases(self) -> list[Binaries]:
        """The wheels on offer and the builds made, from the good end to the bad end."""
        return sorted(self.state.bases, key=lambda base: (base.position, base.origin.name))

    @cached_property
    def exact_bases(self) -> list[Binaries]:
        """The bases on which a probe can be exact."""
        return [base for base in self.bases if not base.hint_only]

    @cached_property
    def exact_wheels(self) -> list[Binaries]:
        """The wheels on which a probe can be exact."""
        return [base for base in self.exact_bases if base.is_fetched]

    def build_probe(self, position: int) -> Probe | None:
        """The probe of a position on a local build, unless there can be none."""
        if self.space.prebuilt or self.space.keys[position] in self.state.unbuildable:
            return None
        return Probe(position, self.space.build_for(position))

    def as_packaged(self, probe: Probe) -> Probe:
        """An exact probe, or else its position's own build where the two may differ.

        An overlay adds files that packaging drops, and misses what a build derives from Python files.
        """
        may_differ = self.space.builds_may_be_stale or self[probe].overlaid
        if not may_differ or self.space.prebuilt:
            return probe
        own = Probe(probe.position, self.space.own_build_for(probe.position))
        if self.goal.is_answered and not self[own].runs:
            return probe
        return own

    def exact_probes(self, position: int) -> list[Probe]:
        """The exact probes on known binaries: a local build first, then the wheels from the nearest on."""
        key = self.space.keys[position]
        matching = [base for base in self.state.bases if base.key == key and not base.hint_only]
        bases = nearest_first([base for base in matching if base.is_fetched], position)
        if any(base.is_built for base in matching):
            bases.insert(0, self.space.build_for(position))
        return [Probe(position, base) for base in bases]

    def exact_probe(self, position: int) -> Probe | None:
        """The cheapest exact probe, which may need a build."""
        probes = self.exact_probes(position)
        if probes:
            return probes[0]
        return self.build_probe(position)

    def trusted_probe(self, position: int) -> Probe | None:
        """The cheapest exact probe that no earlier build can have spoilt."""
        probe = self.exact_probe(position)
        if probe and self.space.builds_may_be_stale:
            return self.as_packaged(probe)
        return probe

    def neighbours(self, position: int, *, hint_only: bool = True) -> tuple[Binaries | None, Binaries | None]:
        """The nearest binaries on the good side and on the bad side. `hint_only` admits those that are never exact."""
        bases = self.bases if hint_only else self.exact_bases
        before = next((base for base in reversed(bases) if base.position <= position), None)
        after = next((base for base in bases if base.position > position), None)
        return before, after

    def hints(self, position: int) -> list[Probe]:
        """Overlays of a position on its neighbours, the nearer first."""
        if not self.space.overlays:
            return []
        bases = [base for base in self.neighbours(position) if base]
        return [Probe(position, base) for base in nearest_first(bases, position)]

    def free_probes(self, position: int) -> list[Probe]:
        """The best that can be done for a position without a build."""
        probes = self.exact_probes(position)[:1]
        if not probes:
            probes = self.hints(position)
        return [probe for probe in probes if not self.needs_build(probe)]


def nearest_first(bases: list[Binaries], position: int) -> list[Binaries]:
    return sorted(bases, key=lambda base: abs(base.position - position))
