"""Finds the commits whose diffs mention a name from the bad end's error, as a person would with `git log -G`.

They are only tried first. A mention never convicts a commit, and its absence clears none.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from bisect_tool.engine.range import Range
from bisect_tool.history.changes import IGNORED, PathKinds, changes_along
from bisect_tool.history.git import GitError
from bisect_tool.model import Outcome

# git takes about two seconds for each name and each thousand of PyTorch's commits.
MOST_NAMES = 3
MOST_COMMITS = 3000

# A path's parts are left out, and so is the type of a wrapped exception, which a colon and a space follow.
_WORD = re.compile(r"(?<![\w/])[A-Za-z_]\w{5,}(?![\w/]|: |\.py)", re.ASCII)
# Prose has no word like `valid_isa`, `uniform_` or `FakeTensor`.
_CODE = re.compile(r"[a-z\d][A-Z_]|[A-Z]_[A-Z]")


def names_in(failure: Outcome) -> list[str]:
    """Returns the names of code in the error. Where there are many it takes the longest, which are the rarest."""
    # A wrong result's message comes from the comparison, and not from the code that is at fault.
    if failure.symptom == "wrong_result":
        return []
    # Before the first colon stand the exception's type and the place that raised it.
    words = dict.fromkeys(_WORD.findall(failure.message.partition(": ")[2]))
    return sorted(filter(_CODE.search, words), key=len, reverse=True)[:MOST_NAMES]


class Mentions:
    def __init__(self, kinds: PathKinds) -> None:
        self._kinds = kinds
        # Keyed by a range's id and a name.
        self._edges: dict[tuple[str, str], list[int]] = {}

    def weights(self, search_range: Range, at_bad_end: Sequence[Outcome]) -> dict[int, float]:
        """Each name of the first failure shares a weight of 1 among the edges that mention it."""
        failure = next((outcome for outcome in at_bad_end if outcome.verdict == "fail"), None)
        weights: dict[int, float] = defaultdict(float)
        for name in names_in(failure) if failure else ():
            key = (search_range.id, name)
            if key not in self._edges:
                self._edges[key] = self._edges_that_mention(search_range, name)
            for edge in self._edges[key]:
                weights[edge] += 1 / len(self._edges[key])
        return dict(weights)

    def _edges_that_mention(self, search_range: Range, name: str) -> list[int]:
        repository = search_range.axis.project_repository
        commits = [revision.commit for revision in search_range.line.revisions]
        # A partial clone would download the files of each commit separately.
        if not repository or len(commits) > MOST_COMMITS or repository.is_partial_clone():
            return []
        try:
            by_edge = dict(enumerate(changes_along(repository, commits, name), start=1))
        except GitError:  # the search works without a lead
            return []
        return [edge for edge, files in by_edge.items() if any(self._kinds(file.path) != IGNORED for file in files)]
