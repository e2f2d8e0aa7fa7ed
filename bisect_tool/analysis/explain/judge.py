"""Did the numerics move, did the rule change, or was it always borderline?"""

import re
from typing import Any

from bisect_tool.analysis.explain.experiments import Experiments
from bisect_tool.model import Outcome
from bisect_tool.model.probe import BORDERLINE

SEEDS = (1, 2, 3)
SAME_ERROR = 0.05
CLOSE_TO_THE_THRESHOLD = 0.8
_ABOUT_THE_RULE = re.compile(r"(?i)\b[ar]?tol\b|toleran|multiplier|cosine|_tol\b")
_RULE_FILES = re.compile(r"benchmarks/.*\.ya?ml")


def changes_only_the_rule(patch: str) -> bool:
    files = re.split(r"(?m)^diff --git a/", patch)[1:]
    for text in files:
        hunks = re.split(r"(?m)^@@", text)[1:]
        judges = re.match(r"benchmarks/|torch/(_dynamo/(utils|testing|debug_utils)\.py|testing/)", text)
        if not judges or not (_RULE_FILES.match(text) or all(_ABOUT_THE_RULE.search(hunk) for hunk in hunks)):
            return False
    return bool(files)


def judgement(passing: Outcome | None, failing: Outcome | None, patch: str, seeds: dict[str, list[float]]) -> str:
    before, after = passing.figures if passing else {}, failing.figures if failing else {}
    both = all(name in side for name in ("error", "threshold") for side in (before, after))
    if both and abs(after["error"] - before["error"]) <= SAME_ERROR * before["error"]:
        rule = [(side.get("tolerance"), side.get("multiplier")) for side in (before, after)]
        if rule[0] != rule[1] or ("multiplier" not in after and after["threshold"] < before["threshold"]):
            return "rule_changed"
    if changes_only_the_rule(patch):
        return "rule_changed"
    if not failing or failing.margin is None:
        return "numerics_moved" if failing and "accuracy" in failing.signature else "crash"
    was_close = passing is not None and (passing.margin or 0) >= CLOSE_TO_THE_THRESHOLD and failing.margin <= 2
    overlap = bool(seeds.get("before") and seeds.get("after")) and max(seeds["before"]) >= min(seeds["after"])
    return (
        "borderline"
        if failing.margin <= BORDERLINE or was_close or (overlap and failing.margin <= 2)
        else "numerics_moved"
    )


def margins_over_seeds(bench: Experiments, margins: dict[str, Any]) -> None:
    """Adds to `margins` as it goes. The runner fixes its seed, so this is for the built-in check."""
    case, failure = bench.hunt.subject.case, bench.result.failure
    if (case.is_file or case.library) and failure and failure.margin is not None and not case.expected:
        for seed in SEEDS:
            for side, probe in (("before", bench.passing), ("after", bench.failing)):
                outcome = bench.outcome(
                    bench.revision(probe.position), probe.base, probing={"seed": seed, "reseed": True}
                )
                if outcome.margin is not None:
                    margins.setdefault(side, []).append(outcome.margin)
