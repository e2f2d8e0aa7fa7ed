"""Judges an accuracy failure: the numerics moved, the tolerance rule changed, or the case was always borderline."""

import re
from collections.abc import Iterator, Mapping, Sequence

from bisect_tool.explain.experiments import Experiments, Variation
from bisect_tool.history.diff import files_of
from bisect_tool.model import BisectResult, Outcome
from bisect_tool.model.explanation import Judgement
from bisect_tool.model.probe import BORDERLINE

# Each seed costs two checks, and three seeds are enough to show a spread.
SEEDS = (1, 2, 3)
# A numerical error that has changed by no more than this fraction counts as unchanged.
SAME_ERROR = 0.05
# In multiples of the threshold. A pass this close to it, followed by a failure this mild, counts as borderline.
CLOSE_TO_THE_THRESHOLD = 0.8
MILD_FAILURE = 2
# Another seed moves an error severalfold at most, so beyond this multiple the seeds' checks would tell nothing.
PLAIN_FAILURE = 100

# These match the files that judge accuracy, those of them that hold only tolerances, and words about tolerances.
_JUDGING_FILES = re.compile(r"benchmarks/|torch/(_dynamo/(utils|testing|debug_utils)\.py|testing/)")
_RULE_FILES = re.compile(r"benchmarks/.*\.ya?ml")
_ABOUT_THE_RULE = re.compile(rb"(?i)\b[ar]?tol\b|toleran|multiplier|cosine|_tol\b")


def judgement(
    passing: Outcome | None, failing: Outcome | None, patch: str, seeds: Mapping[str, Sequence[float]]
) -> Judgement:
    if _figures_show_a_new_rule(passing, failing) or changes_only_the_rule(patch):
        return "rule_changed"
    if not failing:
        return "crash"
    if failing.margin is None:
        compiles_wrongly = failing.symptom == "wrong_result" and not failing.in_eager
        return "numerics_moved" if compiles_wrongly else "crash"
    if failing.margin <= BORDERLINE:
        return "borderline"
    if failing.margin <= MILD_FAILURE and (_was_close(passing) or _seeds_overlap(seeds)):
        return "borderline"
    return "numerics_moved"


def may_be_its_own_verdict(result: BisectResult) -> bool:
    """A command reports a wrong value by an assert or an exit code, and those do not show that anything crashed."""
    failure = result.failure
    is_plain = failure is not None and (failure.symptom == "other" or failure.signature.startswith("AssertionError"))
    return result.case.is_command and is_plain


def changes_only_the_rule(patch: str) -> bool:
    files = files_of(patch.encode())
    return bool(files) and all(_is_about_the_rule(path, hunks) for path, hunks in files.items())


def _is_about_the_rule(path: str, hunks: Sequence[bytes]) -> bool:
    if not _JUDGING_FILES.match(path):
        return False
    return bool(_RULE_FILES.match(path)) or all(_ABOUT_THE_RULE.search(hunk) for hunk in hunks)


def _figures_show_a_new_rule(passing: Outcome | None, failing: Outcome | None) -> bool:
    """Returns whether the numerical error stayed the same while the tolerance rule changed."""
    if not passing or not failing:
        return False
    before = passing.figures
    after = failing.figures
    if not {"error", "threshold"} <= before.keys() & after.keys():
        return False
    if abs(after["error"] - before["error"]) > SAME_ERROR * before["error"]:
        return False
    if any(before.get(name) != after.get(name) for name in ("tolerance", "multiplier")):
        return True
    # With a multiplier, the threshold also moves with eager's own error.
    return "multiplier" not in after and after["threshold"] < before["threshold"]


def _was_close(passing: Outcome | None) -> bool:
    return passing is not None and (passing.margin or 0) >= CLOSE_TO_THE_THRESHOLD


def _seeds_overlap(seeds: Mapping[str, Sequence[float]]) -> bool:
    """Returns whether the choice of seed matters as much as the commit does."""
    if not seeds.get("before") or not seeds.get("after"):
        return False
    return max(seeds["before"]) >= min(seeds["after"])


def margins_of(result: BisectResult) -> dict[str, float | None]:
    sides = {"before": result.passing, "after": result.failure}
    return {side: outcome.margin if outcome else None for side, outcome in sides.items()}


def margins_over_seeds(experiments: Experiments, failure: Outcome | None) -> Iterator[tuple[str, float]]:
    """Yields ("before" or "after", margin) for each seed, unless the failure is too plain for a seed to matter.

    It yields nothing for the benchmark runner, which fixes its seed, or with --expected, which holds for one seed.
    """
    case = experiments.case
    if not case.is_builtin or case.expected or not failure or failure.margin is None or failure.margin > PLAIN_FAILURE:
        return
    sides = {"before": experiments.passing, "after": experiments.failing}
    for seed in SEEDS:
        variation = Variation(f"with seed {seed}", probing={"seed": seed, "reseed": True})
        experiments.run_ahead([experiments.varied(experiments.sources(probe), variation) for probe in sides.values()])
        for side, probe in sides.items():
            if (margin := experiments.repeat(probe, variation).margin) is not None:
                yield side, margin
