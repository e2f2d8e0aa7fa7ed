"""A result in words: the one source for the terminal, the log, Markdown and HTML."""

import math
from collections.abc import Sequence

from bisect_tool.model import End, Result
from bisect_tool.report.words import count, figure_words, margin_words, short

MOST_SUSPECTS_SHOWN = 20
EVIDENCE = {
    "exact": "it and its parent were both tested on their own native sources",
    "bracketed": "it touches nothing native, and flips the check over both the nearest older and newer binaries",
}
HEADLINES = {
    "not_reproduced": "Not reproduced: the bad end does not fail on this machine.",
    "good_fails": "The good end fails too. Give an older --good, or none to walk back.",
    "no_good_found": "No good commit found: it fails as far back as the search walked.",
    "outside_source": "No commit is to blame: the cause is outside the source.",
    "error": "This case could not run.",
}


def is_fix(result: Result) -> bool:
    return result.kind in ("fixed", "improve")


def is_trigger(result: Result) -> bool:
    """The model sat at the edge of its tolerance, so the commit's author is not to be named."""
    return result.borderline or (result.explanation or {}).get("judgement") == "borderline"


def end_words(end: End | None) -> str:
    if not end:
        return ""
    return f"{end.version} ({short(end.commit)})" if end.version and end.commit else end.version or short(end.commit)


def headline(result: Result) -> str:
    if result.status == "range":
        return f"Narrowed to {count(len(result.suspects), 'suspect')}; none is convicted."
    if result.status != "found":
        return HEADLINES[result.status]
    if not result.commit:
        return f"It passes with {end_words(result.last_good)} and fails with {end_words(result.first_bad)}."
    where = f"{short(result.guilty)}{f' of {result.repo}' if result.via or result.pinned else ''}"
    if is_fix(result):
        return f"{where} fixed it."
    if is_trigger(result):
        return f"{where} is the trigger, not the fault: the failure is borderline."
    return f"{where} is the guilty commit."


def change_words(change: dict[str, float]) -> str:
    return f"{change['ratio'] - 1:+.1%} (interval {change['low'] - 1:+.1%} to {change['high'] - 1:+.1%})"


def facts(result: Result) -> list[tuple[str, str]]:
    commit, failure, case = result.commit, result.failure, result.case
    settings = (
        [] if case.run else [case.suite, case.device, case.mode, case.dtype, case.threads and f"threads {case.threads}"]
    )
    rows = [("Case", ", ".join(filter(None, [case.name, *settings])))]
    if commit:
        rows += [("Commit", commit.sha), ("Subject", commit.subject)]
        rows += [("Author", "" if is_trigger(result) else commit.author), ("Date", commit.date)]
        rows += [("Pull request", commit.pull_request or ""), ("Pin moved by", result.via or "")]
    if result.evidence and result.confidence:
        reason = EVIDENCE[result.evidence] if commit else "two neighbouring wheels"
        rows.append(("Evidence", f"{result.evidence}: {reason}"))
        rows.append(("Confidence", f"{math.floor(result.confidence * 1000) / 10:.1f}%"))
    if failure:
        rows += [
            ("Failure", failure.signature),
            ("Margin", margin_words(failure) + " (borderline)" * failure.borderline),
        ]
    rows.append(
        ("Before it" if not is_fix(result) else "After it", margin_words(result.passing) if result.passing else "")
    )
    rows.append(("Change", change_words(result.change) if result.change else ""))
    rows += [(f"{side.title()} side", figure_words(figures)) for side, figures in result.timings.items()]
    if not commit and result.status != "found":
        rows += [("Last good", end_words(result.last_good)), ("First bad", end_words(result.first_bad))]
    hidden = len(result.suspects) - MOST_SUSPECTS_SHOWN
    more = [f"and {hidden} more in result.json"] * (hidden > 0)
    rows.append(("Suspects", " ".join([*map(short, result.suspects[:MOST_SUSPECTS_SHOWN]), *more])))
    if result.status == "not_reproduced":
        rows.append(("Machine", fingerprint_words(result)))
    rows.append(("Cost", f"{count(result.builds, 'build')}, {count(result.checks, 'check')}"))
    return [(name, value) for name, value in rows if value]


def fingerprint_words(result: Result) -> str:
    return "; ".join(f"{name} {value}" for name, value in result.fingerprint.items())


def remarks(result: Result) -> list[str]:
    return [*result.notes, *(result.explanation or {}).get("summary", [])]


def grouped(results: Sequence[Result]) -> dict[str, list[Result]]:
    """Under a heading for each guilty commit, then one for each other status."""
    groups: dict[str, list[Result]] = {}
    for result in sorted(results, key=lambda result: not result.commit):
        title = f"{short(result.guilty)} {result.commit.subject}" if result.commit else result.status
        groups.setdefault(title, []).append(result)
    return groups
