"""Reads a wheel's commit and requirements, without downloading the whole wheel if the server supports ranges."""

import re
import zipfile
import zlib
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path
from typing import Any

import requests
from remotezip import RemoteZip, RemoteZipError
from urllib3.exceptions import HTTPError as TransportError

from bisect_tool.cache import COSTLY, Cache
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.host import remote
from bisect_tool.host.remote import Client
from bisect_tool.host.trouble import BadWheelError

# The errors that zipfile can raise for a corrupt archive.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)

# The line in version.py: git_version = '7bcf7da3a268b435777fe87c7794c382f444e86d'
_GIT_VERSION = re.compile(r"""^git_version\b[^=]*=\s*['"]([0-9a-f]{7,40})['"]""", re.MULTILINE)
# The marker of an optional requirement: optree>=0.13.0; extra == "optree"
_EXTRA = re.compile(r"\bextra\s*==")
_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")


@dataclass(frozen=True)
class WheelFacts:
    git_version: str | None
    requires: list[str]


def _facts(version_py: str, metadata: str) -> WheelFacts:
    git_version = None
    if found := _GIT_VERSION.search(version_py):
        git_version = found[1]
    rows = HeaderParser().parsestr(metadata).get_all("Requires-Dist") or []
    requires = [row for row in rows if not _EXTRA.search(row)]
    return WheelFacts(git_version, requires)


def facts_of_installed(site: Path, package: str) -> WheelFacts:
    version_file = site / package / "version.py"
    metadata_file = next(site.glob(f"{package}-*.dist-info/METADATA"))
    version_py = ""
    if version_file.exists():
        version_py = version_file.read_text("utf-8")
    return _facts(version_py, metadata_file.read_text("utf-8"))


def _facts_of_archive(archive: zipfile.ZipFile, package: str) -> WheelFacts:
    names = archive.namelist()

    def read(name: str) -> str:
        if name not in names:
            return ""
        return archive.read(name).decode()

    metadata_name = next((name for name in names if _METADATA.fullmatch(name)), "")
    return _facts(read(f"{package}/version.py"), read(metadata_name))


def _read_ranges(url: str, package: str) -> WheelFacts:
    with RemoteZip(url, session=remote.session(), timeout=remote.TIMEOUT) as archive:
        return _facts_of_archive(archive, package)


def read_facts(wheel: Wheel, package: str, cache: Cache, client: Client | None = None) -> WheelFacts:
    if wheel.installed:
        return facts_of_installed(Path(wheel.location).parent, package)
    if not wheel.is_remote:
        return _read_file(Path(wheel.location), package, shown=wheel.location)
    network = client or Client()

    def make(folder: Path) -> dict[str, Any]:
        try:
            facts = network.awaiting(wheel.location, lambda: _read_ranges(wheel.location, package))
        except (RemoteZipError, requests.RequestException, TransportError, *DAMAGE):  # perhaps no range support
            network.download(wheel.location, folder / wheel.filename, wheel.sha256)
            facts = _read_file(folder / wheel.filename, package, shown=wheel.filename)
        return {
            "label": f"facts of {wheel.filename}",
            "rank": COSTLY,
            "git_version": facts.git_version,
            "requires": facts.requires,
        }

    with cache.using("facts", wheel.id, make) as entry:
        return WheelFacts(entry.facts["git_version"], entry.facts["requires"])


def _read_file(path: Path, package: str, shown: str) -> WheelFacts:
    try:
        with zipfile.ZipFile(path) as archive:
            return _facts_of_archive(archive, package)
    except (OSError, *DAMAGE) as error:
        raise BadWheelError(f"{shown} is not a readable wheel") from error
