"""Finds the fewest suspects whose revert mends the bad end, and which of those are causes."""

from collections.abc import Sequence
from itertools import combinations

from bisect_tool.search import fingerprints, relands
from bisect_tool.search.audit import Audit, Suspect, edges_of, odds_against_a_group

PARENT_FAILS = "Its parent fails too, through an earlier commit, but with another error."


def fewest_that_mend(audit: Audit, suspects: Sequence[Suspect]) -> list[Suspect]:
    """Returns the causes, or nothing if no group of these suspects mends the bad end."""
    untested: list[int] = []
    for size in range(1, len(suspects) + 1):
        for latest_first in combinations(suspects[::-1], size):
            group = latest_first[::-1]
            verdict = audit.revert(group, suspects)
            if verdict.passes and untested:
                note = "Each of these changes the failure, and one cannot be reverted to see whether it matters."
                audit.give_up(note, *edges_of(group), *untested)
            if verdict.passes:
                return _named(audit, group, suspects, odds_against_a_group(group, suspects) * verdict.odds)
            if verdict.passes is None and size == 1:
                untested += edges_of(group)
    return []


def _named(audit: Audit, group: Sequence[Suspect], suspects: Sequence[Suspect], doubt: float) -> list[Suspect]:
    """Returns the causes in a group whose revert mends the bad end. The others merely have to go with them."""
    causes = [suspect for suspect in group if _is_a_cause(audit, suspect, group, suspects)]
    if not causes:
        relands_of = [other for suspect in group for other in audit.later_on_its_lines(suspect)[::-1]]
        note = "Later commits changed the first suspect's lines while another bug hid what they did."
        audit.give_up(f"{note} Search again from the revert on.", *relands_of, *edges_of(group))

    fixed = [suspect.edge for suspect in suspects if suspect.edge < group[0].edge]
    return [
        cause.convicted(
            doubt,
            notes=[PARENT_FAILS] if len(group) == 1 and _has_a_failing_parent(audit, cause, suspects) else [],
            mended_by=tuple(edges_of(group)),
            undo_passes=len(group) == 1,
            episode=min(fixed) if fixed and cause.is_hidden else cause.found.episode,
        )
        for cause in causes
    ]


def _is_a_cause(audit: Audit, suspect: Suspect, group: Sequence[Suspect], suspects: Sequence[Suspect]) -> bool:
    if audit.space.reverted_by(suspect.edge):
        return False
    if len(group) == 1:
        return True
    # A revert misses the lines that a later commit has moved, so that commit has to be reverted too.
    lasting = [other for other in group if not audit.space.reverted_by(other.edge)]
    if any(suspect.edge in audit.later_on_its_lines(other) for other in lasting):
        return False
    # If the real history shows no change there, the commit may only copy an older one's code, or rely on it.
    # That does not go for a metric, since every step of one adds to the others.
    if suspect.is_hidden and suspect is not group[0] and not audit.goal.measure.is_figure:
        return fingerprints.kind_changes_at(audit.view.evidence, suspect.edge)
    if suspect.is_hidden or any(other.is_hidden for other in suspects):
        # Without fingerprints, another bug hides it if this one was fixed and brought back on its own lines.
        return len(audit.later_on_its_lines(suspect)) < 2
    return not _revert_changes_nothing(audit, suspect, group)


def _revert_changes_nothing(audit: Audit, suspect: Suspect, group: Sequence[Suspect]) -> bool:
    """Whether the bad end keeps its fingerprint with the suspect reverted, as when a later commit has fixed it."""
    if any(other.edge in audit.later_on_its_lines(suspect) for other in group):
        return False
    real = fingerprints.at_the_bad_end(audit.view.evidence)
    reverted = fingerprints.at_the_bad_end(audit.without([suspect]).evidence)
    return real is not None and reverted is not None and not reverted.differs_from(real)


def _has_a_failing_parent(audit: Audit, cause: Suspect, suspects: Sequence[Suspect]) -> bool:
    parent = audit.view.evidence[cause.found.pairs[0].before]
    return cause is not suspects[0] and not cause.is_hidden and audit.first_stage.judge.looks_bad(parent)


def rule_out_a_later_bug_in_its_lines(audit: Audit, first: Suspect) -> None:
    """A revert takes later edits of the suspect's lines with it, so it mends the bugs of those edits too."""
    if audit.goal.measure.is_figure or audit.goal.is_answered:
        return
    for edge in relands.latest_on_its_lines(audit.view.evidence, first.edge):
        rival = Suspect(audit.first_stage, first.found, edge)
        if audit.revert([rival], [first]).passes:
            note = "The older suspect broke it first. The later one edits its lines, and reverting that alone helps."
            audit.give_up(note, edge, first.edge)
