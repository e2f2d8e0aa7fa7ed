"""From the probes that the search asks for, which are numbers, to what the loop runs."""

from dataclasses import dataclass, replace

from bisect_tool.engine.probes import Company, ProbeSpec
from bisect_tool.engine.replay import Replay
from bisect_tool.model.purpose import SEARCH, Question
from bisect_tool.plan.cases import PreparedCase
from bisect_tool.search import decide, steadiness
from bisect_tool.search.problem import Ask, Goal, Probe, State
from bisect_tool.search.repeats import repeats_ahead


@dataclass(frozen=True)
class ProbeSpecs:
    """For one case, at one moment."""

    case: PreparedCase
    key: str
    goal: Goal
    replay: Replay

    def for_ask(self, ask: Ask, state: State, room: int) -> list[ProbeSpec]:
        """With the repeats that will follow, if there is `room` to run several at once."""
        space = self.replay.plan.space
        repeats = repeats_ahead(space, self.goal, state, ask, most=room)
        if len(repeats) < 2:
            return [self._spec(probe) for probe in ask.probes]
        company = None
        # A race may show more or less often on cores that are shared.
        if not steadiness.is_contradicted(state.results):
            company = Company(decide.evidence_of(space, self.goal, state).is_the_failure)
        return [replace(self._spec(probe), company=company) for probe in repeats]

    def _spec(self, probe: Probe) -> ProbeSpec:
        plan = self.replay.plan
        revision = plan.revision(probe)
        return ProbeSpec(
            self._case_for(probe),
            self.key,
            revision,
            probe.base,
            plan.source(probe.base, revision),
            probe.purpose,
            exact=probe.base.serves(plan.line.keys[probe.position]),
            plan_id=plan.id,
            alone=self.goal.measure.is_noisy,
            is_untried=not self.replay.observations,
            traced=self._is_traced(probe),
        )

    def _case_for(self, probe: Probe) -> PreparedCase:
        """A parent may be asked for with the packages that the suspect requires."""
        if probe.purpose.question is not Question.DEPENDENCIES:
            return self.case
        plan = self.replay.plan
        suspect = probe.position + 1
        base = plan.wheels_by_id.get(probe.purpose.label) or plan.space.build_for(suspect)
        theirs = plan.source(base, plan.line.revisions[suspect])
        return replace(self.case, needs=replace(self.case.needs, requirements_of=theirs))

    def _is_traced(self, probe: Probe) -> bool:
        replay = self.replay
        if probe.position != replay.plan.space.last or probe.purpose != SEARCH:
            return False
        return replay.records.traces.is_wanted(replay.plan, self.case.case, self.key, replay.at_bad_end)
