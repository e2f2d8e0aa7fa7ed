"""Which files differ between trees, and what kind each is."""

import fnmatch
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from bisect_tool.history.repository import Repository
from bisect_tool.recipe import Paths

# git's modes for a path that a tree lacks, and for a submodule.
ABSENT = "000000"
SUBMODULE = "160000"

# The kinds of path.
PIN = "pin"
NATIVE = "native"
WATCHED = "watched"  # affects the check but not the binaries, as a test or the runner does
IGNORED = "ignored"
OVERLAY = "overlay"

# The files that a C, C++, CUDA or HIP compiler is given, and all that it reads.
C_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip", ".mm", ".S")
COMPILER_INPUTS = (*C_SOURCES, ".h", ".hh", ".hpp", ".inl", ".cuh")

# git's whole output is held in memory, so a long history is split across several calls.
_COMMITS_PER_CALL = 5000
# Do not change this size: native keys are part of the names of cached builds.
_KEY_BYTES = 16


class FileChange(NamedTuple):
    path: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str


class TreeFile(NamedTuple):
    path: str
    mode: str
    blob: str


def any_of(globs: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(glob) for glob in globs))


class PathKinds:
    """Classifies paths. Calling it with a path returns `PIN`, `NATIVE`, `WATCHED`, `IGNORED` or `OVERLAY`."""

    def __init__(
        self,
        paths: Paths,
        more_native: Sequence[str] = (),
        watched: Sequence[str] = (),
        never_compiled: Sequence[str] = (),
    ) -> None:
        # The first rule that matches wins.
        rules = [
            (PIN, paths.pins),
            (IGNORED, [*paths.never_built, *never_compiled]),
            (NATIVE, [*paths.native, *more_native]),
            (WATCHED, [f"{folder}/*" for folder in watched]),
            (IGNORED, paths.ignored),
            (OVERLAY, paths.overlay),
        ]
        self._patterns = [(kind, any_of(globs)) for kind, globs in rules if globs]
        self._known: dict[str, str] = {}

    def __call__(self, path: str) -> str:
        if path not in self._known:
            self._known[path] = self._classify(path)
        return self._known[path]

    def _classify(self, path: str) -> str:
        for kind, pattern in self._patterns:
            if pattern.match(path):
                return kind
        # Assume that a path which matches no rule affects the build.
        return NATIVE

    def is_native(self, path: str) -> bool:
        return self(path) in (PIN, NATIVE)

    def moves_pin(self, change: FileChange) -> bool:
        return self(change.path) == PIN or SUBMODULE in (change.old_mode, change.new_mode)


def _parse(output: bytes) -> Iterator[FileChange | None]:
    """The changes that `git diff-tree -z` lists. None marks the start of each commit."""
    fields = iter(output.split(b"\0")[:-1])
    for field in fields:
        if field.startswith(b":"):
            # `:100644 100644 OLD NEW M`, with the path in the next field
            old_mode, new_mode, old_blob, new_blob, _ = field[1:].decode().split()
            path = os.fsdecode(next(fields))
            yield FileChange(path, old_mode, new_mode, old_blob, new_blob)
        else:
            yield None


def changes_between(repository: Repository, old: str, new: str) -> list[FileChange]:
    output = repository.git.raw("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new)
    return [change for change in _parse(output) if change]


def pairs_for_stdin(pairs: Iterable[tuple[str, str]]) -> bytes:
    """Formats (old, new) commit pairs for `git diff-tree --stdin`, which expects the new commit first."""
    return "".join(f"{new} {old}\n" for old, new in pairs).encode()


def changes_along(repository: Repository, commits: Sequence[str], word: str = "") -> Iterator[list[FileChange]]:
    """Yields the changed files between each commit and the next. With a `word`, only those in whose diff it stands."""
    options = ["--stdin", "--always", "-r", "-z", "--no-renames"]
    if word:
        options.append(f"-G(^|[^[:alnum:]_]){word}([^[:alnum:]_]|$)")
    for start in range(0, len(commits) - 1, _COMMITS_PER_CALL):
        chunk = commits[start : start + _COMMITS_PER_CALL + 1]
        feed = pairs_for_stdin(pairwise(chunk))
        output = repository.git.raw("diff-tree", *options, stdin=feed)
        steps: list[list[FileChange]] = []
        for change in _parse(output):
            if change is None:
                steps.append([])
            else:
                steps[-1].append(change)
        yield from steps


def file_hash(path: str, mode: str, blob: str) -> int:
    """Returns one file's hash. A native key is the XOR of these, so it can be updated from a commit's diff alone."""
    if mode == ABSENT:
        return 0
    digest = hashlib.blake2b(os.fsencode(f"{mode} {blob} {path}"), digest_size=_KEY_BYTES).digest()
    return int.from_bytes(digest, "big")


def key_change(change: FileChange) -> int:
    """Returns the value to XOR into a native key to apply this change."""
    before = file_hash(change.path, change.old_mode, change.old_blob)
    after = file_hash(change.path, change.new_mode, change.new_blob)
    return before ^ after


def format_key(key: int) -> str:
    return key.to_bytes(_KEY_BYTES, "big").hex()


def tree_files(repository: Repository, tree: str) -> Iterator[TreeFile]:
    for row in repository.git.raw("ls-tree", "-r", "-z", tree).split(b"\0")[:-1]:
        facts, _, path = os.fsdecode(row).partition("\t")
        mode, _, blob = facts.split()
        yield TreeFile(path, mode, blob)


def native_key(repository: Repository, kinds: PathKinds, tree: str) -> str:
    """Returns a hash of the tree's native sources. Trees with the same key can share a build."""
    key = 0
    for file in tree_files(repository, tree):
        if kinds.is_native(file.path):
            key ^= file_hash(file.path, file.mode, file.blob)
    return format_key(key)
