"""Finds further suspects: where the fingerprint changes, and what fails once the others are reverted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bisect_tool.model.fingerprint import Fingerprint
from bisect_tool.search import fingerprints, relands
from bisect_tool.search.audit import NEARER, Audit, Suspect, UnprovedError, edges_of
from bisect_tool.search.problem import Ask
from bisect_tool.search.stage import Stage
from bisect_tool.search.strategy import AUDITING

# Every group of suspects may have to be reverted, so their number is limited.
MOST_SUSPECTS = 7


def changes_of_fingerprint(audit: Audit, first: Suspect, fingerprint: Fingerprint | None) -> Iterator[Suspect]:
    """Yields the commits that lead from the first suspect's fingerprint to the bad end's, the latest first."""
    last = audit.space.last
    while fingerprint and last > first.edge:
        stage = Stage(audit.view.seeking(fingerprint).between(first.edge, last), audit.vet)
        answer = stage.decide()
        if isinstance(answer, Ask):
            if audit.goal.is_answered and audit.view.whole.needs_build(answer.probes[0]):
                return
            raise UnprovedError(_as_a_further_search("finding where the error changes", answer))
        if answer.status == "outside_source":  # the errors differ between toolchains, and not between commits
            return
        if answer.edge is None:
            note = "The first suspect broke it, but the bad end has another error, and its commit was not found."
            audit.give_up(" ".join([note, *answer.notes]), first.edge, *answer.suspects)
        yield Suspect(stage, answer, answer.edge)

        parent = answer.pairs[0].before
        comparison = fingerprints.compare(audit.view.evidence, first.found.pairs[0].after, parent)
        fingerprint, last = audit.settled(comparison).changed_to, parent.position


def hidden_behind(audit: Audit, suspects: Sequence[Suspect]) -> Suspect:
    """Returns the commit at which the failure begins once all the suspects are reverted."""
    view = audit.without(suspects)
    known_good = max(suspect.edge for suspect in suspects if suspect.is_hidden or suspect is suspects[0])
    stage = Stage(replace(view, space=replace(view.space, known_good=known_good)), audit.vet)

    # If the new suspect or its parent passes with nothing reverted, the first stage has missed a fix.
    if not isinstance(stage.flip, Ask) and (edge := stage.flip.edge):
        for position in (edge - 1, edge):
            place = relands.Place(position, needs_exact=stage.view.space.native[edge - 1])
            audit.need(AUDITING, relands.check_place(audit.first_stage.judge, place))

    answer = stage.decide()
    if isinstance(answer, Ask):
        raise UnprovedError(_as_a_further_search("looking for another cause", answer))
    if answer.edge is None:
        note = "The first suspect broke it, but the bad end fails with that reverted, and no other is convicted."
        audit.give_up(" ".join([note, *answer.notes]), *edges_of(suspects), *answer.suspects)
    return Suspect(stage, answer, answer.edge, is_hidden=True)


def with_another(audit: Audit, suspects: Sequence[Suspect], another: Suspect) -> list[Suspect]:
    """Returns the suspects and one more, oldest first."""
    more = sorted([*suspects, another], key=lambda suspect: suspect.edge)
    if len(more) > MOST_SUSPECTS:
        audit.give_up(f"The first suspect broke it, and many later commits change how. {NEARER}", *edges_of(more))
    return more


def _as_a_further_search(why: str, ask: Ask) -> Ask:
    """The suspect is left out, since a line along its merged branch might not have the first suspect on it."""
    return replace(ask, why=f"{why}: {ask.why}", suspect=None)
