"""What a wheel says of itself, read without fetching the rest of it where the server allows."""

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

from bisect_tool.binaries.wheel_index import Wheel
from bisect_tool.cache import COSTLY, Cache
from bisect_tool.host import remote
from bisect_tool.host.remote import Client
from bisect_tool.host.trouble import BadWheelError

# What zipfile raises, depending on which bytes are wrong.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)


@dataclass(frozen=True)
class WheelFacts:
    git_version: str | None
    requires: list[str]


def _facts(version_py: str, metadata: str) -> WheelFacts:
    found = re.search(r"""^git_version\b[^=]*=\s*['"]([0-9a-f]{7,40})['"]""", version_py, re.MULTILINE)
    requires = HeaderParser().parsestr(metadata).get_all("Requires-Dist") or []
    return WheelFacts(found[1] if found else None, [row for row in requires if not re.search(r"\bextra\s*==", row)])


def facts_of_installed(site: Path, package: str) -> WheelFacts:
    version_py = site / package / "version.py"
    metadata = next(site.glob(f"{package}-*.dist-info/METADATA"))
    return _facts(version_py.read_text("utf-8") if version_py.exists() else "", metadata.read_text("utf-8"))


def _facts_of_archive(archive: Any, package: str) -> WheelFacts:
    names = archive.namelist()
    metadata = next((name for name in names if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)), "")
    texts = [archive.read(name).decode() if name in names else "" for name in (f"{package}/version.py", metadata)]
    return _facts(*texts)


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
        except (RemoteZipError, requests.RequestException, TransportError, *DAMAGE):  # it may serve no ranges
            network.download(wheel.location, folder / wheel.filename, wheel.sha256)
            facts = _read_file(folder / wheel.filename, package, shown=wheel.filename)
        return {"label": f"facts of {wheel.filename}", "rank": COSTLY, **vars(facts)}

    with cache.using("facts", wheel.id, make) as entry:
        return WheelFacts(entry.facts["git_version"], entry.facts["requires"])


def _read_file(path: Path, package: str, shown: str) -> WheelFacts:
    try:
        with zipfile.ZipFile(path) as archive:
            return _facts_of_archive(archive, package)
    except (OSError, *DAMAGE) as error:
        raise BadWheelError(f"{shown} is not a readable wheel") from error
