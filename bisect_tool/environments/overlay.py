"""One commit's Python files over another's binaries."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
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


def keep_bytecode(site: Path, base_site: Path, modules: Iterable[str]) -> None:
    """Give the base the bytecode that a probe made from the base's own files: importing torch is slow without."""
    for module in modules:
        for folder, subfolders, names in os.walk(site / module):
            if "include" in subfolders:  # thousands of headers, and no bytecode
                subfolders.remove("include")
            if folder.endswith("__pycache__"):
                base_folder = str(base_site) + folder.removeprefix(str(site))
                _link_new_bytecode(folder, names, base_folder)


def _link_new_bytecode(pycache: str, names: Iterable[str], base_pycache: str) -> None:
    new_names = set(names)
    if os.path.isdir(base_pycache):
        new_names -= set(os.listdir(base_pycache))
    for name in new_names:
        source_name = f"{name.partition('.')[0]}.py"  # nn.cpython-312.pyc comes from nn.py
        source = f"{pycache}/../{source_name}"
        base_source = f"{os.path.dirname(base_pycache)}/{source_name}"
        # The base may lack the source, or another probe may have linked the bytecode first.
        with suppress(OSError):
            if os.path.samefile(source, base_source):
                os.makedirs(base_pycache, exist_ok=True)
                os.link(f"{pycache}/{name}", f"{base_pycache}/{name}")
