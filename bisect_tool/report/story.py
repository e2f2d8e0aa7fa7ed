"""A result in words: the one source for the terminal, the log, Markdown and HTML."""

import math
from collections.abc import Sequence
from dataclasses import astuple
from typing import NamedTuple

from bisect_tool.model import BisectResult, End
from bisect_tool.model.reproducer import Reproducer
from bisect_tool.model.result import Cause, Change, FailureRate
from bisect_tool.report.cases import case_words
from bisect_tool.report.excerpt import log_excerpt
from bisect_tool.report.marks import marks_words
from bisect_tool.report.words import (
    count,
    failing_margin_words,
    figure_words,
    joined,
    listed,
    margin_words,
    pair_words,
    patched_words,
    short,
)

# This many hashes fill a few lines.
MOST_SUSPECTS_SHOWN = 20
MOST_BROKEN_SHOWN = 3
# With this minimum, a headline names at most three suspects.
LEAST_CHANCE_IN_A_HEADLINE = 0.3
# The confidence is exactly 1 when the chance of error is too small for a float, but must not be shown as 100%.
MOST_CONFIDENCE_SHOWN = 0.9999
EVIDENCE = {
    "exact": "it and its parent were both tested on binaries built from their own C++ and CUDA sources",
    "bracketed": "it touches nothing native, and flips the check over both the nearest older and newer binaries",
}
CODE_DIFF_TITLE = "How the generated code differs, from the passing side to the failing one"
SCRIPT_OUTPUT_TITLE = "What the script prints where it fails"
DETAILS_TITLE = "Evidence, settings and versions"
_DETAILS = ("Date", "Evidence", "Confidence", "Before it", "After it", "Marks", "Cost")
_SIDES_OF_A_TIME = {"fast": "Fast side", "slow": "Slow side"}
_SIDES_OF_A_SIZE = {"fast": "Good side", "slow": "Bad side"}
HEADLINES = {
    "not_reproduced": "Not reproduced: the bad end does not fail on this machine.",
    "good_fails": "The good end fails too.",
    "no_good_found": "No good commit found: it fails as far back as the search walked.",
    "outside_source": "No commit is to blame: the cause is outside the source.",
    "error": "This case could not run.",
}


class Fact(NamedTuple):
    name: str
    value: str


def is_fix(result: BisectResult) -> bool:
    return result.kind in ("fixed", "improve")


def is_trigger(result: BisectResult) -> bool:
    """Returns whether the model was already at the edge of its tolerance, in which case no author is named."""
    if result.explanation and result.explanation.judgement == "borderline":
        return True
    return result.borderline


def author(result: BisectResult) -> str | None:
    if not result.commit or is_trigger(result):
        return None
    return result.commit.author or None


def author_of(result: BisectResult, cause: Cause) -> str | None:
    if cause.commit == result.commit:
        return author(result)
    return cause.commit.author


def patch(result: BisectResult) -> str:
    if not result.explanation:
        return ""
    return result.explanation.patch


def reproducer(result: BisectResult) -> Reproducer | None:
    return result.explanation.reproducer if result.explanation else None


def end_words(end: End | None) -> str:
    if not end:
        return ""
    if end.version and end.commit:
        return f"{end.version} ({short(end.commit)})"
    return end.version or short(end.commit)


def change_words(change: Change) -> str:
    return f"{change.ratio - 1:+.1%} (interval {change.low - 1:+.1%} to {change.high - 1:+.1%})"


def fingerprint_words(result: BisectResult) -> str:
    return "; ".join(f"{name} {value}" for name, value in result.fingerprint.items())


def headline(result: BisectResult) -> str:
    if result.status == "range":
        return _headline_of_a_range(result)
    if result.status != "found":
        return HEADLINES[result.status]
    if not result.commit:
        return _headline_of_releases(result)
    if len(result.causes) > 1:
        *others, last = (short(cause.commit.sha) for cause in result.causes)
        harm = "worsens" if result.change or result.counts else "breaks"
        if result.change and result.case.measure in (None, "latency"):
            harm = "slows"
        return f"{', '.join(others)} and {last} are the guilty commits: each {harm} it on its own."

    commit = short(result.guilty)
    if result.via or result.pinned:
        commit += f" of {result.repo}"
    if is_fix(result):
        return f"{commit} fixed it."
    if is_trigger(result):
        return f"{commit} is the trigger, not the fault: the failure is borderline."
    return f"{commit} is the guilty commit."


def _headline_of_a_range(result: BisectResult) -> str:
    if not result.suspects:
        return "Stopped with no suspect; no commit is convicted."
    suspects = count(len(result.suspects), "suspect")
    leaders = [one for one in result.favourites if (one.chance or 0) >= LEAST_CHANCE_IN_A_HEADLINE]
    together = sum(one.chance or 0 for one in leaders)
    if together < 1 / 2 or len(leaders) == len(result.suspects):
        return f"Narrowed to {suspects}; none is convicted."
    names = " or ".join(short(one.commit.sha) for one in leaders)
    return f"Probably {names} ({_chance_words(together)}), of {suspects}; none is convicted."


def _chance_words(chance: float) -> str:
    """Formats a probability, capped at 99% so that an unconfirmed suspect never reads as certain."""
    return f"{min(chance, 0.99):.0%}"


def _of_the_favourites(result: BisectResult) -> list[Fact]:
    rows = []
    for one in result.favourites:
        chance = "" if one.chance is None else f"({_chance_words(one.chance)})"
        rows.append(Fact("Suspect", joined(" ", short(one.commit.sha), chance, one.commit.subject)))
    return rows


def _headline_of_releases(result: BisectResult) -> str:
    if not result.package:
        return f"It passes with {end_words(result.last_good)} and fails with {end_words(result.first_bad)}."
    name, *refs = astuple(result.package)
    good, bad = (f"{name} {short(ref)}" if ref else f"no {name}" for ref in refs)
    if is_fix(result):
        return f"{good} fixed it: it fails with {bad}."
    return f"{name} is the cause: it passes with {good} and fails with {bad}."


def facts(result: BisectResult) -> list[Fact]:
    rows = [
        *_of_the_favourites(result),
        *_of_several_causes(result),
        *_of_the_commit(result),
        *_of_the_package(result),
        Fact("Case", case_words(result.case)),
        Fact("Sources", patched_words(sorted({name for seen in result.probes for name in seen.patched_with}))),
        *_of_the_failure(result),
        Fact("Reverting it", _reverting_words(result)),
        *_of_the_evidence(result),
        *_of_what_is_left_open(result),
        Fact("Marks", marks_words(result.marks)),
        Fact("Cost", f"{count(result.builds, 'build')}, {count(result.checks, 'check')}"),
    ]
    return [row for row in rows if row.value]


def main_facts(result: BisectResult) -> list[Fact]:
    """Returns the rows that a report opens with: the commit, and what went wrong."""
    return [row for row in facts(result) if row.name not in _DETAILS]


def details(result: BisectResult) -> list[Fact]:
    """Returns the other rows, with those needed by a reader who did not start the run."""
    rows = [
        *(row for row in facts(result) if row.name in _DETAILS),
        Fact("Parent", _parent(result)),
        Fact("Good end", end_words(result.good)),
        Fact("Bad end", end_words(result.bad)),
        Fact("Settings", pair_words(result.settings)),
        Fact("Versions", pair_words(result.versions)),
    ]
    return [row for row in rows if row.value]


def _parent(result: BisectResult) -> str:
    if not result.commit:
        return ""
    side = result.first_bad if is_fix(result) else result.last_good
    return (side and side.commit) or ""


def _reverting_words(result: BisectResult) -> str:
    if not result.commit or is_fix(result):
        return ""
    undoing = result.undoing
    if len(result.causes) > 1:
        return "is not enough, since there are other causes"
    if undoing.passes is None:
        return "was not tested"
    if undoing.passes and undoing.breaks:
        return f"mends this case, but is not safe: it breaks {listed(undoing.breaks, MOST_BROKEN_SHOWN)}"
    if undoing.passes:
        return f"helps: {undoing.end} passes with it reverted"
    return f"is not enough: {undoing.end} still fails with it reverted"


def _of_several_causes(result: BisectResult) -> list[Fact]:
    if len(result.causes) < 2:
        return []
    return [Fact("Cause", _cause_words(result, cause)) for cause in result.causes]


def _cause_words(result: BisectResult, cause: Cause) -> str:
    evidence = f"{cause.evidence}, {_percent(cause.confidence)}"
    if cause.undone:
        evidence += f", with {' and '.join(map(short, cause.undone))} reverted"
    size = ""
    if cause.change and cause.share:
        size = f"{cause.change.ratio - 1:+.1%}, {cause.share:.0%} of the change"
    if cause.counts:
        size = f"from {cause.counts.before:g} to {cause.counts.after:g}"
    return joined("; ", f"{short(cause.commit.sha)} {cause.commit.subject}", author_of(result, cause), size, evidence)


def _percent(confidence: float) -> str:
    """Formats a confidence, rounded down so that it never reads as 100%."""
    return f"{math.floor(min(confidence, MOST_CONFIDENCE_SHOWN) * 1000) / 10:.1f}%"


def _rate_words(side: FailureRate) -> str:
    return f"{side.failures} of {count(side.runs, 'run')} ({side.rate:.0%})"


def _of_the_commit(result: BisectResult) -> list[Fact]:
    commit = result.commit
    if not commit:
        return []
    return [
        Fact("Commit", commit.sha),
        Fact("Subject", commit.subject),
        Fact("Author", author(result) or ""),
        Fact("Date", commit.date),
        Fact("Pull request", commit.pull_request or ""),
    ]


def _of_the_package(result: BisectResult) -> list[Fact]:
    rows = [Fact("Pin moved by", result.via or "")]
    if result.package and result.commit:
        name, good, bad = astuple(result.package)
        rows.insert(0, Fact("Package", f"{name}, which passes at {short(good)} and fails at {short(bad)}"))
    return rows


def _of_the_evidence(result: BisectResult) -> list[Fact]:
    if not result.evidence or not result.confidence:
        return []
    reason = EVIDENCE[result.evidence] if result.commit else "two neighbouring wheels"
    if result.package:
        reason = "it and its parent" if result.commit else "the two releases"
        reason += " were both tested on one torch"
    condition = "if the check is as steady as --steady says" if result.steady else ""
    confidence = joined(", ", _percent(result.confidence), condition)
    return [Fact("Evidence", f"{result.evidence}: {reason}"), Fact("Confidence", confidence)]


def _of_the_failure(result: BisectResult) -> list[Fact]:
    rows = []
    if result.failure:
        rows.append(Fact("Failure", result.failure.words))
        rows.append(Fact("Wrong output", result.failure.output or ""))
        rows.append(Fact("Margin", failing_margin_words(result.failure)))
    rates = result.rates
    if rates and (rates.good.failures or rates.bad.failures < rates.bad.runs):
        rows.append(
            Fact("Fails in", f"{_rate_words(rates.bad)} on the bad side, {_rate_words(rates.good)} on the good")
        )
    if result.passing:
        side = "After it" if is_fix(result) else "Before it"
        rows.append(Fact(side, margin_words(result.passing)))
    if result.change:
        rows.append(Fact("Change", change_words(result.change)))
    if result.counts:
        rows.append(Fact("Count", f"{result.counts.before:g} on the good side, {result.counts.after:g} on the bad"))
    sides = _SIDES_OF_A_SIZE if result.case.measure == "memory" else _SIDES_OF_A_TIME
    for speed, figures in result.timings.items():
        rows.append(Fact(sides[speed], figure_words(figures)))
    return rows


def _of_what_is_left_open(result: BisectResult) -> list[Fact]:
    if result.status == "found":
        return []
    favourites = {one.commit.sha for one in result.favourites}
    others = [commit for commit in result.suspects if commit not in favourites]
    suspects = [short(commit) for commit in others[:MOST_SUSPECTS_SHOWN]]
    if len(others) > MOST_SUSPECTS_SHOWN:
        suspects.append(f"and {len(others) - MOST_SUSPECTS_SHOWN} more in result.json")
    rows = [
        Fact("Last good", end_words(result.last_good)),
        Fact("First bad", end_words(result.first_bad)),
        Fact("The others" if favourites else "Suspects", " ".join(suspects)),
    ]
    if result.status == "not_reproduced":
        rows.append(Fact("Machine", fingerprint_words(result)))
    return rows


def remarks(result: BisectResult) -> list[str]:
    if not result.explanation:
        return list(result.notes)
    return [*result.notes, *result.explanation.summary]


def failure_output(result: BisectResult) -> str:
    """Returns a crash's traceback or a command's last lines, from the log of the check that failed."""
    failure = result.failure
    logs = [seen.log for seen in result.probes if seen.outcome == failure and seen.log]
    if not failure or not logs or not (result.case.is_command or failure.symptom != "wrong_result"):
        return ""
    return log_excerpt((result.logs or result.out) / logs[-1])


def tip_words(result: BisectResult) -> str:
    """Says in a few words whether the case is fixed, if that is known."""
    tip = result.explanation.tip if result.explanation else None
    if is_fix(result) and result.commit:
        return "this commit fixed it"
    if not tip or tip.still_fails is None:
        return ""
    if tip.fixed_by:
        return f"fixed by {short(tip.fixed_by)}"
    return "still fails at the tip" if tip.still_fails else "passes at the tip"


def best_explained(members: Sequence[BisectResult]) -> BisectResult:
    """Returns the result that stands for a group of cases with one cause."""
    return max(members, key=lambda result: (bool(reproducer(result)), bool(result.explanation)))


def grouped(results: Sequence[BisectResult]) -> dict[str, list[BisectResult]]:
    """Groups results by heading: first each guilty commit, then each guilty package or other status."""
    groups: dict[str, list[BisectResult]] = {}
    for result in results:
        if result.commit:
            groups.setdefault(f"{short(result.guilty)} {result.commit.subject}", []).append(result)
    for result in results:
        if not result.commit:
            title = f"{result.package.name} {short(result.package.first_bad)}" if result.package else result.status
            groups.setdefault(title, []).append(result)
    return groups
