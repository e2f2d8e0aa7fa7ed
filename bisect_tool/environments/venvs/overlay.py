"""Overlays one commit's Python files on another commit's binaries."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bisect_tool.environments.venvs import layers
from bisect_tool.history.changes import OVERLAY, PathKinds, tree_files
from bisect_tool.history.repository import Repository

# git's mode for a symbolic link.
SYMLINK = "120000"
# A package's header folder. The build generates it, and it holds three quarters of torch's files.
HEADERS = "include"


class _OverlayFile(NamedTuple):
    path: Path
    mode: str
    blob: str


def python_files(repository: Repository, kinds: PathKinds, tree: str) -> dict[str, str]:
    """Returns the files in `tree` that an overlay can replace, as a map from path to "MODE BLOB"."""
    return {path: f"{mode} {blob}" for path, mode, blob in tree_files(repository, tree) if kinds(path) == OVERLAY}


def mount_headers(base_site: Path, site: Path, modules: Iterable[str]) -> None:
    """Symlinks each header folder as a whole. Linking and removing each header would add half a second per check."""
    for module in modules:
        headers = base_site / module / HEADERS
        if headers.is_dir():
            (site / module).mkdir(exist_ok=True)
            (site / module / HEADERS).symlink_to(headers)


def _unmount_headers(site: Path, changed: Iterable[str]) -> None:
    """Unshares a header folder if the overlay changes a tracked file in it, so that the base is not modified."""
    for module in {name.partition("/")[0] for name in changed if name.split("/")[1:2] == [HEADERS]}:
        layers.make_changeable(site / module / HEADERS)


def lay_over(site: Path, repository: Repository, present: dict[str, str], wanted: dict[str, str]) -> list[str]:
    """Turn the `present` files in a site folder into the `wanted` ones. Returns the paths changed."""
    names = present.keys() | wanted.keys()
    changed = sorted(name for name in names if present.get(name) != wanted.get(name))
    # Skip files that packaging left out of the wheel. Otherwise a commit that edits one would appear to add it.
    left_out = {name for name in changed if name in present and not os.path.lexists(site / name)}
    changed = [name for name in changed if name not in left_out]
    _unmount_headers(site, changed)
    # The folder holds hard links to the base, so a file is unlinked before it is written.
    for name in changed:
        _remove(site, site / name)

    files = []
    for name in changed:
        if name in wanted:
            mode, blob = wanted[name].split()
            files.append(_OverlayFile(site / name, mode, blob))
    contents = repository.blobs([file.blob for file in files])
    for file, content in zip(files, contents, strict=True):
        _write(file, content)
    return changed


def _write(file: _OverlayFile, content: bytes) -> None:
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
    # Remove folders that are left empty, since Python would still import them as namespace packages.
    folder = path.parent
    while folder != site and folder.is_dir() and set(os.listdir(folder)) <= {"__pycache__"}:
        shutil.rmtree(folder)
        folder = folder.parent
