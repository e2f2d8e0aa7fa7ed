"""Binaries that someone has published: a wheel in an index or a folder, or the torch that is installed here."""

import csv
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from packaging.version import Version

from bisect_tool.cache import IRREPLACEABLE, REPLACEABLE, Cache
from bisect_tool.environments.provider import CACHE_KIND, BinaryProvider
from bisect_tool.environments.setup import Setup, Source
from bisect_tool.environments.venvs import layers
from bisect_tool.environments.venvs.installer import Installer, InstallError
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.host import remote
from bisect_tool.host.steps import Steps
from bisect_tool.host.trouble import BadWheelError
from bisect_tool.model.binaries import WHEEL
from bisect_tool.redaction import without_password


class WheelProvider(BinaryProvider):
    origin = WHEEL

    def __init__(self, setup: Setup, installer: Installer, steps: Steps) -> None:
        super().__init__(setup, installer, scope=setup.python.abi)
        self._steps = steps

    def _fill(self, source: Source, folder: Path) -> dict[str, Any]:
        wheel = source.wheel
        assert wheel is not None
        environment = self.installer.new_environment(folder / "env")
        if wheel.installed:
            with self._steps.doing(f"copying the installed {self.setup.package} {wheel.version}"):
                _copy_installed(Path(wheel.location), layers.site_packages(environment))
        else:
            with self._steps.doing(f"fetching {wheel.filename}"):
                unpack(wheel, environment, self.installer)

        facts = {**self._facts_of(environment), "label": wheel.filename, "rank": REPLACEABLE}
        # The index deletes old nightlies, so this copy may become the only one. Record where it came from, unless the
        # URL has a password, which must never be stored.
        if wheel.is_remote and wheel.day and wheel.location == without_password(wheel.location):
            facts["url"] = wheel.location
            facts["filename"] = wheel.filename
            facts["sha256"] = wheel.sha256
            facts["sources"] = [without_password(index) for index in self.setup.wheel_sources]
            facts["rank"] = IRREPLACEABLE
        return facts


def unpack(wheel: Wheel, environment: Path, installer: Installer) -> None:
    try:
        with _as_a_file(wheel, installer.cache) as file:
            installer.unpack(environment, file)
    except InstallError as error:
        raise BadWheelError(f"cannot unpack {wheel.filename}: {error}") from error


def remembered_wheels(cache: Cache, sources: Sequence[str]) -> list[Wheel]:
    """Returns the cached nightlies that came from `sources` or their variant folders, even if no longer listed."""
    wanted = {source.rstrip("/") for source in sources}
    wheels = []
    for entry in cache.entries(CACHE_KIND):
        facts = entry.facts
        if "sources" not in facts:
            continue
        version = Version(facts["version"])
        indexes = {source.rstrip("/") for source in facts["sources"]}
        indexes |= {index.removesuffix(f"/{version.local}") for index in indexes}
        if indexes & wanted:
            wheels.append(Wheel(facts["filename"], version, facts["url"], facts["sha256"]))
    return wheels


@contextmanager
def _as_a_file(wheel: Wheel, cache: Cache) -> Iterator[Path]:
    if not wheel.is_remote:
        yield Path(wheel.location)
        return

    # If the server has no range requests, `read_facts` has already downloaded the whole wheel.
    facts = cache.find("facts", wheel.id)
    if facts and (facts.path / wheel.filename).exists():
        try:
            yield facts.path / wheel.filename
        except InstallError:
            (facts.path / wheel.filename).unlink(missing_ok=True)  # the next run downloads it afresh
            raise
        return

    with cache.scratch() as scratch:
        remote.Client().download(wheel.location, scratch / wheel.filename, wheel.sha256)
        yield scratch / wheel.filename


def _copy_installed(info: Path, site: Path) -> None:
    """Copies an installed package's files. Links would be unsafe, since the user may edit their torch in place."""
    with (info / "RECORD").open(newline="", encoding="utf-8") as record:
        names = [row[0] for row in csv.reader(record) if row]
    for name in names:
        is_outside_site = name.startswith(("..", "/"))
        if not is_outside_site and (info.parent / name).is_file():
            (site / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(info.parent / name, site / name)
