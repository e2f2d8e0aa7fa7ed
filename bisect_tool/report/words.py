"""Small phrases that every kind of report shares."""

import re

from bisect_tool.model import Observation, Outcome

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Commit subjects and error messages must not steer a terminal."""
    return _CONTROL.sub("?", text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def short(commit: str | None) -> str:
    return commit[:12] if commit and re.fullmatch(r"[0-9a-f]{40,}", commit) else commit or ""


def figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e9 else f"{value:.3g}"


def margin_words(outcome: Outcome) -> str:
    if outcome.margin is None:
        return ""
    error, threshold = outcome.figures["error"], outcome.figures["threshold"]
    return f"error {error:.3g}, {figure(outcome.margin)} times the threshold of {threshold:.3g}"


def figure_words(figures: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.5g}" for name, value in figures.items())


def probe_words(seen: Observation) -> str:
    outcome = seen.outcome
    rung = f"overlay on {seen.base_kind}" if seen.rung == "overlay" else seen.rung
    how = [f"{rung} {seen.version or ''}".strip(), "" if seen.exact else "a hint", seen.aside.partition(":")[0]]
    what = [outcome.signature, f"{outcome.figure:.5g}" if outcome.figure else "", margin_words(outcome)]
    how.append(duration(seen.seconds) if seen.ran else "not run")
    if seen.install_seconds >= 1:
        how.append(f"after {duration(seen.install_seconds)} of set-up")
    return f"{short(seen.commit)}  {', '.join(filter(None, how))}  {'; '.join(filter(None, what))}".rstrip()
