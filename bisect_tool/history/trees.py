"""A revision's tree: its commit with the patches, pins and edits that the search asks for."""

import codecs
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bisect_tool.errors import InputError
from bisect_tool.history.changes import ABSENT, IGNORED, SUBMODULE, PathKinds, changes_between
from bisect_tool.history.git import GitError
from bisect_tool.history.pinned import entry_at, submodules
from bisect_tool.history.repository import Repository
from bisect_tool.model import Revision


class MisfitError(Exception):
    """An edit does not apply to this commit."""


@dataclass(frozen=True)
class Patch:
    name: str
    text: bytes
    paths: tuple[str, ...]


def read_patch(repository: Repository, path: Path) -> Patch:
    try:
        text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise InputError(f"cannot read --patch {path}: {error.strerror}") from error
    if text.count(b"\r\n") == text.count(b"\n"):  # even the headers: an editor did that, not the sources
        text = text.replace(b"\r\n", b"\n")
    text += b"" if text.endswith(b"\n") else b"\n"
    try:
        rows = repository.git("apply", "--numstat", "-z", stdin=text).split("\0")
    except GitError as error:
        raise InputError(f"--patch {path} is not a patch that git can read: {error}") from error
    return Patch(path.name, text, tuple(row.rpartition("\t")[2] for row in rows if row))


def diff(repository: Repository, old: str, new: str, paths: Sequence[str], context: int = 3) -> bytes:
    options = ("-r", "-p", f"-U{context}", "--binary", "--full-index", "--no-renames")
    return repository.git.raw("diff-tree", *options, old, new, "--", *paths) if paths else b""


def shipped_paths(repository: Repository, kinds: PathKinds, commit: str) -> list[str]:
    """The paths that a commit changes and that can make a difference."""
    changes = changes_between(repository, repository.parent(commit), commit)
    return [change.path for change in changes if kinds(change.path) != IGNORED]


def tree_of(repository: Repository, kinds: PathKinds, revision: Revision, patches: Sequence[Patch] = ()) -> str:
    if revision.id == revision.commit and not patches:
        return revision.commit
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": os.path.join(folder, "index")}

        def apply(text: bytes, trouble: str, *options: str) -> None:
            try:
                repository.git("apply", "--cached", "--whitespace=nowarn", *options, stdin=text, env=env)
            except GitError as error:
                raise MisfitError(trouble) from error

        repository.git("read-tree", revision.commit, env=env)
        if revision.undo:
            paths = shipped_paths(repository, kinds, revision.undo)
            apply(diff(repository, revision.undo, f"{revision.undo}^", paths), "it does not undo cleanly", "--3way")
        if revision.diff:
            apply(revision.diff, "the hunks do not apply", "--unidiff-zero")
        for patch in patches:
            apply(patch.text, f"{patch.name} does not fit this commit")
        for path, sha in revision.pins:
            mode = entry_at(repository, revision.commit, path).mode
            if mode != ABSENT:  # one inside a submodule is moved in the worktree
                blob = (
                    sha
                    if mode == SUBMODULE
                    else repository.git("hash-object", "-w", "--stdin", stdin=f"{sha}\n".encode())
                )
                repository.git("update-index", "--cacheinfo", f"{mode},{blob},{path}", env=env)
            elif not any(path.startswith(f"{outer}/") for outer in submodules(repository, revision.commit)):
                raise MisfitError(f"this commit has no {path}")
        return repository.git("write-tree", "--missing-ok", env=env)
