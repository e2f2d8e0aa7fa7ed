"""The steps of an explanation, most useful first, within its time limit."""

import time
from dataclasses import replace
from typing import Any

from bisect_tool.analysis.explain import judge, stage
from bisect_tool.analysis.explain.experiments import Experiments
from bisect_tool.analysis.explain.follow_up import follow_up
from bisect_tool.analysis.explain.narrow import Narrowing
from bisect_tool.analysis.explain.summary import sentences
from bisect_tool.analysis.results import count_work
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.session import OutOfTimeError
from bisect_tool.errors import CannotRunError
from bisect_tool.history.trees import MisfitError
from bisect_tool.model import Result

_UNKNOWN = ("undo_passes", "patch", "stage", "location", "judgement", "tip", "still_fails", "tip_is_exact", "fixed_by")


def _undo(bench: Experiments) -> dict[str, Any]:
    conclusion, last = bench.hunt.conclusion, bench.course.space.last
    if conclusion and conclusion.undo_passes is not None:
        return {"undo_passes": conclusion.undo_passes}
    if bench.edge == last:  # undoing the bad end's own commit gives its parent, which was seen to pass
        return {"undo_passes": True}
    revision = replace(bench.revision(last), undo=bench.step.commit)
    try:
        bench.session.workshop.tree(revision)
    except MisfitError:
        return {"undo_trouble": "It does not undo cleanly on top of the bad end."}
    free = bench.evidence.free_probes(last)
    base = free[0].base if free and not bench.step.native else bench.build_of(revision)
    if not base:
        return {"undo_trouble": "Undoing it on top of the bad end needs a build; give --max-builds to allow one."}
    fails = bench.fails(revision, base)
    return {"undo_passes": None if fails is None else not fails}


def _inquire(bench: Experiments, why: dict[str, Any]) -> None:
    say = bench.session.progress.line
    if bench.step.forward:
        why |= _undo(bench)
    say("Narrowing the commit to the fewest files and hunks.")
    narrowing = Narrowing(bench)
    total = len(narrowing.best)
    try:
        narrowing.run()
    finally:
        why |= {"files": narrowing.paths, "patch": narrowing.patch(), "minimal": narrowing.finished}
        why |= {"hunks": len(narrowing.best), "hunks_in_commit": total}
    say("Looking for the stage that fails, and at the tip of the default branch.")
    why["location"] = stage.locate(bench)
    why["stage"] = (why["location"] or {}).get("stage")
    if bench.step.forward:
        why |= follow_up(bench)
    say("Trying other seeds and workarounds.")
    judge.margins_over_seeds(bench, why["seeds"])
    if bench.session.request.project.package and not bench.hunt.goal.timing:
        stage.workarounds(bench, why["location"], why["workarounds"], why["untried"])


def explain(hunt: CaseSearch, result: Result) -> None:
    """Fills in the result's explanation. It builds only within an explicit --max-builds."""
    session = hunt.session
    if not result.commit:
        return
    why: dict[str, Any] = {**dict.fromkeys(_UNKNOWN), "files": [], "workarounds": [], "seeds": {}, "complete": True}
    why["untried"] = []
    why["margins"] = {
        "before": result.passing and result.passing.margin,
        "after": result.failure and result.failure.margin,
    }
    limits = session.deadline, session.build_limit
    session.deadline = min(session.deadline, time.monotonic() + session.request.explain_time)
    session.build_limit = session.build_limit or 0
    try:
        if result.pinned:
            why["undo_trouble"] = f"Commits of {result.repo} are not taken apart; only the figures are judged."
        else:
            _inquire(Experiments(hunt, result), why)
    except OutOfTimeError:
        why["complete"] = False
    except CannotRunError as error:
        result.notes.append(f"The explanation stopped early: {error}")
    finally:
        session.deadline, session.build_limit = limits
    if hunt.goal.timing:
        why["judgement"] = "slower"
    else:
        why["judgement"] = judge.judgement(result.passing, result.failure, why["patch"] or "", why["seeds"])
    result.explanation = {**why, "summary": sentences(why)}
    count_work(result, hunt)
