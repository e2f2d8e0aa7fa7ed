"""Where each probe's figures stand between a fast and a slow reference: at one of them, or on a level in between."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from bisect_tool.model import Outcome
from bisect_tool.model.purpose import Purpose
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.problem import Pair, Probe, ProbeResult
from bisect_tool.search.scale import Reading, Scale

# One figure may be a hiccup, so it is never worth more than this.
LOG_ODDS_OF_A_FIGURE = 4.0
# A probe that lies this many standard errors from both references is timed again, until it has so many figures.
ODD = 2.0
FIGURES_FOR_A_LEVEL = 4
# It is then on a level of its own if it lies this many from both. A false one costs a few dozen checks.
OWN_LEVEL = 3.0
# The references' own levels are known about as well as the mean of so many figures.
FIGURES_OF_A_REFERENCE = 6


def as_evidence(probe: Probe) -> Probe:
    """A probe that was timed in turn is evidence about its commit like any other."""
    if probe.purpose.is_timed_in_turn:
        return replace(probe, purpose=Purpose(undone=probe.purpose.undone))
    return probe


class Levels:
    def __init__(self, evidence: Evidence, readings: list[Reading], references: Pair) -> None:
        self._evidence = evidence
        self._references = references
        own = {probe.identity: probe for probe in references}
        probes = [as_evidence(reading.probe) for reading in readings]
        self.probes = [own.get(probe.identity, probe) for probe in probes]
        readings = [Reading(probe, reading.log_figure) for probe, reading in zip(self.probes, readings, strict=True)]
        self._scale = Scale(readings, good=references.before, bad=references.after)

    @cached_property
    def calibration(self) -> Probe | None:
        """A local build may be slower than a wheel of the same commit, so builds are set against a fast one."""
        before = self._references.before
        if before.base.is_fetched:
            return self._evidence.build_probe(before.position)
        return None

    @cached_property
    def _heights(self) -> list[float]:
        """For each reading, how far it lies above the fast reference."""
        heights = [self._scale.height(moment) for moment in range(len(self.probes))]
        if not self.calibration:
            return heights
        of_fast_build = [
            height for probe, height in zip(self.probes, heights, strict=True) if probe == self.calibration
        ]
        offset = statistics.fmean(of_fast_build or [0.0])
        return [
            height - offset if probe.base.is_built else height
            for probe, height in zip(self.probes, heights, strict=True)
        ]

    def weighed(self, results: list[ProbeResult]) -> list[ProbeResult]:
        """The results that gave these readings and those that gave none, each with its odds of being slow."""
        all_odds = iter(self._log_odds())
        weighed = []
        for result in results:
            probe = as_evidence(result.probe)
            if result.outcome.figure:
                weighed.append(result._replace(probe=probe, log_odds=next(all_odds)))
            else:
                weighed.append(ProbeResult(probe, Outcome("skip", result.outcome.signature)))
        return weighed

    def _log_odds(self) -> Iterator[float]:
        for probe, height in zip(self.probes, self._heights, strict=True):
            # The references are fast and slow by definition.
            if probe == self._references.before:
                yield -LOG_ODDS_OF_A_FIGURE
            elif probe == self._references.after:
                yield LOG_ODDS_OF_A_FIGURE
            else:
                yield max(-LOG_ODDS_OF_A_FIGURE, min(LOG_ODDS_OF_A_FIGURE, self._scale.log_odds(height)))

    @cached_property
    def _between(self) -> dict[Probe, list[float]]:
        """The heights of each probe that lies between the references, in the order of their first runs."""
        before, after = self._references
        heights: dict[Probe, list[float]] = {}
        for probe, height in zip(self.probes, self._heights, strict=True):
            is_comparable = probe.base.is_built or self.calibration
            if before.position < probe.position < after.position and not probe.purpose.is_aside and is_comparable:
                heights.setdefault(probe, []).append(height)
        return heights

    def _distance(self, probe: Probe) -> float:
        """From the nearer reference, in standard errors. It is negative beyond either."""
        heights = self._between[probe]
        share = statistics.fmean(heights) / self._scale.step
        error = math.sqrt(self._scale.variance * (1 / len(heights) + 1 / FIGURES_OF_A_REFERENCE))
        return min(share, 1 - share) * abs(self._scale.step) / error

    def _is_on_its_own_level(self, probe: Probe) -> bool:
        return len(self._between.get(probe, ())) >= FIGURES_FOR_A_LEVEL and self._distance(probe) > OWN_LEVEL

    def _witnesses(self, probe: Probe) -> list[Probe]:
        """A hint's level may be its base's doing, so the one over the other neighbour must agree."""
        if self._evidence.is_exact(probe):
            return [probe]
        return [probe, *self._evidence.hints(probe.position)]

    @cached_property
    def plateau(self) -> Probe | None:
        """A probe that is clearly neither fast nor slow, so that there is a step on either side of it."""
        for probe in self._between:
            if all(map(self._is_on_its_own_level, self._witnesses(probe))):
                return probe
        return None

    def probe_to_repeat(self) -> Probe | None:
        """One that would tell whether there is a plateau."""
        evidence = self._evidence
        for probe in self._between:
            for witness in self._witnesses(probe):
                figures = len(self._between.get(witness, ()))
                if (figures and self._distance(witness) <= ODD) or evidence[witness].hidden:
                    break
                if figures < FIGURES_FOR_A_LEVEL and not evidence.needs_build(witness):
                    return witness
        return None
