"""A line with its wheels, in the forms that the search and the workshop need."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from bisect_tool.binaries.setup import Source
from bisect_tool.binaries.wheel_index import Wheel
from bisect_tool.errors import InputError
from bisect_tool.history import hunks
from bisect_tool.history.changes import PathKinds
from bisect_tool.history.line import Survey
from bisect_tool.history.repository import Repository
from bisect_tool.model import Binaries, Line, Revision, Step, digest
from bisect_tool.search import Probe, SearchSpace

DAY = 86400


@dataclass
class SearchPlan:
    line: Line
    space: SearchSpace
    wheels: dict[Binaries, Wheel] = field(default_factory=dict)
    pin_edges: Sequence[int] = ()
    notes: list[str] = field(default_factory=list)

    @cached_property
    def id(self) -> str:
        return digest(self.line.revisions[0].id, self.line.revisions[-1].id)

    def step(self, edge: int) -> Step:
        return self.line.steps[edge - 1]

    def revision(self, probe: Probe) -> Revision:
        kind, _, edge = probe.aside.partition(":")
        revision = self.line.revisions[probe.position]
        return replace(revision, undo=self.step(int(edge)).commit) if kind == "undo" else revision

    def source(self, base: Binaries, revision: Revision) -> Source:
        """`revision` is what gets built, if the base is a build that does not exist yet."""
        if base in self.wheels:
            return Source(base.id, base.key, Revision(base.commit or revision.commit), self.wheels[base])
        return Source(base.id, base.key, revision)

    def builds(self, ids: set[str]) -> list[Binaries]:
        """A build stands wherever its native sources do."""
        runs = (self.space.positions_by_key.get(id.removeprefix("build-"), []) for id in sorted(ids))
        starts = (place for places in runs for place in places if place == 0 or self.space.native[place - 1])
        return [self.space.build_for(place) for place in starts]


def terrain_of(line: Line, *, overlays: bool) -> SearchSpace:
    python, native = [step.python for step in line.steps], [step.native for step in line.steps]
    seeks_fix = bool(line.steps) and not any(step.forward for step in line.steps)
    return SearchSpace(
        line.keys, python, native, overlays=overlays, one_build_at_a_time=not overlays, seeks_fix=seeks_fix
    )


def source_course(
    repository: Repository, kinds: PathKinds, surveyed: Survey, wheels: dict[Binaries, Wheel], *, overlays: bool
) -> SearchPlan:
    line = surveyed.line

    @cache
    def brackets(older: Binaries, newer: Binaries) -> bool:
        start, end = (base.commit or line.revisions[base.position].commit for base in (older, newer))
        close = abs(repository.time(start) - repository.time(end)) <= 2 * DAY
        return close and hunks.native_code_moves_one_way(repository, kinds, start, end)

    space = replace(
        terrain_of(line, overlays=overlays),
        same_lines=cache(lambda edge: hunks.edges_on_same_lines(repository, surveyed, edge)),
        can_undo=lambda edge: line.steps[edge - 1].forward,
        brackets=brackets,
    )
    return SearchPlan(line, space, wheels, surveyed.pin_edges)


def growing_steps(times: Sequence[int], places: Sequence[int]) -> list[int]:
    """Of these places, the newest that are 1, 2, 4... days before the end of the line, and then the oldest."""
    stops: list[int] = []
    for days in (2**power for power in range(14)):
        old_enough = [place for place in places if times[place] <= times[-1] - days * DAY]
        stops.append(max(old_enough, default=min(places)))
    return list(dict.fromkeys(stops))


def wheel_course(wheels: Sequence[Wheel], *, walk_back: bool) -> SearchPlan:
    """The wheels themselves are the line, from the good one to the bad one."""
    if len(wheels) < 2:
        raise InputError("--wheels-only needs two different wheels; give ends further apart")
    names, forward = [str(wheel.version) for wheel in wheels], wheels[0].version < wheels[-1].version
    steps = [Step(name, False, True, forward) for name in names[1:]]
    line = Line([Revision(name) for name in names], [wheel.id for wheel in wheels], [0] * len(wheels), steps)
    stops = list(dict.fromkeys(max(0, len(steps) - 2**power) for power in range(14))) if walk_back else []
    space = replace(terrain_of(line, overlays=False), wheels_only=True, walk_back=stops)
    bases = [Binaries(f"wheel-{w.id}", "wheel", w.id, place, None, names[place]) for place, w in enumerate(wheels)]
    return SearchPlan(line, space, dict(zip(bases, wheels, strict=True)))
