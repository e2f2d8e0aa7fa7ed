"""Timing two probes in turn, so that the machine's drift is no part of their difference."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from bisect_tool.model.purpose import Purpose
from bisect_tool.search.problem import Pair, Probe, SearchSpace, State
from bisect_tool.search.scale import Difference, Reading

# Where each turn takes a build, a side is timed so many times in a row. Three builds then give six pairs.
TIMINGS_FOR_A_BUILD = 3


class InTurn(NamedTuple):
    """How far the timing of some pairs has got."""

    difference: Difference
    next_probe: Probe
    # A reading waits for its partner.
    is_mid_pair: bool


class Turns:
    def __init__(self, space: SearchSpace, state: State) -> None:
        timed = [result for result in state.results if result.outcome.figure]
        self.readings = [Reading(result.probe, math.log(result.outcome.figure or 1)) for result in timed]
        self._in_a_row = TIMINGS_FOR_A_BUILD if space.one_build_at_a_time else 1

    def of(self, pairs: Sequence[Pair], purpose: Purpose) -> InTurn:
        """Each pair runs in the order before, after, after, before, in which a steady drift cancels out."""
        order = []
        for pair in pairs:
            before, after = (_asking(probe, purpose) for probe in pair)
            order += [probe for probe in (before, after, after, before) for _ in range(self._in_a_row)]

        befores = self._figures([_asking(pair.before, purpose) for pair in pairs])
        afters = self._figures([_asking(pair.after, purpose) for pair in pairs])
        samples = [after - before for before, after in zip(befores, afters, strict=False)]
        next_probe = order[(len(befores) + len(afters)) % len(order)]
        return InTurn(Difference(samples), next_probe, is_mid_pair=len(befores) != len(afters))

    def _figures(self, probes: list[Probe]) -> list[float]:
        wanted = {probe.identity for probe in probes}
        return [reading.log_figure for reading in self.readings if reading.probe.identity in wanted]


def _asking(probe: Probe, purpose: Purpose) -> Probe:
    return replace(probe, purpose=purpose._replace(undone=probe.purpose.undone))
