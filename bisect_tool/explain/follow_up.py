"""Finds out whether the case still fails at the tip of the default branch, and if not, which commit fixed it."""

from dataclasses import replace

from bisect_tool.engine.batch import Batch
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.explain.experiments import Experiments
from bisect_tool.investigate.commits import CommitPlanner
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.search_result import SearchResult
from bisect_tool.model.explanation import Tip
from bisect_tool.report.words import short


def follow_up(
    investigation: Investigation, planner: CommitPlanner, found: SearchResult, script: Experiments | None
) -> Tip | None:
    """Returns what the tip does, or None if the bad end has moved pins or is ahead of the tip."""
    repository = planner.refs.repository
    bad = found.range.line.revisions[-1]
    tip = repository.default_tip()
    if tip == bad.commit:
        return Tip(tip, still_fails=True, is_exact=True)
    if bad.pins or repository.is_ancestor(tip, bad.commit):
        return None

    # A search for a fix, with the tip as its good end.
    assert found.conclusion is not None
    engine, signature = investigation.engine, found.conclusion.signature
    search_range = planner.between(tip, bad.commit)
    unstarted = engine.new_search(
        search_range, found.case, Batch(1, investigation.listener), 1, signature, lambda _: False
    )
    if first_look := _without_a_build(unstarted):
        outcome = investigation.probe(first_look).outcome
        if found.evidence().is_the_failure(outcome) and not engine.may_build():
            return Tip(tip, still_fails=True, is_exact=first_look.exact)
        if outcome.verdict == "pass" and script and (fix := _fix_by_the_script(investigation, unstarted, script)):
            return Tip(tip, still_fails=False, is_exact=True, fixed_by=fix)
    return _tip_after(investigation.search(search_range, found.case, signature).search, tip)


def _without_a_build(search: CaseSearch) -> ProbeSpec | None:
    """Returns a probe of the tip over the nearest existing binaries, or None if there are none.

    It also returns None for a metric, of which one reading would say nothing.
    """
    evidence = search.evidence()
    free = evidence.free_probes(0)
    if not free or evidence.goal.measure.is_figure:
        return None
    label = f"{short(search.range.line.revisions[0].commit)}, the tip of the default branch"
    return replace(ProbeSpec.on(search.range, free[0], search.case, search.key), label=label)


def _fix_by_the_script(investigation: Investigation, of_the_model: CaseSearch, script: Experiments) -> str | None:
    """Returns the commit that fixes the script, if the model passes there and fails at its parent too."""
    if script.tries > 1:
        return None
    search = investigation.search(of_the_model.range, script.prepared).search
    fix = _fix_found_by(search)
    if not fix or not search.conclusion or search.range.id != of_the_model.range.id:
        return None

    is_the_failure = of_the_model.evidence().is_the_failure
    for pair in search.conclusion.pairs:
        fixed, parent = (ProbeSpec.on(search.range, probe, of_the_model.case, of_the_model.key) for probe in pair)
        script.run_ahead([fixed, parent], is_the_failure)
        is_fixed = investigation.probe(fixed).outcome.verdict == "pass"
        if not is_fixed or not is_the_failure(investigation.probe(parent).outcome):
            return None
    return fix


def _fix_found_by(search: SearchResult) -> str | None:
    if not search.conclusion or not search.conclusion.edge:
        return None
    step = search.range.step(search.conclusion.edge)
    return None if step.forward else step.commit


def _tip_after(search: SearchResult, tip: str) -> Tip:
    if fix := _fix_found_by(search):
        return Tip(tip, still_fails=False, is_exact=True, fixed_by=fix)

    evidence = search.evidence()
    at_tip = [tally for tally in evidence.tallies if tally.position == 0 and tally.decisive]
    if not at_tip or evidence.goal.measure.is_figure:
        return Tip(tip)
    best = [tally for tally in at_tip if tally.exact] or at_tip
    return Tip(tip, still_fails=any(tally.fails for tally in best), is_exact=best[0].exact)
