"""The results so far, counted for each probe, and the probes that a position offers."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from bisect_tool.model import Binaries, Outcome
from bisect_tool.search.problem import Goal, Probe, ProbeResult, SearchSpace, State

# Timings count as one pass or failure for each time that they reach these odds, which are about 90 to 1.
LOG_ODDS_OF_A_VERDICT = 4.5
# Each timing beyond these counts as a verdict however unclear it is, so that no probe is repeated for ever.
MOST_TIMINGS_FOR_A_VERDICT = 10
# A good commit may fail now and then, so an exact probe still counts as good with one failure to so many passes.
PASSES_THAT_OUTWEIGH_A_FAILURE = 20


@dataclass
class Tally:
    """All the results of one probe."""

    probe: Probe
    exact: bool
    # Only the failure that is searched for counts here.
    fails: int = 0
    passes: int = 0
    # Skips and other failures, which are neither good nor bad.
    hidden: int = 0
    # Those of the latest result.
    dependencies: str = ""
    timings: int = 0
    # The sum over the timings. Above 0 means slow.
    log_odds: float = 0.0

    def add_timing(self, log_odds: float) -> None:
        """Timings count as passes or failures only once they are clear, or so many that they never will be."""
        self.timings += 1
        self.log_odds += log_odds

        clear_verdicts = int(abs(self.log_odds) / LOG_ODDS_OF_A_VERDICT)
        forced_verdicts = self.timings - MOST_TIMINGS_FOR_A_VERDICT
        verdicts = max(clear_verdicts, forced_verdicts)
        if self.log_odds > 0:
            self.fails = verdicts
            self.passes = 0
        else:
            self.fails = 0
            self.passes = verdicts

    @property
    def position(self) -> int:
        return self.probe.position

    @property
    def verdicts(self) -> int:
        return self.fails + self.passes

    @property
    def decisive(self) -> bool:
        """It has passed or failed at least once."""
        return self.verdicts > 0

    @property
    def untried(self) -> bool:
        """It has no verdict, and nothing has hidden one."""
        return not self.decisive and not self.hidden

    @property
    def clean(self) -> bool:
        """It has passed, and never failed."""
        return self.passes > 0 and not self.fails

    @property
    def blocked(self) -> bool:
        """Its answer was hidden more often than it was given."""
        return self.hidden > max(self.verdicts, self.timings)


def _is_failure(outcome: Outcome) -> bool:
    return outcome.verdict == "fail" or outcome.unloaded


class Evidence:
    """What the search's rules read. `evidence[probe]` is a probe's tally, which is empty if it has not run."""

    def __init__(self, space: SearchSpace, goal: Goal, state: State) -> None:
        self.space = space
        self.goal = goal
        self.state = state
        self.signature = goal.signature or self._bad_end_signature()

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
        tally = self[result.probe]
        self._tallies[result.probe] = tally
        tally.dependencies = result.dependencies
        if result.log_odds is not None:
            tally.add_timing(result.log_odds)
        elif result.outcome.verdict == "pass":
            tally.passes += 1
        elif self.is_the_failure(result.outcome):
            tally.fails += 1
        else:
            tally.hidden += 1

    def _bad_end_signature(self) -> str | None:
        """The commonest failure at the bad end. Hints count only while it has no binaries of its own."""
        has_own_binaries = bool(self.exact_probes(self.space.last))
        counts: Counter[str] = Counter()
        for result in self.state.results:
            if result.probe.position != self.space.last or result.probe.purpose.is_aside:
                continue
            if has_own_binaries and not self.is_exact(result.probe):
                continue
            if _is_failure(result.outcome):
                counts[result.outcome.signature] += 1
        return max(counts, key=lambda signature: counts[signature], default=None)

    def is_the_failure(self, outcome: Outcome) -> bool:
        if self.goal.any_failure and outcome.verdict == "fail":
            return True
        return _is_failure(outcome) and outcome.signature == self.signature

    def outcomes(self, probe: Probe) -> list[Outcome]:
        """A probe's outcomes, in the order in which they came."""
        return [result.outcome for result in self.state.results if result.probe == probe]

    @cached_property
    def oldest_failure(self) -> int:
        """The first position at which an exact probe has failed, or else the bad end."""
        return min((tally.position for tally in self.exact if tally.fails), default=self.space.last)

    def is_native(self, edge: int) -> bool:
        """Whether an edge changes native files. It may change Python files too."""
        return self.space.native[edge - 1]

    def is_exact(self, probe: Probe) -> bool:
        return not probe.base.hint_only and probe.base.key == self.space.keys[probe.position]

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
