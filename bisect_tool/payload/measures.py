"""The metrics that the built-in check can measure on a compiled model."""

from __future__ import annotations

import importlib
import re
import statistics
import time
from typing import Callable

from .trial import Trial, UnsupportedError

# The first run compiles, and the next may compile again.
WARM_UP_RUNS = 3
# A slow model gets enough runs for a median. A fast one gets more, until the time or the count is reached.
FEWEST_TIMED_RUNS = 10
MOST_TIMED_RUNS = 300
TIMED_SECONDS = 2.0
KILOBYTES_IN_A_MEGABYTE = 2**10
BYTES_IN_A_MEGABYTE = 2**20


def _seconds(step: Callable[[], None]) -> float:
    began = time.perf_counter()
    step()
    return time.perf_counter() - began


def _timed_enough(seconds: list[float]) -> bool:
    if len(seconds) < FEWEST_TIMED_RUNS:
        return False
    return sum(seconds) >= TIMED_SECONDS or len(seconds) >= MOST_TIMED_RUNS


def _warm_up(trial: Trial) -> None:
    with trial.stepping() as step:
        for _ in range(WARM_UP_RUNS):
            step()


def latency_ms(trial: Trial) -> float:
    """Returns the median time for a step, without compilation or warm-up."""
    seconds: list[float] = []
    with trial.stepping() as step:
        for _ in range(WARM_UP_RUNS):
            step()
        while not _timed_enough(seconds):
            seconds.append(_seconds(step))
    return 1000 * statistics.median(seconds)


def compile_seconds(trial: Trial) -> float:
    """Returns the time of the warm-up steps, minus the time of as many steps once the model is compiled."""
    began = time.perf_counter()
    with trial.stepping() as step:
        for _ in range(WARM_UP_RUNS):
            step()
        cold = time.perf_counter() - began
        return cold - WARM_UP_RUNS * _seconds(step)


def process_peak_mb() -> float:
    """Returns this process's peak RSS. `ru_maxrss` would not do, since it starts at the parent process's peak."""
    with open("/proc/self/status") as status:
        return int(re.findall(r"VmHWM:\s*(\d+)", status.read())[0]) / KILOBYTES_IN_A_MEGABYTE


def peak_memory_mb(trial: Trial) -> float:
    """Returns the peak memory of the tensors on the GPU or, on the CPU, of the whole process."""
    _warm_up(trial)
    if trial.device == "cpu":
        return process_peak_mb()
    return float(trial.device_module.max_memory_allocated() / BYTES_IN_A_MEGABYTE)


def graph_breaks(trial: Trial) -> float:
    _warm_up(trial)
    return float(sum(importlib.import_module("torch._dynamo.utils").counters["graph_break"].values()))


def recompiles(trial: Trial) -> float:
    convert_frame = importlib.import_module("torch._dynamo.convert_frame")
    if not hasattr(convert_frame, "FRAME_COMPILE_COUNTER"):
        raise UnsupportedError("this torch does not count the compiles of each frame")
    _warm_up(trial)
    return float(sum(compiles - 1 for compiles in convert_frame.FRAME_COMPILE_COUNTER.values()))


# Keyed by the names that --measure takes. Each function's `__name__` is the name of its metric in the result.
BY_NAME: dict[str, Callable[[Trial], float]] = {
    "latency": latency_ms,
    "compile_time": compile_seconds,
    "memory": peak_memory_mb,
    "graph_breaks": graph_breaks,
    "recompiles": recompiles,
}
