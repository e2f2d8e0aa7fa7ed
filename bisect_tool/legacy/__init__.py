"""The names of the first release, for the programs that were written against it. New code uses `bisect_tool.api`.

The packages in this folder are imported under their old names, such as `bisect_tool.jobs`: see bisect_tool/__init__.py.
"""

import importlib
import sys


def keep(package: str, *names: str) -> None:
    """Let a package of today's still give these names, which `legacy/old_PACKAGE.py` defines."""
    module = sys.modules[package]
    home = f"{__name__}.old_{package.rpartition('.')[2]}"

    # Looked up on first use, since the old names are built on the package that is now being imported.
    def old_name(name: str) -> object:
        if name not in names:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(home), name)

    vars(module).update(__getattr__=old_name, __all__=[*getattr(module, "__all__", []), *names])
