"""Finds and describes the Python interpreter that environments are created from."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import uv
from packaging import tags
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.version import InvalidVersion, Version

from bisect_tool import process
from bisect_tool.errors import InputError
from bisect_tool.model.remedies import HEADERS_REMEDY
from bisect_tool.recipe import Project

# The Python 3 minor versions that an error message may suggest. The last one stands for "no upper bound".
KNOWN_MINORS = range(8, 100)
_DESCRIBE = """
import json, platform, sys, sysconfig
headers = [sysconfig.get_path("include"), sysconfig.get_config_var("INCLUDEPY")]
abi = sysconfig.get_config_var("SOABI")
print(json.dumps([platform.python_version(), abi, [path for path in sys.path if path], headers]))
"""


def _tags(version: str, abi: str) -> tuple[str, ...]:
    """The wheel tags that a Python accepts, given its version and an ABI such as cpython-313t-x86_64-linux-gnu."""
    release = Version(version).release[:2]
    abi_tag = f"cp{abi.split('-')[1]}"
    interpreter_tag = abi_tag.rstrip("dt")  # without the flags of a debug or free-threaded build
    found = [*tags.cpython_tags(release, [abi_tag]), *tags.compatible_tags(release, interpreter_tag)]
    return tuple(str(tag) for tag in found)


@dataclass(frozen=True)
class Interpreter:
    path: str
    version: str
    abi: str
    tags: tuple[str, ...]
    import_path: tuple[str, ...]
    header_folders: tuple[str, ...] = ()

    @classmethod
    def at(cls, given: str) -> "Interpreter":
        """Returns the interpreter for a path, a command name or a virtual environment's folder."""
        given = os.path.expanduser(given)
        program = given
        if os.path.isdir(given):
            program = os.path.join(given, "bin", "python")
        found = shutil.which(program)
        if not found:
            raise InputError(f"--python {given}: there is no such interpreter")
        path = os.path.abspath(found)  # resolving symlinks would lead out of the virtual environment
        done = process.run([path, "-I", "-B", "-c", _DESCRIBE], timeout=process.QUERY_SECONDS)
        try:
            version, abi, import_path, headers = json.loads(process.last_line(done.stdout))
            version = version.rstrip("+")  # a Python built between releases calls itself 3.13.0+
            return cls(path, version, abi, _tags(version, abi), tuple(import_path), tuple(filter(None, headers)))
        except (ValueError, TypeError, AttributeError, IndexError):
            raise InputError(f"--python {given} is no usable Python: {process.last_line(done.output)}") from None

    def require_headers(self, purpose: str) -> str:
        """The folder that holds Python.h, which Linux distributions package apart from the interpreter."""
        searched = [os.environ.get(name, "").split(os.pathsep) for name in ("CPATH", "CPLUS_INCLUDE_PATH")]
        for folder in filter(None, chain(self.header_folders, *searched)):
            if Path(folder, "Python.h").exists():
                return folder
        raise InputError(f"{purpose} needs Python.h, and {self.path} has none; {HEADERS_REMEDY}")

    def accepts(self, wheel_tags: Iterable[Tag]) -> bool:
        """Returns whether this interpreter can install a wheel with these tags."""
        return any(str(tag) in self.tags for tag in wheel_tags)


def active() -> Interpreter:
    """The interpreter of the active virtual environment, or else the tool's own."""
    return Interpreter.at(os.environ.get("VIRTUAL_ENV") or sys.executable)


def supported_by(project: Project, versions: Sequence[str]) -> SpecifierSet:
    """Returns the Python versions that all of these project versions support."""
    wanted = SpecifierSet()
    for version in versions:
        try:
            release = Version(Version(version).base_version)
        except InvalidVersion:
            continue
        wanted &= _pythons_of(project, release)
    return wanted


def _pythons_of(project: Project, release: Version) -> SpecifierSet:
    """Returns the Pythons that a release supports. Each row of `project.pythons` applies until the next row."""
    table = [(Version(start), specifier) for start, specifier in project.pythons.items()]
    for start, specifier in sorted(table, reverse=True):
        if start <= release:
            return SpecifierSet(specifier)
    return SpecifierSet()


def choose(wanted: SpecifierSet) -> Interpreter:
    """The tool's own interpreter if it fits, or else another on this machine that does."""
    own_version = ".".join(map(str, sys.version_info[:3]))
    if own_version in wanted:
        return Interpreter.at(sys.executable)
    search_path = os.pathsep.join([*_pyenv_folders(), os.environ.get("PATH", "")])
    command = [uv.find_uv_bin(), "python", "find", "--no-project", "--no-python-downloads", str(wanted)]
    found = process.run(command, env={**os.environ, "PATH": search_path})
    if found.code != 0:
        raise InputError(_no_python_message(wanted))
    return Interpreter.at(found.stdout.strip())


def _pyenv_folders() -> list[str]:
    """Returns the `bin` folders of all pyenv Pythons, newest first. pyenv's shims run only the selected versions."""

    def version_numbers(folder: Path) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", folder.parent.name)]

    root = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    folders = sorted(root.glob("versions/*/bin"), key=version_numbers, reverse=True)
    return [str(folder) for folder in folders]


def _no_python_message(wanted: SpecifierSet) -> str:
    known = [f"3.{minor}" for minor in KNOWN_MINORS]
    possible = list(wanted.filter(known))
    if not possible:
        return (
            f"no Python can run torch.compile at both ends, which need {wanted}; give ends that are closer together, "
            "or choose an interpreter with --python"
        )
    # Suggest the newest allowed Python, which has the most wheels. With no upper bound, suggest the oldest instead,
    # since the newest may not exist.
    version = possible[-1]
    if version == known[-1]:
        version = possible[0]
    return (
        f"the ends need Python {wanted}, and this machine has none; get one with "
        f"`{shlex.quote(uv.find_uv_bin())} python install {version}`, or choose another with --python"
    )
