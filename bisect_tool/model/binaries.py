"""Compiled copies of the project, and where they come from."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

_BUILD_PREFIX = "build-"
_OWN = "@"


class Cost(str, Enum):
    """What it takes to get a provider's binaries."""

    FETCH = "fetch"  # prebuilt, and available for some commits only
    BUILD = "build"  # built on demand, for any commit


class Origin(NamedTuple):
    """All that the search knows of a provider of binaries."""

    # Journals store this name as `base_kind`.
    name: str
    # A check that flips between two toolchains says nothing about the commits in between.
    toolchain: str
    cost: Cost


WHEEL = Origin("wheel", toolchain="published", cost=Cost.FETCH)
BUILD = Origin("build", toolchain="local", cost=Cost.BUILD)
# A search uses only one source of per-commit wheels, so they all share one toolchain.
COMMIT_WHEEL = Origin("commit-wheel", toolchain="per-commit", cost=Cost.FETCH)
ORIGINS = {origin.name: origin for origin in (WHEEL, BUILD, COMMIT_WHEEL)}


def build_id(key: str) -> str:
    """Returns a build's id. It depends only on the native key, so commits with the same key share the build."""
    return f"{_BUILD_PREFIX}{key}"


def key_of_build(id: str) -> str:
    return id.removeprefix(_BUILD_PREFIX)


def own_key(key: str, revision: str) -> str:
    """Returns the key of a revision's own build, made from its whole tree without leftovers from other builds."""
    suffix = f"{_OWN}{revision}"
    return key.removesuffix(suffix) + suffix


def shared_key(key: str) -> str:
    """Returns the native key that `own_key` made `key` from."""
    return key.rpartition(_OWN)[0]


def is_own_key(key: str) -> bool:
    return _OWN in key


@dataclass(frozen=True)
class Binaries:
    """One compiled copy of the project. As the `base` of a probe, it has a commit's Python files laid over it."""

    id: str
    origin: Origin
    # The hash of the native sources that it was compiled from.
    key: str
    # The position on the searched line. A wheel may lie one step beyond an end.
    position: int
    commit: str | None = None
    version: str | None = None
    # True if the binaries differ by more than `key` shows, as a release branch's wheel does. A probe over them is never
    # exact.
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
        """Returns whether these binaries have the native sources of `key`, ignoring commits reverted for the build."""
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
