"""Shows that a suspect's bug has lasted without reverting it at the bad end, by probes of later commits."""

from collections.abc import Sequence
from dataclasses import replace

from bisect_tool.search import commit_wheels, undoing, unseen
from bisect_tool.search.audit import NEARER, Audit, Suspect, UnprovedError, edges_of
from bisect_tool.search.fingerprints import Comparison
from bisect_tool.search.problem import Probe
from bisect_tool.search.strategy import AUDITING

SAME_FAILURE = "It was not reverted at the bad end, but the bad end fails in the very way that it does."
NOT_REVERTED = "The bad end could not be tested with it reverted. Every later commit that was tried has the failure."


def by_commit_wheels(audit: Audit, first: Suspect, comparison: Comparison) -> Suspect | None:
    """Where the revert would take the only build, wheels of later commits may show that the error has lasted."""
    step = commit_wheels.doubt_without_a_revert(audit.first_stage.judge, first.found, comparison.coincidence)
    if isinstance(step, Probe):
        raise UnprovedError(audit.first_stage.ask(AUDITING, step))
    if step is None or step > audit.allowed:
        return None
    return first.convicted(step, notes=[SAME_FAILURE])


def by_later_probes(audit: Audit, suspects: Sequence[Suspect], comparison: Comparison) -> Suspect:
    first = suspects[0]
    if len(suspects) > 1:
        note = "Each of these changes the failure, and they cannot be reverted to see which of them matter."
        audit.give_up(note, *edges_of(suspects))

    judge = audit.first_stage.judge
    since = _mended_at_a_later_wheel(audit, first)
    chance, probe, incurable = unseen.unseen_episode(judge, first.edge, since, comparison.coincidence)
    is_answered = audit.goal.is_answered and (not probe or audit.view.whole.needs_build(probe))
    if chance <= audit.allowed or is_answered:
        return first.convicted(chance, notes=[NOT_REVERTED] if audit.space.can_undo(first.edge) else [])
    # Even where probes cannot bring the doubt low enough, they may find a fix, and so the true cause.
    if incurable < audit.allowed or chance - incurable > audit.allowed:
        audit.need(AUDITING, probe)
    note = "The first suspect broke it, but it cannot be reverted at the bad end, and may have been fixed since."
    unproved = audit.first_stage.unproved(f"{note} A check that prints its error would tell. {NEARER}", first.edge)
    raise UnprovedError(replace(unproved, chances={first.edge: (first.found.confidence or 1) - chance}))


def _mended_at_a_later_wheel(audit: Audit, first: Suspect) -> int:
    """Returns the latest position at which the suspect is known to be the cause."""
    if not audit.space.can_undo(first.edge):
        return first.edge
    view = audit.without([first])
    position, verdict = undoing.at_a_later_wheel(view.evidence, audit.allowed / unseen.EPISODE)
    if isinstance(verdict, Probe):
        raise UnprovedError(audit.first_stage.ask("reverting the suspect at a later wheel", verdict, view))
    if verdict.passes is False:
        note = "The first suspect breaks it, and so does a later commit. It cannot be reverted at the bad end"
        audit.give_up(f"{note} to see if it still does. {NEARER}", first.edge)
    return position
