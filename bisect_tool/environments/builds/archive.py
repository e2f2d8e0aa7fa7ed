"""Zip archives for sending files to another machine. Links are not allowed, so none can point outside the folder."""

import stat
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from bisect_tool import cancellation
from bisect_tool.errors import CannotRunError

# Higher levels take several times as long on torch's libraries, and save little space.
COMPRESSION_LEVEL = 1
# A zip archive keeps a file's mode in the upper half of its attributes.
_MODE_SHIFT = 16


class DamagedError(CannotRunError):
    """An archive is corrupt, or differs from the one that was stored."""


def pack(files: Mapping[str, Path], archive: Path) -> None:
    """Zips `files`, which maps archive names to paths. A folder is added without its contents."""
    with zipfile.ZipFile(
        archive, "w", zipfile.ZIP_DEFLATED, compresslevel=COMPRESSION_LEVEL, strict_timestamps=False
    ) as packed:
        for name, path in files.items():
            cancellation.raise_if_cancelled()
            packed.write(path, name)


def unpack(archive: Path, empty_folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as packed:
            for member in packed.infolist():
                cancellation.raise_if_cancelled()
                _extract(packed, member, empty_folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        raise DamagedError(f"it cannot be unpacked: {error}") from error


def _extract(packed: zipfile.ZipFile, member: zipfile.ZipInfo, folder: Path) -> None:
    name = PurePosixPath(member.filename)
    mode = member.external_attr >> _MODE_SHIFT
    # zipfile would extract such a member safely, but `pack` never writes one, so the archive is not trusted.
    if name.is_absolute() or ".." in name.parts or stat.S_ISLNK(mode):
        raise DamagedError(f"it holds {member.filename!r}, which is no plain file of its own")
    path = Path(packed.extract(member, folder))
    if mode & stat.S_IXUSR:
        path.chmod(0o755)
