"""A simulated world in which the last bug came in on a merged branch. The engine's own `MergeWalk` chooses the line."""

from dataclasses import replace
from types import SimpleNamespace

from bisect_tool.investigate.merges import MergeWalk
from bisect_tool.search.problem import Probe


class Merge:
    def __init__(self, main, rng):
        self.edge = [cause for cause, fix in main.broken if fix > main.last][-1]
        # A reland's branch starts after the revert.
        earliest = max([0, self.edge - 20, *(revert for revert in main.reverts.values() if revert < self.edge)])
        self.fork = rng.randint(earliest, self.edge - 1)
        branch = [f"branch {number}" for number in range(rng.randint(1, 12))]
        self.guilty = rng.choice(branch)
        self.main = main
        self.inside = self._along(branch)
        # If only main has the code that runs the bug, every commit of the branch passes, and the failure is the merge's.
        shows_on_the_branch = main.used_from.get(self.edge, 0) <= self.fork
        cause = self.guilty if shows_on_the_branch else main.names[self.edge]
        self.causes = [cause if edge == self.edge else main.names[edge] for edge in main.causes]

    def _along(self, branch):
        main = self.main
        names = [*main.names[: self.fork + 1], *branch, *main.names[self.edge :]]
        merged_at = self.fork + len(branch) + 1

        def moved(edge):
            """What main did since the fork arrives with the merge."""
            if edge is None or edge <= self.fork:
                return edge
            return merged_at + max(0, edge - self.edge)

        def own(edge):
            return names.index(self.guilty) if edge == self.edge else moved(edge)

        def stretch(positions):
            return range(moved(positions.start), moved(positions.stop))

        inside = replace(
            main,
            native=[True] * (len(names) - 1),
            broken=[(own(cause), own(fix)) for cause, fix in main.broken],
            same_lines=[[own(edge) for edge in edges] for edges in main.same_lines],
            reverts={moved(edge): moved(revert) for edge, revert in main.reverts.items()},
            missed_by_make=frozenset(map(own, main.missed_by_make)),
            unbuildable=stretch(main.unbuildable),
            crashing=stretch(main.crashing),
            needed_from=moved(main.needed_from),
            moved_by=moved(main.moved_by),
            used_from={own(cause): moved(edge) for cause, edge in main.used_from.items()},
            drifts={moved(edge): factor for edge, factor in main.drifts.items()},
            reworded_at=moved(main.reworded_at),
        )
        inside.names, inside.keys = names, [f"{name}." for name in names]
        inside.random = main.random
        return inside

    def _plan(self, world, entered=()):
        """As much of a Range as MergeWalk looks at."""

        def through_merge(plan, edge, good):
            if world is self.main and edge == self.edge:
                yield self._plan(self.inside, entered=(world.names[edge],))

        return SimpleNamespace(
            world=world,
            merges_entered=entered,
            line=SimpleNamespace(edges_of=lambda commits: [name for name in commits if name in world.names]),
            step=lambda edge: SimpleNamespace(commit=world.names[edge]),
            axis=SimpleNamespace(through_merge=through_merge),
        )

    def search(self, goal):
        routes = MergeWalk(self._plan(self.main))
        log = []
        while True:
            world = routes.current.world
            world.results = [seen for seen in (_on(world, *entry) for entry in log) if seen]
            known = len(world.results)
            if conclusion := world.search(goal, turns=routes.turn):
                return world, conclusion
            log += [(world, result) for result in world.results[known:]]
            routes.current.world.builds, routes.current.world.checks = world.builds, world.checks

    def named(self, world, conclusion):
        """As in a result, a further cause that is a merge is only mentioned."""
        names = {cause.edge: world.names[cause.edge] for cause in conclusion.all_causes}
        return [name for edge, name in names.items() if edge == conclusion.edge or name != str(self.edge)]


def _on(world, source, result):
    """A result of one line, as the journal would give it to another."""
    name = source.names[result.probe.position]
    if world is source:
        return result
    if name not in world.names or result.probe.purpose.is_aside:
        return None
    position = world.names.index(name)
    return result._replace(probe=Probe(position, replace(result.probe.base, position=position)))
