"""Which wheels there are, in a folder or on an index."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timezone
from pathlib import Path
from urllib.parse import unquote, urlparse

import requests
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version
from pypi_simple import IndexPage, NoSuchProjectError, ProjectPage, PyPISimple, UnsupportedContentTypeError

from bisect_tool.errors import InputError
from bisect_tool.host import remote
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.host.remote import Client
from bisect_tool.model import digest
from bisect_tool.recipe import Device
from bisect_tool.urls import without_password


@dataclass(frozen=True)
class Wheel:
    """`location` is a URL or a file; for a torch that is already installed, it is the dist-info folder.

    `index` is the one that listed it.
    """

    filename: str
    version: Version
    location: str
    sha256: str | None = None
    uploaded: datetime | None = None
    requires_python: str | None = None
    installed: bool = False
    index: str | None = None

    @property
    def is_remote(self) -> bool:
        return self.location.startswith(("http://", "https://"))

    @property
    def id(self) -> str:
        if self.is_remote:
            return digest(unquote(without_password(self.location)), self.sha256)
        path = (Path(self.location, "RECORD") if self.installed else Path(self.location)).resolve()
        return digest(self.filename, path, path.stat().st_size, path.stat().st_mtime_ns)

    @property
    def day(self) -> date | None:
        """The date in a nightly's version."""
        try:
            return datetime.strptime(str(self.version.dev), "%Y%m%d").date()
        except ValueError:
            return None

    @property
    def published(self) -> datetime | None:
        if self.day:
            return datetime.combine(self.day, datetime.min.time(), timezone.utc)
        return self.uploaded


def _local(url: str) -> str:
    return unquote(urlparse(url).path) if url.startswith("file:") else url


def _wheel(package: str, filename: str, location: str) -> Wheel | None:
    try:
        name, version, _, _ = parse_wheel_filename(unquote(filename))
    except (InvalidWheelFilename, ValueError):
        return None
    return Wheel(unquote(filename), version, location) if name == canonicalize_name(package) else None


def _page_wheels(package: str, page: ProjectPage, index: str) -> list[Wheel]:
    wheels = []
    for file in page.packages:
        if wheel := _wheel(package, file.filename, _local(file.url)):
            # A time with no zone could not be compared with the others.
            uploaded = file.upload_time and file.upload_time.replace(tzinfo=file.upload_time.tzinfo or timezone.utc)
            wheel = replace(wheel, sha256=file.digests.get("sha256"), requires_python=file.requires_python)
            wheels.append(replace(wheel, uploaded=uploaded, index=index))
    return wheels


def _folder_wheels(source: str, package: str) -> list[Wheel]:
    folder = Path(_local(source)).expanduser().absolute()
    if not folder.is_dir():
        raise InputError(f"--wheels {source}: there is no such folder; give a folder, an index's URL or pypi")
    page = folder / package / "index.html"
    if page.exists():
        return _page_wheels(package, ProjectPage.from_html(package, page.read_bytes(), page.as_uri()), source)
    return [wheel for path in sorted(folder.rglob("*.whl")) if (wheel := _wheel(package, path.name, str(path)))]


def _project_page(source: str, package: str, client: Client) -> ProjectPage:
    index = PyPISimple(source, session=remote.session())
    try:
        return client.awaiting(source, lambda: index.get_project_page(package, remote.TIMEOUT))
    except (NoSuchProjectError, requests.HTTPError):
        return ProjectPage.from_response(client.get(source), package)


def list_wheels(source: str, package: str, client: Client) -> list[Wheel]:
    """From a folder, a PEP 503 index, the package's own page on one, or a flat page of links."""
    if not source.startswith(("http://", "https://")):
        return _folder_wheels(source, package)
    try:
        return _page_wheels(package, _project_page(source, package, client), source)
    except (requests.RequestException, UnsupportedContentTypeError, ValueError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"it answers {status}" if status else type(error).__name__
        raise InputError(
            f"cannot reach the wheel index {without_password(source)} ({reason}); "
            "give --wheels DIR, URL or pypi, or --no-wheels; with no network at all, give --own-packages"
        ) from error


def list_from_any(sources: Sequence[str], package: str, client: Client) -> list[Wheel]:
    """From several sources, of which at least one must answer."""
    wheels, errors = [], []
    for source in sources:
        try:
            wheels += list_wheels(source, package, client)
        except InputError as error:
            errors.append(error)
    if errors and len(errors) == len(sources):
        raise errors[0]
    return wheels


def list_folders(index: str, client: Client) -> list[str]:
    """The names on an index's front page. PyTorch's has a folder for every variant that it has ever had."""
    try:
        return IndexPage.from_response(client.get(f"{index.rstrip('/')}/")).projects
    except (requests.RequestException, UnsupportedContentTypeError, ValueError):
        return []


def fitting(wheels: Iterable[Wheel], python: Interpreter) -> list[Wheel]:
    tags = set(python.tags)
    return [
        wheel
        for wheel in wheels
        if tags & set(map(str, parse_wheel_filename(wheel.filename)[3]))
        and python.version in SpecifierSet(wheel.requires_python or "")
    ]


def is_untagged(wheel: Wheel) -> bool:
    """Whether its version names no variant."""
    return not wheel.version.local or wheel.version.local.startswith("git")


def one_per_version(
    wheels: Sequence[Wheel], device: Device, *, variant: str | None = None, prefer_untagged: bool = False
) -> list[Wheel]:
    """Oldest first. One variant, by default the commonest, is used wherever it exists."""

    def is_for_device(wheel: Wheel) -> bool:
        return bool(re.fullmatch(device.variant, wheel.version.local or ""))

    def name(wheel: Wheel) -> str:
        return str(wheel.version) if is_untagged(wheel) else wheel.version.public

    def preference(wheel: Wheel) -> tuple[bool, bool, bool, int]:
        local = wheel.version.local
        chosen = variant is not None and local == variant
        return prefer_untagged and is_untagged(wheel), chosen, is_for_device(wheel), coverage[local]

    usable = [w for w in wheels if not device.proof or is_for_device(w) or is_untagged(w)]
    usable = [w for w in usable if not device.proof or w.version.local or device.untagged_wheels or not w.is_remote]
    coverage = Counter(local for local, _ in {(w.version.local, name(w)) for w in usable})
    usable.sort(key=preference)
    return sorted({name(wheel): wheel for wheel in usable}.values(), key=lambda wheel: wheel.version)


def installed_wheel(python: Interpreter, package: str) -> Wheel | None:
    for info in (info for folder in python.import_path for info in Path(folder).glob(f"{package}-*.dist-info")):
        if (info / "RECORD").exists() and (info.parent / package / "version.py").exists():
            wheel = _wheel(package, f"{info.stem}-py3-none-any.whl", str(info))
            return replace(wheel, installed=True) if wheel else None
    return None
