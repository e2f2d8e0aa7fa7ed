"""Turns a case's journal entries into the search's `State`. Resuming a run is therefore only replaying its journal."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bisect_tool.engine.costs import median_times
from bisect_tool.engine.range import Range
from bisect_tool.engine.records import Records
from bisect_tool.engine.set_aside import SetAside
from bisect_tool.model import Binaries, Observation, Outcome
from bisect_tool.model.binaries import key_of_build
from bisect_tool.search.problem import Costs, Probe, ProbeResult, State
from bisect_tool.search.viability import SetUpRecord


class Placed(NamedTuple):
    """An observation, and the probe that it corresponds to in one range."""

    probe: Probe
    seen: Observation

    @property
    def result(self) -> ProbeResult:
        return ProbeResult(self.probe, self.seen.outcome, self.seen.dependencies, overlaid=self.seen.is_overlay)


@dataclass(frozen=True)
class Replay:
    """A case's observations at one moment, placed on one range."""

    range: Range
    observations: Sequence[Observation]
    records: Records
    set_aside: SetAside
    # Whether builds that failed in earlier invocations get another try.
    retries_builds: bool = False

    @cached_property
    def placed(self) -> list[Placed]:
        """The observations that apply to this range. They may come from another range, such as a wider one."""
        wheels = self.range.wheels_by_id
        placed = []
        for seen in self.observations:
            position = self.range.line.positions.get(seen.revision)
            purpose = seen.purpose
            if position is None or (purpose.is_aside and seen.course != self.range.id):
                continue
            base = self._build_of(seen, position) if seen.is_on_a_build else wheels.get(seen.base)
            if base:
                placed.append(Placed(Probe(position, base, purpose), seen))
        return placed

    def _build_of(self, seen: Observation, position: int) -> Binaries:
        if seen.native_key == self.range.line.keys[position]:
            return self.range.space.build_for(position)
        builds = self.range.builds([seen.base])
        if builds:
            return min(builds, key=lambda base: abs(base.position - position))
        # This is a commit's own build, or a build with commits reverted. Both belong at the probe's position.
        return Binaries.build(seen.native_key, position)

    @property
    def at_bad_end(self) -> list[Outcome]:
        bad_end = self.range.line.revisions[-1].id
        return [seen.outcome for seen in self.observations if seen.revision == bad_end and seen.exact]

    def state(self, *, may_build: bool) -> State:
        records = self.records
        # A build that has since been evicted still counts, because it can be made again.
        made = records.built | {record.base for record in records.builds if record.ok}
        builds = self.range.builds(made)
        tried = records.builds_tried_now if self.retries_builds else records.builds
        unbuildable = {key_of_build(record.base) for record in tried if record.base not in made}
        unbuildable |= {key_of_build(id) for id in made if id in self.set_aside.ids}
        return State(
            bases=[base for base in (*self.range.wheels, *builds) if base not in self.set_aside],
            ready=frozenset(records.built | records.fetched),
            results=[placed.result for placed in self.placed if placed.probe.base not in self.set_aside],
            unbuildable=frozenset(unbuildable),
            costs=self.costs,
            may_build=may_build,
            recompiled=records.build_prices(self.range).recompiled,
        )

    def set_up_record(self, *, has_run: bool) -> SetUpRecord:
        return SetUpRecord(
            tried=[placed.probe for placed in self.placed],
            ran=[placed.result for placed in self.placed if placed.seen.ran],
            has_run=has_run,
            has_run_on_a_build=any(seen.ran and seen.is_on_a_build for seen in self.observations),
            set_aside=len(self.set_aside) - self.set_aside.commit_wheels,
            builds_set_aside=self.set_aside.builds,
            only_wheels_were_lost=self.set_aside.are_all_bad_wheels,
        )

    @cached_property
    def costs(self) -> Costs:
        return Costs(**median_times(self.observations, self.records.builds))
