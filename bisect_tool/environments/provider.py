"""The base class for providers of binaries: published wheels, per-commit wheels and source builds."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from bisect_tool.environments.setup import Setup, Source
from bisect_tool.environments.venvs import layers
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.wheels.wheel_facts import facts_of_installed
from bisect_tool.host.trouble import BadWheelError
from bisect_tool.model import digest
from bisect_tool.model.binaries import Origin

CACHE_KIND = "binaries"
PYTHON_FILES = "python_files.json"


@dataclass(frozen=True)
class Unpacked:
    """Binaries that are installed as a layer in the cache."""

    layer: Path
    version: str
    requires: list[str]
    # "MODE BLOB" for each path that an overlay can replace. None means the files of the binaries' own commit.
    python_files: dict[str, str] | None
    # True if the publisher made the wheel by copying this commit's Python files into another commit's wheel.
    is_repackaged: bool = False


class BinaryProvider(ABC):
    """Provides one kind of binaries, and caches what it downloads or builds."""

    # The toolchain and cost of these binaries, which is all that the search knows about a provider.
    origin: ClassVar[Origin]

    def __init__(self, setup: Setup, installer: Installer, scope: str) -> None:
        """`scope` goes into the cache key, to separate binaries with the same id by Python ABI or toolchain."""
        self.setup = setup
        self.installer = installer
        self.scope = scope

    @abstractmethod
    def _fill(self, source: Source, folder: Path) -> dict[str, Any]:
        """Installs the binaries in `folder / "env"` on a cache miss, and returns the cache entry's facts."""

    def has(self, id: str) -> bool:
        return self.installer.cache.find(CACHE_KIND, self._entry_name(id)) is not None

    @contextmanager
    def using(self, source: Source) -> Iterator[Unpacked]:
        name = self._entry_name(source.id)
        with self.installer.cache.using(CACHE_KIND, name, partial(self._fill, source), layers.lost_files) as entry:
            python_files = None
            if (entry.path / PYTHON_FILES).exists():
                python_files = json.loads((entry.path / PYTHON_FILES).read_text())
            facts = entry.facts
            is_repackaged = facts.get("is_repackaged", False)
            yield Unpacked(entry.path / "env", facts["version"], facts["requires"], python_files, is_repackaged)

    def _entry_name(self, id: str) -> str:
        return digest(id, self.scope)

    def _facts_of(self, environment: Path) -> dict[str, Any]:
        package = self.setup.package
        versions = layers.versions(environment)
        if package not in versions:
            raise BadWheelError(f"the wheel holds {', '.join(versions)}, not {package}")
        requires = facts_of_installed(layers.site_packages(environment), package).requires
        return {"version": versions[package], "requires": requires}
