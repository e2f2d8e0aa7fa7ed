"""The geometry of the report's plot: each probe's figure against its place between the ends."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from bisect_tool.model import Observation, Result
from bisect_tool.report.words import probe_words

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 860, 320, 70, 24, 22, 44
LEVELS = {"pass": 0.0, "skip": 0.5, "fail": 1.0}


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    label: str
    verdict: str = ""
    rung: str = ""
    exact: bool = True


@dataclass(frozen=True)
class Plot:
    title: str
    points: list[Mark]
    x_ticks: list[Mark]
    y_ticks: list[Mark]
    threshold: float | None
    guilty: float | None


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: round(start + (end - start) * ((value - low) / (high - low) if high > low else 0.5), 1)


def _axis(seen: list[Observation]) -> tuple[str, list[float | None], dict[float, str]]:
    """The title, each probe's height if it has one, and the ticks."""
    if figures := [one.outcome.figure for one in seen if one.outcome.figure]:
        low, high = min(figures), max(figures)
        ticks = {low + (high - low) * part / 4: f"{low + (high - low) * part / 4:.4g}" for part in range(5)}
        return "Measured figure", [one.outcome.figure for one in seen], ticks
    if any(one.outcome.margin for one in seen):
        margins = [None if one.outcome.margin is None else math.log10(max(one.outcome.margin, 1e-6)) for one in seen]
        known = [margin for margin in margins if margin is not None]
        powers = range(math.floor(min(*known, -1)), math.ceil(max(*known, 1)) + 1)
        return "Error over threshold", margins, {float(p): f"{10.0**p:g}" for p in powers[:: 1 + len(powers) // 8]}
    return "Verdict", [LEVELS[one.outcome.verdict] for one in seen], {level: name for name, level in LEVELS.items()}


def plot(result: Result) -> Plot | None:
    shown = ("", "ends", "pair")
    seen = [one for one in result.probes if one.revision in result.positions and one.aside.partition(":")[0] in shown]
    if not seen:
        return None
    title, heights, ticks = _axis(seen)
    last = max(result.positions.values())
    low, high = min(ticks), max(*ticks, *(height for height in heights if height is not None))
    across, up = _scale(0, last, LEFT + 14, WIDTH - RIGHT - 14), _scale(low, high, HEIGHT - BOTTOM - 14, TOP + 14)
    points = []
    for one, height in zip(seen, heights, strict=True):
        verdict: str = one.outcome.verdict
        y = up(height) if height is not None else HEIGHT - BOTTOM if verdict == "pass" else TOP
        verdict = "timed" if one.outcome.figure else verdict
        points.append(
            Mark(
                across(result.positions[one.revision]),
                y,
                f"{verdict}: {probe_words(one)}",
                verdict,
                one.rung,
                one.exact,
            )
        )
    places = sorted({round(last * part / 5) for part in range(6)})
    guilty = result.positions.get(result.via or result.guilty or "")
    return Plot(
        title,
        points,
        [Mark(across(place), 0, str(place)) for place in places],
        [Mark(0, up(value), label) for value, label in ticks.items()],
        up(0) if title.startswith("Error") else None,
        None if guilty is None else across(guilty),
    )
