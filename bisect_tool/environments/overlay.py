"""One commit's Python files over another's binaries."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bisect_tool.history.changes import OVERLAY, PathKinds, tree_files
from bisect_tool.history.repository import Repository

SYMLINK = "120000"


def python_files(repository: Repository, kinds: PathKinds, tree: str) -> dict[str, str]:
    return {path: f"{mode} {blob}" for path, mode, blob in tree_files(repository, tree) if kinds(path) == OVERLAY}


def lay_over(site: Path, repository: Repository, present: dict[str, str], wanted: dict[str, str]) -> list[str]:
    """`site` holds hard links to the base, so a file is unlinked before it is written. Returns the paths changed."""
    changed = sorted(path for path in present.keys() | wanted.keys() if present.get(path) != wanted.get(path))
    for name in changed:
        _remove(site, site / name)
    written = {site / name: wanted[name].split() for name in changed if name in wanted}
    contents = repository.blobs([blob for _, blob in written.values()])
    for (path, (mode, _)), content in zip(written.items(), contents, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        if mode == SYMLINK:
            path.symlink_to(os.fsdecode(content))
        else:
            with path.open("xb") as file:
                file.write(content)
    return changed


def _remove(site: Path, path: Path) -> None:
    path.unlink(missing_ok=True)
    for compiled in (path.parent / "__pycache__").glob(f"{path.stem}.*.pyc"):
        compiled.unlink()
    # An emptied folder would still import, as a namespace package.
    folder = path.parent
    while folder != site and folder.is_dir() and set(os.listdir(folder)) <= {"__pycache__"}:
        shutil.rmtree(folder)
        folder = folder.parent


def keep_bytecode(site: Path, base_site: Path, modules: Iterable[str]) -> None:
    """Give the base the bytecode that a probe made from the base's own files: importing torch is slow without."""
    for module in modules:
        for folder, subfolders, names in os.walk(site / module):
            subfolders[:] = [name for name in subfolders if name != "include"]
            if not folder.endswith("__pycache__"):
                continue
            theirs = str(base_site) + folder[len(str(site)) :]
            for name in set(names) - set(os.listdir(theirs) if os.path.isdir(theirs) else ()):
                source = f"{name.partition('.')[0]}.py"
                with suppress(OSError):
                    if os.path.samefile(f"{folder}/../{source}", f"{os.path.dirname(theirs)}/{source}"):
                        os.makedirs(theirs, exist_ok=True)
                        os.link(f"{folder}/{name}", f"{theirs}/{name}")
