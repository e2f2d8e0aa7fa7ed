"""Reuses bytecode between checks, since importing torch without it takes several times as long."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from bisect_tool.model import digest

# Overlaid files get an mtime derived from their content, in the eight years or so after this time (2001).
_EARLIEST = 10**9


def keep_in_base(site: Path, base_site: Path, modules: Iterable[str]) -> None:
    """Links the bytecode that a probe compiled from the base's unchanged files back into the base."""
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


class OverlaidBytecode:
    """Caches the bytecode of overlaid files, keyed by each file's path and content."""

    def __init__(self, site: Path, store: Path, overlaid: Mapping[str, str]) -> None:
        """`overlaid` maps each file's path, relative to `site`, to its "MODE BLOB"."""
        self._store = store
        self._keys = {}
        for name, content in overlaid.items():
            if name.endswith(".py") and not (site / name).is_symlink():
                self._keys[site / name] = digest(name, content)

    def restore(self) -> None:
        for source, key in self._keys.items():
            # Python accepts bytecode only if the source's mtime matches, so equal content gets an equal mtime.
            os.utime(source, (_date(key), _date(key)))
            _link_all((self._store / key).glob("*.pyc"), source.parent / "__pycache__")

    def keep(self) -> None:
        for source, key in self._keys.items():
            is_untouched = source.exists() and source.stat().st_mtime == _date(key)
            if is_untouched:
                _link_all((source.parent / "__pycache__").glob(f"{source.stem}.*.pyc"), self._store / key)


def _date(key: str) -> int:
    return _EARLIEST + int(key[:7], 16)


def _link_all(files: Iterable[Path], folder: Path) -> None:
    for file in files:
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # the link already exists, or the filesystem has no hard links
            os.link(file, folder / file.name)
