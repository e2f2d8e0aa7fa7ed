"""Which files differ between trees, and what kind each is."""

import fnmatch
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import pairwise
from operator import xor
from typing import NamedTuple

from bisect_tool.history.repository import Repository
from bisect_tool.recipe import Paths

ABSENT, SUBMODULE = "000000", "160000"
PIN, NATIVE, RUNNER, IGNORED, OVERLAY = "pin", "native", "runner", "ignored", "overlay"


class Change(NamedTuple):
    path: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str


class PathKinds:
    def __init__(self, paths: Paths, more_native: Sequence[str] = (), runner: str | None = None) -> None:
        rules = [
            (PIN, paths.pins),
            (NATIVE, [*paths.native, *more_native]),
            (RUNNER, [f"{runner}/*"] if runner else []),
            (IGNORED, paths.ignored),
            (OVERLAY, paths.overlay),
        ]
        self._rules = [(kind, re.compile("|".join(map(fnmatch.translate, globs)))) for kind, globs in rules if globs]
        self._known: dict[str, str] = {}

    def __call__(self, path: str) -> str:
        if path not in self._known:
            self._known[path] = next((kind for kind, pattern in self._rules if pattern.match(path)), NATIVE)
        return self._known[path]

    def is_native(self, path: str) -> bool:
        return self(path) in (PIN, NATIVE)

    def moves_pin(self, change: Change) -> bool:
        return self(change.path) == PIN or SUBMODULE in (change.old_mode, change.new_mode)


def _parse(output: bytes) -> Iterator[Change | None]:
    """None marks the start of each commit."""
    fields = iter(output.split(b"\0")[:-1])
    for field in fields:
        if field.startswith(b":"):
            old_mode, new_mode, old_blob, new_blob, _ = field[1:].decode().split()
            yield Change(os.fsdecode(next(fields)), old_mode, new_mode, old_blob, new_blob)
        else:
            yield None


def changes_between(repository: Repository, old: str, new: str) -> list[Change]:
    output = repository.git.raw("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new)
    return [change for change in _parse(output) if change]


def changes_along(repository: Repository, commits: Sequence[str], batch: int = 5000) -> Iterator[list[Change]]:
    """What changes from each commit to the next."""
    for start in range(0, len(commits) - 1, batch):
        chunk = commits[start : start + batch + 1]
        feed = "".join(f"{new} {old}\n" for old, new in pairwise(chunk)).encode()
        output = repository.git.raw("diff-tree", "--stdin", "--always", "-r", "-z", "--no-renames", stdin=feed)
        steps: list[list[Change]] = []
        for change in _parse(output):
            steps[-1].append(change) if change else steps.append([])
        yield from steps


def file_hash(path: str, mode: str, blob: str) -> int:
    """A native key is the XOR of these, so that each commit's follows from its parent's."""
    if mode == ABSENT:
        return 0
    return int.from_bytes(hashlib.blake2b(os.fsencode(f"{mode} {blob} {path}"), digest_size=16).digest(), "big")


def key_change(change: Change) -> int:
    before = file_hash(change.path, change.old_mode, change.old_blob)
    return before ^ file_hash(change.path, change.new_mode, change.new_blob)


def tree_files(repository: Repository, tree: str) -> Iterator[tuple[str, str, str]]:
    """Each file's path, mode and blob."""
    for row in repository.git.raw("ls-tree", "-r", "-z", tree).split(b"\0")[:-1]:
        facts, _, path = os.fsdecode(row).partition("\t")
        mode, _, blob = facts.split()
        yield path, mode, blob


def native_key(repository: Repository, kinds: PathKinds, tree: str) -> str:
    hashes = (file_hash(*file) for file in tree_files(repository, tree) if kinds.is_native(file[0]))
    return f"{reduce(xor, hashes, 0):032x}"
