"""The geometry of the report's plot: each probe's metric against its position between the ends."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from bisect_tool.model import BisectResult, Observation
from bisect_tool.model.binaries import COMMIT_WHEEL, WHEEL
from bisect_tool.report.words import probe_words

# In the SVG's own units: its size, the margins that hold the labels, and the gap that keeps a mark off the frame.
WIDTH = 860
HEIGHT = 320
LEFT = 70
RIGHT = 24
TOP = 22
BOTTOM = 44
INSET = 14
# More axis ticks than these would be hard to read.
INTERVALS_ACROSS = 5
INTERVALS_UP = 4
MOST_POWERS_OF_TEN = 8
# An exact result has an error of zero, which has no logarithm.
SMALLEST_MARGIN = 1e-6
LEVELS = {"pass": 0.0, "skip": 0.5, "fail": 1.0}

Scale = Callable[[float], float]


@dataclass(frozen=True)
class PlotMark:
    x: float
    y: float
    label: str
    verdict: str = ""
    # "wheel", "build" or "overlay"
    shape: str = ""
    exact: bool = True


@dataclass(frozen=True)
class Plot:
    title: str
    points: list[PlotMark]
    x_ticks: list[PlotMark]
    y_ticks: list[PlotMark]
    threshold: float | None
    guilty: float | None


@dataclass(frozen=True)
class _Quantity:
    """What the vertical axis shows. A probe's height is None if it gave no such value."""

    title: str
    heights: list[float | None]
    ticks: dict[float, str]
    threshold: float | None = None


def plot(result: BisectResult) -> Plot | None:
    shown = [seen for seen in result.probes if seen.revision in result.positions and _is_of_its_commit(seen)]
    if not shown:
        return None
    quantity = _figures(shown) or _margins(shown) or _verdicts(shown)
    heights = [height for height in quantity.heights if height is not None]
    last = max(result.positions.values())
    across = _scale(0, last, LEFT + INSET, WIDTH - RIGHT - INSET)
    up = _scale(min(quantity.ticks), max(*quantity.ticks, *heights), HEIGHT - BOTTOM - INSET, TOP + INSET)

    points = []
    for seen, height in zip(shown, quantity.heights, strict=True):
        points.append(_point(seen, across(result.positions[seen.revision]), _y(seen, height, up)))
    positions = sorted({round(last * part / INTERVALS_ACROSS) for part in range(INTERVALS_ACROSS + 1)})
    guilty = result.positions.get(result.via or result.guilty or "")
    return Plot(
        quantity.title,
        points,
        x_ticks=[PlotMark(across(position), 0, str(position)) for position in positions],
        y_ticks=[PlotMark(0, up(height), label) for height, label in quantity.ticks.items()],
        threshold=None if quantity.threshold is None else up(quantity.threshold),
        guilty=None if guilty is None else across(guilty),
    )


def _is_of_its_commit(seen: Observation) -> bool:
    """Returns whether the probe tested its commit and case unmodified. Other probes would mislead in the plot."""
    if seen.purpose.undone:
        return False
    return not seen.purpose.is_aside or seen.purpose.is_timed_in_turn


def _scale(low: float, high: float, start: float, end: float) -> Scale:
    def place(value: float) -> float:
        share = 0.5
        if high > low:
            share = (value - low) / (high - low)
        return round(start + (end - start) * share, 1)

    return place


def _y(seen: Observation, height: float | None, up: Scale) -> float:
    if height is not None:
        return up(height)
    if seen.outcome.verdict == "pass":
        return HEIGHT - BOTTOM
    return TOP


def _point(seen: Observation, x: float, y: float) -> PlotMark:
    verdict = "timed" if seen.outcome.figure is not None else seen.outcome.verdict
    shape = WHEEL.name if seen.rung == COMMIT_WHEEL.name else seen.rung
    return PlotMark(x, y, f"{verdict}: {probe_words(seen)}", verdict, shape, seen.exact)


def _figures(shown: list[Observation]) -> _Quantity | None:
    heights = [seen.outcome.figure for seen in shown]
    figures = [figure for figure in heights if figure is not None]
    if not figures:
        return None
    low = min(figures)
    ticks = [low + (max(figures) - low) * part / INTERVALS_UP for part in range(INTERVALS_UP + 1)]
    return _Quantity("Measured figure", heights, {tick: f"{tick:.4g}" for tick in ticks})


def _margins(shown: list[Observation]) -> _Quantity | None:
    """Returns the error margins on a log scale that spans at least a power of ten on each side of the threshold."""
    if not any(seen.outcome.margin for seen in shown):
        return None
    heights = [_log_margin(seen) for seen in shown]
    known = [height for height in heights if height is not None]
    powers = range(math.floor(min(*known, -1)), math.ceil(max(*known, 1)) + 1)
    stride = 1 + len(powers) // MOST_POWERS_OF_TEN
    ticks = {float(power): f"{10.0**power:g}" for power in powers[::stride]}
    return _Quantity("Error over threshold", heights, ticks, threshold=0)


def _log_margin(seen: Observation) -> float | None:
    if seen.outcome.margin is None:
        return None
    return math.log10(max(seen.outcome.margin, SMALLEST_MARGIN))


def _verdicts(shown: list[Observation]) -> _Quantity:
    ticks = {level: verdict for verdict, level in LEVELS.items()}
    return _Quantity("Verdict", [LEVELS[seen.outcome.verdict] for seen in shown], ticks)
