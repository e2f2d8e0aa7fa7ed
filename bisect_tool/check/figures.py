"""Reading numbers from a check's output."""

import math
import re

from bisect_tool.check.signature import NUMBER
from bisect_tool.model import Case
from bisect_tool.model.measure import MEASURES

# The tolerance of the runner's TorchBench suite, for a command that does not print its own.
USUAL_TOLERANCE = 1e-4
# `torch._dynamo.utils.same` allows a multiple of eager's error, and a larger one for tensors below this size.
_SMALL_TENSOR = 1000
_SMALL_TENSOR_MULTIPLIER = 3.0
_MULTIPLIER = 2.0
# An output's name is shown on one line.
_LONGEST_NAME = 200

# `RMSE (res-fp64): 0.04, (ref-fp64): 0.01 and shape=torch.Size([1, 1000]). ... multiplier: 2.0, tol: 0.001`
_RMSE = re.compile(
    rf"RMSE \(res-fp64\): (?P<error>{NUMBER}),? \(ref-fp64\): (?P<eager_error>{NUMBER})"
    rf"(?: and shape=torch.Size\(\[(?P<shape>[\d, ]*)\]\))?"
    rf"(?:.*multiplier: (?P<multiplier>{NUMBER}),? tol: (?P<tolerance>{NUMBER}))?"
)
_FAILING_KEY = re.compile(r"Accuracy failed for key name (\S+)")
# The comma of `1,234.5`, but not that of `1,5`
_THOUSANDS_SEPARATOR = re.compile(r",(?=\d{3}(\D|$))")


def finite_only(figures: dict[str, float]) -> dict[str, float]:
    """Drops NaN and infinite values, which JSON cannot hold."""
    return {name: value for name, value in figures.items() if math.isfinite(value)}


def is_usable(figure: float, case: Case) -> bool:
    """Returns whether the search can compare this value.

    A noisy metric must be positive, since its logarithm is compared. A count may be zero, and any CSV column may be a
    count.
    """
    if case.measure:
        return figure > 0 or MEASURES[case.measure].is_count
    return figure > 0 or (figure == 0 and bool(case.column))


def parse_figure(text: str) -> float | None:
    """Returns the finite number in `text`, or None. Thousands separators and a trailing full stop are allowed."""
    digits = _THOUSANDS_SEPARATOR.sub("", text).rstrip(".")
    try:
        value = float(digits)
    except ValueError:
        return None
    if not math.isfinite(value):
        return None
    return value


def last_figure(pattern: str, text: str) -> float | None:
    """Returns the number in the pattern's last match, since earlier matches come from warm-up runs."""
    matches = re.findall(pattern, text, re.MULTILINE)
    if not matches:
        return None
    return parse_figure(matches[-1])


def _usual_multiplier(shape: str) -> float:
    sizes = [int(size) for size in re.findall(r"\d+", shape)]
    if math.prod(sizes) < _SMALL_TENSOR:
        return _SMALL_TENSOR_MULTIPLIER
    return _MULTIPLIER


def failing_output(text: str) -> str | None:
    """Returns the last output that `torch._dynamo.utils.same` named. It names only dict values, such as gradients."""
    names: list[str] = _FAILING_KEY.findall(text)
    return names[-1][:_LONGEST_NAME] if names else None


def accuracy_figures(text: str, tolerance: float) -> dict[str, float]:
    """Returns the numbers in the last RMSE line that `torch._dynamo.utils.same` logged."""
    lines = list(_RMSE.finditer(text))
    if not lines:
        return {}
    line = lines[-1]

    # Before 2024-03 the line gave no multiplier or tolerance, so the usual ones are assumed.
    states_its_rule = line["multiplier"] is not None
    if states_its_rule:
        multiplier = float(line["multiplier"])
        tolerance = float(line["tolerance"])
    else:
        multiplier = _usual_multiplier(line["shape"] or "")
    error = float(line["error"])
    eager_error = float(line["eager_error"])
    figures = {"multiplier": multiplier, "tolerance": tolerance, "error": error, "eager_error": eager_error}

    # The line is logged only on failure, so an assumed threshold must be wrong if the error does not exceed it.
    threshold = multiplier * eager_error + tolerance / 10
    if states_its_rule or error > threshold:
        figures["threshold"] = threshold
    return finite_only(figures)
