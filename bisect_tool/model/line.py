"""The stretch of history that a search walks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from bisect_tool.model.digest import digest
from bisect_tool.model.packages import Packages


@dataclass(frozen=True, slots=True)
class Revision:
    """Sources to test: a commit, perhaps with pins moved, commits undone or a diff applied."""

    commit: str
    pins: tuple[tuple[str, str], ...] = ()
    undo: str | None = None
    diff: bytes | None = None
    # Older commits that are undone as well as `undo`, newest first.
    undo_too: tuple[str, ...] = ()
    # What is beside torch, where a search moves that.
    packages: Packages | None = None

    def undoing(self, commits: Sequence[str]) -> "Revision":
        """`commits` are newest first."""
        return replace(self, undo=next(iter(commits), None), undo_too=tuple(commits[1:]))

    @property
    def sources(self) -> "Revision":
        """Of the project alone."""
        return replace(self, packages=None)

    @property
    def undone(self) -> tuple[str, ...]:
        """Newest first, which is the order in which they come off."""
        if not self.undo:
            return ()
        return (self.undo, *self.undo_too)

    @property
    def id(self) -> str:
        if self.packages:
            return f"{self.sources.id}~{self.packages.id}"
        if self.undo_too:
            return f"{self.commit}+{digest(self.pins, self.undone, self.diff)}"
        if self.pins or self.undo or self.diff:
            return f"{self.commit}+{digest(self.pins, self.undo, self.diff)}"
        return self.commit


@dataclass(frozen=True, slots=True)
class Step:
    """The commit that separates two neighbouring revisions."""

    commit: str
    # Which kinds of file it changes.
    python: bool
    native: bool
    # False where the line goes back in history, and so takes the commit away.
    forward: bool = True
    # The pinned repository that it belongs to, unless it is the project's.
    repo: str | None = None


@dataclass
class Line:
    """Revisions from the good end to the bad end. `steps[i]` leads from revision i to i + 1."""

    revisions: list[Revision]
    # For each revision, the hash of its native sources, and when it was committed.
    keys: list[str]
    times: list[int]
    steps: list[Step] = field(default_factory=list)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {revision.id: position for position, revision in enumerate(self.revisions)}

    @cached_property
    def _edges(self) -> dict[str, int]:
        return {step.commit: edge for edge, step in enumerate(self.steps, start=1)}

    def edges_of(self, commits: Iterable[str]) -> list[int]:
        """Of those that are on the line."""
        return [self._edges[commit] for commit in commits if commit in self._edges]


@dataclass(frozen=True)
class Commit:
    sha: str
    subject: str
    author: str
    date: str
    body: str = ""

    @property
    def pull_request(self) -> str | None:
        # PyTorch's merge bot adds this line.
        found = re.search(r"^Pull Request resolved: (https://[\w./-]+)", self.body, re.MULTILINE)
        return found[1] if found else None
