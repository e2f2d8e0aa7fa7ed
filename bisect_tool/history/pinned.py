"""Pins: files that hold another repository's commit, and submodules."""

import hashlib
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from bisect_tool.history.changes import ABSENT, SUBMODULE, PathKinds, file_hash, native_key
from bisect_tool.history.repository import Repository, is_url
from bisect_tool.model import Revision


@dataclass(frozen=True)
class Entry:
    """A pin as one commit has it. One inside a submodule is in no tree of ours, and so is absent."""

    path: str
    mode: str = ABSENT
    blob: str = ""
    value: str = ""

    def key_change(self, sha: str) -> int:
        """What moving it to `sha` does to the commit's native key."""
        if sha == self.value:
            return 0
        content = f"{sha}\n".encode()
        blob = (
            sha
            if self.mode in (SUBMODULE, ABSENT)
            else hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
        )
        moved = file_hash(self.path, SUBMODULE if self.mode == ABSENT else self.mode, blob)
        return file_hash(self.path, self.mode, self.blob) ^ moved


def entry_at(repository: Repository, commit: str, path: str) -> Entry:
    row = repository.git.maybe("ls-tree", commit, "--", path)
    if not row:
        return Entry(path)
    mode, _, blob = row.partition("\t")[0].split()
    return Entry(path, mode, blob, blob if mode == SUBMODULE else repository.read(commit, path) or "")


def revision_key(repository: Repository, kinds: PathKinds, revision: Revision) -> str:
    key = int(native_key(repository, kinds, revision.commit), 16)
    for path, sha in revision.pins:
        key ^= entry_at(repository, revision.commit, path).key_change(sha)
    return f"{key:032x}"


def submodules(repository: Repository, commit: str) -> dict[str, str]:
    """Each submodule's path, and its URL made absolute."""
    rows = repository.git.maybe("config", "--null", "--blob", f"{commit}:.gitmodules", "--list") or ""
    settings = dict(row.partition("\n")[::2] for row in rows.split("\0"))
    names = [key.removesuffix(".path") for key in settings if key.endswith(".path")]
    return {settings[f"{name}.path"]: _absolute(settings.get(f"{name}.url", ""), repository.origin) for name in names}


def _absolute(url: str, origin: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    host = re.match(r"\w+://[^/]*|[^/]+:", origin) if is_url(origin) else None
    return (host[0] if host else "") + posixpath.normpath(f"{origin[host.end() if host else 0 :]}/{url}")


def names_of(path: str, url: str) -> list[str]:
    """What a user may call a submodule: its folder, its repository or its path."""
    return [Path(path).name, Path(url).name.removesuffix(".git"), path]
