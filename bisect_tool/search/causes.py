"""Every commit that makes the bad end fail on its own.

Each stage finds where the failure begins. While the bad end still fails with all those undone, another stage searches
the rest of the line without them. An earlier one is a cause only if the bad end fails with just the others undone.
"""

from dataclasses import replace
from typing import NamedTuple

from bisect_tool.search import conviction, relands, undoing
from bisect_tool.search.problem import Ask, Conclusion, Probe
from bisect_tool.search.stage import Stage, Vet
from bisect_tool.search.strategy import AUDITING, Answer
from bisect_tool.search.view import View


class _Flip(NamedTuple):
    stage: Stage
    found: Conclusion
    edge: int
    # The first edge of its fault. That is an earlier flip's if it moves or rewrites that one's lines.
    origin: int

    @property
    def is_native(self) -> bool:
        return self.stage.view.space.native[self.edge - 1]


class Causes:
    def __init__(self, view: View, vet: Vet = lambda found: None) -> None:
        self.first_stage = Stage(view, vet)
        self._vet = vet

    def decide(self) -> Answer:
        flips: list[_Flip] = []
        stage = self.first_stage
        while True:
            if flips and (probe := self._check_the_real_commits(stage)):
                return self.first_stage.ask(AUDITING, probe)
            answer = stage.decide()
            if isinstance(answer, Ask):
                return _as_further_cause(answer) if flips else answer
            if answer.status != "found":
                return _unfinished(flips, answer) if flips else answer

            assert answer.edge is not None
            flips.append(_Flip(stage, answer, answer.edge, self._origin(answer.edge, flips)))
            if answer.undo_passes is not False:
                return self._name_the_causes(flips)
            stage = Stage(stage.without(answer.edge, native=flips[-1].is_native), self._vet)

    def _origin(self, edge: int, earlier: list[_Flip]) -> int:
        """Undoing a commit misses the lines that a later one has moved, and that one then seems to be another cause."""
        space = self.first_stage.view.space
        # Nothing is left to move of one that was reverted.
        lasting = [flip for flip in earlier if space.reverted_by(flip.edge) not in range(edge + 1)]
        return next((flip.origin for flip in lasting if edge in space.same_lines(flip.edge)), edge)

    def _check_the_real_commits(self, stage: Stage) -> Probe | None:
        """If a later suspect or its parent passes with nothing undone, the first stage has missed an episode."""
        flip = stage.flip
        if isinstance(flip, Ask) or flip.edge is None:
            return None
        needs_exact = stage.view.space.native[flip.edge - 1]
        for position in (flip.edge - 1, flip.edge):
            if probe := relands.check_place(self.first_stage.judge, relands.Place(position, needs_exact)):
                return probe
        return None

    def _name_the_causes(self, flips: list[_Flip]) -> Answer:
        # The bad end is known to fail for the last flip's fault.
        faults = {flip.edge: flip for flip in flips if flip.edge == flip.origin}
        last = faults.pop(flips[-1].origin)
        causes = {last.edge: last._replace(found=replace(last.found, undo_passes=flips[-1].found.undo_passes))}
        fixed = []
        unsure = []
        for flip in faults.values():
            view = self._with_only(flip, flips)
            verdict = undoing.at_the_bad_end(view.evidence, self.first_stage.undo_passes_at)
            if isinstance(verdict, Probe):
                return self.first_stage.ask("seeing whether an earlier suspect still breaks it", verdict, view)
            if verdict.passes:
                fixed.append(flip.edge)
                continue
            cause = None if verdict.passes is None else self._as_last_landed(flip, view)
            if isinstance(cause, Ask):
                return cause
            if cause:
                causes.setdefault(cause.edge, cause)
            else:
                unsure.append(flip.edge)
        return self._conclude([causes[edge] for edge in sorted(causes)], flips[0].found, fixed, unsure)

    def _as_last_landed(self, flip: _Flip, view: View) -> _Flip | Ask | None:
        """The other causes may have hidden that it was reverted and relanded. `view` is without those."""
        if not any(other > flip.edge for other in view.space.same_lines(flip.edge)):
            return flip
        space = replace(view.space, known_good=flip.stage.strategy.span.first)
        # This view has the results from which those rates came, and they must not count twice.
        stage = Stage(replace(view, space=space, goal=replace(view.goal, rates_so_far=0.0)), self._vet)
        answer = stage.decide()
        if isinstance(answer, Ask):
            return answer
        if answer.edge is None or answer.undo_passes is False:
            return None
        if answer.edge == flip.edge:
            return flip
        return _Flip(stage, replace(answer, undo_passes=False), answer.edge, answer.edge)

    def _conclude(self, causes: list[_Flip], first: Conclusion, fixed: list[int], unsure: list[int]) -> Answer:
        space = self.first_stage.view.space
        # Another bug has hidden that these passed in between. The fault is their relands', which are not proved.
        reverted = [flip.edge for flip in causes if space.reverted_by(flip.edge)]
        causes = [flip for flip in causes if flip.edge not in reverted]
        unsure = [*unsure, *reverted]
        if not causes:
            return _reverted(first, [other for edge in reverted for other in (*space.same_lines(edge)[::-1], edge)])

        for flip in causes:
            if probe := _pass_after_the_failure(flip):
                return flip.stage.ask("confirming the suspect", probe)
        guilty = replace(causes[0].found, good=first.good, signature=first.signature, suspects=tuple(unsure))
        if len(causes) > 1:
            guilty = replace(guilty, causes=tuple(flip.found for flip in causes))
        return replace(guilty, episode=min(fixed, default=first.episode))

    def _with_only(self, kept: _Flip, flips: list[_Flip]) -> View:
        view = self.first_stage.view
        for flip in flips:
            if flip.origin != kept.origin:
                view = self.first_stage.without(flip.edge, native=flip.is_native, view=view)
        return view.with_own_builds()


def _pass_after_the_failure(flip: _Flip) -> Probe | None:
    """This comes last because any pass will do, and undoing the suspect has usually given one."""
    found = flip.stage.flip
    assert isinstance(found, Conclusion)
    return conviction.pass_after_the_failure(flip.stage.view.evidence, found, flip.stage.view.whole)


def _as_further_cause(ask: Ask) -> Ask:
    """Its suspect is not told, since a line along a merged branch might not have the first cause on it."""
    return replace(ask, why=f"looking for another cause: {ask.why}", suspect=None)


def _reverted(first: Conclusion, suspects: list[int]) -> Conclusion:
    note = "The commit that broke it first was reverted while another bug hid that. Search again from the revert on."
    edges = tuple(dict.fromkeys(suspects))
    return Conclusion("range", suspects=edges, signature=first.signature, good=first.good, notes=(note,))


def _unfinished(flips: list[_Flip], stopped: Conclusion) -> Conclusion:
    """Without the other cause, nothing shows that the first was not fixed since."""
    first = flips[0].found
    note = "The first suspect broke it, but the bad end still fails with that undone, and no other commit is convicted."
    edges = dict.fromkeys([*(flip.edge for flip in flips), *stopped.suspects])
    notes = (note, *stopped.notes)
    return Conclusion("range", suspects=tuple(edges), signature=first.signature, good=first.good, notes=notes)
