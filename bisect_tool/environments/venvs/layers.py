"""Layers are relocatable virtual environments in the cache. A probe's environment merges several by linking."""

import csv
import errno
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bisect_tool.cache import Cache

# Errors from a hard link where a copy would still work: another filesystem, no permission, or too many links.
_CANNOT_LINK = (errno.EXDEV, errno.EPERM, errno.EMLINK)
# The file in which a layer lists its shared library folders, relative to the environment.
_LIBRARY_FOLDERS = Path("etc/bisect-acc-library-folders")


def site_packages(environment: Path) -> Path:
    return next(environment.glob("lib/python*/site-packages"))


def link(source: str | Path, destination: str | Path) -> None:
    try:
        os.link(source, destination, follow_symlinks=False)
    except OSError as error:
        if error.errno not in _CANNOT_LINK:
            raise
        shutil.copy2(source, destination, follow_symlinks=False)


def link_tree(source: str | Path, destination: str | Path) -> None:
    """Copies a tree by hard links. Files in the copy may be replaced or removed, but never modified in place."""
    os.makedirs(destination, exist_ok=True)
    present = set(os.listdir(destination))
    with os.scandir(source) as entries:
        for entry in entries:
            target = f"{destination}/{entry.name}"
            if entry.is_dir(follow_symlinks=False):
                if not os.path.islink(target):  # a symlink points into another layer, which must not change
                    link_tree(entry.path, target)
            elif entry.name not in present:
                link(entry.path, target)


def mount(source: Path, destination: Path, skip: Sequence[str] = ()) -> None:
    """Add a symbolic link for each entry of the source that the destination lacks."""
    destination.mkdir(exist_ok=True)
    for entry in source.iterdir():
        if entry.name in skip or entry.name == "__pycache__":
            continue
        target = destination / entry.name
        if not os.path.lexists(target):
            target.symlink_to(entry)


def merge(layer: Path, environment: Path, *, symbolic: bool) -> None:
    """Adds a layer's files to an environment by hard or symbolic links, without replacing existing files.

    The layout is kept, so libraries end up where torch's relative search paths expect them.
    """
    site = site_packages(layer)
    # Never symbolic: a relocatable script finds its interpreter beside its own real path.
    link_tree(layer / "bin", environment / "bin")
    for folder in ("lib", "include", "share", "etc"):
        if not (layer / folder).is_dir():
            continue
        if symbolic:
            mount(layer / folder, environment / folder, skip=[site.parent.name])
        else:
            link_tree(layer / folder, environment / folder)
    if symbolic:
        mount(site, site_packages(environment))


def versions(environment: Path) -> dict[str, str]:
    """Returns the version of each installed package, by name.

    Unlike `name_of`, this keeps the dot in a name such as ruamel.yaml, because cache entries store these names.
    """
    folders = site_packages(environment).glob("*.dist-info")
    found = {}
    for name, _, version in sorted(folder.stem.partition("-") for folder in folders):
        found[name.lower().replace("_", "-")] = version
    return found


@contextmanager
def cached(cache: Cache, kind: str, name: str, make: Callable[[Path], dict[str, Any]]) -> Iterator[Path]:
    """Yields the layer that `make` puts in an entry's `env` folder. A damaged layer is made again."""
    with cache.using(kind, name, make, lost_files) as entry:
        yield entry.path / "env"


def lost_files(entry: Path) -> int:
    """Counts the installed files that are missing from the layer in a cache entry, or have been emptied."""
    site = next(entry.glob("env/lib/python*/site-packages"), None)
    if site is None:
        return 1
    lost = 0
    for info in site.glob("*.dist-info"):
        if not (info / "RECORD").exists():
            lost += 1
            continue
        with (info / "RECORD").open(newline="", encoding="utf-8", errors="replace") as record:
            lost += sum(_is_lost(site, *row) for row in csv.reader(record) if row)
    return lost


def _is_lost(site: Path, name: str, digest: str = "", size: str = "", *_: str) -> bool:
    if name.endswith(".pyc"):
        return False
    try:
        return os.stat(f"{site}/{name}").st_size == 0 and size not in ("", "0")
    except OSError:
        return True


def add_library_folders(layer: Path, folders: Sequence[str]) -> None:
    """Records folders that `activated` adds to LD_LIBRARY_PATH. Other layers may supply the libraries in them."""
    (layer / _LIBRARY_FOLDERS).parent.mkdir(exist_ok=True)
    (layer / _LIBRARY_FOLDERS).write_text("\n".join(folders), "utf-8")


def _library_folders(environment: Path) -> list[str]:
    if not (environment / _LIBRARY_FOLDERS).exists():
        return []
    return [str(environment / folder) for folder in (environment / _LIBRARY_FOLDERS).read_text("utf-8").splitlines()]


def activated(environment: Path) -> dict[str, str]:
    """Returns this process's environment variables as they would be with the virtual environment activated."""
    env = dict(os.environ)
    env.pop("PYTHONHOME", None)
    env.pop("PYTHONPYCACHEPREFIX", None)  # overlays expect bytecode beside its source
    env["VIRTUAL_ENV"] = str(environment)
    env["PATH"] = os.pathsep.join([str(environment / "bin"), env.get("PATH", "")])
    if folders := _library_folders(environment):
        # An empty entry would stand for the current folder.
        env["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [env.get("LD_LIBRARY_PATH"), *folders]))
    return env


def make_changeable(mounted: Path) -> None:
    """Replaces a symlink to a layer's folder with a tree of hard links, so that an overlay can replace its files."""
    if mounted.is_symlink() and mounted.is_dir():
        original = mounted.resolve()
        mounted.unlink()
        link_tree(original, mounted)
