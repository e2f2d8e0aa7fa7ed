"""Makes torch come from the probe's environment, whatever else is on the path, and records where it was found.

Every interpreter of a probe loads this module at start-up.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType


class _Finder:
    def __init__(self, modules: list[str], site: str, record: str) -> None:
        self.modules = modules
        self.site = site
        self.record = record

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        spec = PathFinder.find_spec(name, [self.site])
        if spec and name == self.modules[0]:
            with open(self.record, "w") as record:
                record.write(spec.origin or "")
        return spec


def _write_bytecode_under(folders: tuple[str, ...]) -> None:
    """Writes bytecode under `folders` despite PYTHONDONTWRITEBYTECODE.

    That variable keeps the user's folders clean. In the tool's folders it would only slow every check.
    """
    usual = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        if not sys.dont_write_bytecode or not self.path.startswith(folders):
            return usual(self, fullname)
        sys.dont_write_bytecode = False
        try:
            return usual(self, fullname)
        finally:
            sys.dont_write_bytecode = True

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def install(modules: list[str], site: str, record: str, ours: list[str]) -> None:
    """Import these modules from `site`, and write where the first of them was found to the file `record`.

    `ours` are the folders that belong to the tool.
    """
    if sys.dont_write_bytecode:
        _write_bytecode_under(tuple(ours))
    sys.meta_path.insert(0, _Finder(modules, site, record))
