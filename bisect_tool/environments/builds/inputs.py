"""Which of the project's files a build compiles, and how much of the build depends on each.

The answers come from what the build left in its worktree. They choose the next probe, and never clear a commit.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bisect_tool import process
from bisect_tool.history.changes import C_SOURCES, COMPILER_INPUTS
from bisect_tool.history.worktree import Worktree

NINJA_FILES = ("build/build.ninja", "build/*/build.ninja")


@dataclass(frozen=True)
class BuildInputs:
    # For each file whose part in the build is known: the share of the objects that a change to it recompiles.
    shares: dict[str, float]
    # Whether the build tracks dependencies, and so recompiles no more than that.
    is_incremental: bool

    def is_unused(self, path: str) -> bool:
        return self.shares.get(path) == 0

    def share_recompiled(self, path: str) -> float:
        """Any file but a compiler's input may be a generator's or the build's own, and a new source is one object."""
        return self.shares.get(path, 0.0 if path.endswith(COMPILER_INPUTS) else 1.0)


def inputs_of(worktree: Worktree, env: dict[str, str]) -> BuildInputs:
    """Reads Ninja's records, or else goes by the names of the object files. `env` has the build's Ninja on its PATH."""
    folder = worktree.folder.resolve()
    tracked = worktree.git("ls-files", "-z").split("\0")
    ninja_files = [file for pattern in NINJA_FILES for file in folder.glob(pattern)]
    objects, dependents = _ninja_dependencies(ninja_files, env)
    sources = [path for path in tracked if path.endswith(C_SOURCES)]
    with_an_object = _with_an_object(folder, sources)
    if not any(dependents[f"{folder}/{path}"] for path in sources):
        # A build that keeps no objects tells nothing.
        unused = [path for path in sources if with_an_object and path not in with_an_object]
        return BuildInputs(dict.fromkeys(unused, 0.0), is_incremental=False)

    in_rules = {path for file in ninja_files for path in _paths_in_rules(file)}
    shares = {}
    for path in (path for path in tracked if path.endswith(COMPILER_INPUTS)):
        count = dependents[f"{folder}/{path}"]
        # A file that no compiler reads but a rule names is a template of generated code.
        if not count and f"{folder}/{path}" in in_rules:
            count = objects
        # ATen's CPU kernels are compiled as copies, and setuptools compiles a few sources without Ninja.
        shares[path] = (count or path in with_an_object) / objects
    return BuildInputs(shares, is_incremental=True)


def _ninja_dependencies(ninja_files: list[Path], env: dict[str, str]) -> tuple[int, Counter[str]]:
    """Returns the number of objects, and how many of them depend on each absolute path."""
    objects = 0
    dependents: Counter[str] = Counter()
    for file in ninja_files:
        # Each object has a line, and below it an indented one for each file that it depends on.
        # That is millions of lines, far more than `process.run` keeps of an output.
        listing = file.with_name("bisect-acc-deps.txt")
        process.run(process.shell(f"ninja -t deps >{listing.name}"), cwd=file.parent, env=env)
        with listing.open(encoding="utf-8", errors="surrogateescape") as lines:
            for line, count in Counter(lines).items():
                if line.startswith(" "):
                    dependents[os.path.normpath(file.parent / line.strip())] += count
                objects += "#deps" in line
        listing.unlink()
    return objects, dependents


def _paths_in_rules(ninja_file: Path) -> Iterator[str]:
    text = ninja_file.read_text(encoding="utf-8", errors="surrogateescape")
    for word in set(re.findall(r"\S+", text)):
        if word.endswith(COMPILER_INPUTS):
            yield os.path.normpath(ninja_file.parent / word)


def _with_an_object(folder: Path, sources: list[str]) -> set[str]:
    """Returns the sources after which an object is named, as `ops.o` and `ops.cpp.AVX2.cpp.o` are after `ops.cpp`."""
    stems = {path.name.partition(".")[0] for path in folder.rglob("*.o")}
    return {path for path in sources if os.path.basename(path).partition(".")[0] in stems}
