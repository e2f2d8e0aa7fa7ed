"""Which wheels there are, in a folder or on an index."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from urllib.parse import quote, unquote, urlparse

import requests
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version
from pypi_simple import NoSuchProjectError, ProjectPage, PyPISimple, UnsupportedContentTypeError

from bisect_tool.errors import InputError
from bisect_tool.model import digest
from bisect_tool.provision import remote
from bisect_tool.provision.interpreter import Interpreter
from bisect_tool.recipe import Device


@dataclass(frozen=True)
class Wheel:
    """`location` is a URL or a file; for a torch that is already installed, it is the dist-info folder."""

    filename: str
    version: Version
    location: str
    sha256: str | None = None
    uploaded: datetime | None = None
    requires_python: str | None = None
    installed: bool = False

    @property
    def is_remote(self) -> bool:
        return self.location.startswith(("http://", "https://"))

    @property
    def id(self) -> str:
        if self.is_remote:
            return digest(unquote(remote.without_password(self.location)), self.sha256)
        path = (Path(self.location, "RECORD") if self.installed else Path(self.location)).resolve()
        return digest(self.filename, path, path.stat().st_size, path.stat().st_mtime_ns)

    @property
    def day(self) -> date | None:
        """The date in a nightly's version."""
        try:
            return datetime.strptime(str(self.version.dev), "%Y%m%d").date()
        except ValueError:
            return None


def _local(url: str) -> str:
    return unquote(urlparse(url).path) if url.startswith("file:") else url


def _wheel(package: str, filename: str, location: str) -> Wheel | None:
    try:
        name, version, _, _ = parse_wheel_filename(unquote(filename))
    except (InvalidWheelFilename, ValueError):
        return None
    return Wheel(unquote(filename), version, location) if name == canonicalize_name(package) else None


def _page_wheels(package: str, page: ProjectPage) -> list[Wheel]:
    return [
        replace(
            wheel, sha256=file.digests.get("sha256"), uploaded=file.upload_time, requires_python=file.requires_python
        )
        for file in page.packages
        if (wheel := _wheel(package, file.filename, _local(file.url)))
    ]


def list_wheels(source: str, package: str) -> list[Wheel]:
    """From a folder, a PEP 503 index, the package's own page on one, or a flat page of links."""
    if not source.startswith(("http://", "https://")):
        folder = Path(_local(source)).expanduser().absolute()
        if not folder.is_dir():
            raise InputError(f"--wheels {source}: there is no such folder; give a folder, an index's URL or pypi")
        page = folder / package / "index.html"
        if page.exists():
            return _page_wheels(package, ProjectPage.from_html(package, page.read_bytes(), page.as_uri()))
        return [wheel for path in sorted(folder.rglob("*.whl")) if (wheel := _wheel(package, path.name, str(path)))]
    client = remote.session()
    try:
        try:
            return _page_wheels(
                package, PyPISimple(source, session=client).get_project_page(package, remote.TIMEOUT[1])
            )
        except (NoSuchProjectError, requests.HTTPError):
            response = client.get(source, timeout=remote.TIMEOUT)
            response.raise_for_status()
            return _page_wheels(package, ProjectPage.from_response(response, package))
    except (requests.RequestException, UnsupportedContentTypeError, ValueError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"it answers {status}" if status else type(error).__name__
        raise InputError(
            f"cannot reach the wheel index {remote.without_password(source)} ({reason}); "
            "give --wheels DIR, URL or pypi, or --no-wheels"
        ) from error


def list_from_any(sources: Sequence[str], package: str) -> list[Wheel]:
    """From several sources, of which at least one must answer."""
    wheels, errors = [], []
    for source in sources:
        try:
            wheels += list_wheels(source, package)
        except InputError as error:
            errors.append(error)
    if errors and len(errors) == len(sources):
        raise errors[0]
    return wheels


def fitting(wheels: Iterable[Wheel], python: Interpreter) -> list[Wheel]:
    tags = set(python.tags)
    return [
        wheel
        for wheel in wheels
        if tags & set(map(str, parse_wheel_filename(wheel.filename)[3]))
        and python.version in SpecifierSet(wheel.requires_python or "")
    ]


def one_per_version(wheels: Sequence[Wheel], device: Device, *, prefer_untagged: bool = False) -> list[Wheel]:
    """Oldest first. One variant is used wherever it exists, so that neighbours differ only in their sources."""

    def is_for_device(wheel: Wheel) -> bool:
        return bool(re.fullmatch(device.variant, wheel.version.local or ""))

    def is_untagged(wheel: Wheel) -> bool:
        return not wheel.version.local or wheel.version.local.startswith("git")

    def name(wheel: Wheel) -> str:
        return str(wheel.version) if is_untagged(wheel) else wheel.version.public

    usable = [w for w in wheels if not device.proof or is_for_device(w) or is_untagged(w)]
    usable = [w for w in usable if not device.proof or w.version.local or device.untagged_wheels or not w.is_remote]
    coverage = Counter(local for local, _ in {(w.version.local, name(w)) for w in usable})
    usable.sort(key=lambda w: (prefer_untagged and is_untagged(w), is_for_device(w), coverage[w.version.local]))
    return sorted({name(wheel): wheel for wheel in usable}.values(), key=lambda wheel: wheel.version)


def unlisted_nightly(listed: Wheel, release: str, day: date) -> Wheel | None:
    """The index lists about 60 days, but older files may still be there under the name they had."""
    version = Version(f"{release}.dev{day:%Y%m%d}" + (f"+{listed.version.local}" if listed.version.local else ""))
    named = listed.filename.replace(str(listed.version), str(version))
    for filename in dict.fromkeys([named, re.sub(r"manylinux_\d+_\d+", "linux", named)]):
        url = f"{listed.location.rpartition('/')[0]}/{quote(filename)}"
        if remote.exists(url):
            return Wheel(filename, version, url)
    return None


def installed_wheel(python: Interpreter, package: str) -> Wheel | None:
    for info in (info for folder in python.import_path for info in Path(folder).glob(f"{package}-*.dist-info")):
        if (info / "RECORD").exists() and (info.parent / package / "version.py").exists():
            wheel = _wheel(package, f"{info.stem}-py3-none-any.whl", str(info))
            return replace(wheel, installed=True) if wheel else None
    return None
