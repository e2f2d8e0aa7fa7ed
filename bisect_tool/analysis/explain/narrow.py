"""The fewest of a commit's files, and then hunks, that still flip the check."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from bisect_tool.analysis.explain.experiments import Experiments
from bisect_tool.history.trees import diff, shipped_paths
from bisect_tool.model import Binaries

T = TypeVar("T")
_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@.*\n", re.MULTILINE)


def fewest(items: Sequence[T], suffice: Callable[[list[T]], bool], kept: Sequence[T] = ()) -> list[T]:
    """Delta debugging: `kept` with all the items is known to suffice."""
    if len(items) <= 1:
        return list(items)
    first, second = items[: len(items) // 2], items[len(items) // 2 :]
    for half in (first, second):
        if suffice([*kept, *half]):
            return fewest(half, suffice, kept)
    needed = fewest(first, suffice, [*kept, *second])
    return needed + fewest(second, suffice, [*kept, *needed])


@dataclass(frozen=True, order=True)
class Hunk:
    """Without context, so that neighbouring changes come apart. A file that is added, removed or binary is one."""

    path: str
    start: int
    removed: int
    added: int
    head: bytes
    body: bytes


def split_hunks(path: str, text: bytes) -> list[Hunk]:
    head, *parts = _HEADER.split(text)
    if not parts or b"/dev/null" in head:
        return [Hunk(path, 0, 0, 0, text, b"")]
    head = re.sub(rb"(?m)^index .*\n", b"", head)
    rows = zip(parts[::4], parts[1::4], parts[2::4], parts[3::4], strict=True)
    return [Hunk(path, int(start), int(old or 1), int(new or 1), head, body) for start, old, new, body in rows]


def join_hunks(hunks: Sequence[Hunk]) -> bytes:
    """Renumbered, since git places a hunk without context by its new line number."""
    text, path, shift = b"", None, 0
    for hunk in sorted(hunks):
        if hunk.path != path:
            text, path, shift = text + hunk.head, hunk.path, 0
        if hunk.body:
            new_start = hunk.start + shift + (hunk.removed == 0) - (hunk.added == 0)
            text += b"@@ -%d,%d +%d,%d @@\n%s" % (hunk.start, hunk.removed, new_start, hunk.added, hunk.body)
            shift += hunk.added - hunk.removed
    return text


class Narrowing:
    """`best` always flips the check, so it can be reported whenever time runs out."""

    def __init__(self, bench: Experiments) -> None:
        self.bench, commit = bench, bench.step.commit
        older = bench.edge - 1 if bench.step.forward else bench.edge
        self.parent = bench.revision(older)
        sides = (bench.passing, bench.failing) if bench.step.forward else (bench.failing, bench.passing)
        self.old_base, self.new_base = sides[0].base, sides[1].base
        paths = shipped_paths(bench.repository, bench.kinds, commit)
        self.files = {
            p: split_hunks(p, diff(bench.repository, self.parent.commit, commit, [p], context=0)) for p in paths
        }
        self.best = [hunk for hunks in self.files.values() for hunk in hunks]
        self.finished = False
        self._native = {path for path in paths if bench.kinds.is_native(path)}
        self._lacked_a_build = False

    def _base_for(self, hunks: Sequence[Hunk]) -> Binaries | None:
        native = {hunk for hunk in hunks if hunk.path in self._native}
        if not native or len(native) == sum(len(self.files[path]) for path in self._native):
            return self.new_base if native else self.old_base
        base = self.bench.build_of(replace(self.parent, diff=join_hunks(hunks)))
        self._lacked_a_build |= base is None
        return base

    def _flips(self, hunks: list[Hunk]) -> bool:
        base = self._base_for(hunks)
        if (
            not base
            or self.bench.fails(replace(self.parent, diff=join_hunks(hunks)), base) is not self.bench.step.forward
        ):
            return False
        self.best = min(hunks, self.best, key=len)
        return True

    def run(self) -> None:
        def flips_with(paths: list[str]) -> bool:
            return self._flips([hunk for path in paths for hunk in self.files[path]])

        # Python files need no build, so they are tried first, against all of the native change or none.
        groups = [[path] for path in self.files if path not in self._native] + [sorted(self._native)] * bool(
            self._native
        )
        groups = fewest(groups, lambda chosen: flips_with([path for group in chosen for path in group]))
        paths = [path for group in groups for path in group]
        python = [path for path in paths if path not in self._native]
        paths = python + fewest([path for path in paths if path in self._native], flips_with, python)
        self.best = fewest([hunk for path in paths for hunk in self.files[path]], self._flips)
        self.finished = not self._lacked_a_build

    def patch(self) -> str:
        workshop = self.bench.session.workshop
        before, after = workshop.tree(self.parent), workshop.tree(replace(self.parent, diff=join_hunks(self.best)))
        return diff(self.bench.repository, before, after, self.paths).decode(errors="replace")

    @property
    def paths(self) -> list[str]:
        return sorted({hunk.path for hunk in self.best})
