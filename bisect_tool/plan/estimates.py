"""What a search is likely to cost, before it starts."""

import math
from itertools import pairwise

from bisect_tool.plan.search_plan import SearchPlan

# Both ends, confirming the suspect and undoing it, as a steady failure takes in the simulation.
CHECKS_BESIDES_NARROWING = 12
# Both sides of the guilty commit are built here and from their own trees, and the bad end with it undone.
BUILDS_BESIDES_NARROWING = 3


def likely_checks(plan: SearchPlan) -> int:
    return round(math.log2(len(plan.line.steps))) + CHECKS_BESIDES_NARROWING


def fewest_builds(plan: SearchPlan) -> int:
    """An end without binaries can be verified by wheels inside the range."""
    inside = [base for base in plan.wheels if 0 <= base.position <= plan.space.last]
    if len(inside) > 1:
        return 0
    return _ends_without_binaries(plan)


def most_builds(plan: SearchPlan) -> int:
    """If the check is steady, every commit builds, and the cause is native and lies in the widest gap."""
    space = plan.space
    if space.prebuilt:
        return 0
    inside = [base.position for base in plan.exact_wheels if 0 <= base.position <= space.last]
    cuts = sorted({0, space.last, *inside})
    widest = max((sum(space.native[low:high]) for low, high in pairwise(cuts)), default=0)
    builds = _ends_without_binaries(plan)
    if widest:
        builds += math.ceil(math.log2(widest)) + BUILDS_BESIDES_NARROWING
    return builds


def _ends_without_binaries(plan: SearchPlan) -> int:
    keys = plan.space.keys
    return len({keys[0], keys[-1]} - {base.key for base in plan.exact_wheels})
