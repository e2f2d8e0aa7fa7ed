"""A package's releases, on the indexes and in folders."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from packaging.version import Version

from bisect_tool.environments.wheels import wheel_index
from bisect_tool.environments.wheels.wheel_index import UnreachableError, Wheel
from bisect_tool.host import remote
from bisect_tool.host.interpreter import Interpreter


@dataclass(frozen=True)
class Release:
    version: Version
    # A wheel of this release that this Python can install, if there is one.
    wheel: Wheel | None
    is_installable: bool
    is_yanked: bool
    is_pure: bool
    uploaded: datetime | None

    @property
    def is_usable(self) -> bool:
        return self.is_installable and not self.is_yanked


def list_releases(sources: Sequence[str], package: str, python: Interpreter, client: remote.Client) -> list[Release]:
    """Returns the releases, oldest first. An unreachable source is an error only if no other has the package."""
    files: list[Wheel] = []
    errors = []
    for source in sources:
        try:
            files += wheel_index.list_files(source, package, client)
        except UnreachableError as error:
            if error.status not in remote.ABSENT:
                errors.append(error)
    if errors and not files:
        raise errors[0]

    by_version: dict[Version, list[Wheel]] = {}
    for file in files:
        by_version.setdefault(file.version, []).append(file)
    return [_release(version, by_version[version], python) for version in sorted(by_version)]


def _release(version: Version, files: list[Wheel], python: Interpreter) -> Release:
    wheels = [file for file in files if file.filename.endswith(".whl")]
    fitting = wheel_index.fitting(wheels, python)
    return Release(
        version,
        wheel=next(iter(fitting), None),
        # If all wheels are for other Pythons, building the sdist would be slow and would seldom succeed.
        is_installable=bool(fitting) or not wheels,
        is_yanked=all(file.is_yanked for file in files),
        is_pure=any(wheel.filename.endswith("-none-any.whl") for wheel in fitting),
        uploaded=min((file.uploaded for file in files if file.uploaded), default=None),
    )
