"""What the latest build's records say of a range's commits: which it does not compile, and what each costs to build."""

from typing import NamedTuple

from bisect_tool.engine.range import Range
from bisect_tool.environments.builds.inputs import BuildInputs

# The prior of a commit that changes nothing which the build compiles, relative to any other's.
NOT_COMPILED = 0.01


class BuildPrices(NamedTuple):
    # A factor on the prior of each edge that changes only native files.
    relevance: dict[int, float]
    # For each native edge, the share of the objects that it recompiles. Empty if every build compiles them all.
    recompiled: dict[int, float]


def prices_of(search_range: Range, inputs: BuildInputs | None) -> BuildPrices:
    if not inputs:
        return BuildPrices({}, {})
    paths = search_range.native_paths
    shares = {edge: min(1.0, sum(map(inputs.share_recompiled, paths[edge]))) for edge in paths}
    only_native = [edge for edge in paths if not search_range.step(edge).python]
    unused = {edge for edge in only_native if all(map(inputs.is_unused, paths[edge]))}
    # The records tell which native commits could be guilty, and not whether the cause is native. So the weight that the
    # unused ones lose goes to the others.
    gain = len(only_native) / max(1, len(only_native) - len(unused))
    relevance = {edge: NOT_COMPILED if edge in unused else gain for edge in only_native}
    return BuildPrices(relevance, shares if inputs.is_incremental else {})
