"""Small phrases that every kind of report shares."""

import re
from collections.abc import Mapping, Sequence

from bisect_tool.model import Observation, Outcome
from bisect_tool.redaction import redacted

# Control characters other than tab and newline, and the surrogates that stand for undecodable bytes.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
MINUTE = 60
HOUR = 3600
# Set-up that takes less time than this is not reported.
NOTABLE_SECONDS = 1
# The last sentence of every message about unfinished work.
GO_ON = "Run the same command again to go on."


def printable(text: str) -> str:
    """Returns the text without secrets or control characters, by which a commit's subject could control a terminal."""
    return _CONTROL.sub("?", redacted(text))


def joined(separator: str, *parts: str | None) -> str:
    """Joins the parts that are not empty."""
    return separator.join(part for part in parts if part)


def listed(items: Sequence[str], most: int) -> str:
    """Joins items as in a sentence: `a, b and c`, or `a, b and 5 more`."""
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return joined(" and ", ", ".join(items[:-1]), *items[-1:])


def count(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    if seconds < 1.5 * MINUTE:
        return f"{seconds:.0f} s"
    if seconds < 1.5 * HOUR:
        return f"{seconds / MINUTE:.0f} min"
    return f"{seconds / HOUR:.1f} h"


def short(commit: str | None) -> str:
    """Abbreviates a full commit hash. Anything else, such as a wheel's version, is returned whole."""
    if commit and re.fullmatch(r"[0-9a-f]{40,}", commit):
        return commit[:12]
    return commit or ""


def figure(value: float) -> str:
    if 100 <= value < 1e9:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def setting_words(value: object) -> str:
    """Formats one value of `Case.as_dict` for display."""
    if value is None:
        return "default"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Mapping):
        return " ".join(f"{name}={text}" for name, text in value.items())
    if isinstance(value, tuple | list):
        return " ".join(value)
    return str(value)


def pair_words(values: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def margin_words(outcome: Outcome) -> str:
    if outcome.margin is None:
        return ""
    error = outcome.figures["error"]
    threshold = outcome.figures["threshold"]
    return f"error {error:.3g} (limit {threshold:.3g})"


def failing_margin_words(outcome: Outcome) -> str:
    if outcome.borderline:
        return f"{margin_words(outcome)}, which is borderline"
    return margin_words(outcome)


def figure_words(figures: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.5g}" for name, value in figures.items())


def patched_words(names: Sequence[str]) -> str:
    return f"patched with {listed(names, most=len(names))}" if names else ""


def probe_words(seen: Observation) -> str:
    return f"{seen.label or short(seen.commit)}  {_how_it_ran(seen)}  {_what_it_showed(seen.outcome)}".rstrip()


def _how_it_ran(seen: Observation) -> str:
    binaries = joined(" ", seen.base_kind, seen.version)
    if seen.is_overlay:
        binaries = f"overlay on {binaries}"
    parts = [binaries]
    if seen.patched_with:
        parts.append(patched_words(seen.patched_with))
    if not seen.exact:
        parts.append("a hint")
    if question := seen.purpose.question.value:
        parts.append(question)
    if undone := seen.purpose.undone:
        parts.append(f"{count(len(undone), 'suspect')} reverted")
    if seen.ran:
        parts.append(duration(seen.seconds))
    else:
        parts.append("not run")
    if seen.install_seconds >= NOTABLE_SECONDS:
        parts.append(f"after {duration(seen.install_seconds)} of set-up")
    return ", ".join(parts)


def _what_it_showed(outcome: Outcome) -> str:
    measured = f"{outcome.figure:.5g}" if outcome.figure is not None else ""
    located = joined(": ", *(outcome.location or {}).values())
    return joined("; ", outcome.words, located, measured, margin_words(outcome))
