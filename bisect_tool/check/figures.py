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
    """JSON has no NaN or infinity."""
    return {name: value for name, value in figures.items() if math.isfinite(value)}


def is_usable(figure: float, case: Case) -> bool:
    """A noisy figure is compared by its logarithm. A count may be zero, and so may any column be one."""
    if case.measure:
        return figure > 0 or MEASURES[case.measure].is_count
    return figure > 0 or (figure == 0 and bool(case.column))


def parse_figure(text: str) -> float | None:
    """A finite number, which may have thousands separators and may end a sentence."""
    digits = _THOUSANDS_SEPARATOR.sub("", text).rstrip(".")
    try:
        value = float(digits)
    except ValueError:
        return None
    if not math.isfinite(value):
        return None
    return value


def last_figure(pattern: str, text: str) -> float | None:
    """The number in the pattern's last match, since earlier ones are warm-up."""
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
    """The last that `torch._dynamo.utils.same` named. It names only the values of a dict, such as gradients."""
    names: list[str] = _FAILING_KEY.findall(text)
    return names[-1][:_LONGEST_NAME] if names else None


def accuracy_figures(text: str, tolerance: float) -> dict[str, float]:
    """The figures of the last RMSE line that `torch._dynamo.utils.same` logged."""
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

    # The line is logged for a failure, so an assumed threshold that the error does not exceed is the wrong one.
    threshold = multiplier * eager_error + tolerance / 10
    if states_its_rule or error > threshold:
        figures["threshold"] = threshold
    return finite_only(figures)
