"""Avoids builds by first looking for a wheel of the commit to be built, or of a commit near it."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from bisect_tool.engine.range import Range
from bisect_tool.engine.set_aside import SetAside
from bisect_tool.environments.commit_wheels.found import CommitWheels
from bisect_tool.model import Binaries
from bisect_tool.model.binaries import shared_key
from bisect_tool.report.words import short
from bisect_tool.search import decide
from bisect_tool.search.problem import Ask, Conclusion, Goal, Probe, State
from bisect_tool.search.trust import Trial, with_bases

# One wheel that cannot be set up may be its commit's fault.
# If this many fail before any has shown the failure, the machine is taken to be unable to use commit wheels.
MOST_LOST_ON_TRIAL = 2
# These statuses say that the ends do not behave as the user reported, which commit wheels alone cannot establish.
_NOT_ON_THEIR_WORD = ("not_reproduced", "good_fails", "no_good_found", "outside_source")

Answer = Ask | Conclusion


class CommitWheelFinder:
    """Finds commit wheels for one case. The search sees only those that the case has used or could use next."""

    def __init__(self, set_aside: SetAside, tell: Callable[[str], None]) -> None:
        self.notes: list[str] = []
        self._set_aside = set_aside
        self._tell = tell
        self._is_dropped = False

    def state_with_wheels(self, search_range: Range, goal: Goal, state: State) -> State:
        used = _used(state)
        if self._is_dropped or not used or not _trial(search_range, goal, state).is_passed:
            return state
        return with_bases(state, used)

    def ask(self, search_range: Range, goal: Goal, state: State) -> Answer:
        """Returns the search's next probes or its conclusion. `state.bases` must not include commit wheels."""
        wheels = search_range.commit_wheels
        if wheels is None or self._is_dropped:
            return decide.ask(search_range.space, goal, state)

        trusting = self.state_with_wheels(search_range, goal, state)
        if trusting is state:
            return self._on_trial(search_range, wheels, goal, state)
        answer = self._with_wheels(search_range, wheels, goal, trusting)
        if isinstance(answer, Conclusion) and answer.status in _NOT_ON_THEIR_WORD:
            self._drop(f"The wheels from {wheels.lookup.name} do not behave as the ends do")
            return decide.ask(search_range.space, goal, state)
        return answer

    def _on_trial(self, search_range: Range, wheels: CommitWheels, goal: Goal, state: State) -> Answer:
        answer = decide.ask(search_range.space, goal, replace(state, may_build=True))
        if (
            isinstance(answer, Ask)
            and _build_in(answer, search_range, state)
            and (probe := self._try(search_range, wheels, goal, state))
        ):
            return replace(answer, probes=[probe], why="seeing whether a commit's wheel shows the failure", pairs=())
        return answer if state.may_build else decide.ask(search_range.space, goal, state)

    def _try(self, search_range: Range, wheels: CommitWheels, goal: Goal, state: State) -> Probe | None:
        source = wheels.lookup.name
        if goal.measure.is_noisy:
            self._drop(f"Timings on the wheels from {source} cannot be set against others")
            return None
        if self._set_aside.commit_wheels >= MOST_LOST_ON_TRIAL:
            self._drop(f"The wheels from {source} cannot be used here")
            return None

        trial = _trial(search_range, goal, state)
        bad = trial.known_bad
        reach = wheels.lookup.reach
        # Try wheels from the known bad position onward first. An earlier wheel may be good, so its pass shows nothing.
        positions = [
            *range(bad, min(bad + reach, search_range.space.last) + 1),
            *range(bad - 1, max(bad - reach, 1) - 1, -1),
        ]
        wheel = next(self._found_at(search_range, wheels, positions), None)
        if wheel is None:
            self._note_a_gap(wheels)
            return None
        if probe := trial.next_probe(wheel):
            return probe
        if wheel.position >= bad:
            self._drop(f"The wheel of {short(wheel.commit)} from {source} does not show the failure")
        else:
            self._note_a_gap(wheels)
        return None

    def _with_wheels(self, search_range: Range, wheels: CommitWheels, goal: Goal, state: State) -> Answer:
        # Ask as if builds were allowed, to learn which commits to find wheels for.
        wishing = replace(state, may_build=True)
        answer = decide.ask(search_range.space, goal, wishing)
        while (build := _build_in(answer, search_range, state)) and build.position not in wishing.without_wheels:
            found = self._found_at(
                search_range, wheels, _around(build.position, search_range, wishing, wheels.lookup.reach)
            )
            if wheel := next((base for base in found if base not in wishing.bases), None):
                wishing = with_bases(wishing, [wheel])
            else:
                wishing = replace(wishing, without_wheels=wishing.without_wheels | {build.position})
            answer = decide.ask(search_range.space, goal, wishing)

        if build:
            self._note_a_gap(wheels)
        if state.may_build or isinstance(answer, Conclusion) or not state.needs_build(answer.probes[0]):
            return answer
        return decide.ask(search_range.space, goal, replace(wishing, may_build=False))

    def _found_at(self, search_range: Range, wheels: CommitWheels, positions: list[int]) -> Iterator[Binaries]:
        for position in positions:
            wheel = wheels.look_at(search_range.line, position)
            if wheel and wheel not in self._set_aside:
                yield wheel

    def _note_a_gap(self, wheels: CommitWheels) -> None:
        if wheels.trouble:
            self._note(f"No more wheels of single commits are looked for, so builds are needed: {wheels.trouble}.")
        else:
            self._note(f"Not every commit has a wheel from {wheels.lookup.name} that serves, so builds are needed.")

    def _drop(self, why: str) -> None:
        self._is_dropped = True
        self._note(f"{why}, so builds take the place of them all.")

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
            self._tell(note)


def _trial(search_range: Range, goal: Goal, state: State) -> Trial:
    return Trial(search_range.space, *decide.in_verdicts(search_range.space, goal, state))


def _used(state: State) -> list[Binaries]:
    return list(dict.fromkeys(result.probe.base for result in state.results if result.probe.base.is_of_one_commit))


def _build_in(answer: Answer, search_range: Range, state: State) -> Probe | None:
    """Returns the probe that `answer` needs a build for, or None if there is no build that a wheel could replace.

    A revert can produce native sources that no commit has, and so no wheel either.
    """
    if isinstance(answer, Conclusion) or not state.needs_build(answer.probes[0]):
        return None
    probe = answer.probes[0]
    if search_range.line.keys[probe.position] not in (probe.base.key, shared_key(probe.base.key)):
        return None
    return probe


def _around(position: int, search_range: Range, state: State, reach: int) -> list[int]:
    """Returns the positions at which to look for a wheel, nearest to `position` first.

    They lie within `reach`, and short of the tested binaries on either side. The two neighbours are always included,
    since a proof may need them.
    """
    tested = {result.probe.base.position for result in state.results}
    first = max([position - reach, 0, *(at + 1 for at in tested if at < position)])
    last = min([position + reach, search_range.space.last, *(at - 1 for at in tested if at > position)])
    beside = {search_range.space.nearest(position - 1), search_range.space.nearest(position + 1)}
    return sorted({*range(first, last + 1), *beside}, key=lambda at: (abs(at - position), -at))
