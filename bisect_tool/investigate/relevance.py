"""Weighs commits by the paths that they change. That steers the search, but clears no commit."""

from collections.abc import Mapping, Sequence

from bisect_tool.history.changes import any_of
from bisect_tool.history.line import Survey

# Such a commit's prior, relative to any other's. If one is guilty after all, that costs about three more probes.
SELDOM = 0.1
# A commit that moves a pin brings in many commits of another repository.
MOVES_A_PIN = 3.0


def relevance_of(surveyed: Survey, seldom_used: Sequence[str]) -> dict[int, float]:
    """Returns a factor on the prior of each edge that is more or less likely to matter than the others."""
    return dict.fromkeys(surveyed.pin_edges, MOVES_A_PIN) | relevance_by_path(surveyed.edges_by_path, seldom_used)


def relevance_by_path(edges_by_path: Mapping[str, Sequence[int]], seldom_used: Sequence[str]) -> dict[int, float]:
    """Returns the factor `SELDOM` for each edge that changes only paths matching the `seldom_used` globs."""
    if not seldom_used:
        return {}
    pattern = any_of(seldom_used)
    unlikely: set[int] = set()
    likely: set[int] = set()
    for path, edges in edges_by_path.items():
        (unlikely if pattern.match(path) else likely).update(edges)
    return dict.fromkeys(sorted(unlikely - likely), SELDOM)
