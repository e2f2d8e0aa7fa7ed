"""What the latest build's records say of a range's commits: which it does not compile, and what each costs to build."""

from typing import NamedTuple

from bisect_tool.engine.range import Range
from bisect_tool.environments.builds.inputs import BuildInputs

# The prior of a commit that changes nothing which the build compiles, relative to any other's.
NOT_COMPILED = 0.01


class BuildPrices(NamedTuple):
    # A factor on the prior of each edge that the build does not compile.
    relevance: dict[int, float]
    # For each native edge, the share of the objects that it recompiles. Empty if every build compiles them all.
    recompiled: dict[int, float]


def prices_of(search_range: Range, inputs: BuildInputs | None) -> BuildPrices:
    prices = BuildPrices({}, {})
    if not inputs:
        return prices
    for edge, paths in search_range.native_paths.items():
        if not search_range.step(edge).python and all(map(inputs.is_unused, paths)):
            prices.relevance[edge] = NOT_COMPILED
        if inputs.is_incremental:
            prices.recompiled[edge] = min(1.0, sum(map(inputs.share_recompiled, paths)))
    return prices
