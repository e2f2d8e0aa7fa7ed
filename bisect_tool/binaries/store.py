"""Bases in the cache: a wheel, an installed torch or a build, each as a layer."""

import csv
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version

from bisect_tool.binaries.setup import Setup, Source
from bisect_tool.binaries.wheel_facts import facts_of_installed
from bisect_tool.binaries.wheel_index import Wheel
from bisect_tool.cache import COSTLY, IRREPLACEABLE, REPLACEABLE, Cache
from bisect_tool.errors import CannotRunError
from bisect_tool.host import layers, remote
from bisect_tool.host.installer import Installer, InstallError
from bisect_tool.host.steps import Steps
from bisect_tool.host.trouble import BadWheelError
from bisect_tool.model import digest
from bisect_tool.urls import without_password

KIND = "binaries"


class NotBuiltError(CannotRunError):
    """A build was evicted, or replaced in its worktree, between being made and being used."""


@dataclass(frozen=True)
class Unpacked:
    """A build's `python_files` maps each overlayable path to the blob that it was built with."""

    layer: Path
    version: str
    requires: list[str]
    python_files: dict[str, str] | None


def entry_name(source_id: str, setup: Setup, settings: str) -> str:
    return digest(source_id, settings if source_id.startswith("build-") else setup.python.abi)


@contextmanager
def _fetched(wheel: Wheel, cache: Cache) -> Iterator[Path]:
    """The wheel as a file."""
    facts = cache.find("facts", wheel.id) if wheel.is_remote else None
    if not wheel.is_remote:
        yield Path(wheel.location)
    elif facts and (facts.path / wheel.filename).exists():
        try:
            yield facts.path / wheel.filename
        except InstallError:
            (facts.path / wheel.filename).unlink(missing_ok=True)  # the next run downloads it afresh
            raise
    else:
        with cache.scratch() as scratch:
            remote.Client().download(wheel.location, scratch / wheel.filename, wheel.sha256)
            yield scratch / wheel.filename


def unpack(wheel: Wheel, environment: Path, installer: Installer) -> None:
    try:
        with _fetched(wheel, installer.cache) as file:
            installer.unpack(environment, file)
    except InstallError as error:
        raise BadWheelError(f"cannot unpack {wheel.filename}: {error}") from error


def remembered_wheels(cache: Cache, sources: Sequence[str]) -> list[Wheel]:
    """Wheels in the cache from these indexes, or from their variants' folders, which may no longer list them."""
    wanted = {source.rstrip("/") for source in sources}
    wheels = []
    for facts in (entry.facts for entry in cache.entries(KIND) if "sources" in entry.facts):
        version = Version(facts["version"])
        indexes = {source.rstrip("/") for source in facts["sources"]}
        indexes |= {index.removesuffix(f"/{version.local}") for index in indexes}
        if indexes & wanted:
            wheels.append(Wheel(facts["filename"], version, facts["url"], facts["sha256"]))
    return wheels


class BinaryStore:
    def __init__(self, setup: Setup, installer: Installer, settings: str, steps: Steps) -> None:
        self.setup, self.installer, self.settings, self.steps = setup, installer, settings, steps

    def has(self, source_id: str) -> bool:
        return self.installer.cache.find(KIND, entry_name(source_id, self.setup, self.settings)) is not None

    def built_keys(self) -> set[str]:
        entries = self.installer.cache.entries(KIND)
        return {entry.facts["key"] for entry in entries if entry.facts.get("settings") == self.settings}

    @contextmanager
    def using(self, source: Source) -> Iterator[Unpacked]:
        def make(folder: Path) -> dict[str, Any]:
            if source.wheel is None:
                raise NotBuiltError(f"the build of {source.revision.commit[:12]} has left the cache")
            return self._from_wheel(source.wheel, folder)

        with self.installer.cache.using(KIND, entry_name(source.id, self.setup, self.settings), make) as entry:
            facts, listing = entry.facts, entry.path / "python_files.json"
            python_files = json.loads(listing.read_text()) if listing.exists() else None
            yield Unpacked(entry.path / "env", facts["version"], facts["requires"], python_files)

    def add_build(self, source: Source, wheel: Path, python_files: dict[str, str]) -> None:
        def make(folder: Path) -> dict[str, Any]:
            self.installer.unpack(self.installer.new_environment(folder / "env"), wheel)
            label = f"build of {source.revision.commit[:12]} for {self.setup.device.name}"
            facts = {"label": label, "rank": COSTLY, "key": source.key, "settings": self.settings}
            (folder / "python_files.json").write_text(json.dumps(python_files))
            return {**self._describe(folder), **facts}

        with self.installer.cache.using(KIND, entry_name(source.id, self.setup, self.settings), make):
            pass

    def _describe(self, folder: Path) -> dict[str, Any]:
        package = self.setup.package
        versions = layers.versions(folder / "env")
        if package not in versions:
            raise BadWheelError(f"the wheel holds {', '.join(versions)}, not {package}")
        requires = facts_of_installed(layers.site_packages(folder / "env"), package).requires
        return {"version": versions[package], "requires": requires}

    def _from_wheel(self, wheel: Wheel, folder: Path) -> dict[str, Any]:
        environment = self.installer.new_environment(folder / "env")
        if wheel.installed:
            with self.steps.doing(f"copying the installed {self.setup.package} {wheel.version}"):
                _copy_installed(Path(wheel.location), layers.site_packages(environment))
        else:
            with self.steps.doing(f"fetching {wheel.filename}"):
                unpack(wheel, environment, self.installer)
        facts = {**self._describe(folder), "label": wheel.filename, "rank": REPLACEABLE}
        if wheel.is_remote and wheel.day and wheel.location == without_password(wheel.location):
            origin = {"url": wheel.location, "filename": wheel.filename, "sha256": wheel.sha256}
            facts |= {
                **origin,
                "sources": list(map(without_password, self.setup.wheel_sources)),
                "rank": IRREPLACEABLE,
            }
        return facts


def _copy_installed(info: Path, site: Path) -> None:
    """A copy, not links: the user may edit their own torch in place."""
    with (info / "RECORD").open(newline="", encoding="utf-8") as record:
        names = [row[0] for row in csv.reader(record) if row and not row[0].startswith(("..", "/"))]
    for name in names:
        if (info.parent / name).is_file():
            (site / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(info.parent / name, site / name)
