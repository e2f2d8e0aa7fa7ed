"""Estimates how many checks and builds a search will need, before it starts."""

import math
import statistics
from collections.abc import Sequence
from itertools import accumulate, pairwise

from bisect_tool.engine.range import Range
from bisect_tool.investigate.forecast.simulation import Effort, Simulation
from bisect_tool.search.problem import SearchSpace

# The guilty commit and its parent are each built from their own trees, and the bad end with the commit reverted.
BUILDS_BESIDES_NARROWING = 3
# At most this many causes of each kind are simulated.
MOST_CAUSES = 7
# A simulated search takes about a second for each 10,000 commits, so a long line gets fewer causes.
COMMITS_SIMULATED = 20_000


def by_cause(simulation: Simulation) -> dict[str, list[Effort]]:
    """Returns the efforts of simulated searches, keyed by the kind of cause: "python" or "native".

    A line that is prebuilt, or has neither kind of commit, gets the one key "any".
    """
    space = simulation.space
    lasting = _lasting_native_edges(space)
    python_only = [int(edge) for edge in space.python_edges if not space.native[edge - 1]]
    kinds = {"python": python_only, "native": lasting}
    if space.prebuilt or not (python_only or lasting):
        kinds = {"any": list(range(1, space.last + 1))}

    count = min(MOST_CAUSES, math.ceil(COMMITS_SIMULATED / len(space.keys)))
    return {kind: [simulation.effort(edge) for edge in _spread(edges, count)] for kind, edges in kinds.items() if edges}


def typical(efforts: Sequence[Effort]) -> Effort:
    return Effort(*(statistics.median_high(counts) for counts in zip(*efforts, strict=True)))


def _lasting_native_edges(space: SearchSpace) -> list[int]:
    """Returns the native edges that could be the cause.

    If the same native sources come back later, no commit in between can be.
    """
    last_with_its_sources = [space.positions_by_key[key][-1] for key in space.keys]
    reach = list(accumulate(last_with_its_sources, max))
    return [int(edge) for edge in space.native_edges if reach[edge - 1] < edge]


def _spread(edges: Sequence[int], count: int) -> list[int]:
    """Splits `edges` into `count` equal parts, and returns the middle edge of each."""
    return sorted({edges[int((part + 0.5) * len(edges) / count)] for part in range(count)})


def most_builds(search_range: Range) -> int:
    """Returns the worst-case number of builds: that for a native cause in the widest gap between wheels.

    It assumes that the check is not flaky and that every commit builds.
    """
    space = search_range.space
    if space.prebuilt:
        return 0
    inside = [base.position for base in search_range.exact_wheels if 0 <= base.position <= space.last]
    cuts = sorted({0, space.last, *inside})
    widest = max((sum(space.native[low:high]) for low, high in pairwise(cuts)), default=0)
    builds = _ends_without_binaries(search_range)
    if widest:
        builds += math.ceil(math.log2(widest)) + BUILDS_BESIDES_NARROWING
    return builds


def _ends_without_binaries(search_range: Range) -> int:
    keys = search_range.space.keys
    return len({keys[0], keys[-1]} - {base.key for base in search_range.exact_wheels})
