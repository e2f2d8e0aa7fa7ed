"""Runs the steps of an explanation, most useful first, within --explain-time."""

import time
from collections.abc import Iterator
from dataclasses import replace

from bisect_tool.engine.limits import Limits, OutOfTimeError
from bisect_tool.errors import CannotRunError
from bisect_tool.explain import judge, stage, switches
from bisect_tool.explain.editors import editor_for
from bisect_tool.explain.experiments import Experiments
from bisect_tool.explain.follow_up import FollowUp
from bisect_tool.explain.narrow import HunkNarrowing
from bisect_tool.explain.reproducer import NoReproducerError, Reproducing, can_be_shrunk
from bisect_tool.explain.revert import undo
from bisect_tool.explain.summary import sentences
from bisect_tool.investigate.driver import Concluded
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.search_result import SearchResult
from bisect_tool.model import BisectResult
from bisect_tool.model.explanation import Explanation, Undoing


def explained(concluded: Concluded) -> BisectResult:
    investigation, search, result = concluded.investigation, concluded.answer.search, concluded.answer.result
    if not result.commit:
        return result
    why = Explanation(result.undoing, margins=judge.margins_of(result))
    try:
        for so_far in _steps(investigation.within(_limits(investigation)), search, result, why):
            why = so_far
    except OutOfTimeError:
        why = replace(why, complete=False)
    except CannotRunError as error:
        result = result.with_notes(f"The explanation stopped early: {error}")

    if search.goal.measure.is_figure:
        why = replace(why, judgement="slower")
    else:
        judgement = judge.judgement(result.passing, result.failure, why.patch, why.seeds)
        why = replace(
            why, judgement=None if judgement == "crash" and judge.may_be_its_own_verdict(result) else judgement
        )
    why = replace(why, summary=sentences(why))
    return investigation.with_its_cost(replace(result, explanation=why, undoing=why.undoing), concluded.charted)


def _limits(investigation: Investigation) -> Limits:
    """Returns the explanation's limits. It may build only if --max-builds was given."""
    limits = investigation.engine.limits
    deadline = time.monotonic() + investigation.request.explain_time
    return Limits(min(limits.deadline, deadline), limits.max_builds or 0)


def _steps(
    investigation: Investigation, search: SearchResult, result: BisectResult, why: Explanation
) -> Iterator[Explanation]:
    """Yields the explanation after each finding, so that an error or a time limit keeps what was found."""
    experiments = Experiments(investigation.engine, search)
    follow_up = None
    is_the_projects_own = not result.pinned and not experiments.failing.purpose.undone
    if is_the_projects_own and experiments.step.forward and investigation.commits:
        follow_up = FollowUp(investigation, investigation.commits, experiments)

    # The script, if there is one, steers the steps that take many checks. The model confirms what each finds.
    why, script = _with_reproducer(investigation, experiments, follow_up, result, why)
    yield why
    for so_far in _edits(investigation, experiments, script, result, why):
        why = so_far
        yield why

    investigation.tell("Looking for the stage that fails.")
    location = stage.locate(experiments, script, result.failure)
    if isinstance(location, stage.Hidden):
        why = replace(why, location_trouble=location.reason)
    else:
        why = replace(why, location=location)
    yield why

    if follow_up:
        investigation.tell("Looking at the tip of the default branch, and for a fix if it passes there.")
        why = replace(why, tip=follow_up.run(script))
        yield why

    investigation.tell("Trying other seeds and workarounds.")
    yield from _variations(investigation, experiments, result, why)


def _with_reproducer(
    investigation: Investigation,
    experiments: Experiments,
    follow_up: FollowUp | None,
    result: BisectResult,
    why: Explanation,
) -> tuple[Explanation, Experiments | None]:
    if not result.failure or not can_be_shrunk(experiments.case, result.failure):
        return why, None
    investigation.tell("Shrinking the model to a short script.")
    beside = follow_up.first_checks() if follow_up else []
    reproducing = Reproducing(experiments, result.failure, investigation.planner.request.explain_time, beside)
    try:
        reproducer, by_the_script = reproducing.run()
    except NoReproducerError as error:
        return replace(why, reproducer_trouble=str(error)), None
    return replace(why, reproducer=reproducer), by_the_script


def _edits(
    investigation: Investigation,
    experiments: Experiments,
    script: Experiments | None,
    result: BisectResult,
    why: Explanation,
) -> Iterator[Explanation]:
    """Runs the steps that edit the commit's sources: the revert, and the narrowing to hunks."""
    if experiments.failing.purpose.undone:
        trouble = "An earlier bug hides this commit's effect, so it was studied with that bug reverted, and whole."
        yield replace(why, undoing=Undoing(trouble=trouble))
        return
    editor = editor_for(experiments.range, experiments.edge, investigation.engine, investigation.environments)
    if not editor:
        trouble = f"It is neither reverted nor narrowed, since a build takes whole commits of {experiments.step.repo}."
        yield replace(why, undoing=Undoing(trouble=trouble))
        return
    if experiments.step.forward:
        why = replace(why, undoing=undo(experiments, editor, why.undoing))
        yield why

    investigation.tell("Narrowing the commit to the fewest files and hunks.")
    narrowing = HunkNarrowing(experiments, editor)
    try:
        narrowing.run(script, lambda: stage.first_checks(experiments, script, result.failure))
    except (OutOfTimeError, CannotRunError):
        yield replace(why, cause=narrowing.cause())
        raise
    yield replace(why, cause=narrowing.cause())


def _variations(
    investigation: Investigation, experiments: Experiments, result: BisectResult, why: Explanation
) -> Iterator[Explanation]:
    for side, margin in judge.margins_over_seeds(experiments, result.failure):
        why = replace(why, seeds={**why.seeds, side: (*why.seeds.get(side, ()), margin)})
        yield why

    project = investigation.planner.project
    if not project.package or experiments.measure.is_figure:
        return
    yield from switches.try_each(experiments, project.switches, why, result.failure)
