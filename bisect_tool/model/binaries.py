"""Compiled copies of the project, and where they come from."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

_BUILD_PREFIX = "build-"
_OWN = "@"


class Cost(str, Enum):
    """What it takes to get a provider's binaries."""

    FETCH = "fetch"  # they exist already, at some commits only
    BUILD = "build"  # they are made on demand, for any commit


class Origin(NamedTuple):
    """All that the search knows of a provider of binaries."""

    # Journals store it, as `base_kind`.
    name: str
    # A check that flips between two toolchains says nothing about the commits in between.
    toolchain: str
    cost: Cost


WHEEL = Origin("wheel", toolchain="published", cost=Cost.FETCH)
BUILD = Origin("build", toolchain="local", cost=Cost.BUILD)
# A search keeps to one source of these, and so to one toolchain.
COMMIT_WHEEL = Origin("commit-wheel", toolchain="per-commit", cost=Cost.FETCH)
ORIGINS = {origin.name: origin for origin in (WHEEL, BUILD, COMMIT_WHEEL)}


def build_id(key: str) -> str:
    """A build is named after its native sources, so that it serves every commit that has them."""
    return f"{_BUILD_PREFIX}{key}"


def key_of_build(id: str) -> str:
    return id.removeprefix(_BUILD_PREFIX)


def own_key(key: str, revision: str) -> str:
    """The key of a revision's own build: one made from its whole tree, and from nothing that others left behind."""
    suffix = f"{_OWN}{revision}"
    return key.removesuffix(suffix) + suffix


def shared_key(key: str) -> str:
    """The key that `own_key` made this one from."""
    return key.rpartition(_OWN)[0]


def is_own_key(key: str) -> bool:
    return _OWN in key


@dataclass(frozen=True)
class Binaries:
    """One compiled copy. As the `base` of a probe, it has a commit's Python files laid over it."""

    id: str
    origin: Origin
    # The hash of the native sources that it was compiled from.
    key: str
    # Its place in the search. A wheel may lie one step beyond an end.
    position: int
    commit: str | None = None
    version: str | None = None
    # It has more differences than its key shows, as a release branch's wheel does, so it is never exact.
    hint_only: bool = False

    @classmethod
    def build(cls, key: str, position: int) -> "Binaries":
        return cls(build_id(key), BUILD, key, position)

    @classmethod
    def wheel(
        cls, name: str, key: str, position: int, commit: str | None, version: str | None, hint_only: bool = False
    ) -> "Binaries":
        return cls(f"wheel-{name}", WHEEL, key, position, commit, version, hint_only)

    def serves(self, key: str) -> bool:
        """Whether it has these native sources, apart from any commits that were undone for it."""
        return self.key.startswith(key) and not self.hint_only

    @property
    def is_built(self) -> bool:
        return self.origin.cost is Cost.BUILD

    @property
    def is_fetched(self) -> bool:
        return self.origin.cost is Cost.FETCH

    @property
    def is_of_one_commit(self) -> bool:
        return self.origin == COMMIT_WHEEL

    @property
    def toolchain(self) -> str:
        return self.origin.toolchain
