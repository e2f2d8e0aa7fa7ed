"""Pins: files that hold another repository's commit, and submodules."""

import hashlib
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bisect_tool.history.changes import ABSENT, SUBMODULE, PathKinds, file_hash, format_key, native_key
from bisect_tool.history.repository import Repository, is_url
from bisect_tool.model import Revision

# `https://github.com`, or `git@github.com:`
_HOST = re.compile(r"\w+://[^/]*|[^/]+:")


def pin_file_content(sha: str) -> bytes:
    return f"{sha}\n".encode()


def blob_id(content: bytes) -> str:
    """What `git hash-object` would give."""
    header = f"blob {len(content)}\0".encode()
    return hashlib.sha1(header + content).hexdigest()


@dataclass(frozen=True)
class PinEntry:
    """A pin's entry in one commit's tree. A pin nested inside a submodule is not in that tree, so it is `ABSENT`."""

    path: str
    mode: str = ABSENT
    blob: str = ""
    value: str = ""

    def key_change(self, sha: str) -> int:
        """Returns the value to XOR into the commit's native key when the pin is moved to `sha`."""
        if sha == self.value:
            return 0
        before = file_hash(self.path, self.mode, self.blob)
        if self.mode in (SUBMODULE, ABSENT):
            after = file_hash(self.path, SUBMODULE, sha)
        else:
            after = file_hash(self.path, self.mode, blob_id(pin_file_content(sha)))
        return before ^ after


def entry_at(repository: Repository, commit: str, path: str) -> PinEntry:
    row = repository.git.maybe("ls-tree", commit, "--", path)
    if not row:
        return PinEntry(path)
    mode, _, blob = row.partition("\t")[0].split()
    if mode == SUBMODULE:
        return PinEntry(path, mode, blob, value=blob)
    return PinEntry(path, mode, blob, value=repository.read(commit, path) or "")


def revision_key(repository: Repository, kinds: PathKinds, revision: Revision) -> str:
    """Returns the native key of the revision's commit with `revision.pins` applied."""
    key = int(native_key(repository, kinds, revision.commit), 16)
    for path, sha in revision.pins:
        key ^= entry_at(repository, revision.commit, path).key_change(sha)
    return format_key(key)


class Submodule(NamedTuple):
    # Its section in git's configuration: `submodule.NAME`.
    section: str
    path: str
    url: str


def parse_submodules(listing: str) -> list[Submodule]:
    """Read what `git config --null --list` prints for a .gitmodules file."""
    settings = {}
    for row in listing.split("\0"):
        key, _, value = row.partition("\n")
        settings[key] = value

    found = []
    for key, path in settings.items():
        if key.endswith(".path"):
            section = key.removesuffix(".path")
            found.append(Submodule(section, path, settings.get(f"{section}.url", "")))
    return found


def submodules(repository: Repository, commit: str) -> dict[str, str]:
    """Each submodule's path, and its URL made absolute."""
    listing = repository.git.maybe("config", "--null", "--blob", f"{commit}:.gitmodules", "--list") or ""
    return {submodule.path: _absolute(submodule.url, repository.origin) for submodule in parse_submodules(listing)}


def _absolute(url: str, origin: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    # The host is kept out of `normpath`, which would collapse the `//` in a URL.
    host = ""
    if is_url(origin) and (found := _HOST.match(origin)):
        host = found[0]
    return host + posixpath.normpath(f"{origin.removeprefix(host)}/{url}")


def names_of(path: str, url: str) -> list[str]:
    """Returns the names that a user may give for a submodule: its folder name, its repository name and its path."""
    return [Path(path).name, Path(url).name.removesuffix(".git"), path]
