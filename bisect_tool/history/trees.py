"""A revision's tree: its commit with the patches, pins and edits that the search asks for."""

import codecs
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bisect_tool.errors import InputError
from bisect_tool.history.changes import ABSENT, IGNORED, SUBMODULE, FileChange, PathKinds, changes_between
from bisect_tool.history.diff import with_blank_context_restored
from bisect_tool.history.git import GitError
from bisect_tool.history.pinned import entry_at, pin_file_content, submodules
from bisect_tool.history.repository import Repository
from bisect_tool.history.undo import with_lines_restored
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
    if text.count(b"\r\n") == text.count(b"\n"):  # even the headers have CRLF, so an editor converted the file
        text = text.replace(b"\r\n", b"\n")
    if not text.endswith(b"\n"):
        text += b"\n"
    text = with_blank_context_restored(text)
    try:
        rows = repository.git("apply", "--numstat", "-z", stdin=text).split("\0")
    except GitError as error:
        raise InputError(f"--patch {path} is not a patch that git can read: {error}") from error
    # Each row is `ADDED<tab>REMOVED<tab>PATH`.
    paths = tuple(row.rpartition("\t")[2] for row in rows if row)
    return Patch(path.name, text, paths)


def diff(repository: Repository, old: str, new: str, paths: Sequence[str], context: int = 3) -> bytes:
    if not paths:  # with no paths, git would diff everything
        return b""
    options = ("-r", "-p", f"-U{context}", "--binary", "--full-index", "--no-renames")
    return repository.git.raw("diff-tree", *options, old, new, "--", *paths)


def _shipped_changes(repository: Repository, kinds: PathKinds, commit: str) -> list[FileChange]:
    changes = changes_between(repository, repository.parent(commit), commit)
    return [change for change in changes if kinds(change.path) != IGNORED]


def shipped_paths(repository: Repository, kinds: PathKinds, commit: str) -> list[str]:
    """Returns the paths that a commit changes, except for `IGNORED` ones."""
    return [change.path for change in _shipped_changes(repository, kinds, commit)]


class _Index:
    """A commit's tree in a temporary git index, where it can be edited without a checkout."""

    def __init__(self, repository: Repository, commit: str, file: Path) -> None:
        self.repository = repository
        self.commit = commit
        self.env = {"GIT_INDEX_FILE": str(file)}
        repository.git("read-tree", commit, env=self.env)

    def apply(self, text: bytes, *options: str, misfit: str) -> None:
        """Applies a patch, or raises `MisfitError` with the message `misfit`."""
        try:
            self.repository.git("apply", "--cached", "--whitespace=nowarn", *options, stdin=text, env=self.env)
        except GitError as error:
            raise MisfitError(misfit) from error

    def add_patch(self, patch: Patch) -> bool:
        """Applies a user's patch. Returns False, and changes nothing, if the tree has that change already."""
        misfit = f"{patch.name} does not fit this commit"
        try:
            self.apply(patch.text, misfit=misfit)
        except MisfitError:
            self.apply(patch.text, "--reverse", "--check", misfit=misfit)
            return False
        return True

    def undo(self, change: FileChange) -> None:
        """Reverts a commit's change to one file, keeping later changes to other lines."""
        git = self.repository.git
        # A row is `MODE BLOB STAGE<tab>PATH`.
        row = git("ls-files", "--stage", "--", change.path, env=self.env)
        mode, blob = row.split()[:2] if row else (ABSENT, change.new_blob)
        was_edited = ABSENT not in (change.old_mode, change.new_mode)
        if was_edited and mode == ABSENT:
            raise MisfitError(f"it cannot be reverted, since {change.path} is gone")

        restored = change.old_blob
        if was_edited and blob != change.new_blob and SUBMODULE not in (mode, change.old_mode, change.new_mode):
            content = with_lines_restored(self.repository, change, blob)
            restored = git("hash-object", "-w", "--stdin", stdin=content)
        # Mode 0 removes the path.
        entry = os.fsencode(f"{int(change.old_mode)} {restored}\t{change.path}\0")
        git("update-index", "-z", "--add", "--replace", "--index-info", stdin=entry, env=self.env)

    def move_pin(self, path: str, sha: str) -> None:
        mode = entry_at(self.repository, self.commit, path).mode
        if mode == ABSENT:
            # A pin nested inside a submodule is not in this tree. `SubmoduleUpdate` moves it in the worktree.
            if any(path.startswith(f"{outer}/") for outer in submodules(self.repository, self.commit)):
                return
            raise MisfitError(f"this commit has no {path}")
        if mode == SUBMODULE:
            blob = sha
        else:
            blob = self.repository.git("hash-object", "-w", "--stdin", stdin=pin_file_content(sha))
        self.repository.git("update-index", "--cacheinfo", f"{mode},{blob},{path}", env=self.env)

    def write_tree(self) -> str:
        return self.repository.git("write-tree", "--missing-ok", env=self.env)


class Tree(NamedTuple):
    # A revision without edits has its commit here.
    id: str
    # The names of the patches that changed it. A patch that has landed is not among them.
    patched_with: tuple[str, ...] = ()


def tree_of(repository: Repository, kinds: PathKinds, revision: Revision, patches: Sequence[Patch] = ()) -> Tree:
    """Raises `MisfitError` if an edit or a patch conflicts with the commit."""
    if revision.id == revision.commit and not patches:
        return Tree(revision.commit)
    with tempfile.TemporaryDirectory() as folder:
        index = _Index(repository, revision.commit, Path(folder) / "index")
        for commit in revision.undone:
            for change in _shipped_changes(repository, kinds, commit):
                index.undo(change)
        if revision.diff:
            index.apply(revision.diff, "--unidiff-zero", misfit="the hunks do not apply")
        patched_with = tuple(patch.name for patch in patches if index.add_patch(patch))
        for path, sha in revision.pins:
            index.move_pin(path, sha)
        return Tree(index.write_tree(), patched_with)


def is_reverted(repository: Repository, kinds: PathKinds, commit: str, later: Revision) -> bool:
    """Returns whether `commit` is already fully reverted in `later`, judging by content and not by messages."""
    try:
        undone = tree_of(repository, kinds, Revision(later.commit, undo=commit))
    except MisfitError:
        return False
    return not changes_between(repository, later.commit, undone.id)
