"""Sightings counted per probe against the failure that is being hunted."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from bisect_tool.model import Binaries, Outcome
from bisect_tool.search.problem import Goal, Probe, SearchSpace, State

LOG_ODDS_OF_A_VERDICT = 4.5
MOST_TIMINGS_FOR_A_VERDICT = 10


@dataclass
class Tally:
    """`hidden` counts skips and other failures: they are neither good nor bad."""

    probe: Probe
    exact: bool
    fails: int = 0
    passes: int = 0
    hidden: int = 0
    dependencies: str = ""
    timings: int = 0
    log_odds: float = 0.0

    def add_timing(self, log_odds: float) -> None:
        """Timings count as passes or failures only once they are clear, or so many that they never will be."""
        self.timings += 1
        self.log_odds += log_odds
        verdicts = max(int(abs(self.log_odds) / LOG_ODDS_OF_A_VERDICT), self.timings - MOST_TIMINGS_FOR_A_VERDICT)
        self.fails, self.passes = (verdicts, 0) if self.log_odds > 0 else (0, verdicts)

    @property
    def position(self) -> int:
        return self.probe.position

    @property
    def decisive(self) -> bool:
        return self.fails + self.passes > 0

    @property
    def clean(self) -> bool:
        return self.passes > 0 and not self.fails

    @property
    def blocked(self) -> bool:
        return self.hidden > max(self.fails + self.passes, self.timings)


def _is_failure(outcome: Outcome) -> bool:
    return outcome.verdict == "fail" or outcome.unloaded


class Evidence:
    def __init__(self, space: SearchSpace, goal: Goal, state: State) -> None:
        self.space, self.goal, self.state = space, goal, state
        self.signature = goal.signature or self._bad_end_signature()
        self._tallies: dict[Probe, Tally] = {}
        for result in state.results:
            tally = self._tallies[result.probe] = self[result.probe]
            tally.dependencies = result.dependencies
            if result.log_odds is not None:
                tally.add_timing(result.log_odds)
            elif result.outcome.verdict == "pass":
                tally.passes += 1
            elif self.is_the_failure(result.outcome):
                tally.fails += 1
            else:
                tally.hidden += 1
        self.tallies = sorted(
            (t for t in self._tallies.values() if not t.probe.purpose.is_aside), key=lambda t: t.position
        )
        self.exact = [tally for tally in self.tallies if tally.exact]

    def __getitem__(self, probe: Probe) -> Tally:
        return self._tallies.get(probe) or Tally(probe, self.is_exact(probe))

    def _bad_end_signature(self) -> str | None:
        failures = [
            result
            for result in self.state.results
            if result.probe.position == self.space.last
            and not result.probe.purpose.is_aside
            and _is_failure(result.outcome)
        ]
        if self.exact_probes(self.space.last):
            failures = [result for result in failures if self.is_exact(result.probe)]
        counts = Counter(result.outcome.signature for result in failures)
        return counts.most_common(1)[0][0] if counts else None

    def is_the_failure(self, outcome: Outcome) -> bool:
        if self.goal.any_failure and outcome.verdict == "fail":
            return True
        return _is_failure(outcome) and outcome.signature == self.signature

    def is_exact(self, probe: Probe) -> bool:
        return not probe.base.hint_only and probe.base.key == self.space.keys[probe.position]

    def needs_build(self, probe: Probe) -> bool:
        return self.state.needs_build(probe)

    def build_probe(self, position: int) -> Probe | None:
        """The probe of a position on a local build, unless there can be none."""
        if self.space.prebuilt or self.space.keys[position] in self.state.unbuildable:
            return None
        return Probe(position, self.space.build_for(position))

    def exact_probes(self, position: int) -> list[Probe]:
        """The exact probes on known binaries: a local build first, then the nearest wheel."""
        bases = [b for b in self.state.bases if not b.hint_only and b.key == self.space.keys[position]]
        wheels = sorted((b for b in bases if b.is_fetched), key=lambda b: abs(b.position - position))
        builds = [self.space.build_for(position)] if len(wheels) < len(bases) else []
        return [Probe(position, base) for base in builds + wheels]

    def exact_probe(self, position: int) -> Probe | None:
        """The cheapest exact probe, which may need a build."""
        return next(iter(self.exact_probes(position)), None) or self.build_probe(position)

    @cached_property
    def anchors(self) -> list[Binaries]:
        return sorted(self.state.bases, key=lambda base: (base.position, base.origin.name))

    def neighbours(self, position: int, *, hint_only: bool = True) -> tuple[Binaries | None, Binaries | None]:
        """The nearest binaries on the good side and on the bad side of a position."""
        bases = [base for base in self.anchors if hint_only or not base.hint_only]
        before = next((base for base in reversed(bases) if base.position <= position), None)
        return before, next((base for base in bases if base.position > position), None)

    def hints(self, position: int) -> list[Probe]:
        """Overlays of a position on its neighbours, the nearer first."""
        bases = [base for base in self.neighbours(position) if base and self.space.overlays]
        return [Probe(position, base) for base in sorted(bases, key=lambda base: abs(base.position - position))]

    def free_probes(self, position: int) -> list[Probe]:
        """The best that can be done for a position without a build."""
        probes = self.exact_probes(position)[:1] or self.hints(position)
        return [probe for probe in probes if not self.needs_build(probe)]
