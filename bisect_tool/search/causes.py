"""The checklist that convicts: of the commits that change the outcome, which are why the bad end fails now?

1. The first suspect is the commit at which the failure begins.
2. If the bad end has another fingerprint, each commit at which the fingerprint changes is a suspect too.
3. While the bad end fails with all suspects reverted, the commit at which that failure begins is one more.
4. The causes are the fewest suspects whose revert mends the bad end, and of equally few, the latest.

If the bad end has the first suspect's fingerprint, that can stand in for a revert that is costly or impossible.

Nothing is kept between decisions. Each one goes down the list, and stops at the first step that lacks a result.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple, NoReturn

from bisect_tool.model.fingerprint import Fingerprint
from bisect_tool.search import commit_wheels, conviction, fingerprints, relands, undoing, unseen
from bisect_tool.search.fingerprints import Comparison
from bisect_tool.search.problem import Ask, Conclusion, Probe
from bisect_tool.search.stage import Stage, Vet
from bisect_tool.search.strategy import AUDITING, Answer
from bisect_tool.search.view import View

# Every group of suspects may have to be reverted, so their number is limited.
MOST_SUSPECTS = 5

SAME_FAILURE = "It was not reverted at the bad end, but the bad end fails in the very way that it does."
NOT_REVERTED = "The bad end could not be tested with it reverted. Every later commit that was tried has the failure."
PARENT_FAILS = "Its parent fails too, through an earlier commit, but with another error."
_NEARER = "Search again with a --bad nearer to it."


class _Suspect(NamedTuple):
    stage: Stage
    found: Conclusion
    edge: int
    # Whether it changes the outcome only in a tree from which other suspects are reverted.
    is_hidden: bool = False

    @property
    def is_native(self) -> bool:
        return self.stage.view.space.native[self.edge - 1]


class _UnprovedError(Exception):
    """Ends a decision early, with the probe that a step needs or with the reason that it cannot be done."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class Causes:
    def __init__(self, view: View, vet: Vet = lambda found: None) -> None:
        self.first_stage = Stage(view, vet)
        self._vet = vet
        self._view = self.first_stage.view
        self._space = self._view.space
        self._goal = view.goal
        # The part of the error budget that luck has left, for the chance that a suspect's bug did not last.
        self._allowed = (1 - conviction.LUCK_SHARE) * (1 - view.goal.confidence)

    def decide(self) -> Answer:
        found = self.first_stage.decide()
        if isinstance(found, Ask) or found.edge is None:
            return found
        try:
            causes = self._causes(_Suspect(self.first_stage, found, found.edge))
            for cause in causes:
                self._need_a_pass_after(cause)
        except _UnprovedError as unproved:
            return unproved.answer
        guilty = replace(causes[0].found, good=found.good, signature=found.signature)
        return replace(guilty, causes=tuple(cause.found for cause in causes) if len(causes) > 1 else ())

    def _causes(self, first: _Suspect) -> list[_Suspect]:
        later_edges = range(first.edge + 1, self._space.last + 1)
        if self._space.seeks_fix or not any(map(self._space.changes_anything, later_edges)):
            return [first]
        comparison = self._settled(fingerprints.with_the_bad_end(self._view.evidence, first.found.pairs[0].after))
        doubt = unseen.EPISODE * comparison.coincidence
        if doubt > self._allowed or self._goal.exact_only:
            return self._by_reverts(first, comparison)

        # The fingerprint is proof enough. Reverts that need no build are still run, and can overturn it.
        try:
            return self._by_reverts(first, comparison)
        except _UnprovedError as unproved:
            if isinstance(unproved.answer, Ask) and not self._view.whole.needs_build(unproved.answer.probes[0]):
                raise
        return [_convicted(first, doubt, notes=[SAME_FAILURE], has_the_same_fingerprint=True)]

    def _by_reverts(self, first: _Suspect, comparison: Comparison) -> list[_Suspect]:
        suspects = [first]
        if comparison.changed_to:
            for change in self._changes_of_fingerprint(first, comparison.changed_to):
                suspects = self._with(suspects, change)
                # A later commit that mends the bad end by itself makes the earlier changes irrelevant.
                if self._revert([change], suspects).passes:
                    return self._fewest_that_mend(suspects)
        elif spared := self._spared_by_commit_wheels(first, comparison):
            return [spared]

        while not (causes := self._fewest_that_mend(suspects)):
            if self._revert(suspects, suspects).passes is None:
                return [self._without_a_revert(suspects, comparison)]
            suspects = self._with(suspects, self._hidden_behind(suspects))

        if len(suspects) > 1:
            return causes
        if unseen.EPISODE * comparison.coincidence <= self._allowed:
            return [_convicted(causes[0], 0, has_the_same_fingerprint=True)]
        self._rule_out_a_later_bug_in_its_lines(first)
        return causes

    # Finding suspects.

    def _changes_of_fingerprint(self, first: _Suspect, fingerprint: Fingerprint | None) -> Iterator[_Suspect]:
        """Yields the commits that lead from the first suspect's fingerprint to the bad end's, the latest first."""
        last = self._space.last
        while fingerprint and last > first.edge:
            stage = Stage(self._view.seeking(fingerprint).between(first.edge, last), self._vet)
            answer = stage.decide()
            if isinstance(answer, Ask):
                if self._goal.is_answered and self._view.whole.needs_build(answer.probes[0]):
                    return
                raise _UnprovedError(_as_a_further_search("finding where the error changes", answer))
            if answer.status == "outside_source":  # the errors differ between toolchains, and not between commits
                return
            if answer.edge is None:
                note = "The first suspect broke it, but the bad end has another error, and its commit was not found."
                self._give_up(" ".join([note, *answer.notes]), first.edge, *answer.suspects)
            yield _Suspect(stage, answer, answer.edge)

            parent = answer.pairs[0].before
            comparison = fingerprints.compare(self._view.evidence, first.found.pairs[0].after, parent)
            fingerprint, last = self._settled(comparison).changed_to, parent.position

    def _hidden_behind(self, suspects: Sequence[_Suspect]) -> _Suspect:
        """Returns the commit at which the failure begins once all the suspects are reverted."""
        view = self._without(suspects)
        known_good = max(suspect.edge for suspect in suspects if suspect.is_hidden or suspect is suspects[0])
        stage = Stage(replace(view, space=replace(view.space, known_good=known_good)), self._vet)

        # If the new suspect or its parent passes with nothing reverted, the first stage has missed a fix.
        if not isinstance(stage.flip, Ask) and (edge := stage.flip.edge):
            for position in (edge - 1, edge):
                place = relands.Place(position, needs_exact=stage.view.space.native[edge - 1])
                self._need(AUDITING, relands.check_place(self.first_stage.judge, place))

        answer = stage.decide()
        if isinstance(answer, Ask):
            raise _UnprovedError(_as_a_further_search("looking for another cause", answer))
        if answer.edge is None:
            note = "The first suspect broke it, but the bad end fails with that reverted, and no other is convicted."
            self._give_up(" ".join([note, *answer.notes]), *_edges(suspects), *answer.suspects)
        return _Suspect(stage, answer, answer.edge, is_hidden=True)

    def _with(self, suspects: Sequence[_Suspect], another: _Suspect) -> list[_Suspect]:
        """Returns the suspects and one more, oldest first."""
        more = sorted([*suspects, another], key=lambda suspect: suspect.edge)
        if len(more) > MOST_SUSPECTS:
            self._give_up(f"The first suspect broke it, and many later commits change how. {_NEARER}", *_edges(more))
        return more

    # Reverting them.

    def _without(self, group: Sequence[_Suspect]) -> View:
        """Returns the view with `group` reverted. It seeks the first stage's failure, and knows that stage's rates."""
        view = self._view
        for suspect in group:
            view = view.without(suspect.edge, native=suspect.is_native)
        goal = replace(self._view.goal_of_a_later_stage, rates_so_far=self.first_stage.judge.rates_so_far)
        return replace(view, goal=goal).with_own_builds()

    def _revert(self, group: Sequence[_Suspect], suspects: Sequence[_Suspect]) -> undoing.Verdict:
        """Returns whether the bad end passes with `group` reverted."""
        if not all(self._space.can_undo(suspect.edge) for suspect in group):
            return undoing.UNKNOWN
        view = self._without(group)
        verdict = undoing.at_the_bad_end(view.evidence, self._allowed / _odds_against_a_group(suspects))
        if isinstance(verdict, Probe):
            raise _UnprovedError(self.first_stage.ask("reverting a suspect at the bad end", verdict, view))
        if verdict.passes is False:
            # A later wheel that passes would spare the search for another suspect.
            self._need(AUDITING, relands.check_later_wheels(self.first_stage.judge, suspects[0].edge))
        return verdict

    def _fewest_that_mend(self, suspects: Sequence[_Suspect]) -> list[_Suspect]:
        """Returns the causes, or nothing if no group of these suspects mends the bad end."""
        untested: list[int] = []
        for size in range(1, len(suspects) + 1):
            for latest_first in combinations(suspects[::-1], size):
                group = latest_first[::-1]
                verdict = self._revert(group, suspects)
                if verdict.passes and untested:
                    note = "Each of these changes the failure, and one cannot be reverted to see whether it matters."
                    self._give_up(note, *_edges(group), *untested)
                if verdict.passes:
                    return self._named(group, suspects, _odds_against_a_group(suspects) * verdict.odds)
                if verdict.passes is None and size == 1:
                    untested += _edges(group)
        return []

    def _named(self, group: Sequence[_Suspect], suspects: Sequence[_Suspect], doubt: float) -> list[_Suspect]:
        """Returns the causes in a group whose revert mends the bad end. The others merely have to go with them."""
        causes = [suspect for suspect in group if self._is_a_cause(suspect, group, suspects)]
        if not causes:
            relands_of = [other for suspect in group for other in self._later_on_its_lines(suspect)[::-1]]
            note = "Later commits changed the first suspect's lines while another bug hid what they did."
            self._give_up(f"{note} Search again from the revert on.", *relands_of, *_edges(group))

        fixed = [suspect.edge for suspect in suspects if suspect.edge < group[0].edge]
        return [
            _convicted(
                cause,
                doubt,
                notes=[PARENT_FAILS] if len(group) == 1 and self._has_a_failing_parent(cause, suspects) else [],
                mended_by=tuple(_edges(group)),
                undo_passes=len(group) == 1,
                episode=min(fixed) if fixed and cause.is_hidden else cause.found.episode,
            )
            for cause in causes
        ]

    def _is_a_cause(self, suspect: _Suspect, group: Sequence[_Suspect], suspects: Sequence[_Suspect]) -> bool:
        if self._space.reverted_by(suspect.edge):
            return False
        if len(group) == 1:
            return True
        # A revert misses the lines that a later commit has moved, so that commit has to be reverted too.
        lasting = [other for other in group if not self._space.reverted_by(other.edge)]
        if any(suspect.edge in self._later_on_its_lines(other) for other in lasting):
            return False
        # If the real history shows no change there, the commit may only copy an older one's code, or rely on it.
        # That does not go for a metric, since every step of one adds to the others.
        if suspect.is_hidden and suspect is not group[0] and not self._goal.measure.is_figure:
            return fingerprints.kind_changes_at(self._view.evidence, suspect.edge)
        if suspect.is_hidden or any(other.is_hidden for other in suspects):
            # Without fingerprints, another bug hides it if this one was fixed and brought back on its own lines.
            return len(self._later_on_its_lines(suspect)) < 2
        return not self._revert_changes_nothing(suspect, group)

    def _revert_changes_nothing(self, suspect: _Suspect, group: Sequence[_Suspect]) -> bool:
        """Whether the bad end keeps its fingerprint with the suspect reverted, as when a later commit has fixed it."""
        if any(other.edge in self._later_on_its_lines(suspect) for other in group):
            return False
        real = fingerprints.at_the_bad_end(self._view.evidence)
        reverted = fingerprints.at_the_bad_end(self._without([suspect]).evidence)
        return real is not None and reverted is not None and not reverted.differs_from(real)

    def _has_a_failing_parent(self, cause: _Suspect, suspects: Sequence[_Suspect]) -> bool:
        parent = self._view.evidence[cause.found.pairs[0].before]
        return cause is not suspects[0] and not cause.is_hidden and self.first_stage.judge.looks_bad(parent)

    def _later_on_its_lines(self, suspect: _Suspect) -> list[int]:
        return [other for other in self._space.same_lines(suspect.edge) if other > suspect.edge]

    def _rule_out_a_later_bug_in_its_lines(self, first: _Suspect) -> None:
        """A revert takes later edits of the suspect's lines with it, so it mends the bugs of those edits too."""
        if self._goal.measure.is_figure or self._goal.is_answered:
            return
        for edge in relands.latest_on_its_lines(self._view.evidence, first.edge):
            rival = _Suspect(self.first_stage, first.found, edge)
            if self._revert([rival], [first]).passes:
                note = "The second suspect broke it first. The first edits its lines, and reverting that alone helps."
                self._give_up(note, edge, first.edge)

    # Doing without a revert.

    def _spared_by_commit_wheels(self, first: _Suspect, comparison: Comparison) -> _Suspect | None:
        """Where the revert would take the only build, wheels of later commits may show that the error has lasted."""
        step = commit_wheels.doubt_without_a_revert(self.first_stage.judge, first.found, comparison.coincidence)
        if isinstance(step, Probe):
            raise _UnprovedError(self.first_stage.ask(AUDITING, step))
        if step is None or step > self._allowed:
            return None
        return _convicted(first, step, notes=[SAME_FAILURE])

    def _without_a_revert(self, suspects: Sequence[_Suspect], comparison: Comparison) -> _Suspect:
        first = suspects[0]
        if len(suspects) > 1:
            note = "Each of these changes the failure, and they cannot be reverted to see which of them matter."
            self._give_up(note, *_edges(suspects))

        judge = self.first_stage.judge
        since = self._mended_at_a_later_wheel(first)
        chance, probe, incurable = unseen.unseen_episode(judge, first.edge, since, comparison.coincidence)
        is_answered = self._goal.is_answered and (not probe or self._view.whole.needs_build(probe))
        if chance <= self._allowed or is_answered:
            return _convicted(first, chance, notes=[NOT_REVERTED] if self._space.can_undo(first.edge) else [])
        # Even where probes cannot bring the doubt low enough, they may find a fix, and so the true cause.
        if incurable < self._allowed or chance - incurable > self._allowed:
            self._need(AUDITING, probe)
        note = "The first suspect broke it, but it cannot be reverted at the bad end, and may have been fixed since."
        unproved = self.first_stage.unproved(f"{note} Have the check print its error. Or: {_NEARER}", first.edge)
        raise _UnprovedError(replace(unproved, chances={first.edge: (first.found.confidence or 1) - chance}))

    def _mended_at_a_later_wheel(self, first: _Suspect) -> int:
        """Returns the latest position at which the suspect is known to be the cause."""
        if not self._space.can_undo(first.edge):
            return first.edge
        view = self._without([first])
        position, verdict = undoing.at_a_later_wheel(view.evidence, self._allowed / unseen.EPISODE)
        if isinstance(verdict, Probe):
            raise _UnprovedError(self.first_stage.ask("reverting the suspect at a later wheel", verdict, view))
        if verdict.passes is False:
            note = "The first suspect breaks it, and so does a later commit. It cannot be reverted at the bad end"
            self._give_up(f"{note} to see if it still does. {_NEARER}", first.edge)
        return position

    # Stopping.

    def _need(self, why: str, probe: Probe | None) -> None:
        if probe:
            raise _UnprovedError(self.first_stage.ask(why, probe))

    def _settled(self, comparison: Comparison) -> Comparison:
        repeat = comparison.repeat
        if repeat and (not self._view.whole.needs_build(repeat) or self._view.whole.may_build):
            self._need("comparing the errors", repeat)
        return comparison

    def _need_a_pass_after(self, cause: _Suspect) -> None:
        """This comes last because any pass will do, and a revert has usually given one."""
        stage = cause.stage
        assert isinstance(stage.flip, Conclusion)
        if probe := conviction.pass_after_the_failure(stage.view.evidence, stage.flip, stage.view.whole):
            raise _UnprovedError(stage.ask("confirming the suspect", probe))

    def _give_up(self, note: str, *suspects: int) -> NoReturn:
        raise _UnprovedError(self.first_stage.unproved(note, *suspects))


def _edges(suspects: Sequence[_Suspect]) -> list[int]:
    return [suspect.edge for suspect in suspects]


def _odds_against_a_group(suspects: Sequence[_Suspect]) -> float:
    """Returns the prior odds that a revert does not mend the bad end. A flaky pass must outweigh them."""
    return unseen.EPISODE if len(suspects) == 1 else len(suspects)


def _convicted(suspect: _Suspect, doubt: float, notes: Sequence[str] = (), **facts: Any) -> _Suspect:
    found = suspect.found
    assert found.confidence is not None
    found = replace(found, confidence=found.confidence - doubt, notes=(*found.notes, *notes), **facts)
    return suspect._replace(found=found)


def _as_a_further_search(why: str, ask: Ask) -> Ask:
    """The suspect is left out, since a line along its merged branch might not have the first suspect on it."""
    return replace(ask, why=f"{why}: {ask.why}", suspect=None)
