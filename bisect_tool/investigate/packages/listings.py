"""Reads a user's packages from a virtual environment, or from what pip, conda or `collect_env` prints."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bisect_tool.environments.venvs.requirements import rows_of
from bisect_tool.errors import InputError
from bisect_tool.files import read_text
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.model.packages import package_name
from bisect_tool.redaction import remember
from bisect_tool.validation import shown

# Far more than any real environment has. There is a limit because each differing package costs index requests.
MOST_PACKAGES = 2000
PYTHON = "Python"
# Maps the labels of `collect_env`'s lines about the machine to the names that notes use.
_FACTS = {
    "Python version": PYTHON,
    "OS": "the system",
    "GCC version": "GCC",
    "Libc version": "libc",
    "Python platform": "the kernel",
    "CUDA runtime version": "the CUDA toolkit",
    "GPU models and configuration": "the GPU",
    "GPU 0": "the GPU",
    "Nvidia driver version": "the driver",
    "Intel GPU driver version": "the driver",
    "HIP runtime version": "HIP",
    "Model name": "the CPU",
}
_COLLECT_ENV = re.compile(r"(?m)^\W*(PyTorch version:|\[pip3?\] )")
_COLLECTED_PIN = re.compile(r"(?m)^\W*\[pip3?\] +(\S+==\S+)")
_LIST_HEADING = re.compile(r"(?m)^\s*Package\s+Version\b.*$")
_CONDA_HEADING = re.compile(r"(?m)^\s*#\s*Name\s+Version\s+Build\b.*$")
# The build string of a conda package with Python code: `py311h2e0b5e1_0`, `pyhd8ed1ab_0`, `cpu_py311_1`, `pypi_0`.
_PYTHON_BUILD = re.compile(r"(?:^|_)py(?:\d|h|pi_|_)")
# The names under which conda's channels have these packages.
_CONDA_NAMES = {"pytorch": "torch", "torchtriton": "triton", "numpy-base": "numpy"}
# In a freeze, a package that conda installed points to the folder in which it was built.
_BUILT_BY_CONDA = re.compile(r"\S+ @ file:///\S*(?:conda|croot|feedstock|/tmp/build/|/opt/concourse/|/b/abs_)")
_VERSION_IN_THE_PATH = re.compile(r"(\S+) @ .*/\w+-(\d[^-/]*)-[^/]*\.whl.*")
# What pip and uv print around their output.
_CHATTER = re.compile(r"\[notice\]|WARNING|DEPRECATION|Using Python|[- ]+$")
# A requirements file's options, other than those that name more packages.
_OPTION = re.compile(r"-(?!e\b|-editable|r\b|-requirement)")
_LOCAL = re.compile(r"-e\b|--editable|[./~]|[A-Za-z]:\\|.*(@\s*|^)(git\+)?file:")
_TOOL = "bisect-acc"


@dataclass(frozen=True)
class Listing:
    # Exact requirements, keyed by package name.
    pins: dict[str, str]
    # What the listing says about the machine and the interpreter.
    facts: dict[str, str] = field(default_factory=dict)
    # False where some packages are left out, as by `collect_env`, which lists only the relevant ones.
    is_whole: bool = True
    python: str | None = None
    # The packages that it names without a version. Each is installed only if another requires it.
    without_versions: tuple[str, ...] = ()


def read_listing(path: Path, flag: str) -> Listing:
    what = f"{flag} {path}"
    if not os.path.exists(path):
        raise InputError(f"{what}: there is no such file or folder")
    if path.is_dir() or re.fullmatch(r"python[\d.]*", path.name):
        return _of_an_environment(path, what)
    text = read_text(path)
    remember(text)  # a freeze may name a package by a URL with a password
    return parse_listing(text, what)


def parse_listing(text: str, what: str) -> Listing:
    # Drop the Markdown code fence that text copied from an issue has.
    text = "\n".join(line for line in text.splitlines() if not line.startswith("```"))
    if _COLLECT_ENV.search(text):
        return _of_collect_env(text, what)
    if heading := _LIST_HEADING.search(text):
        return Listing(_by_name(list(_of_columns(text[heading.end() :], what)), what))
    if heading := _CONDA_HEADING.search(text):
        return Listing(_by_name(list(_of_conda_list(text[heading.end() :])), what), is_whole=False)
    if re.match(r"\s*\[\s*\{", text):
        return Listing(_by_name(_of_json(text, what), what))

    rows = [row.partition(" --hash")[0] for row in rows_of(text.replace("\\\n", " "))]
    rows = [row for row in rows if not _CHATTER.match(row) and not _OPTION.match(row)]
    rows = [_VERSION_IN_THE_PATH.sub(r"\1==\2", row) if _BUILT_BY_CONDA.match(row) else row for row in rows]
    unknown = tuple(row.split()[0] for row in rows if _BUILT_BY_CONDA.match(row))
    known = [row for row in rows if not _BUILT_BY_CONDA.match(row)]
    return Listing(_by_name(known, what), is_whole=not unknown, without_versions=unknown)


def _local(row: str, what: str) -> InputError:
    return InputError(
        f"{what} has {shown(row)}, which is editable or a local path, and so cannot be installed again. "
        "Take it out, or give it a version as `pip list --format=freeze` does"
    )


def _exact(row: str, what: str) -> str | None:
    """Returns the row as an exact requirement, or None if its marker excludes this machine."""
    if _LOCAL.match(row):
        raise _local(row, what)
    try:
        requirement = Requirement(row)
    except InvalidRequirement:
        raise InputError(f"{what} has {shown(row)}, which no pip freeze, pip list or collect_env prints") from None
    if requirement.marker and not requirement.marker.evaluate():
        return None

    name = canonicalize_name(requirement.name)
    if requirement.url:
        return f"{name} @ {requirement.url}"
    versions = [one.version for one in requirement.specifier if one.operator in ("==", "===")]
    if len(versions) != 1 or "*" in versions[0]:
        raise InputError(f"{what} has {shown(row)}, which is no exact version; save `pip freeze` of that environment")
    return f"{name}=={versions[0]}"


def _by_name(rows: list[str], what: str) -> dict[str, str]:
    if len(rows) > MOST_PACKAGES:
        raise InputError(f"{what} has more than the limit of {MOST_PACKAGES:,} packages")
    pins: dict[str, str] = {}
    for pin in filter(None, (_exact(row, what) for row in rows)):
        earlier = pins.setdefault(package_name(pin), pin)
        if earlier != pin:
            raise InputError(f"{what} has both {earlier} and {pin}; take out the one that is not imported")
    pins.pop(_TOOL, None)
    if not pins:
        raise InputError(f"{what} lists no package")
    return pins


def _of_columns(table: str, what: str) -> Iterator[str]:
    for line in map(str.strip, table.splitlines()):
        if not line or _CHATTER.match(line):
            continue
        name, *cells = line.split()
        # A further column holds a wheel's build number, or else the folder of an editable package.
        if name != _TOOL and any(re.search(r"[/\\]", cell) for cell in cells[1:]):
            raise _local(" ".join(line.split()), what)
        yield f"{name}=={cells[0]}" if cells else name


def _of_conda_list(table: str) -> Iterator[str]:
    """Yields the Python packages. The others, such as compilers and C libraries, are on no index of wheels."""
    for row in rows_of(table):
        name, *cells = row.split()
        if len(cells) > 1 and _PYTHON_BUILD.search(cells[1]):
            yield f"{_CONDA_NAMES.get(name, name)}=={cells[0]}"


def _of_json(text: str, what: str) -> list[str]:
    try:
        packages = [dict(package) for package in json.loads(text)]
        editable = [package["name"] for package in packages if "editable_project_location" in package]
        rows = [f"{package['name']}=={package['version']}" for package in packages]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError(f"{what} is not what `pip list --format=json` prints") from None
    for name in editable:
        if name != _TOOL:
            raise _local(name, what)
    return rows


def _of_collect_env(text: str, what: str) -> Listing:
    if len(re.findall("PyTorch version:", text)) > 1:
        raise InputError(f"{what} describes more than one environment; give each a file of its own")
    labelled: dict[str, str] = {}
    for line in text.splitlines():
        label, _, value = line.partition(":")
        if value.strip():
            labelled.setdefault(label.strip(" >"), " ".join(value.split()))

    rows = _COLLECTED_PIN.findall(text)
    # The "PyTorch version" line includes the variant, such as +cpu, which pip's line may lack.
    if re.match(r"\d", version := labelled.get("PyTorch version", "")):
        rows = [*(row for row in rows if package_name(row) != "torch"), f"torch=={version}"]
    facts = {name: labelled[label] for label, name in _FACTS.items() if label in labelled}
    if PYTHON in facts:
        facts[PYTHON] = facts[PYTHON].split()[0]
    return Listing(_by_name(rows, what), facts, is_whole=False)


def _of_an_environment(path: Path, what: str) -> Listing:
    if path.is_dir() and not (path / "bin" / "python").exists():
        raise InputError(f"{what} is no virtual environment: it has no bin/python")
    python = Interpreter.at(str(path))
    rows: dict[str, str] = {}
    for distribution in metadata.distributions(path=list(python.import_path)):
        name = canonicalize_name(distribution.name or "")
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if origin.get("dir_info", {}).get("editable") and name != _TOOL:
            raise _local(name, what)
        row = f"{name}=={distribution.version}"
        if "vcs_info" in origin and not origin["url"].startswith("file:"):
            row = f"{name} @ git+{origin['url']}@{origin['vcs_info']['commit_id']}"
        if name:
            rows.setdefault(package_name(name), row)  # the first on the path is the one imported
    return Listing(_by_name(list(rows.values()), what), {PYTHON: python.version}, python=python.path)
