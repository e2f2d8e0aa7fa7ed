"""Packages beside torch, where a search moves them or holds them at the user's versions."""

import re
from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace

from packaging.utils import canonicalize_name

from bisect_tool.model.digest import digest

TRITON = "triton"
# PyTorch's wheels have asked for it under each of these names.
_TRITON_NAMES = re.compile(r"(pytorch-)?triton(-rocm|-xpu)?")
# `timm @ git+https://github.com/huggingface/pytorch-image-models.git@v1.0.19#subdirectory=python`
_GIT_REF = re.compile(r"@\s*git\+\S+@(?P<ref>[^@#\s]+)")
_EXACT_VERSION = re.compile(r"[\w.-]+===?(?P<version>[^\s;,]+)")


def name_of(requirement: str) -> str:
    """The package's name in its normal form: "Typing_Extensions>=4" gives typing-extensions."""
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


def package_name(requirement: str) -> str:
    """The name that a search knows a requirement's package by."""
    name = name_of(requirement)
    return TRITON if _TRITON_NAMES.fullmatch(name) else name


@dataclass(frozen=True)
class PackageCommit:
    """A commit of a package's own repository."""

    location: str
    commit: str
    # Its files are laid over an installed copy, which is taken to be of this commit. Without one it is built.
    over: str | None = None
    # Newest first.
    undone: tuple[str, ...] = ()


@dataclass(frozen=True)
class Package:
    """With neither a requirement nor a commit, it is not installed."""

    name: str
    requirement: str | None = None
    # Other packages then move as far as it requires. Otherwise they stay as they are, even if they do not suit it.
    brings_requirements: bool = False
    commit: PackageCommit | None = None

    @classmethod
    def pinned(cls, requirement: str) -> "Package":
        return cls(package_name(requirement), requirement)

    @property
    def version(self) -> str | None:
        found = _EXACT_VERSION.match(self.requirement or "")
        return found["version"] if found and not self.commit else None

    @property
    def git_ref(self) -> str | None:
        if self.commit:
            return self.commit.commit
        found = _GIT_REF.search(self.requirement or "")
        return found["ref"] if found else None

    @property
    def ref(self) -> str | None:
        """As --good would give it. None if it is not installed."""
        return self.version or self.git_ref or self.requirement


@dataclass(frozen=True)
class Packages:
    """They take the place of whatever torch and the case would have of the same names."""

    # In the order of their names.
    chosen: tuple[Package, ...] = ()
    # Pins for what they require and nothing else has brought.
    preferred: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Package:
        return next((package for package in self.chosen if package.name == name), Package(name))

    @property
    def names(self) -> set[str]:
        return {package.name for package in self.chosen}

    @property
    def id(self) -> str:
        return digest(astuple(self))

    def with_(self, packages: Iterable[Package]) -> "Packages":
        by_name = {package.name: package for package in (*self.chosen, *packages)}
        return replace(self, chosen=tuple(by_name[name] for name in sorted(by_name)))

    def without(self, names: Iterable[str]) -> "Packages":
        dropped = set(names)
        return replace(self, chosen=tuple(package for package in self.chosen if package.name not in dropped))

    def over(self, others: "Packages") -> "Packages":
        return replace(others.with_(self.chosen), preferred=self.preferred or others.preferred)

    def differing_from(self, others: "Packages") -> list[str]:
        return sorted(name for name in self.names | others.names if self[name].ref != others[name].ref)
