"""Turns a conclusion's guilty edges into commits and notes for the user."""

from dataclasses import replace

from bisect_tool.engine.range import Range
from bisect_tool.investigate.search_result import SearchResult
from bisect_tool.model import Commit
from bisect_tool.model.result import Cause
from bisect_tool.report.words import short
from bisect_tool.search.problem import Conclusion


def _is_unopened_merge(search: SearchResult, edge: int) -> bool:
    """Returns whether the edge is a merge whose branch was not cleared, so a commit on it may be the real cause."""
    blame = search.range.blame(edge)
    return blame.is_merge and search.range.step(edge).commit not in search.cleared_merges


def commit_of(search: SearchResult, edge: int) -> Commit | None:
    commit = search.range.blame(edge).commit
    if commit and _is_unopened_merge(search, edge):
        return replace(commit, author="")
    return commit


def named(search: SearchResult, conclusion: Conclusion) -> tuple[Cause, ...]:
    causes = []
    for found in conclusion.all_causes:
        assert found.edge and found.evidence and found.confidence
        commit = commit_of(search, found.edge)
        if commit and (found.edge == conclusion.edge or not _is_unopened_merge(search, found.edge)):
            undone = tuple(search.range.step(edge).commit for edge in found.pairs[0].after.purpose.undone)
            causes.append(
                Cause(commit, found.evidence, found.confidence, found.change, found.share, undone, found.counts)
            )
    return tuple(causes)


def notes(search: SearchResult, conclusion: Conclusion) -> list[str]:
    search_range = search.range
    assert conclusion.edge
    if not search_range.blame(conclusion.edge).commit:
        return []
    found = [_merge_note(search, cause.edge or 0) for cause in conclusion.all_causes]
    if conclusion.episode is not None:
        found.append(_episode_note(search_range, conclusion.edge, conclusion.episode))
    named_edges = {cause.edge for cause in conclusion.all_causes}
    if others := [short(search_range.step(edge).commit) for edge in conclusion.mended_by if edge not in named_edges]:
        found.append(
            f"The bad end passes only with {' and '.join(others)} reverted too. That may be a second cause, "
            "or may only copy or rely on the guilty code, so it is not named."
        )
    if conclusion.other_kinds:
        found.append("The error message differs at that commit, but the same bug is behind both.")
    return [note for note in found if note]


def _merge_note(search: SearchResult, edge: int) -> str | None:
    if not search.range.blame(edge).is_merge:
        return None
    commit = short(search.range.step(edge).commit)
    if _is_unopened_merge(search, edge):
        return f"A cause came in with the merge {commit}. To look inside, search again with --bad {commit}^2."
    return f"{commit} is a merge, and each of its parents passes: only together do the branches fail."


def _episode_note(search_range: Range, edge: int, failing_position: int) -> str:
    if search_range.space.seeks_fix:
        return "An earlier fix did not last; this is the one that did."
    # The earlier failure most likely began with the first commit that changed the guilty lines.
    earlier = [other for other in search_range.space.same_lines(edge) if other <= failing_position]
    position = min(earlier, default=failing_position)
    commit = search_range.blame(position).first_bad.commit if position else search_range.end(0).commit
    return f"There was an earlier episode: it also failed at {commit}, was fixed, and broke again here."
