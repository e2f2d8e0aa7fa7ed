"""Digests of the contents of files and folders."""

import hashlib
import json
import os
import stat

from bisect_tool.kernels.command import UnshareableError

ABSENT = "absent"
# In bytes. Digests of larger files are cached, since hashing libtorch_cpu.so takes longer than compiling a kernel.
LARGE = 1024 * 1024
# Torch has about 10,000 headers. Listing far more files than that would take longer than the compile.
MOST_NAMES = 100_000


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def starts_with(path: str, magic: bytes) -> bool:
    with open(path, "rb") as file:
        return file.read(len(magic)) == magic


def write_whole(path: str, content: bytes) -> None:
    """Writes a file atomically, so that a reader never sees part of it."""
    partial = f"{path}.{os.urandom(8).hex()}.partial"
    with open(partial, "wb") as file:
        file.write(content)
    os.replace(partial, path)


def _hash_file(path: str) -> str:
    hashed = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(LARGE):
            hashed.update(block)
    return hashed.hexdigest()


def file_digest(path: str, memory: str) -> str:
    """Returns the digest of a file's content, or `ABSENT`. The folder `memory` caches the digests of large files."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    if stat.S_ISDIR(status.st_mode):
        return ABSENT  # compilers skip a folder that has the name of the file they want
    if not stat.S_ISREG(status.st_mode):
        raise UnshareableError(f"{path} is no plain file")
    if status.st_size < LARGE:
        return _hash_file(path)

    # Ignore the ctime of a hard-linked file: every new link changes it, and every check links torch's libraries.
    changed = status.st_ctime_ns if status.st_nlink == 1 else None
    note = f"{memory}/{digest_of([status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, changed])}"
    if not os.path.exists(note) or not os.path.getsize(note):
        write_whole(note, _hash_file(path).encode())
    return read(note).decode()


def names_in(folder: str) -> list[str]:
    if not os.path.isdir(folder):
        return []
    return sorted(os.listdir(folder))


class Listings:
    """Digests of the file names under folders, recursively. Search paths overlap, so each folder is read only once."""

    def __init__(self) -> None:
        self._digests: dict[str, str] = {}
        self._count = 0
        # The precompiled headers found. The compiler uses them in place of headers without reporting them.
        self.precompiled: list[str] = []

    def digest(self, folder: str) -> str:
        if not os.path.isdir(folder):
            return ABSENT
        return self._of(os.path.realpath(folder))

    def _of(self, folder: str) -> str:
        if folder not in self._digests:
            self._digests[folder] = "a link to a folder above"
            with os.scandir(folder) as entries:
                names = [self._name(entry) for entry in sorted(entries, key=lambda entry: entry.name)]
            self._count += len(names)
            if self._count > MOST_NAMES:
                raise UnshareableError(f"{folder} holds too many files")
            self._digests[folder] = digest_of(names)
        return self._digests[folder]

    def _name(self, entry: "os.DirEntry[str]") -> str:
        if entry.name.endswith(".gch"):
            self.precompiled.append(entry.path)
        if not entry.is_dir():
            return entry.name
        if entry.is_symlink():
            return f"{entry.name}/{self.digest(entry.path)}"
        return f"{entry.name}/{self._of(entry.path)}"
