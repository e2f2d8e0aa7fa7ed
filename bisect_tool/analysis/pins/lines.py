"""Lines along which a pin moves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bisect_tool.analysis.pins.locate import Pin
from bisect_tool.history import hunks
from bisect_tool.history.changes import PathKinds
from bisect_tool.history.line import Survey, survey
from bisect_tool.history.pinned import Entry, entry_at
from bisect_tool.history.repository import Repository
from bisect_tool.model import Line, Revision
from bisect_tool.plan.search_plan import SearchPlan, terrain_of
from bisect_tool.recipe import Paths

Point = tuple[int, int]


@dataclass(frozen=True)
class Inner:
    """A pinned repository's own line. Each of its commits needs a build."""

    pin: Pin
    repository: Repository
    survey: Survey

    @classmethod
    def between(cls, pin: Pin, repository: Repository, good: str, bad: str) -> "Inner":
        return cls(pin, repository, survey(repository, PathKinds(Paths()), good, bad))

    @property
    def last(self) -> int:
        return len(self.survey.line.steps)


def _entries(repository: Repository, outer: SearchPlan, path: str, positions: Sequence[int]) -> dict[int, Entry]:
    entries: dict[int, Entry] = {}
    moved = set(outer.pin_edges)
    for position in sorted(set(positions)):
        unchanged = position - 1 in entries and position not in moved and not outer.line.steps[position - 1].repo
        commit = outer.line.revisions[position].commit
        entries[position] = entries[position - 1] if unchanged else entry_at(repository, commit, path)
    return entries


def crossed(repository: Repository, outer: SearchPlan, inner: Inner, points: Sequence[Point]) -> SearchPlan:
    """Each point is a position in the outer line and one in the inner; neighbours differ by one step in one."""
    path, line = inner.pin.path, Line([], [], [])
    entries = _entries(repository, outer, path, [position for position, _ in points])
    edges: dict[Point, int] = {}
    for index, (out, inside) in enumerate(points):
        start, sha = outer.line.revisions[out], inner.survey.line.revisions[inside].commit
        line.revisions.append(
            start if entries[out].value == sha else Revision(start.commit, (*start.pins, (path, sha)))
        )
        line.keys.append(f"{int(outer.line.keys[out], 16) ^ entries[out].key_change(sha):032x}")
        line.times.append(outer.line.times[out])
        if index and out == points[index - 1][0]:
            line.steps.append(
                replace(inner.survey.line.steps[inside - 1], python=False, native=True, repo=inner.pin.name)
            )
            edges[1, inside] = index
        elif index:
            line.steps.append(replace(outer.step(out), native=line.keys[-1] != line.keys[-2]))
            edges[0, out] = index
    origins = {edge: origin for origin, edge in edges.items()}

    def same_lines(edge: int) -> list[int]:
        side, own = origins[edge]
        related = (
            hunks.edges_on_same_lines(inner.repository, inner.survey, own) if side else outer.space.same_lines(own)
        )
        return sorted(edges[side, other] for other in related if (side, other) in edges)

    space = replace(
        terrain_of(line, overlays=outer.space.overlays),
        same_lines=same_lines,
        can_undo=lambda edge: not line.steps[edge - 1].repo and line.steps[edge - 1].forward,
        brackets=lambda older, newer: older.kind == newer.kind == "wheel" and outer.space.brackets(older, newer),
    )
    # Only where the pin is the commit's own does its wheel belong on this line.
    places = {base: line.positions.get(base.commit or "") for base in outer.wheels}
    wheels = {replace(base, position=place): outer.wheels[base] for base, place in places.items() if place is not None}
    return SearchPlan(line, space, wheels if any(side == 0 for side, _ in edges) else {}, notes=outer.notes)
