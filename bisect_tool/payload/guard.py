"""Starts with every interpreter of a probe: torch comes from the probe, whatever else is on the path, and says so."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, PathFinder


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


def install(modules: list[str], site: str, record: str) -> None:
    """Import these modules from `site`, and write where the first of them was found to the file `record`."""
    sys.meta_path.insert(0, _Finder(modules, site, record))
