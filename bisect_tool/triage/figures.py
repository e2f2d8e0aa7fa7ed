"""What a figure measures, and which way is worse."""

import re

from bisect_tool.triage.vocabulary import Settings, meanings

HIGHER = "higher"
LOWER = "lower"
# A figure has become worse if it keeps less than this share of its merit. A smaller loss is taken for noise.
KEPT_SHARE = 0.95
# These are counted, so any change is real.
COUNTS = ("graph_breaks", "recompiles")
# `0.85`, `0,85x`, `1,200.5 ms`, `1 200,5`, `+12%`
_NUMBER = re.compile(
    r"(?P<digits>[-+]?\d(?:[\d,.]|[' ](?=\d{3})){0,24}(?:[eE][-+]?\d{1,2})?) ?(?:[x×%]|[A-Za-z/]{1,10})?"
)
# With a comma as its decimal mark. `1,200` is read as English has it.
_DECIMAL_COMMA = re.compile(r"[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,})|\d{1,3}([.' ]\d{3})+,\d+)")


def number_in(cell: str) -> float | None:
    number = _NUMBER.fullmatch(cell.strip().replace("\N{MINUS SIGN}", "-"))
    if not number or (re.fullmatch(r"[0-9a-f]{7,}", cell) and not cell.isdecimal()):
        return None
    digits = number["digits"]
    if _DECIMAL_COMMA.fullmatch(digits):
        digits = digits.replace(".", "").replace(",", ".")
    try:
        return float(re.sub(r"[,' ]", "", digits))
    except ValueError:  # a version, such as 2.7.1
        return None


def measure_in(text: str) -> str | None:
    """The figure that the text names, if it names one."""
    named = [measure for measure in meanings("measures", text) if measure not in ("accuracy", "performance")]
    return named[0] if named else None


def is_a_loss(kept: float, whole: float, measure: str | None) -> bool:
    """Whether the first figure falls short of the second by more than noise."""
    return kept < (1 if measure in COUNTS else KEPT_SHARE) * whole


def better_way(text: str) -> str | None:
    """HIGHER or LOWER, if the text tells. In `throughput (tokens/s)`, the first word does."""
    ways = meanings("better", text)
    return ways[0] if ways else None


def worsening(measure: str | None) -> Settings:
    """The settings of a case whose figure got worse."""
    settings = {"scenario": "performance", "kind": "drop"}
    if measure and measure not in ("latency", "performance", "accuracy"):
        settings["measure"] = measure
    return settings
