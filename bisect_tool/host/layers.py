"""Layers are relocatable virtual environments in the cache. A probe's environment is several, merged by links."""

import errno
import os
import shutil
from collections.abc import Sequence
from pathlib import Path


def site_packages(environment: Path) -> Path:
    return next(environment.glob("lib/python*/site-packages"))


def link(source: str | Path, destination: str | Path) -> None:
    try:
        os.link(source, destination, follow_symlinks=False)
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.EPERM, errno.EMLINK):
            raise
        shutil.copy2(source, destination, follow_symlinks=False)


def link_tree(source: str | Path, destination: str | Path) -> None:
    """Hard links, so files may be replaced or removed in the copy but must never be written to."""
    os.makedirs(destination, exist_ok=True)
    present = set(os.listdir(destination))
    with os.scandir(source) as entries:
        for entry in entries:
            target = f"{destination}/{entry.name}"
            if entry.is_dir(follow_symlinks=False):
                if not os.path.islink(target):
                    link_tree(entry.path, target)
            elif entry.name not in present:
                link(entry.path, target)


def mount(source: Path, destination: Path, skip: Sequence[str] = ()) -> None:
    """A symbolic link for each entry that the destination lacks."""
    destination.mkdir(exist_ok=True)
    for entry in source.iterdir():
        if entry.name not in (*skip, "__pycache__") and not os.path.lexists(destination / entry.name):
            (destination / entry.name).symlink_to(entry)


def merge(layer: Path, environment: Path, *, symbolic: bool) -> None:
    """What the environment already has stays. Libraries land where torch's relative search paths expect them."""
    site = site_packages(layer)
    link_tree(layer / "bin", environment / "bin")
    for folder in ("lib", "include", "share", "etc"):
        if (layer / folder).is_dir() and symbolic:
            mount(layer / folder, environment / folder, skip=[site.parent.name])
        elif (layer / folder).is_dir():
            link_tree(layer / folder, environment / folder)
    if symbolic:
        mount(site, site_packages(environment))


def versions(environment: Path) -> dict[str, str]:
    names = (info.stem.partition("-") for info in site_packages(environment).glob("*.dist-info"))
    return {name.lower().replace("_", "-"): version for name, _, version in sorted(names)}


def activated(environment: Path) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "PYTHONPYCACHEPREFIX")}
    return env | {"VIRTUAL_ENV": str(environment), "PATH": f"{environment / 'bin'}{os.pathsep}{env.get('PATH', '')}"}
