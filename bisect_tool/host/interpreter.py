"""The Python that environments are made from."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import uv
from packaging import tags
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from bisect_tool import process
from bisect_tool.errors import InputError
from bisect_tool.recipe import Project

KNOWN_MINORS = range(8, 100)
_DESCRIBE = """
import json, platform, sys, sysconfig
print(json.dumps([platform.python_version(), sysconfig.get_config_var("SOABI"), [path for path in sys.path if path]]))
"""


def _tags(version: str, abi: str) -> tuple[str, ...]:
    """The wheels that it can install, given its version and an ABI such as cpython-313t-x86_64-linux-gnu."""
    release, name = Version(version.rstrip("+")).release[:2], f"cp{abi.split('-')[1]}"
    found = [*tags.cpython_tags(release, [name]), *tags.compatible_tags(release, name.rstrip("dt"))]
    return tuple(map(str, found))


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
        done = process.run([path, "-I", "-B", "-c", _DESCRIBE], timeout=60)
        try:
            version, abi, import_path = json.loads(process.last_line(done.stdout))
            return cls(path, version.rstrip("+"), abi, _tags(version, abi), tuple(import_path))
        except (ValueError, TypeError, AttributeError, IndexError):
            raise InputError(f"--python {given} is no usable Python: {process.last_line(done.output)}") from None


def active() -> Interpreter:
    """That of the active virtual environment, or else the tool's own."""
    return Interpreter.at(os.environ.get("VIRTUAL_ENV") or sys.executable)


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
    """The tool's own interpreter if it fits, or else another on this machine that does."""
    if ".".join(map(str, sys.version_info[:3])) in wanted:
        return Interpreter.at(sys.executable)
    # pyenv's shims answer only for the selected versions.
    hidden = list(Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser().glob("versions/*/bin"))
    hidden.sort(key=lambda folder: [int(part) for part in re.findall(r"\d+", folder.parent.name)], reverse=True)
    env = {**os.environ, "PATH": os.pathsep.join([*map(str, hidden), os.environ.get("PATH", "")])}
    command = [uv.find_uv_bin(), "python", "find", "--no-project", "--no-python-downloads", str(wanted)]
    found = process.run(command, env=env)
    if found.code != 0:
        raise InputError(_lacking(wanted))
    return Interpreter.at(found.stdout.strip())


def _lacking(wanted: SpecifierSet) -> str:
    possible = list(wanted.filter(f"3.{minor}" for minor in KNOWN_MINORS))
    if not possible:
        return (
            f"no Python can run torch.compile at both ends, which need {wanted}; give ends that are closer together, "
            "or choose an interpreter with --python"
        )
    # The newest that old ends allow has the most wheels. Where there is no upper limit, the newest may not exist.
    bounded = possible[-1] != f"3.{KNOWN_MINORS[-1]}"
    version = possible[-1] if bounded else possible[0]
    return (
        f"the ends need Python {wanted}, and this machine has none; get one with "
        f"`{shlex.quote(uv.find_uv_bin())} python install {version}`, or choose another with --python"
    )
