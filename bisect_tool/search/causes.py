"""The checklist that convicts: of the commits that change the outcome, which are why the bad end fails now?

1. The first suspect is the commit at which the failure begins.
2. If the bad end has another fingerprint, each commit at which the fingerprint changes is a suspect too.
3. While the bad end fails with all suspects reverted, the commit at which that failure begins is one more.
4. The causes are the fewest suspects whose revert mends the bad end, and of equally few, the latest.

If the bad end has the first suspect's fingerprint, that can stand in for a revert that is costly or impossible.

Nothing is kept between decisions. Each one goes down the list, and stops at the first step that lacks a result.
"""

from dataclasses import replace

from bisect_tool.search import conviction, fingerprints, further, mending, undoing, unreverted, unseen
from bisect_tool.search.audit import REVERTING, Audit, Suspect, UnprovedError
from bisect_tool.search.fingerprints import Comparison
from bisect_tool.search.problem import Ask, Conclusion, Probe
from bisect_tool.search.stage import Vet
from bisect_tool.search.strategy import Answer
from bisect_tool.search.view import View


class Causes:
    def __init__(self, view: View, vet: Vet = lambda found: None) -> None:
        self._audit = Audit(view, vet)
        self.first_stage = self._audit.first_stage

    def decide(self) -> Answer:
        found = self.first_stage.decide()
        if isinstance(found, Ask):
            return _revert_in_place_of_a_repeat(self._audit, found) or found
        if found.edge is None:
            return found
        try:
            causes = _causes(self._audit, Suspect(self.first_stage, found, found.edge))
            for cause in causes:
                _need_a_pass_after(cause)
        except UnprovedError as unproved:
            return unproved.answer
        guilty = replace(causes[0].found, good=found.good, signature=found.signature)
        return replace(guilty, causes=tuple(cause.found for cause in causes) if len(causes) > 1 else ())


def _revert_in_place_of_a_repeat(audit: Audit, ask: Ask) -> Ask | None:
    """A revert that passes counts as much as another pass of the parent, and the checklist needs it anyway."""
    evidence, space = audit.view.evidence, audit.space
    # Under --steady, the parent's one repeat is all that can show that the check is not steady.
    if audit.goal.steady or audit.goal.measure.is_noisy:
        return None
    if ask.probes[0] not in [pair.before for pair in ask.pairs]:
        return None
    if not all(evidence[before].clean and evidence[after].fails for before, after in ask.pairs):
        return None
    edge = ask.pairs[0].after.position
    if evidence.is_native(edge) or not space.can_undo(edge) or not _has_later_changes(audit, edge):
        return None
    view = audit.view.without(edge, native=False)
    revert = undoing.at_the_bad_end(view.evidence, audit.allowed)
    if not isinstance(revert, Probe) or view.evidence.needs_build(revert):
        return None
    if not view.evidence[revert].exact or not view.evidence[revert].untried:
        return None
    return replace(ask, probes=[view.probe(revert)], why=REVERTING)


def _has_later_changes(audit: Audit, edge: int) -> bool:
    space = audit.space
    return not space.seeks_fix and any(map(space.changes_anything, range(edge + 1, space.last + 1)))


def _causes(audit: Audit, first: Suspect) -> list[Suspect]:
    if not _has_later_changes(audit, first.edge):
        return [first]
    comparison = audit.settled(fingerprints.with_the_bad_end(audit.view.evidence, first.found.pairs[0].after))
    # A reland has its original's fingerprint, so that cannot vouch for a commit that was taken back.
    if audit.space.reverted_by(first.edge):
        comparison = comparison._replace(coincidence=1.0)
    if not unseen.is_one_bug(comparison, audit.goal) or audit.goal.exact_only:
        return _by_reverts(audit, first, comparison)

    # The fingerprint is proof enough. Reverts that need no build are still run, and can overturn it.
    try:
        return _by_reverts(audit, first, comparison)
    except UnprovedError as unproved:
        if isinstance(unproved.answer, Ask) and not audit.view.whole.needs_build(unproved.answer.probes[0]):
            raise
    doubt = unseen.EPISODE * comparison.coincidence
    return [first.convicted(doubt, notes=[unreverted.SAME_FAILURE], has_the_same_fingerprint=True)]


def _by_reverts(audit: Audit, first: Suspect, comparison: Comparison) -> list[Suspect]:
    suspects = [first]
    if comparison.changed_to:
        for change in further.changes_of_fingerprint(audit, first, comparison.changed_to):
            suspects = further.with_another(audit, suspects, change)
            # A later commit that mends the bad end by itself makes the earlier changes irrelevant.
            if audit.revert([change], suspects).passes:
                return mending.fewest_that_mend(audit, suspects)
    elif spared := unreverted.by_commit_wheels(audit, first, comparison):
        return [spared]

    while not (causes := mending.fewest_that_mend(audit, suspects)):
        if audit.revert(suspects, suspects).passes is None:
            return [unreverted.by_later_probes(audit, suspects, comparison)]
        suspects = further.with_another(audit, suspects, further.hidden_behind(audit, suspects))

    if len(suspects) > 1:
        return causes
    if unseen.is_one_bug(comparison, audit.goal):
        return [causes[0].convicted(0, has_the_same_fingerprint=True)]
    mending.rule_out_a_later_bug_in_its_lines(audit, first)
    return causes


def _need_a_pass_after(cause: Suspect) -> None:
    """This comes last because any pass will do, and a revert has usually given one."""
    stage = cause.stage
    assert isinstance(stage.flip, Conclusion)
    if probe := conviction.pass_after_the_failure(stage.view.evidence, stage.flip, stage.view.whole):
        raise UnprovedError(stage.ask("confirming the suspect", probe))
