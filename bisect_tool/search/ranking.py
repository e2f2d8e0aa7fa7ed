"""What each possible probe would tell, and at what cost.

A probe's gain is the mutual information between its verdict and the hypothesis: the entropy of the verdict, less
the entropy that would be left in it if the guilty edge were known.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from bisect_tool.model import Binaries
from bisect_tool.search import reach
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.posterior import NEGLIGIBLE, Posterior
from bisect_tool.search.problem import Floats, Ints, Probe
from bisect_tool.search.tally import MOST_REPEATS

# Working out a hint's gain at every position would be slow, so it is done at these quantiles of the posterior.
HINT_QUANTILES = np.array([0.02, 0.15, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 0.98])
# The suspect range lies between these quantiles, which leave out the posterior's thin tails.
SUSPECT_RANGE = (0.02, 0.98)

# The least gain of a wheel's first check. It is low so that the wheels in the suspect range come before any build.
WORTH_A_WHEEL = 0.02
# The least gain of a build. Under it, no build is taken to narrow the range. Tuned on simulated histories.
WORTH_A_BUILD = 0.02
# What linking, packaging and the check cost, as a share of compiling every object.
LEAST_BUILD = 0.1
# A check must tell a share of what a build would. The share follows the measured costs, between bounds that keep
# checks few where builds are slow, and builds rare where they are quick.
LEAST_CHECK_SHARE = 0.07
MOST_CHECK_SHARE = 0.12
# Where every commit needs a build, the only other check is a repeat, and a quick build is the better buy.
MOST_REPEAT_SHARE = 0.25

# A wheel itself is what users installed, so it is preferred to an overlay on it if it has this share of its gain.
WHEEL_NEARLY_AS_GOOD = 0.9
# A fetch is paid once and serves later checks too, so it is charged at no more than this share of one check.
MOST_FETCH_SHARE = 0.5
# The distance from any tried position, as a share of the suspect range, beyond which hope of a testable one grows no
# more. Tuned on simulated histories.
FAR_FROM_TRIED = 0.5


@dataclass(frozen=True)
class Candidate:
    probe: Probe
    # In units of what an ideal probe would tell at the believed failure rate.
    gain: float
    seconds: float


def _entropy(chance: Floats | float) -> Floats:
    """The entropy, in bits, of a verdict that is a failure with this chance."""
    fails = np.clip(chance, NEGLIGIBLE, 1 - NEGLIGIBLE)
    return np.asarray(-fails * np.log2(fails) - (1 - fails) * np.log2(1 - fails))


def _ideal_gain(posterior: Posterior) -> float:
    """The bits that an exact probe tells if it is as likely to be good as bad."""
    rate = float(posterior.weights @ posterior.rates)
    chance_of_failing = (rate + posterior.false_failure) / 2
    noise = (_entropy(rate) + _entropy(posterior.false_failure)) / 2
    return float(_entropy(chance_of_failing) - noise)


def chance_testable(last: int, hidden: Collection[int], clear: Iterable[int], width: int) -> Floats:
    """For each position, the chance that it can be tested, given some that cannot (`hidden`) and some that can.

    `width` is that of the suspect range.
    """
    if not hidden:
        return np.ones(last + 1)

    # A position that is both counts as hidden.
    known = dict.fromkeys(clear, 1.0) | dict.fromkeys(hidden, 0.0)
    tried = np.array(sorted(known))
    positions = np.arange(last + 1)
    # Trouble comes in stretches, so it fades from a hidden position towards a clear one.
    interpolated = np.interp(positions, tried, [known[position] for position in tried])

    # Two hidden positions that are far apart need not be in one stretch, so a few places between them get a try.
    next_index = np.searchsorted(tried, positions).clip(0, len(tried) - 1)
    previous_index = (next_index - 1).clip(0)
    distance = np.minimum(abs(tried[next_index] - positions), abs(tried[previous_index] - positions))
    hope = np.minimum(distance / width, FAR_FROM_TRIED) ** 2
    return np.asarray(np.maximum(interpolated, hope))


class ProbeRanker:
    """`checks` are the probes worth running that need no build, best first. `fallback` is for when there are none."""

    def __init__(
        self, evidence: Evidence, posterior: Posterior, *, hints: bool = True, avoiding: Collection[int] = ()
    ) -> None:
        """No probe is offered at a position that it is `avoiding`."""
        self.evidence = evidence
        self.posterior = posterior
        self._ideal_gain = _ideal_gain(posterior)
        self._avoided = [position for position in avoiding if position <= posterior.last]

        # A position is bad if the guilty edge is at or before it.
        chance_bad = np.cumsum(posterior.by_edge)
        low, high = np.searchsorted(chance_bad, SUSPECT_RANGE)
        self._width = int(high - low) + 1
        # For each position, what an exact probe is expected to tell.
        self._exact_gains = self._gains_if_testable(chance_bad) * self._exact_testability()
        # Where the rates are in doubt, the gain of one more run may never fall, though other probes would settle them.
        worn_out = [tally.position for tally in evidence.exact if tally.runs >= MOST_REPEATS]
        self._exact_gains[worn_out + self._avoided] = 0

        candidates = self._exact_candidates()
        if hints and evidence.space.overlays:
            candidates += self._hint_candidates()
        candidates.sort(key=lambda candidate: candidate.gain / candidate.seconds, reverse=True)

        costs = evidence.state.costs
        most = MOST_REPEAT_SHARE if evidence.space.one_build_at_a_time else MOST_CHECK_SHARE
        self._check_share = float(np.clip(costs.check / costs.build, LEAST_CHECK_SHARE, most))
        self.checks = [candidate for candidate in candidates if self._is_worth_running(candidate)]
        self.fallback = self._fallback(candidates)
        self._candidates = candidates

    def last_resort(self) -> Probe | None:
        """For when builds are not allowed: a probe that has not been tried, and tells as much as a poor build."""
        for candidate in self._candidates:
            tally = self.evidence[candidate.probe]
            if candidate.gain >= WORTH_A_BUILD and not tally.runs and not tally.hidden:
                return candidate.probe
        return None

    def _is_worth_running(self, candidate: Candidate) -> bool:
        tally = self.evidence[candidate.probe]
        is_unused_wheel = candidate.probe.base.is_fetched and tally.exact and not tally.decisive
        if is_unused_wheel:
            return candidate.gain >= WORTH_A_WHEEL
        return candidate.gain >= self._check_share

    def _fallback(self, candidates: list[Candidate]) -> Candidate | None:
        """The best build, unless it tells so little that a check has its share of that."""
        build = self._best_build()
        if build is None:
            return None
        for candidate in candidates:
            if candidate.gain >= self._check_share * build.gain:
                return candidate
        return build

    def _candidate(self, probe: Probe, gain: float) -> Candidate:
        state = self.evidence.state
        seconds = state.costs.check
        if probe.base.id not in state.ready:
            seconds += min(state.costs.fetch, MOST_FETCH_SHARE * state.costs.check)
        return Candidate(probe, float(gain), seconds)

    def _gains_if_testable(self, chance_bad: Floats) -> Floats:
        """For each position, the gain of an exact probe that gets a verdict."""
        posterior = self.posterior
        chance_good = 1 - chance_bad

        # A running total over the edges adds up the hypotheses under which a position is bad.
        fails_and_is_bad = np.cumsum(posterior.per_edge(posterior.weights * posterior.rates))
        chance_of_failing = fails_and_is_bad + chance_good * posterior.false_failure
        noise_if_bad = np.cumsum(posterior.per_edge(posterior.weights * _entropy(posterior.rates)))
        noise_if_good = chance_good * _entropy(posterior.false_failure)

        gains = (_entropy(chance_of_failing) - noise_if_bad - noise_if_good) / self._ideal_gain
        gains[: posterior.first] = 0
        return np.asarray(gains)

    def _exact_testability(self) -> Floats:
        """For each position, the chance that an exact probe gets a verdict."""
        evidence = self.evidence
        hidden = {tally.position for tally in evidence.exact if tally.blocked}
        if not hidden:
            return np.ones(self.posterior.last + 1)

        # Where a trouble has shown on exact probes, hints that share it help to find its extent.
        results = [result for result in evidence.state.results if not result.probe.purpose.is_aside]
        blocked = [result for result in results if evidence[result.probe].blocked]
        troubles = {result.outcome.signature for result in blocked if evidence.is_exact(result.probe)}
        same_trouble = {result.probe.position for result in blocked if result.outcome.signature in troubles}
        clear = {tally.position for tally in evidence.tallies if tally.decisive}
        hidden |= same_trouble - clear
        return chance_testable(self.posterior.last, hidden, clear, self._width)

    def _positions_with(self, key: str) -> list[int]:
        """The positions that have these native sources, up to the end of the span."""
        positions = self.evidence.space.positions_by_key.get(key, [])
        return [position for position in positions if position <= self.posterior.last]

    def _exact_candidates(self) -> list[Candidate]:
        """The best exact probe for each set of native sources that has binaries."""
        candidates = []
        for key in dict.fromkeys(base.key for base in self.evidence.exact_bases):
            probe = self._best_exact_probe(self._positions_with(key))
            if probe and not self.evidence.needs_build(probe):
                candidates.append(self._candidate(probe, self._exact_gains[probe.position]))
        return candidates

    def _best_exact_probe(self, positions: list[int]) -> Probe | None:
        """Among positions with the same native sources."""
        if not positions:
            return None
        gains = self._exact_gains
        best = positions[int(gains[positions].argmax())]
        if not gains[best] > 0:
            return None

        probe = self.evidence.exact_probes(best)[0]
        base = probe.base
        if base.is_fetched and base.position in positions and gains[base.position] > WHEEL_NEARLY_AS_GOOD * gains[best]:
            return Probe(base.position, base)
        return probe

    def _hint_positions(self) -> list[int]:
        """Both sides of the edges at HINT_QUANTILES. Only Python files count, since an overlay changes no others."""
        posterior = self.posterior
        python_weights = np.where(posterior.native, 0.0, posterior.weights)
        cumulative = np.cumsum(posterior.per_edge(python_weights))
        edges = np.searchsorted(cumulative, HINT_QUANTILES * cumulative[-1])

        after = edges.clip(posterior.first, posterior.last)
        before = (after - 1).clip(posterior.first)
        return self._stepping_aside({*before.tolist(), *after.tolist()})

    def _stepping_aside(self, positions: set[int]) -> list[int]:
        """In order, and with the nearest on either side in place of each that is avoided."""
        avoided = positions.intersection(self._avoided)
        if not avoided:
            return sorted(positions)
        allowed = np.setdiff1d(np.arange(self.posterior.first, self.posterior.last + 1), self._avoided)
        beside = set()
        for index in np.searchsorted(allowed, list(avoided)):
            beside.update(allowed[max(0, index - 1) : index + 1].tolist())
        return sorted(positions - avoided | beside)

    def _hint_candidates(self) -> list[Candidate]:
        evidence = self.evidence
        positions_by_base: dict[Binaries, list[int]] = {}
        for position in self._hint_positions():
            for probe in evidence.hints(position):
                if not evidence.is_exact(probe) and not evidence.needs_build(probe):
                    positions_by_base.setdefault(probe.base, []).append(position)

        candidates = []
        for base, positions in positions_by_base.items():
            testability = self._hint_testability(base)
            if testability[positions].min() < 1:
                positions += self._steps_outward(base)
            gains = self._hint_gains(base, np.array(positions)) * testability[positions]
            for position, gain in zip(positions, gains, strict=True):
                candidates.append(self._candidate(Probe(position, base), gain))
        return candidates

    def _steps_outward(self, base: Binaries) -> list[int]:
        """Where the most telling overlays may be out of a base's reach, nearer ones are the better buy."""
        evidence = self.evidence
        steps = reach.steps_outward(base.position, self.posterior.first, self.posterior.last)
        probes = [Probe(position, base) for position in steps.tolist() if position not in self._avoided]
        return [
            probe.position
            for probe in probes
            if probe in evidence.hints(probe.position) and not evidence.is_exact(probe)
        ]

    def _hint_gains(self, base: Binaries, positions: Ints) -> Floats:
        """What an overlay of each of these positions on `base` would tell, if it got a verdict."""
        posterior = self.posterior
        chances = posterior.hint_failure_chances(base, positions)
        chance_of_failing = chances @ posterior.weights
        noise = _entropy(chances) @ posterior.weights
        return np.asarray((_entropy(chance_of_failing) - noise) / self._ideal_gain)

    def _hint_testability(self, base: Binaries) -> Floats:
        """For each position, the chance that its overlay on `base` gets a verdict."""
        on_this_base = [tally for tally in self.evidence.tallies if tally.probe.base == base]
        # Trouble on an exact probe is the commit's own, so it is expected over any base.
        hidden = [tally.position for tally in on_this_base + self.evidence.exact if tally.blocked]
        clear = [tally.position for tally in on_this_base if tally.decisive]
        space, last = self.evidence.space, self.posterior.last
        # A base fits its own commit's Python files, whether or not that has been tried.
        testable = chance_testable(last, hidden, [*clear, min(space.nearest(base.position), last)], self._width)
        return np.asarray(testable * reach.chance_within_reach(space, base.position, clear, last))

    def _best_build(self) -> Candidate | None:
        space = self.evidence.space
        state = self.evidence.state
        if space.prebuilt:
            return None

        unbuildable = []
        for key in state.unbuildable:
            unbuildable += space.positions_by_key.get(key, [])
        # These positions have exact probes without a build.
        served = []
        for base in self.evidence.exact_bases:
            if base.is_fetched or base.id in state.ready:
                served += self._positions_with(base.key)

        chance_buildable = chance_testable(self.posterior.last, unbuildable, served, self._width)
        gains = self._exact_gains * chance_buildable
        gains[served] = 0
        gains[gains < WORTH_A_BUILD] = 0
        if not gains.any():
            return None
        position = int((gains / self._build_prices()).argmax())
        # Checks are weighed against the most that a build can tell, whichever build is the best buy.
        return Candidate(Probe(position, space.build_for(position)), float(gains.max()), state.costs.build)

    def _build_prices(self) -> Floats:
        """For each position, what its build costs, as a share of a full one.

        The compiler's cache has the objects of every earlier build, so the nearest of those sets the price.
        """
        last = self.posterior.last
        recompiled = self.evidence.state.recompiled
        built = [self.evidence.space.nearest(base.position) for base in self.evidence.bases if base.is_built]
        if not recompiled or not built:
            return np.ones(last + 1)
        so_far = np.cumsum([recompiled.get(edge, 0.0) for edge in range(self.evidence.space.last + 1)])
        to_the_nearest = np.min([abs(so_far[: last + 1] - so_far[position]) for position in built], axis=0)
        return np.asarray(LEAST_BUILD + np.minimum(1, to_the_nearest))
