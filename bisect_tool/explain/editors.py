"""Turns edits of the guilty commit's repository, the project's or a package's, into revisions that a probe can run."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from bisect_tool.engine.engine import Engine
from bisect_tool.engine.range import Range
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.environments.trees import Trees
from bisect_tool.environments.venvs.package_commits import PACKAGE_PATHS, EditedCommit
from bisect_tool.history.trees import MisfitError
from bisect_tool.investigate.packages.axes import PackageCommitAxis
from bisect_tool.model import Binaries, Revision


class Editor(Protocol):
    """Edits one repository. `trees`, `revisions` and each `edited` argument refer to that repository alone."""

    trees: Trees
    # One revision for each position of the search.
    revisions: list[Revision]

    def for_a_probe(self, edited: Revision) -> Revision | None:
        """Returns the full revision to probe, or None if that needs a build which --max-builds does not allow."""

    def build_of(self, edited: Revision) -> Binaries | None:
        """Returns the binaries for native edits, or None unless they exist or --max-builds allows a build."""


def editor_for(search_range: Range, edge: int, engine: Engine, environments: EnvironmentFactory) -> Editor | None:
    """Returns None for a pinned repository, which the project's build fetches itself, and only as whole commits."""
    if isinstance(search_range.axis, PackageCommitAxis):
        return _PackageEditor(
            search_range.axis, may_edit=lambda: not search_range.builds_each_revision or engine.may_build()
        )
    if search_range.step(edge).repo:
        return None
    return _ProjectEditor(search_range, edge, engine, environments.trees)


class _ProjectEditor:
    def __init__(self, search_range: Range, edge: int, engine: Engine, trees: Trees) -> None:
        self.trees = trees
        self.revisions = search_range.line.revisions
        self._edge = edge
        self._engine = engine

    def for_a_probe(self, edited: Revision) -> Revision:
        return edited

    def build_of(self, edited: Revision) -> Binaries | None:
        try:
            base = Binaries.build(self.trees.native_key(edited), self._edge)
        except MisfitError:
            return None
        if not self._engine.can_have(base):
            return None
        return base


class _PackageEditor:
    def __init__(self, axis: PackageCommitAxis, may_edit: Callable[[], bool]) -> None:
        self.trees = Trees(axis.history.repository, PACKAGE_PATHS, patches=())
        self.revisions = axis.line.revisions
        self._history = axis.history
        self._may_edit = may_edit

    def for_a_probe(self, edited: Revision) -> Revision | None:
        if not self._may_edit():
            return None
        setting = self._history.setting
        package = setting.packages[self._history.name]
        assert package.commit is not None
        commit = EditedCommit(package.commit.location, edited.commit, package.commit.over, edited.undone, edited.diff)
        return setting.with_(replace(package, commit=commit)).revision

    def build_of(self, edited: Revision) -> None:
        """Returns None, since editing a package never changes torch's binaries."""
