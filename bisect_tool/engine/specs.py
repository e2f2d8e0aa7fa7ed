"""Turns the search's probes, which hold only positions and binaries, into `ProbeSpec`s that the loop can run."""

from dataclasses import dataclass, replace

from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.probes import ParallelGroup, ProbeSpec
from bisect_tool.engine.replay import Replay
from bisect_tool.model.purpose import SEARCH, Question
from bisect_tool.search import decide
from bisect_tool.search.lookahead import probes_ahead
from bisect_tool.search.problem import Ask, Goal, Probe, State


@dataclass(frozen=True)
class ProbeSpecs:
    """Makes the specs for one decision of one case's search."""

    case: PreparedCase
    key: str
    goal: Goal
    replay: Replay
    # Whether a check of the bad end that may hang is to make way for the good end.
    is_impatient: bool

    def for_ask(self, ask: Ask, state: State, room: int) -> list[ProbeSpec]:
        """Returns specs for the probes asked for, and for those likely to follow if `room` allows several at once."""
        probes = probes_ahead(self.replay.range.space, self.goal, state, ask, most=room)
        group = self._parallel_group(state) if len(probes) > 1 else None
        return [self._spec(probe, group if probe.base.id in state.ready else None) for probe in probes]

    def _parallel_group(self, state: State) -> ParallelGroup | None:
        evidence = decide.evidence_of(self.replay.range.space, self.goal, state)
        # Until the failure's signature is known, it cannot be told from a collision between checks.
        if evidence.signature is None:
            return None
        return ParallelGroup.if_safe(evidence, self.case, evidence.is_the_failure)

    def _spec(self, probe: Probe, group: ParallelGroup | None) -> ProbeSpec:
        search_range = self.replay.range
        return replace(
            ProbeSpec.on(search_range, probe, self._case_for(probe), self.key),
            range_id=search_range.id,
            alone=self.goal.measure.is_noisy,
            is_untried=not self.replay.observations,
            group=group,
            is_impatient=self.is_impatient and probe.position == search_range.space.last,
            traced=self._is_traced(probe),
            label=search_range.label(probe.position),
        )

    def _case_for(self, probe: Probe) -> PreparedCase:
        """Returns the case to run. For a `DEPENDENCIES` probe, the suspect's parent gets the suspect's packages."""
        if probe.purpose.question is not Question.DEPENDENCIES:
            return self.case
        search_range = self.replay.range
        suspect = probe.position + 1
        base = search_range.wheels_by_id.get(probe.purpose.label) or search_range.space.build_for(suspect)
        theirs = search_range.source(base, search_range.line.revisions[suspect])
        return replace(self.case, needs=replace(self.case.needs, requirements_of=theirs))

    def _is_traced(self, probe: Probe) -> bool:
        replay = self.replay
        if probe.position != replay.range.space.last or probe.purpose != SEARCH:
            return False
        return replay.records.traces.is_wanted(replay.range, self.case.case, self.key, replay.at_bad_end)
