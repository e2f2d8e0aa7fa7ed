"""Sends a task's files to a node that shares no file system with the driver, and brings its output back."""

import hashlib
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlparse

from bisect_tool.check import CheckSpec, preflight
from bisect_tool.engine.parcels import Parcel
from bisect_tool.engine.tasks import CheckTask, Task
from bisect_tool.environments.setup import Setup
from bisect_tool.environments.venvs import dependencies
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.errors import InputError
from bisect_tool.files import replacing
from bisect_tool.history.repository import is_url
from bisect_tool.model.packages import name_of

# The key in `Shipment.places` for the check's working directory.
_CWD = "<cwd>"

Value = TypeVar("Value")


class ParcelPath(NamedTuple):
    """Where one of the driver's files or folders is found on a node."""

    parcel: str
    path: str = ""


@dataclass(frozen=True)
class Shipment:
    # Keyed by the paths on the driver.
    places: dict[str, ParcelPath] = field(default_factory=dict)
    # The files of package versions that the run has settled on, keyed by their paths in the run's folder.
    pins: dict[str, bytes] = field(default_factory=dict)
    # The hashes of the scripts that --run names by absolute path. These cannot be moved, so the node must have them.
    fixed: dict[str, str] = field(default_factory=dict)

    @property
    def parcels(self) -> list[str]:
        return sorted({place.parcel for place in self.places.values()})

    def require_fixed_files(self, node: str) -> None:
        for name, expected in self.fixed.items():
            if not os.path.isfile(name) or _hash_of(Path(name)) != expected:
                raise InputError(
                    f"the node {node} lacks {name}, or has another; in --run, name it from the current folder, "
                    "and it is sent along"
                )

    def unpacked(self, setup: Setup, task: Task, folders: Mapping[str, Path], out: Path) -> tuple[Setup, Task]:
        """Writes the pins, and returns the setup and the task with the node's paths in place of the driver's.

        `folders` has each parcel's folder, and `out` stands in for the run's folder.
        """
        for name, content in self.pins.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_bytes(content)
        moves = {path: str(folders[place.parcel] / place.path) for path, place in self.places.items()}

        def move(path: str) -> str:
            file, marks, names = path.partition("::")  # a test's node id
            if marks and file in moves:
                return moves[file] + marks + names
            if path not in moves and Path(path).is_relative_to(setup.out):
                return str(out / Path(path).relative_to(setup.out))
            return moves.get(path, path)

        moved = replace(
            setup,
            out=out,
            repo=with_texts(setup.repo, move),
            repo_copy_of=setup.repo,
            runner=with_texts(setup.runner, move),
            wheel_sources=with_texts(setup.wheel_sources, move),
            wheels_by_commit={commit: wheel for commit, wheel in setup.wheels_by_commit.items() if wheel.is_remote},
        )
        if not isinstance(task, CheckTask):
            return moved, with_texts(task, move)
        # The working directory may equal the repository, the wheels' folder or the run's, but must not move with them.
        cwd = Path(moves[_CWD])
        cwd.mkdir(parents=True, exist_ok=True)
        task = with_texts(task, move)
        return moved, replace(task, spec=replace(task.spec, cwd=cwd))


class Shipper:
    """Prepares shipments on the driver, and takes back what the nodes write."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.parcels: dict[str, Parcel] = {}

    def shipment(self, task: Task) -> Shipment:
        out = self._setup.out
        pins = {str(path.relative_to(out)): path.read_bytes() for path in out.glob(f"{dependencies.FOLDER}/*.txt")}
        if not isinstance(task, CheckTask):
            return Shipment(self._of_the_repository)
        places = {**self._of_the_repository, **self._of_the_packages, **self._of_the_case(task.spec)}
        for source in (task.source, task.needs.requirements_of):
            if source and source.wheel:
                places |= self._of_a_wheel(source.wheel)
        return Shipment(places, pins, {str(path): _hash_of(path) for path in _named_absolutely(task.spec)})

    def take_back(self, files: Mapping[str, bytes], shipment: Shipment) -> None:
        """Copies the files that a node wrote into the run's folder."""
        for name, content in files.items():
            path = self._setup.out / name
            path.parent.mkdir(parents=True, exist_ok=True)
            is_pins = path.parent.name == dependencies.FOLDER
            # If two nodes chose package versions at the same time, the first node's choice is kept.
            if is_pins and path.exists() and path.read_bytes() != shipment.pins.get(name):
                continue
            with replacing(path) as partial:
                partial.write_bytes(content)

    def _add(self, parcel: Parcel) -> str:
        self.parcels[parcel.name] = parcel
        return parcel.name

    @cached_property
    def _of_the_repository(self) -> dict[str, ParcelPath]:
        repo = self._setup.repo
        if not repo or is_url(repo):
            return {}
        return {repo: ParcelPath(self._add(Parcel.of_repository(Path(repo), self._setup.pins_from)))}

    @cached_property
    def _of_the_packages(self) -> dict[str, ParcelPath]:
        """The places of --runner, and of the wheels beside torch in a local folder, such as torchvision and Triton."""
        setup = self._setup
        places = {}
        for source in setup.wheel_sources:
            if not source.startswith("http"):
                folder = Path(unquote(urlparse(source).path) if source.startswith("file:") else source)
                wheels = [path for path in folder.rglob("*.whl") if _package_of(path) != setup.package]
                places[source] = ParcelPath(self._add(Parcel.of_files({path.name: path for path in wheels})))
        if setup.runner:
            files = {str(path.relative_to(setup.runner)): path for path in _files_in(setup.runner)}
            places[str(setup.runner)] = ParcelPath(self._add(Parcel.of_files(files)))
        return places

    def _of_a_wheel(self, wheel: Wheel) -> dict[str, ParcelPath]:
        if wheel.is_remote or wheel.installed:
            return {}
        parcel = Parcel.of_files({wheel.filename: Path(wheel.location)})
        return {wheel.location: ParcelPath(self._add(parcel), wheel.filename)}

    def _of_the_case(self, spec: CheckSpec) -> dict[str, ParcelPath]:
        """Packs the case's files, keeping their layout relative to each other and to the working directory."""
        case = spec.case
        given = [name for name in (case.model, case.inputs, case.expected) if name and os.path.isabs(name)]
        named = [Path(name) for name in given if os.path.exists(name)] + _named_relatively(spec)
        if os.path.isabs(case.test_file or ""):
            given.append(str(case.test_file))
            named.append(Path(given[-1]))
        files = [file for path in named for file in _files_in(path)]
        # A script can import the modules beside it, and `python -c` those in the working directory.
        folders = {path.parent for path in files if path.suffix == ".py"}
        if case.is_command:
            folders.add(spec.cwd)
        files += [module for folder in folders for module in folder.glob("*.py") if module.is_file()]

        parcel = self._add(Parcel.of_files({_inside(path): path for path in files}))
        places = {name: ParcelPath(parcel, _inside(Path(name))) for name in given}
        return {**places, _CWD: ParcelPath(parcel, _inside(spec.cwd))}


def written_in(out: Path, shipment: Shipment) -> dict[str, bytes]:
    """Returns the new or changed files in `out`, the node's stand-in for the run's folder."""
    files = {str(path.relative_to(out)): path.read_bytes() for path in _files_in(out)}
    return {name: content for name, content in files.items() if content != shipment.pins.get(name)}


def with_texts(value: Value, change: Callable[[str], str]) -> Value:
    """Returns `value` with `change` applied to every path and string, at any depth of dataclasses and tuples."""
    changed: Any = value
    if isinstance(value, Path):
        changed = Path(change(str(value)))
    elif type(changed) is str:  # not an enum's member
        changed = change(changed)
    elif type(changed) is tuple:
        changed = tuple(with_texts(item, change) for item in changed)
    elif is_dataclass(value) and not isinstance(value, type):
        parts = {part.name: with_texts(getattr(value, part.name), change) for part in fields(value) if part.init}
        changed = replace(value, **parts)
    return changed  # type: ignore[no-any-return]


def _words(spec: CheckSpec) -> list[str]:
    """Returns the words of --run that may be paths, including FILE in `--flag=FILE`, `FILE::test` and `FILE;`."""
    try:
        words = shlex.split(spec.case.run or "")
    except ValueError:
        words = (spec.case.run or "").split()
    return [part for word in words for part in re.split("=|::|;", word) if part]


def _named_relatively(spec: CheckSpec) -> list[Path]:
    """Returns the files and folders that --run names by relative path.

    A folder counts only if it is inside the working directory, so that `.` or `..` does not send a whole disk.
    """
    paths = [Path(os.path.abspath(spec.cwd / word)) for word in _words(spec) if not os.path.isabs(word)]
    return [path for path in paths if os.path.isfile(path) or (os.path.isdir(path) and spec.cwd in path.parents)]


def _named_absolutely(spec: CheckSpec) -> list[Path]:
    """Returns the scripts that --run names by absolute path.

    Other files are left out, since they may be the command's output or the machine's own programs.
    """
    words = _words(spec)
    return [path for path in preflight.files_of(spec.case, spec.cwd) if str(path) in words]


def _files_in(path: Path) -> Iterator[Path]:
    for file in (path, *path.rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            yield file


def _inside(path: Path) -> str:
    return os.path.relpath(path, "/")


def _package_of(wheel: Path) -> str:
    return name_of(wheel.name.partition("-")[0])


def _hash_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
