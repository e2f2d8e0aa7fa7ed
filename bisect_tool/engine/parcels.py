"""A parcel is a set of the driver's files that a node keeps in its cache.

Parcels travel through Ray, once for each node, and never through the --share store.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bisect_tool.cache import REPLACEABLE, Cache
from bisect_tool.environments.builds import archive
from bisect_tool.history.mirror import mirror, state_of
from bisect_tool.model import digest

CACHE_KIND = "parcels"
# Each chunk is one object in Ray's object store, which can spill them to disk one by one.
CHUNK_BYTES = 16 * 1024 * 1024


class UndeliveredError(Exception):
    """Raised on a node to ask the driver for a parcel. The argument is the parcel's name."""


@dataclass(frozen=True)
class Parcel:
    # A digest that changes when the contents do.
    name: str
    # Given a scratch folder, returns the files, keyed by their names in the parcel.
    files: Callable[[Path], Mapping[str, Path]]

    @classmethod
    def of_files(cls, files: Mapping[str, Path]) -> "Parcel":
        stamps = [(name, path, path.stat().st_size, path.stat().st_mtime_ns) for name, path in sorted(files.items())]
        return cls(digest(stamps), lambda _: files)

    @classmethod
    def of_repository(cls, checkout: Path, needed: str | None) -> "Parcel":
        """`needed` is a commit that an earlier copy may lack even though no ref has moved, so it enters the name."""
        return cls(digest(checkout, state_of(checkout), needed), partial(_files_of_a_mirror, checkout))

    def chunks(self, cache: Cache) -> Iterator[bytes]:
        with cache.scratch() as scratch:
            archive.pack(self.files(scratch), scratch / "parcel.zip")
            with (scratch / "parcel.zip").open("rb") as file:
                while chunk := file.read(CHUNK_BYTES):
                    yield chunk


def _files_of_a_mirror(checkout: Path, scratch: Path) -> dict[str, Path]:
    folder = scratch / "git"
    mirror(checkout, folder)
    return {str(path.relative_to(folder)): path for path in folder.rglob("*")}


@contextmanager
def received(cache: Cache, name: str, chunks: Iterable[bytes] | None) -> Iterator[Path]:
    """Yields the parcel's folder on this node. Raises `UndeliveredError` if it is not cached and `chunks` is None."""

    def make(folder: Path) -> dict[str, Any]:
        if chunks is None:
            raise UndeliveredError(name)
        (folder / "files").mkdir()
        with cache.scratch() as scratch:
            with (scratch / "parcel.zip").open("wb") as file:
                file.writelines(chunks)
            archive.unpack(scratch / "parcel.zip", folder / "files")
        return {"label": "files from a cluster's driver", "rank": REPLACEABLE}

    with cache.using(CACHE_KIND, name, make) as entry:
        yield entry.path / "files"
