"""Lists the wheels in a folder or on an index, and filters them by Python and device."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timezone
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlparse

import requests
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version
from pypi_simple import IndexPage, NoSuchProjectError, ProjectPage, PyPISimple, UnsupportedContentTypeError

from bisect_tool.errors import InputError
from bisect_tool.host import remote
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.host.remote import Client
from bisect_tool.model import digest
from bisect_tool.recipe import Device
from bisect_tool.redaction import without_password

# The errors from reading an index when the server is unreachable or is not an index.
_INDEX_ERRORS = (requests.RequestException, UnsupportedContentTypeError, ValueError)
# The commit in the local part of a version, such as gite6efc29 or rocm6.4.gite6efc29.
_COMMIT_IN_VERSION = re.compile(r"(?:^|\.)git([0-9a-f]{7,40})")


class UnreachableError(InputError):
    def __init__(self, source: str, cause: Exception) -> None:
        self.status: int | None = getattr(getattr(cause, "response", None), "status_code", None)
        # The error's own text is not used, since it may contain the index's password.
        self.reason = f"it answers {self.status}" if self.status else type(cause).__name__
        super().__init__(
            f"cannot reach the wheel index {without_password(source)} ({self.reason}); "
            "give --wheels DIR, URL or pypi, or --no-wheels; with no network at all, give --own-packages"
        )


@dataclass(frozen=True)
class Wheel:
    """A wheel. `location` is a URL or a file, or the dist-info folder of a torch that is already installed.

    `index` is the index that listed it, or the CI environment that built it. `member` is its path in a CI archive.
    """

    filename: str
    version: Version
    location: str
    sha256: str | None = None
    uploaded: datetime | None = None
    requires_python: str | None = None
    installed: bool = False
    index: str | None = None
    member: str | None = None
    is_yanked: bool = False

    @property
    def commit(self) -> str | None:
        """The abbreviated commit hash in the wheel's version, if there is one."""
        found = _COMMIT_IN_VERSION.search(self.version.local or "")
        return found[1] if found else None

    def may_be_of(self, sha: str) -> bool:
        return sha.startswith(self.commit or "")

    @property
    def variant(self) -> str:
        return _COMMIT_IN_VERSION.sub("", self.version.local or "")

    @property
    def is_remote(self) -> bool:
        return _is_http(self.location)

    @property
    def id(self) -> str:
        """The wheel's cache key. It changes when a local file is replaced."""
        if self.is_remote:
            # Journals and caches store this id, so it must not depend on the redaction rules, which can change.
            return digest(unquote(re.sub(r"//[^/@\n]*@", "//", self.location)), self.sha256)
        path = Path(self.location)
        if self.installed:
            path = path / "RECORD"
        path = path.resolve()
        status = path.stat()
        return digest(self.filename, path, status.st_size, status.st_mtime_ns)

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


def _is_http(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def _local(url: str) -> str:
    """Returns the path of a file: URL. Any other string is returned unchanged."""
    if url.startswith("file:"):
        return unquote(urlparse(url).path)
    return url


def wheel_at(package: str, filename: str, location: str) -> Wheel | None:
    """Returns None if the file is not a wheel of this package."""
    filename = unquote(filename)
    try:
        name, version, _, _ = parse_wheel_filename(filename)
    except (InvalidWheelFilename, ValueError):
        return None
    if name != canonicalize_name(package):
        return None
    return Wheel(filename, version, location)


def _file_at(package: str, filename: str, location: str) -> Wheel | None:
    """Returns a `Wheel` for a wheel or an sdist of this package, and None for any other file."""
    try:
        name, version = parse_sdist_filename(unquote(filename))
    except ValueError:
        return wheel_at(package, filename, location)
    return Wheel(filename, version, location) if name == canonicalize_name(package) else None


def _page_files(package: str, page: ProjectPage, index: str) -> list[Wheel]:
    wheels = []
    for file in page.packages:
        wheel = _file_at(package, file.filename, _local(file.url))
        if not wheel:
            continue
        uploaded = file.upload_time
        if uploaded and not uploaded.tzinfo:  # a time with no zone could not be compared with the others
            uploaded = uploaded.replace(tzinfo=timezone.utc)
        sha256 = file.digests.get("sha256")
        wheel = replace(wheel, sha256=sha256, uploaded=uploaded, requires_python=file.requires_python, index=index)
        wheels.append(replace(wheel, is_yanked=file.is_yanked))
    return wheels


def _folder_files(source: str, package: str) -> list[Wheel]:
    folder = Path(_local(source)).expanduser().absolute()
    if not folder.is_dir():
        raise InputError(f"--wheels {source}: there is no such folder; give a folder, an index's URL or pypi")
    page_file = folder / package / "index.html"
    if page_file.exists():  # the folder is laid out as an index
        page = ProjectPage.from_html(package, page_file.read_bytes(), page_file.as_uri())
        return _page_files(package, page, source)
    wheels = []
    for path in sorted([*folder.rglob("*.whl"), *folder.glob("*.tar.gz")]):
        if wheel := _file_at(package, path.name, str(path)):
            wheels.append(wheel)
    return wheels


def _project_page(source: str, package: str, client: Client) -> ProjectPage:
    index = PyPISimple(source, session=remote.session())
    try:
        return client.awaiting(source, lambda: index.get_project_page(package, remote.TIMEOUT))
    except (NoSuchProjectError, requests.HTTPError) as error:  # the URL may be the page of links itself
        # PyPI's front page lists every project there is, and takes minutes to read.
        if isinstance(error, NoSuchProjectError) and source.rstrip("/").endswith("/simple"):
            return ProjectPage.from_html(package, "")
        return ProjectPage.from_response(client.get(source), package)


def list_wheels(source: str, package: str, client: Client) -> list[Wheel]:
    """The wheels in a folder, a PEP 503 index, the package's own page on one, or a flat page of links."""
    return [file for file in list_files(source, package, client) if file.filename.endswith(".whl")]


def list_files(source: str, package: str, client: Client) -> list[Wheel]:
    """Like `list_wheels`, but includes sdists."""
    if not _is_http(source):
        return _folder_files(source, package)
    try:
        return _page_files(package, _project_page(source, package, client), source)
    except _INDEX_ERRORS as error:
        raise UnreachableError(source, error) from error


def list_if_there(source: str, package: str, client: Client) -> list[Wheel]:
    """Like `list_wheels`, but `source` may be a wheel file itself, and a missing source gives an empty list."""
    if wheel := wheel_at(package, source.rpartition("/")[2], _local(source)):
        is_there = client.exists(source) if wheel.is_remote else Path(wheel.location).is_file()
        return [wheel] if is_there else []
    if not _is_http(source) and not Path(_local(source)).is_dir():
        return []
    try:
        return list_wheels(source, package, client)
    except UnreachableError as error:
        if error.status in remote.ABSENT:
            return []
        raise


def list_from_any(sources: Sequence[str], package: str, client: Client) -> list[Wheel]:
    """The wheels of several sources, of which at least one must answer."""
    wheels = []
    errors = []
    for source in sources:
        try:
            wheels += list_wheels(source, package, client)
        except InputError as error:
            errors.append(error)
    if errors and len(errors) == len(sources):
        raise errors[0]
    return wheels


def list_folders(index: str, client: Client) -> list[str]:
    """Returns the names on an index's front page. PyTorch's index has a folder for every variant it ever had."""
    try:
        response = client.get(f"{index.rstrip('/')}/")
        return IndexPage.from_response(response).projects
    except _INDEX_ERRORS:
        return []


def fitting(wheels: Iterable[Wheel], python: Interpreter) -> list[Wheel]:
    """The wheels that this Python can install."""
    accepted = set(python.tags)
    found = []
    for wheel in wheels:
        _, _, _, tags = parse_wheel_filename(wheel.filename)
        if accepted.isdisjoint(str(tag) for tag in tags):
            continue
        if python.version in SpecifierSet(wheel.requires_python or ""):
            found.append(wheel)
    return found


def is_untagged(wheel: Wheel) -> bool:
    """Whether the wheel's version names no variant."""
    return not wheel.version.local or wheel.version.local.startswith("git")


def _is_for_device(wheel: Wheel, device: Device) -> bool:
    return re.fullmatch(device.variant, wheel.version.local or "") is not None


def _may_run_on(wheel: Wheel, device: Device) -> bool:
    if not device.proof:  # only the CPU has no `proof`, and any variant runs on it
        return True
    if not _is_for_device(wheel, device) and not is_untagged(wheel):
        return False
    if wheel.is_remote and not wheel.version.local:  # such as PyPI's, which are CUDA builds
        return device.untagged_wheels
    return True


def _version_without_variant(wheel: Wheel) -> str:
    """Returns the version without its variant. A +git<sha> suffix stays, since it identifies the commit."""
    if is_untagged(wheel):
        return str(wheel.version)
    return wheel.version.public


class _Preference(NamedTuple):
    """The sort key for wheels of the same version, with the most important field first. Higher is better."""

    is_preferred_untagged: bool
    is_chosen_variant: bool
    is_for_device: bool
    versions_of_its_variant: int


def one_per_version(
    wheels: Sequence[Wheel], device: Device, *, variant: str | None = None, prefer_untagged: bool = False
) -> list[Wheel]:
    """Returns one wheel per version, oldest first. It prefers `variant`, or by default the most common variant."""
    usable = [wheel for wheel in wheels if _may_run_on(wheel, device)]
    distinct = {(wheel.version.local, _version_without_variant(wheel)) for wheel in usable}
    coverage = Counter(local for local, _ in distinct)

    def preference(wheel: Wheel) -> _Preference:
        return _Preference(
            is_preferred_untagged=prefer_untagged and is_untagged(wheel),
            is_chosen_variant=variant is not None and wheel.version.local == variant,
            is_for_device=_is_for_device(wheel, device),
            versions_of_its_variant=coverage[wheel.version.local],
        )

    best = {}
    for wheel in sorted(usable, key=preference):  # better wheels come later and overwrite worse ones
        best[_version_without_variant(wheel)] = wheel
    return sorted(best.values(), key=lambda wheel: wheel.version)


def installed_wheel(python: Interpreter, package: str) -> Wheel | None:
    """Returns the package that this Python has installed, as a `Wheel`. Returns None if it is absent or editable."""
    for folder in python.import_path:
        for info in Path(folder).glob(f"{package}-*.dist-info"):
            # An editable install has a dist-info here, but its files are elsewhere.
            has_files = (info / "RECORD").exists() and (info.parent / package / "version.py").exists()
            if not has_files:
                continue
            wheel = wheel_at(package, f"{info.stem}-py3-none-any.whl", str(info))
            if not wheel:
                return None
            return replace(wheel, installed=True)
    return None
