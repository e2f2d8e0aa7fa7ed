"""How far from its base an overlay still imports.

A commit's Python files expect that commit's binaries. Each native commit between the two may add or remove something
that they use, and beyond the first that does, no overlay imports. So a base has a reach on either side of it, which
is not known beforehand, and is learned from the overlays that did and did not get a verdict.
"""

from collections.abc import Iterable

import numpy as np

from bisect_tool.search.problem import Floats, Ints, SearchSpace

# In native commits: about two days of PyTorch, so the way from one nightly to the next is always within it.
USUAL_REACH = 40
# The nearest that a step outward goes, in commits. Nearer than this, an overlay would tell next to nothing.
FIRST_STEP = 8


def chance_within_reach(space: SearchSpace, base: int, imported: Iterable[int], last: int) -> Floats:
    """For each position, the chance that the base reaches it, given the positions that it is known to reach.

    Nothing favours one scale over another, so a reach that has held so far is as likely as not to hold twice as far.
    """
    positions = np.arange(last + 1)
    distances = space.native_commits_between(base, positions)
    known = [position for position in imported if position <= last]
    before = max([USUAL_REACH, *(distances[position] for position in known if position < base)])
    after = max([USUAL_REACH, *(distances[position] for position in known if position > base)])
    reach = np.where(positions < base, before, after)
    return np.asarray(reach / np.maximum(distances, reach))


def steps_outward(base: int, first: int, last: int) -> Ints:
    """The positions at doubling distances on either side of a base, between `first` and `last`."""
    distances = FIRST_STEP << np.arange(max(last - base, base - first, 1).bit_length())
    positions = np.concatenate([base - distances, base + distances])
    return np.asarray(positions[(first <= positions) & (positions <= last)])
