"""The packages installed with torch, which a search either varies or holds at the user's versions."""

import re
from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace

from packaging.utils import canonicalize_name

from bisect_tool.model.digest import digest

TRITON = "triton"
# PyTorch's wheels have required Triton under each of these names.
_TRITON_NAMES = re.compile(r"(pytorch-)?triton(-rocm|-xpu)?")
# `timm @ git+https://github.com/huggingface/pytorch-image-models.git@v1.0.19#subdirectory=python`
_GIT_REF = re.compile(r"@\s*git\+\S+@(?P<ref>[^@#\s]+)")
_EXACT_VERSION = re.compile(r"[\w.-]+===?(?P<version>[^\s;,]+)")


def name_of(requirement: str) -> str:
    """Returns the package's canonical name: "Typing_Extensions>=4" gives typing-extensions."""
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


def package_name(requirement: str) -> str:
    """Like `name_of`, but returns `triton` for all of Triton's names, so that a search sees one package."""
    name = name_of(requirement)
    return TRITON if _TRITON_NAMES.fullmatch(name) else name


@dataclass(frozen=True)
class PackageCommit:
    """A commit of a package's own repository."""

    location: str
    commit: str
    # The commit of the installed copy over which this commit's files are laid. If None, the package is built.
    over: str | None = None
    # The reverted commits, newest first.
    undone: tuple[str, ...] = ()


@dataclass(frozen=True)
class Package:
    """One package's version. With neither a `requirement` nor a `commit`, the package is not installed."""

    name: str
    requirement: str | None = None
    # If True, other packages change as this one requires. Otherwise they stay as they are, even if incompatible.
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
        """The version, commit or requirement, as --good would take it. None if the package is not installed."""
        return self.version or self.git_ref or self.requirement


@dataclass(frozen=True)
class Packages:
    """A choice of packages, which overrides the versions that torch and the case would otherwise install."""

    # Sorted by name.
    chosen: tuple[Package, ...] = ()
    # Pins for those dependencies of `chosen` that nothing else has installed.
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
