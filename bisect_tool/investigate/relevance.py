"""Commits that change only what another device uses. That steers a search, and clears nobody."""

from collections.abc import Mapping, Sequence

from bisect_tool.history.changes import any_of

# Such a commit's prior, against any other's. Ruling them all out wrongly then costs about three more probes.
SELDOM = 0.1


def relevance_by_path(edges_by_path: Mapping[str, Sequence[int]], seldom_used: Sequence[str]) -> dict[int, float]:
    """A factor for each edge all of whose paths match one of these globs."""
    if not seldom_used:
        return {}
    pattern = any_of(seldom_used)
    unlikely: set[int] = set()
    likely: set[int] = set()
    for path, edges in edges_by_path.items():
        (unlikely if pattern.match(path) else likely).update(edges)
    return dict.fromkeys(sorted(unlikely - likely), SELDOM)
