"""The --share store: named files in a folder or on S3, each with a checksum.

A file is written under its hash first, and then a small JSON entry maps its name to that hash. So an entry never points
to a half-written file, and two machines that write the same name at once cannot mix their bytes.
"""

import hashlib
import json
import os
import posixpath
import re
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from bisect_tool.environments.builds.archive import DamagedError
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.host import remote
from bisect_tool.redaction import redacted

# The store's top folder. Rename it if the layout changes so that older releases cannot read it.
LAYOUT = "bisect-acc-1"
S3 = "s3://"
# Each chunk is one request to S3. A cancelled download stops after the current chunk.
CHUNK_BYTES = 16 * 1024 * 1024

_ENTRY = ".json"
_SHA256 = re.compile("[0-9a-f]{64}")
# Short timeouts and one retry, since a run can continue without the store.
_S3_CLIENT = {"connect_timeout": 5, "read_timeout": 30, "retries": {"total_max_attempts": 2}}


Answer = TypeVar("Answer")


class StoreError(CannotRunError):
    """The store is unreachable, or refused a request."""


def store_location(given: str, cwd: Path) -> str:
    """Returns --share as an S3 URL or an absolute path. Errors do not quote the URL, since it may hold a secret."""
    if not given.strip():
        raise InputError("--share is empty")
    if given.startswith("file://"):
        given = unquote(given.removeprefix("file://"))
    if "://" not in given:
        return os.path.abspath(cwd / os.path.expanduser(given))
    if not re.fullmatch(r"s3://[\w.-]+(/[^@?#]*)?", given):
        raise InputError(
            "--share takes a folder or s3://BUCKET/PREFIX; S3's credentials and endpoint go in AWS's own variables"
        )
    return given.rstrip("/")


class Store:
    """Stores files by name. A name is a path, such as `torch/SCOPE/ID`."""

    def __init__(self, location: str) -> None:
        self.location = location
        self._root = f"{location.removeprefix(S3)}/{LAYOUT}"

    @cached_property
    def _files(self) -> Any:
        import fsspec  # s3fs takes a while to import, and most runs have no store

        if not self.location.startswith(S3):
            return fsspec.filesystem("file", auto_mkdir=True)
        try:
            return fsspec.filesystem("s3", skip_instance_cache=True, use_listings_cache=False, config_kwargs=_S3_CLIENT)
        except ImportError as error:
            raise InputError(
                '--share on S3 needs s3fs; install the tool with its extra: pip install ".[s3]"'
            ) from error

    def require(self) -> None:
        """Raises `InputError` if the store is unreadable. It writes nothing: the first upload creates a new folder."""
        try:
            self._ask(_require_bucket if self.location.startswith(S3) else _require_folder, self.location)
        except StoreError as error:
            raise InputError(f"cannot use --share {self.location}: {error}") from error

    def names_in(self, folder: str) -> set[str]:
        """Returns the base names of the entries in `folder`."""
        paths = self._ask(_listing, self._path(folder))
        return {unquote(posixpath.basename(path).removesuffix(_ENTRY)) for path in paths if path.endswith(_ENTRY)}

    def get(self, name: str, destination: Path) -> bool:
        """Downloads a file. Returns False if it has no entry, and raises `DamagedError` if it fails verification."""
        entry = self._ask(_content, self._path(name) + _ENTRY)
        if entry is None:
            return False
        expected = _hash_in(entry, name)
        abandoned = threading.Event()
        try:
            found = self._ask(_download, self._file(name, expected), destination, abandoned)
        finally:
            abandoned.set()
        if found is None:
            raise DamagedError("its file is gone")
        if found != expected:
            raise DamagedError("its SHA-256 hash is not the one that was recorded")
        return True

    def put(self, name: str, file: Path) -> None:
        """Uploads a file, replacing any entry with the same name."""
        sha256 = _hash_of(file)
        self._ask(lambda files: files.put_file(str(file), self._file(name, sha256)))
        entry = json.dumps({"name": name, "sha256": sha256}).encode()
        self._ask(lambda files: files.pipe_file(self._path(name) + _ENTRY, entry))

    def _path(self, name: str) -> str:
        return f"{self._root}/{quote(name, safe='/@+')}"

    def _file(self, name: str, sha256: str) -> str:
        return f"{posixpath.dirname(self._path(name))}/{sha256}.zip"

    def _ask(self, request: Callable[..., Answer], *arguments: object) -> Answer:
        """Returns `request(filesystem, *arguments)`. The wait can be cancelled, and any error becomes `StoreError`."""
        files = self._files

        def answer() -> Answer:
            try:
                return request(files, *arguments)
            except Exception as error:  # botocore, aiohttp and s3fs errors share no narrower base class
                # Redacted, since a server's error may quote the request, including its credentials.
                raise StoreError(" ".join(redacted(str(error) or type(error).__name__).split())) from None

        return remote.Client().awaiting(self.location, answer)


def _require_bucket(files: Any, location: str) -> None:
    bucket, _, prefix = location.removeprefix(S3).partition("/")
    # `ls` cannot tell an empty prefix from a missing bucket.
    files.call_s3("list_objects_v2", Bucket=bucket, Prefix=posixpath.join(prefix, ""), MaxKeys=1)


def _require_folder(files: Any, location: str) -> None:
    folder = Path(location)
    if folder.exists():
        os.listdir(folder)
    elif not folder.parent.is_dir():  # a typo, or a disk that is not mounted
        raise FileNotFoundError(f"there is no folder {folder.parent}")


def _listing(files: Any, path: str) -> list[str]:
    try:
        return list(files.ls(path, detail=False))
    except FileNotFoundError:
        return []


def _content(files: Any, path: str) -> bytes | None:
    try:
        return bytes(files.cat_file(path))
    except FileNotFoundError:
        return None


def _download(files: Any, path: str, destination: Path, abandoned: threading.Event) -> str | None:
    """Downloads a file and returns its SHA-256 hash, or None if there is no such file."""
    if not files.exists(path):
        return None
    checksum = hashlib.sha256()
    with files.open(path, "rb", cache_type="none") as stream, destination.open("wb") as file:
        while not abandoned.is_set() and (chunk := stream.read(CHUNK_BYTES)):
            checksum.update(chunk)
            file.write(chunk)
    return checksum.hexdigest()


def _hash_in(entry: bytes, name: str) -> str:
    """Returns the hash in an entry. The entry's name is checked, to reject an entry copied from another name."""
    try:
        fields = json.loads(entry)
        if fields["name"] == name and _SHA256.fullmatch(fields["sha256"]):
            return str(fields["sha256"])
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedError("its entry cannot be read") from error
    raise DamagedError("its entry is another's")


def _hash_of(path: Path) -> str:
    checksum = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            checksum.update(chunk)
    return checksum.hexdigest()
