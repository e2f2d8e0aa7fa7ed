"""The commits that --suspect names."""

from bisect import bisect_left

from bisect_tool.engine.range import Range
from bisect_tool.history.repository import Repository
from bisect_tool.investigate.planner import Planner
from bisect_tool.model.events import Listener, Note


def suspects_in(search_range: Range, planner: Planner, tell: Listener) -> set[str]:
    """Returns the --suspect commits, and the merges that bring them onto the line.

    Raises `InputError` for a ref that is not a commit.
    """
    if planner.request.wheels_only:
        return set()
    suspects = set()
    for ref in planner.request.suspects:
        commit = planner.resolve(ref)
        edge = _edge_that_brings(commit, search_range, planner.refs.repository)
        if edge is None:
            tell(Note(f"--suspect {ref} has no effect: it is not between the ends."))
        elif not search_range.space.changes_anything(edge):
            tell(Note(f"--suspect {ref} has no effect: it changes nothing that reaches a check."))
        else:
            suspects |= {commit, search_range.step(edge).commit}
    return suspects


def _edge_that_brings(commit: str, search_range: Range, repository: Repository) -> int | None:
    line = search_range.line
    if on_the_line := line.edges_of([commit]):
        return on_the_line[0]
    first = bisect_left(line.revisions, True, key=lambda revision: repository.is_ancestor(commit, revision.commit))
    if 0 < first < len(line.revisions):
        return first
    return None
