"""One commit's Python files over another's binaries."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from bisect_tool.history.changes import OVERLAY, PathKinds, tree_files
from bisect_tool.history.repository import Repository

# git's mode for a symbolic link.
SYMLINK = "120000"


class _TreeFile(NamedTuple):
    path: Path
    mode: str
    blob: str


def python_files(repository: Repository, kinds: PathKinds, tree: str) -> dict[str, str]:
    """The files of a tree that an overlay can replace, each as its path and "MODE BLOB"."""
    return {path: f"{mode} {blob}" for path, mode, blob in tree_files(repository, tree) if kinds(path) == OVERLAY}


def lay_over(site: Path, repository: Repository, present: dict[str, str], wanted: dict[str, str]) -> list[str]:
    """Turn the `present` files in a site folder into the `wanted` ones. Returns the paths changed."""
    names = present.keys() | wanted.keys()
    changed = sorted(name for name in names if present.get(name) != wanted.get(name))
    # A file that packaging has left out stays out, or to change it would seem to add it.
    left_out = {name for name in changed if name in present and not os.path.lexists(site / name)}
    changed = [name for name in changed if name not in left_out]
    # The folder holds hard links to the base, so a file is unlinked before it is written.
    for name in changed:
        _remove(site, site / name)

    files = []
    for name in changed:
        if name in wanted:
            mode, blob = wanted[name].split()
            files.append(_TreeFile(site / name, mode, blob))
    contents = repository.blobs([file.blob for file in files])
    for file, content in zip(files, contents, strict=True):
        _write(file, content)
    return changed


def _write(file: _TreeFile, content: bytes) -> None:
    file.path.parent.mkdir(parents=True, exist_ok=True)
    if file.mode == SYMLINK:
        file.path.symlink_to(os.fsdecode(content))
        return
    with file.path.open("xb") as stream:  # fails rather than write through a link
        stream.write(content)


def _remove(site: Path, path: Path) -> None:
    path.unlink(missing_ok=True)
    for compiled in (path.parent / "__pycache__").glob(f"{path.stem}.*.pyc"):
        compiled.unlink()
    # An emptied folder would still import, as a namespace package.
    folder = path.parent
    while folder != site and folder.is_dir() and set(os.listdir(folder)) <= {"__pycache__"}:
        shutil.rmtree(folder)
        folder = folder.parent
