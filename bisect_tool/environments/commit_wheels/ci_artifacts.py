"""Extracts the wheel from a CI build's archive, and supplies the system libraries that the wheel links against."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import requests
from remotezip import RemoteZip, RemoteZipError
from urllib3.exceptions import HTTPError as TransportError

from bisect_tool import process
from bisect_tool.environments.venvs import layers
from bisect_tool.environments.wheels.wheel_facts import DAMAGE
from bisect_tool.environments.wheels.wheel_index import Wheel, wheel_at
from bisect_tool.host import remote
from bisect_tool.host.remote import Client
from bisect_tool.host.trouble import BadWheelError
from bisect_tool.recipe.schema import CiLibrary

# The errors from reading an archive by range requests, which avoid downloading its large test programs.
UNREADABLE = (RemoteZipError, requests.RequestException, TransportError, KeyError, *DAMAGE)
# ldd's line for a library that it cannot find.
_MISSING = re.compile(r"(?m)^\s*(\S+) => not found")


def _opened(url: str) -> RemoteZip:
    return RemoteZip(url, session=remote.session(), timeout=remote.TIMEOUT)


def wheels_in(url: str, package: str, client: Client) -> list[Wheel]:
    """Returns the package's wheels in the archive at `url`. Raises one of `UNREADABLE` if it cannot be read."""

    def members() -> list[str]:
        with _opened(url) as archive:
            return list(archive.namelist())

    wheels = []
    for member in client.awaiting(url, members):
        if wheel := wheel_at(package, PurePosixPath(member).name, url):
            wheels.append(replace(wheel, member=member))
    return wheels


def extracted(wheel: Wheel, folder: Path) -> Wheel:
    """Extracts the wheel into `folder` and returns it as a local wheel. Extraction verifies the archive's CRC."""
    path = folder / Path(wheel.filename).name

    def extract() -> None:
        with _opened(wheel.location) as archive, archive.open(wheel.member) as member, path.open("wb") as file:
            shutil.copyfileobj(member, file, remote.CHUNK_BYTES)

    try:
        Client().awaiting(wheel.location, extract)
    except UNREADABLE as error:
        raise BadWheelError(f"cannot download {wheel.filename} ({type(error).__name__})") from error
    return replace(wheel, location=str(path), member=None)


def supply_libraries(wheel: Wheel, environment: Path, package: str, known: Sequence[CiLibrary]) -> list[str]:
    """Returns the requirements that provide the wheel's missing shared libraries.

    It also records their folders in the layer, so that checks get them on LD_LIBRARY_PATH.
    """
    site = layers.site_packages(environment)
    shared_objects = [*site.glob(f"{package}/*.so"), *site.glob(f"{package}/lib/*.so")]
    missing = set(_MISSING.findall(process.run(["ldd", *shared_objects]).stdout))
    needed = [
        library
        for library in known
        if re.search(library.environments, wheel.index or "")
        and any(re.fullmatch(library.soname, soname) for soname in missing)
    ]
    folders = [library.folder.replace("{site}", str(site.relative_to(environment))) for library in needed]
    layers.add_library_folders(environment, list(dict.fromkeys(folders)))
    return [library.requirement for library in needed]
