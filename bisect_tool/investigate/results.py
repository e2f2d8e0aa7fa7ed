"""Turns a finished search into a `BisectResult`. No probe is run."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bisect_tool import cancellation
from bisect_tool.engine.range import Range
from bisect_tool.engine.replay import Placed
from bisect_tool.investigate import causes
from bisect_tool.investigate.reproduction import reproduction
from bisect_tool.investigate.search_result import SearchResult
from bisect_tool.model import BisectResult, Outcome
from bisect_tool.model.purpose import Question
from bisect_tool.model.result import Favourite
from bisect_tool.request.request import Request
from bisect_tool.search.problem import Conclusion, Probe

# Finding a wheel's commit may take a request to an index, so allow this long even after an interrupt.
SECONDS_TO_NAME_THE_ENDS = 10

MOST_FAVOURITES = 5
# When there are many suspects, one with a smaller chance than this is not listed as a favourite.
LEAST_FAVOURITE_CHANCE = 0.05

SEEKS_A_FIX = "--bad is the older end, so this finds the commit that fixed it. For a regression, swap --good and --bad."
_IF_NOT_REPRODUCED = (
    "Next, try the report's --threads, --dtype and --env; a machine of the report's kind; "
    "or --no-wheels, if the report ran on a source build."
)
_IF_IT_ONLY_PRINTS = "If the command prints a wrong value and exits 0, give --compare-output."
_TAKEN_AS_STEADY = "With --steady, each verdict was believed at once. To test that, run it again without the flag."
_NOT_STEADY = "The check both passed and failed at one commit, so --steady was dropped, and it was searched as flaky."
_NEVER_IMPORTED = "The check never imported the torch under test. In --run, call `python`, not a path to one."


def result_of(search: SearchResult, request: Request, out: Path) -> BisectResult:
    measure = search.goal.measure
    result = BisectResult(
        "error",
        search.case.case,
        out,
        repo=request.project.name,
        kind=measure.kind_of_fix if search.range.space.seeks_fix else measure.kind_of_regression,
        notes=(*search.range.notes, *search.notes),
        timed_out=search.timed_out,
        steady=search.is_taken_as_steady,
    )
    if result.steady:
        result = result.with_notes(_TAKEN_AS_STEADY)
    elif request.steady and not measure.is_figure:
        result = result.with_notes(_NOT_STEADY)
    if search.conclusion:
        with cancellation.postponed(SECONDS_TO_NAME_THE_ENDS).scope():
            result = _concluded(result, search, search.conclusion, request)
    else:
        result = result.with_first_note(str(search.error))
    return result


def _concluded(result: BisectResult, search: SearchResult, conclusion: Conclusion, request: Request) -> BisectResult:
    search_range = search.range
    replay = search.replay
    outcomes = [placed.seen.outcome for placed in replay.placed]
    result = replace(
        result,
        status=conclusion.status,
        change=conclusion.change,
        notes=(*conclusion.notes, *result.notes),
        good=search_range.end(conclusion.good),
        bad=search_range.end(search_range.space.last),
        failure=next((outcome for outcome in outcomes if outcome.signature == conclusion.signature), None),
    )
    if conclusion.status == "found":
        result = _found(result, search, conclusion, request)
    elif conclusion.status == "range" and conclusion.suspects:
        result = _with_suspects(result, search_range, conclusion)
    elif conclusion.status == "no_good_found":
        result = replace(result, first_bad=result.good, good=None)
    elif conclusion.status == "not_reproduced":
        case = result.case
        result = result.with_notes(*([SEEKS_A_FIX] if search_range.space.seeks_fix else []))
        may_only_print = (case.run or case.script) and not case.compare_output and not search.goal.measure.is_figure
        result = result.with_notes(_IF_NOT_REPRODUCED, *([_IF_IT_ONLY_PRINTS] if may_only_print else []))

    imported = [seen.torch["imported"] for seen in replay.observations if "imported" in seen.torch]
    # A guilty package can well fail without importing torch, so that needs no warning.
    is_explained = conclusion.status == "found" and bool(search_range.label(0))
    if imported and not any(imported) and not is_explained:
        return result.with_notes(_NEVER_IMPORTED)
    return result


def _found(result: BisectResult, search: SearchResult, conclusion: Conclusion, request: Request) -> BisectResult:
    assert conclusion.edge is not None
    search_range = search.range
    placed = search.replay.placed
    measure = search.goal.measure
    before, after = conclusion.pairs[0]
    blame = search_range.blame(conclusion.edge)
    result = replace(
        result,
        commit=causes.commit_of(search, conclusion.edge),
        causes=causes.named(search, conclusion),
        rates=conclusion.rates,
        counts=conclusion.counts,
        last_good=blame.last_good,
        first_bad=blame.first_bad,
        evidence=conclusion.evidence,
        confidence=conclusion.confidence,
        # A model that stops loading gives skips, and then the skip is its failure.
        failure=_last_outcome(placed, after, ("fail", "skip")),
        passing=_last_outcome(placed, before, ("pass",)),
        reproduce=reproduction(request, search_range, search.case, after),
    )
    if measure.is_noisy:
        result = replace(result, timings=_timings(placed, conclusion.edge))
    if not search_range.step(conclusion.edge).forward:
        result = replace(result, kind=measure.kind_of_fix)
        if not search_range.space.seeks_fix:
            note = "The failure is older than the fork: this commit fixed it on the good end's branch only."
            result = result.with_notes(note)
    if blame.pinned_repo:
        result = replace(result, repo=blame.pinned_repo, pinned=True)
    return result.with_notes(*causes.notes(search, conclusion))


def _with_suspects(result: BisectResult, search_range: Range, conclusion: Conclusion) -> BisectResult:
    edges = conclusion.suspects
    chances = conclusion.chances
    leading = edges[:MOST_FAVOURITES]
    if len(edges) > MOST_FAVOURITES:
        leading = tuple(edge for edge in leading if chances.get(edge, 0) >= LEAST_FAVOURITE_CHANCE)
    commits = {edge: search_range.blame(edge).commit for edge in leading}
    return replace(
        result,
        suspects=tuple(search_range.step(edge).commit for edge in edges),
        favourites=tuple(Favourite(commit, chances.get(edge)) for edge, commit in commits.items() if commit),
        last_good=search_range.end(min(edges) - 1),
        first_bad=search_range.end(max(edges)),
    )


def _last_outcome(placed: Sequence[Placed], probe: Probe, verdicts: tuple[str, ...]) -> Outcome | None:
    for at, seen in reversed(placed):
        if at.identity == probe.identity and seen.outcome.verdict in verdicts:
            return seen.outcome
    return None


def _timings(placed: Sequence[Placed], edge: int) -> dict[str, dict[str, float]]:
    """Returns the median metrics on each side of the edge. Only the alternating measurements are comparable."""
    in_turn = [one for one in placed if (one.probe.purpose.question, one.probe.purpose.edge) == (Question.PAIR, edge)]
    return {
        "fast": _medians([seen.outcome for probe, seen in in_turn if probe.position == edge - 1]),
        "slow": _medians([seen.outcome for probe, seen in in_turn if probe.position == edge]),
    }


def _medians(outcomes: Sequence[Outcome]) -> dict[str, float]:
    rows = [outcome.figures or {"figure": outcome.figure} for outcome in outcomes if outcome.figure]
    return {name: statistics.median(row[name] for row in rows if name in row) for name in rows[0]}
