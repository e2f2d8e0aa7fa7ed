"""What each possible probe would tell, and at what cost."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bisect_tool.model import Binaries
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.posterior import Posterior
from bisect_tool.search.problem import Floats, Ints, Probe

HINT_QUANTILES = np.array([0.02, 0.15, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 0.98])
WORTH_A_WHEEL = 0.02
WORTH_A_BUILD = 0.02
# A check must tell this share of what a build would. It follows the measured costs, between bounds that keep
# builds rare where they are quick and checks few where builds are slow.
CHECK_SHARE = (0.07, 0.12)


@dataclass(frozen=True)
class Candidate:
    """`gain` is in units of what an ideal probe would tell at the believed failure rate."""

    probe: Probe
    gain: float
    seconds: float


def _entropy(chance: Floats) -> Floats:
    chance = np.clip(chance, 1e-12, 1 - 1e-12)
    return np.asarray(-chance * np.log2(chance) - (1 - chance) * np.log2(1 - chance))


def chance_testable(last: int, hidden: Iterable[int], clear: Iterable[int], width: int) -> Floats:
    """Per position. Trouble comes in stretches, so it fades from a hidden position towards a clear one."""
    marks = dict.fromkeys(clear, 1.0) | dict.fromkeys(hidden, 0.0)
    if all(marks.values()):
        return np.ones(last + 1)
    places, everywhere = np.array(sorted(marks)), np.arange(last + 1)
    chance = np.interp(everywhere, places, [marks[place] for place in places])
    after = np.searchsorted(places, everywhere).clip(0, len(places) - 1)
    distance = np.minimum(abs(places[after] - everywhere), abs(places[(after - 1).clip(0)] - everywhere))
    return np.asarray(np.maximum(chance, np.minimum(distance / width, 0.5) ** 2))


class ProbeRanker:
    def __init__(self, evidence: Evidence, posterior: Posterior, *, hints: bool = True) -> None:
        self.evidence, self.posterior = evidence, posterior
        rate = np.array(posterior.weights @ posterior.rates)
        false = np.array(posterior.false_failure)
        self._ideal = float(_entropy((rate + false) / 2) - (_entropy(rate) + _entropy(false)) / 2)
        self._cumulative = np.cumsum(posterior.by_edge)
        low, high = np.searchsorted(self._cumulative, [0.02, 0.98])
        self._width = int(high - low) + 1
        self.exact_gains = self._exact_gains()
        self._testable = self._exact_testability()
        candidates = self._exact_candidates() + (self._hint_candidates() if hints and evidence.space.overlays else [])
        self.build = self._best_build()
        floor = float(np.clip(evidence.state.costs.check / evidence.state.costs.build, *CHECK_SHARE))
        candidates.sort(key=lambda candidate: -candidate.gain / candidate.seconds)
        self.checks = [o for o in candidates if o.gain >= (WORTH_A_WHEEL if self._is_new_wheel(o) else floor)]
        # What to do where no check tells much: the best build, unless it tells little more than a check does.
        rival = next(
            (candidate for candidate in candidates if self.build and candidate.gain >= floor * self.build.gain), None
        )
        self.fallback = rival or self.build

    def _is_new_wheel(self, candidate: Candidate) -> bool:
        tally = self.evidence[candidate.probe]
        return tally.exact and not tally.decisive and candidate.probe.base.is_fetched

    def _candidate(self, probe: Probe, gain: float) -> Candidate:
        state = self.evidence.state
        fetch = 0 if probe.base.id in state.ready else min(state.costs.fetch, state.costs.check / 2)
        return Candidate(probe, float(gain), state.costs.check + fetch)

    def _exact_gains(self) -> Floats:
        posterior, good = self.posterior, 1 - self._cumulative
        fails = np.cumsum(posterior.per_edge(posterior.weights * posterior.rates)) + good * posterior.false_failure
        noise = np.cumsum(posterior.per_edge(posterior.weights * _entropy(posterior.rates)))
        gains = (_entropy(fails) - noise - good * _entropy(np.array(posterior.false_failure))) / self._ideal
        gains[: posterior.first] = 0
        return np.asarray(gains)

    def _exact_testability(self) -> Floats:
        """Where a trouble has shown on exact probes, hints that share it help to find its extent."""
        evidence, last = self.evidence, self.posterior.last
        hidden = {tally.position for tally in evidence.exact if tally.blocked}
        if not hidden:
            return np.ones(last + 1)
        blocked = [s for s in evidence.state.results if not s.probe.purpose.is_aside and evidence[s.probe].blocked]
        troubles = {s.outcome.signature for s in blocked if evidence.is_exact(s.probe)}
        clear = {tally.position for tally in evidence.tallies if tally.decisive}
        hidden |= {s.probe.position for s in blocked if s.outcome.signature in troubles} - clear
        return chance_testable(last, hidden, clear, self._width)

    def _exact_candidates(self) -> list[Candidate]:
        evidence, gains = self.evidence, self.exact_gains * self._testable
        candidates = []
        for key in {base.key: None for base in evidence.anchors if not base.hint_only}:
            positions = np.array(evidence.space.positions_by_key.get(key, []), dtype=np.intp)
            positions = positions[positions <= self.posterior.last]
            if len(positions) and gains[positions].max() > 0:
                probe = evidence.exact_probes(int(positions[gains[positions].argmax()]))[0]
                # The wheel itself is nearly as telling as an overlay on it, and is what users installed.
                if probe.base.position in positions and gains[probe.base.position] > 0.9 * gains[probe.position]:
                    probe = Probe(probe.base.position, probe.base) if probe.base.is_fetched else probe
                if not evidence.needs_build(probe):
                    candidates.append(self._candidate(probe, gains[probe.position]))
        return candidates

    def _hint_candidates(self) -> list[Candidate]:
        posterior = self.posterior
        python = np.cumsum(posterior.per_edge(posterior.weights * ~posterior.native))
        edges = np.searchsorted(python, HINT_QUANTILES * python[-1]).clip(posterior.first, posterior.last)
        wanted: dict[Binaries, list[int]] = {}
        for position in sorted({*edges.tolist(), *(edges - 1).clip(posterior.first).tolist()}):
            for probe in self.evidence.hints(position):
                if not self.evidence.is_exact(probe) and not self.evidence.needs_build(probe):
                    wanted.setdefault(probe.base, []).append(position)
        return [
            candidate for base, positions in wanted.items() for candidate in self._hints_over(base, np.array(positions))
        ]

    def _hints_over(self, base: Binaries, positions: Ints) -> list[Candidate]:
        posterior, tallies = self.posterior, self.evidence.tallies
        testable = chance_testable(
            posterior.last,
            hidden=[t.position for t in tallies if t.blocked and (t.probe.base == base or t.exact)],
            clear=[t.position for t in tallies if t.decisive and t.probe.base == base],
            width=self._width,
        )
        chances = posterior.hint_failure_chances(base, positions)
        gains = (_entropy(chances @ posterior.weights) - _entropy(chances) @ posterior.weights) / self._ideal
        gains *= testable[positions]
        return [self._candidate(Probe(int(place), base), gain) for place, gain in zip(positions, gains, strict=True)]

    def _best_build(self) -> Candidate | None:
        evidence, last = self.evidence, self.posterior.last
        if evidence.space.prebuilt:
            return None
        by_key = evidence.space.positions_by_key
        broken = [position for key in evidence.state.unbuildable for position in by_key.get(key, [])]
        at_hand = [base.key for base in evidence.anchors if not base.hint_only and base.id in evidence.state.ready]
        wheels = [base.key for base in evidence.anchors if not base.hint_only and base.is_fetched]
        served = [position for key in at_hand + wheels for position in by_key.get(key, []) if position <= last]
        gains = self.exact_gains * self._testable * chance_testable(last, broken, served, self._width)
        gains[served] = 0
        position = int(gains.argmax())
        if gains[position] < WORTH_A_BUILD:
            return None
        probe = Probe(position, evidence.space.build_for(position))
        return Candidate(probe, float(gains[position]), evidence.state.costs.build)
