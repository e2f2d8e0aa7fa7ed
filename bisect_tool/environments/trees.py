"""The git tree of each revision, with this run's patches applied."""

from collections.abc import Sequence
from functools import lru_cache

from bisect_tool.environments.venvs import overlay
from bisect_tool.history.changes import PathKinds, native_key
from bisect_tool.history.repository import Repository
from bisect_tool.history.trees import Patch, tree_of
from bisect_tool.model import Revision

# A small cache is enough: a search revisits only a few bases and suspects. Each listing of torch takes a megabyte.
LISTINGS_KEPT = 8


class Trees:
    def __init__(self, repository: Repository, kinds: PathKinds, patches: Sequence[Patch]) -> None:
        self.repository = repository
        self.kinds = kinds
        self._patches = patches
        self.python_files = lru_cache(LISTINGS_KEPT)(self._python_files)

    def of(self, revision: Revision) -> str:
        """Returns the revision's tree id. Raises `MisfitError` if one of its edits, or a --patch, does not apply."""
        return tree_of(self.repository, self.kinds, revision.sources, self._patches).id

    def patched_with(self, revision: Revision) -> tuple[str, ...]:
        """Returns the names of the patches that change the revision, which leaves out those that have landed in it."""
        if not self._patches:
            return ()
        return tree_of(self.repository, self.kinds, revision.sources, self._patches).patched_with

    def native_key(self, revision: Revision) -> str:
        return native_key(self.repository, self.kinds, self.of(revision))

    def _python_files(self, tree: str) -> dict[str, str]:
        return overlay.python_files(self.repository, self.kinds, tree)
