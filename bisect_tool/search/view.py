"""The line as one stage of the search sees it: with some commits undone, or with builds no longer shared.

The rules work on a view as they do on the line itself. It puts the results into their terms, and their probes back.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby, product
from typing import overload

from bisect_tool.model import Binaries, Outcome
from bisect_tool.model.binaries import is_own_key, key_of_build, shared_key
from bisect_tool.model.fingerprint import Fingerprint
from bisect_tool.model.purpose import Question
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.judge import SEEN_TO_FAIL, Judge
from bisect_tool.search.problem import Ask, Conclusion, Goal, Pair, Probe, ProbeResult, SearchSpace, State
from bisect_tool.search.tally import Tally


@dataclass(frozen=True)
class View:
    space: SearchSpace
    goal: Goal
    # Of the binaries that the search was told of, those that serve here.
    known_bases: Sequence[Binaries]
    # As the search was told them.
    whole_space: SearchSpace
    whole: State
    undone: tuple[int, ...] = ()

    @classmethod
    def of(cls, space: SearchSpace, goal: Goal, state: State) -> "View":
        return cls(space, goal, state.bases, space, replace(state, results=_with_streaks(state.results)))

    @cached_property
    def evidence(self) -> Evidence:
        state = replace(self.whole, bases=self._bases, results=self._results)
        return Evidence(self.space, self.goal, state, self._reverts)

    # Other views.

    @property
    def goal_of_a_later_stage(self) -> Goal:
        """It seeks this view's failure, whatever its own bad end does. Marks are about the first cause only."""
        failure = self.evidence.failure
        kinds = frozenset(failure.kinds)
        return replace(self.goal, signature=failure.signature, other_kinds=kinds, marked_edges=range(0))

    def between(self, good: int, bad: int) -> "View":
        """Returns the part of the line between two positions that are known to be good and bad."""
        space = self.space
        part = replace(
            space,
            keys=space.keys[: bad + 1],
            python=space.python[:bad],
            native=space.native[:bad],
            known_good=good,
            walk_back=(),
            same_lines=lambda edge: [other for other in space.same_lines(edge) if other <= bad],
        )
        return replace(self, space=part)

    def seeking(self, fingerprint: Fingerprint) -> "View":
        """Returns the view in which a failure with another fingerprint counts as a pass."""
        results = []
        for result in self.whole.results:
            is_the_failure = self.evidence.is_the_failure(result.outcome)
            seen = Fingerprint.of(result.outcome)
            # A failure without an error cannot be compared, but is not the one with this error either.
            is_another = is_the_failure and (fingerprint.differs_from(seen) or fingerprint.is_error > seen.is_error)
            results.append(result._replace(outcome=Outcome("pass")) if is_another else result)
        goal = replace(self.goal_of_a_later_stage, is_over_another_bug=True)
        return replace(self, goal=goal, whole=replace(self.whole, results=_with_streaks(results)))

    def without(self, edge: int, *, native: bool) -> "View":
        """With an edge's commit undone at every later position. `native` says whether that takes other binaries."""
        space = self.space
        keys = list(space.keys)
        bases = self.known_bases
        if native:
            keys[edge:] = [_key_without(key, before=keys[edge - 1], after=keys[edge]) for key in keys[edge:]]
            bases = [base for base in bases if base.position < edge]

        def name(position: int) -> str:
            if position < edge:
                return space.name(position)
            return f"{space.name(position)}-{space.name(edge)}"

        python = _with_item(space.python, edge - 1, False)
        compiled = _with_item(space.native, edge - 1, False)
        undone = replace(space, keys=keys, python=python, native=compiled, name=name, known_good=edge, walk_back=())
        return replace(self, space=undone, known_bases=bases, undone=(*self.undone, edge))

    def with_own_builds(self) -> "View":
        """Where a position's own build has behaved unlike the one that it shares, sharing is given up."""
        positions = self._where_sharing_fails()
        if not positions:
            return self
        space = self.space
        keys = list(space.keys)
        native = list(space.native)
        packaged = self._where_shared_builds_were_made()
        for position in positions:
            own = space.own_build_for(position)
            if own.position not in packaged:
                keys[position] = own.key
            # A Python commit among them may act through the build.
            if position and space.python[position - 1]:
                native[position - 1] = True

        given_up = {space.keys[position] for position in positions}
        bases = [_unshared(base, keys) if base.key in given_up else base for base in self._bases]
        return replace(self, space=replace(space, keys=keys, native=native), known_bases=bases)

    def _where_shared_builds_were_made(self) -> set[int]:
        """There a shared build is as good as the position's own, and stays in use."""
        space = self.space
        if space.builds_may_be_stale:
            return set()
        as_made = [tally.probe for tally in self.evidence.exact if tally.runs and not tally.overlaid]
        shared = [probe for probe in as_made if probe.base == space.build_for(probe.position)]
        return {space.own_build_for(probe.position).position for probe in shared}

    def _where_sharing_fails(self) -> Sequence[int]:
        space = self.space
        keys = {shared_key(key) for key in self.whole.unbuildable if is_own_key(key)}
        disagree = self._where_own_builds_disagree()
        # A build command that misses one change may miss any.
        if disagree and space.builds_may_be_stale:
            return range(space.last + 1)
        keys |= {space.keys[position] for position in disagree}
        return [position for key in keys for position in space.positions_by_key.get(key, [])]

    def _where_own_builds_disagree(self) -> list[int]:
        """With any other binaries that have the same native sources, and were packaged from another tree."""
        evidence = self.evidence
        stale = self.space.builds_may_be_stale
        positions = []
        for position, group in groupby(evidence.exact, key=lambda tally: tally.position):
            tallies = list(group)
            shared = [tally for tally in tallies if tally.overlaid or (stale and not is_own_key(tally.probe.base.key))]
            packaged = [tally for tally in tallies if tally not in shared]
            own = [tally for tally in packaged if tally.probe.base.is_built or tally.probe.base.is_of_one_commit]
            if any(_disagree(evidence, *pair) for pair in product(own, shared)):
                positions.append(position)
        return positions

    # The results, in its terms.

    @cached_property
    def _bases(self) -> list[Binaries]:
        """With the builds that have this view's sources and no commit's."""
        whole = self.whole
        known = {base.id for base in self.known_bases}
        made = {result.probe.base.id for result in whole.results if result.outcome.verdict != "skip"}

        bases = list(self.known_bases)
        for key in sorted(key_of_build(id) for id in made - known):
            positions = self.space.positions_by_key.get(key)
            if positions and key not in whole.unbuildable:
                bases.append(self.space.build_for(positions[0]))
        return bases

    @cached_property
    def _results(self) -> list[ProbeResult]:
        in_view = cache(self._in_view)
        return [ProbeResult(probe, *result[1:]) for result in self.whole.results if (probe := in_view(result.probe))]

    @property
    def _reverts(self) -> dict[int, Tally]:
        """Only of a Python edge, over the bad end's own binaries. A timing has no verdict of its own to count."""
        if self.undone or self.goal.measure.is_noisy:
            return {}
        last = self.space.last
        verdicts = defaultdict(list)
        for probe, outcome, *_ in self.whole.results:
            is_of_one_edge = len(probe.purpose.undone) == 1 and probe.purpose.question is Question.SEARCH
            if is_of_one_edge and probe.position == last and probe.base.key == self.space.keys[last]:
                verdicts[probe.purpose.undone[0]].append("hint" if probe.base.hint_only else outcome.verdict)
        bad_end = Probe(last, self.space.build_for(last))
        mending = {edge: len(seen) for edge, seen in verdicts.items() if set(seen) == {"pass"}}
        return {edge: Tally(bad_end, exact=True, passes=passes) for edge, passes in mending.items()}

    def _in_view(self, probe: Probe) -> Probe | None:
        """None if it ran on other sources than this view has at its position."""
        if not self.space.first <= probe.position <= self.space.last:
            return None
        # What was undone in native files shows in the base's key.
        if self._in_python(probe.purpose.undone) != self._in_python(self._undone_at(probe.position)):
            return None
        base = self._base_in_view(probe.base, probe.position)
        if base is None:
            return None
        return Probe(probe.position, base, probe.purpose._replace(undone=()))

    def _undone_at(self, position: int) -> tuple[int, ...]:
        return tuple(sorted(edge for edge in self.undone if edge <= position))

    def _in_python(self, edges: Iterable[int]) -> set[int]:
        return {edge for edge in edges if self.whole_space.python[edge - 1]}

    def _base_in_view(self, base: Binaries, position: int) -> Binaries | None:
        if base.is_built and base.key == self.space.keys[position]:
            return self.space.build_for(position)
        if is_own_key(base.key) and base.key == self.space.own_build_for(position).key:
            return self.space.own_build_for(position)
        # After a revert, one build stands in two places.
        same = [other for other in self._bases if other.id == base.id]
        return min(same, key=lambda other: abs(other.position - base.position), default=None)

    # Its answers, in the caller's terms.

    @overload
    def restored(self, answer: Conclusion) -> Conclusion: ...

    @overload
    def restored(self, answer: Ask | Conclusion) -> Ask | Conclusion: ...

    def restored(self, answer: Ask | Conclusion) -> Ask | Conclusion:
        pairs = tuple(Pair(self.probe(before), self.probe(after)) for before, after in answer.pairs)
        if isinstance(answer, Ask):
            return replace(answer, probes=[self.probe(probe) for probe in answer.probes], pairs=pairs)
        return replace(answer, pairs=pairs)

    def probe(self, probe: Probe) -> Probe:
        base = replace(probe.base, hint_only=False)
        if base.is_fetched:
            base = next(wheel for wheel in self.whole.bases if wheel.id == base.id)
        return Probe(probe.position, base, probe.purpose._replace(undone=self._undone_at(probe.position)))


def _with_streaks(results: Iterable[ProbeResult]) -> list[ProbeResult]:
    numbered = []
    passes = 0
    for result in results:
        numbered.append(result._replace(streak=passes))
        passes += result.outcome.verdict == "pass"
    return numbered


def _disagree(evidence: Evidence, one: Tally, other: Tally) -> bool:
    """At first sight, or else in the long run, where noise has given each a result like the other's."""
    if one.has_nothing_in_common_with(other):
        return True
    good, bad = sorted([one, other], key=Judge.given(evidence).odds)
    good_is_not_bad = Judge.given(evidence, bad=[bad]).odds(good) <= 1 / SEEN_TO_FAIL
    return good_is_not_bad and Judge.given(evidence, good=[good]).is_seen_to_fail(bad)


def _key_without(key: str, *, before: str, after: str) -> str:
    """The key of some native sources with the commit undone that led from `before` to `after`."""
    if key == after:
        return before
    # No commit has these sources, so their key is made of the three that define them.
    return f"{key}-{after}-{before}"


def _with_item(flags: Sequence[bool], index: int, value: bool) -> list[bool]:
    changed = list(flags)
    changed[index] = value
    return changed


def _unshared(base: Binaries, keys: Sequence[str]) -> Binaries:
    """A wheel was packaged from its own commit. A shared build whose commit is not known only gives hints."""
    if base.is_fetched and 0 <= base.position < len(keys):
        return replace(base, key=keys[base.position])
    if base.is_built and base.key in keys:
        return replace(base, position=keys.index(base.key))
    return replace(base, hint_only=True)
