"""Finds out whether the case still fails at the tip of the default branch, and if not, which commit fixed it."""

from bisect_tool.engine.batch import Batch
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.investigate.commits import CommitPlanner
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.search_result import SearchResult
from bisect_tool.model.explanation import Tip
from bisect_tool.report.words import short


def follow_up(investigation: Investigation, planner: CommitPlanner, found: SearchResult) -> Tip | None:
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
    return _tip_after(investigation.search(search_range, found.case, signature).search, tip)


def _without_a_build(search: CaseSearch) -> ProbeSpec | None:
    """Returns a probe of the tip over the nearest existing binaries, or None if there are none.

    It also returns None for a metric, of which one reading would say nothing.
    """
    evidence = search.evidence()
    free = evidence.free_probes(0)
    if not free or evidence.goal.measure.is_figure:
        return None
    search_range = search.range
    base = free[0].base
    revision = search_range.line.revisions[0]
    exact = base.key == search_range.line.keys[0]
    label = f"{short(revision.commit)}, the tip of the default branch"
    return ProbeSpec(
        search.case, search.key, revision, base, search_range.source(base, revision), exact=exact, label=label
    )


def _tip_after(search: SearchResult, tip: str) -> Tip:
    if search.conclusion and search.conclusion.edge:
        step = search.range.step(search.conclusion.edge)
        if not step.forward:
            return Tip(tip, still_fails=False, is_exact=True, fixed_by=step.commit)

    evidence = search.evidence()
    at_tip = [tally for tally in evidence.tallies if tally.position == 0 and tally.decisive]
    if not at_tip or evidence.goal.measure.is_figure:
        return Tip(tip)
    best = [tally for tally in at_tip if tally.exact] or at_tip
    return Tip(tip, still_fails=any(tally.fails for tally in best), is_exact=best[0].exact)
