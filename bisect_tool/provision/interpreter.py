"""The Python that environments are made from."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import packaging
import uv
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from bisect_tool import process
from bisect_tool.errors import InputError
from bisect_tool.recipe import Project

_DESCRIBE = """
import json, platform, sys, sysconfig
paths = [path for path in sys.path if path]
sys.path.insert(0, sys.argv[1])
from packaging import tags
abi = sysconfig.get_config_var("SOABI")
print(json.dumps([platform.python_version(), abi, list(map(str, tags.sys_tags())), paths]))
"""


@dataclass(frozen=True)
class Interpreter:
    path: str
    version: str
    abi: str
    tags: tuple[str, ...]
    import_path: tuple[str, ...]

    @classmethod
    def at(cls, given: str) -> "Interpreter":
        given = os.path.expanduser(given)
        found = shutil.which(os.path.join(given, "bin", "python") if os.path.isdir(given) else given)
        if not found:
            raise InputError(f"--python {given}: there is no such interpreter")
        path = os.path.abspath(found)
        done = process.run([path, "-I", "-B", "-c", _DESCRIBE, Path(packaging.__file__).parents[1]], timeout=60)
        try:
            version, abi, tags, import_path = json.loads(process.last_line(done.stdout))
        except (ValueError, TypeError):
            raise InputError(f"--python {given} is no usable Python: {process.last_line(done.output)}") from None
        return cls(path, version, abi, tuple(tags), tuple(import_path))


def supported_by(project: Project, versions: Sequence[str]) -> SpecifierSet:
    """The interpreters that all these versions of the project support."""
    table = sorted((Version(release), spec) for release, spec in project.pythons.items())
    wanted = SpecifierSet()
    for version in versions:
        try:
            release = Version(Version(version).base_version)
        except InvalidVersion:
            continue
        wanted &= SpecifierSet(next((spec for start, spec in reversed(table) if start <= release), ""))
    return wanted


def choose(wanted: SpecifierSet) -> Interpreter:
    """The tool's own interpreter if it fits, or else another on this machine that does, or else its own anyway."""
    if ".".join(map(str, sys.version_info[:3])) in wanted:
        return Interpreter.at(sys.executable)
    found = process.run([uv.find_uv_bin(), "python", "find", "--no-project", "--no-python-downloads", str(wanted)])
    return Interpreter.at(found.stdout.strip() if found.code == 0 else sys.executable)
