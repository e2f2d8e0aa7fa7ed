"""The stretch of history that a search walks."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from bisect_tool.model.digest import digest
from bisect_tool.model.packages import Packages


@dataclass(frozen=True, slots=True)
class Revision:
    """Sources to test: a commit, perhaps with pins moved, commits reverted or a diff applied."""

    commit: str
    pins: tuple[tuple[str, str], ...] = ()
    undo: str | None = None
    diff: bytes | None = None
    # Older commits that are reverted as well as `undo`, newest first.
    undo_too: tuple[str, ...] = ()
    # The packages installed with torch, if the search varies them.
    packages: Packages | None = None

    def undoing(self, commits: Sequence[str]) -> "Revision":
        """Returns this revision with exactly `commits` reverted. `commits` must be newest first."""
        return replace(self, undo=next(iter(commits), None), undo_too=tuple(commits[1:]))

    @property
    def sources(self) -> "Revision":
        """This revision without its choice of packages."""
        return replace(self, packages=None)

    @property
    def undone(self) -> tuple[str, ...]:
        """The reverted commits, newest first, which is the order in which they are reverted."""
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
    # Whether the commit changes Python files, and whether it changes compiled sources.
    python: bool
    native: bool
    # False where the line goes back in history, so that this step removes the commit instead of adding it.
    forward: bool = True
    # The pinned repository that the commit belongs to, or None for a commit of the project itself.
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
        """Returns the edge number of each commit, leaving out commits that are not on the line."""
        return [self._edges[commit] for commit in commits if commit in self._edges]


@dataclass(frozen=True)
class Commit:
    sha: str
    subject: str
    author: str
    date: str
    body: str = ""
    # In seconds since 1970.
    time: int = 0

    @property
    def pull_request(self) -> str | None:
        # PyTorch's merge bot adds this line.
        found = re.search(r"^Pull Request resolved: (https://[\w./-]+)", self.body, re.MULTILINE)
        return found[1] if found else None
