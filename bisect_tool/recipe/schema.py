"""The fields of each kind of recipe. docs/recipes.md says what they mean."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated

from packaging.specifiers import SpecifierSet
from packaging.version import Version
from pydantic import AfterValidator, BeforeValidator

from bisect_tool.validation import ONLY_KNOWN_FIELDS, shown


def _accepted_by(parse: Callable[[str], object], description: str) -> AfterValidator:
    """Returns a validator for text that `parse` must accept. The value stays text, since stored keys are made of it."""

    def check(text: str) -> str:
        try:
            parse(text)
        except (ValueError, re.error) as error:
            raise ValueError(f"must be {description}, not {shown(text)}") from error
        return text

    return AfterValidator(check)


def _number(value: object) -> float:
    try:
        return float(str(value))
    except ValueError as error:
        raise ValueError(f"must be a number, not {shown(value)}") from error


def _boolean(value: object) -> bool:
    word = str(value).lower()
    if word not in ("true", "yes", "false", "no"):
        raise ValueError(f"must be true or false, not {shown(value)}")
    return word in ("true", "yes")


Regex = Annotated[str, _accepted_by(re.compile, "a regular expression")]
Release = Annotated[str, _accepted_by(Version, "a version such as 2.7.1")]
Specifier = Annotated[str, _accepted_by(SpecifierSet, "a range of versions such as '>=12.8'")]
# pydantic by itself would take more spellings, such as `1` or `f` for a boolean.
Number = Annotated[float, BeforeValidator(_number)]
Boolean = Annotated[bool, BeforeValidator(_boolean)]


@dataclass(frozen=True)
class Paths:
    pins: list[str] = field(default_factory=list)
    native: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    overlay: list[str] = field(default_factory=list)
    never_built: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class DevicePaths:
    devices: list[str]
    never_compiled: list[str] = field(default_factory=list)
    seldom_used: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class VersionIn:
    file: str
    pattern: Regex
    default: str


@dataclass(frozen=True)
class BuildStep:
    if_file: str | None = None
    containing: Regex | None = None
    requirements: list[str] = field(default_factory=list)
    command: str = ""
    version: VersionIn | None = None


@dataclass(frozen=True)
class Refetched:
    pins: list[str]
    paths: list[str]


@dataclass(frozen=True)
class OptionalSubmodules:
    paths: list[str]
    needed_with: dict[str, Boolean] = field(default_factory=dict)
    checked_inside: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class WheelBuild:
    frontends: list[BuildStep]
    requirement_files: list[str] = field(default_factory=list)
    tools: list[BuildStep] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    ccache_env: list[str] = field(default_factory=list)
    unset_env: list[str] = field(default_factory=list)
    flag_env: list[str] = field(default_factory=list)
    staging: list[str] = field(default_factory=list)
    refetched: list[Refetched] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    optional_submodules: list[OptionalSubmodules] = field(default_factory=list)


@dataclass(frozen=True)
class Pinned:
    path: str
    repo: str


@dataclass(frozen=True)
class Numbering:
    ours: Release
    torch: Release


@dataclass(frozen=True)
class Companion:
    repo: str
    pins: list[str] = field(default_factory=list)
    native: Boolean = False
    requirements: list[str] = field(default_factory=list)
    numbering: Numbering | None = None
    any_torch_from: Release | None = None
    build_requirements: list[str] = field(default_factory=list)
    build_env: dict[str, str] = field(default_factory=dict)
    python_only_if: Regex | None = None
    source_folders: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Switch:
    name: str
    env: dict[str, str] = field(default_factory=dict)
    config: dict[str, str] = field(default_factory=dict)
    freezing_off: Boolean = False
    inductor: Boolean = True
    devices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CiLibrary:
    soname: Regex
    requirement: str
    folder: str = "lib"
    environments: Regex = ""


@dataclass(frozen=True)
class CiDevice:
    environments: Regex
    cards: dict[str, Regex] = field(default_factory=dict)
    architectures_input: str | None = None


@dataclass(frozen=True)
class Ci:
    api: str
    repository: str
    artifact: str
    workflows: list[str]
    build_workflow: str
    environment_input: str
    devices: dict[str, CiDevice]
    unsuitable: Regex | None = None
    libraries: list[CiLibrary] = field(default_factory=list)


@dataclass(frozen=True)
class Tests:
    helpers: list[str] = field(default_factory=list)
    requirement_files: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Project:
    __pydantic_config__ = ONLY_KNOWN_FIELDS

    name: str
    repo: str | None = None
    build: str | None = None
    run: str | None = None
    package: str | None = None
    modules: list[str] = field(default_factory=list)
    nightly_branch: str | None = None
    version_file: str | None = None
    runner: str | None = None
    requirements: list[str] = field(default_factory=list)
    pythons: dict[str, str] = field(default_factory=dict)
    paths: Paths = field(default_factory=Paths)
    wheel_build: WheelBuild | None = None
    pinned: dict[str, Pinned] = field(default_factory=dict)
    companions: dict[str, Companion] = field(default_factory=dict)
    libraries: dict[str, list[str]] = field(default_factory=dict)
    switches: list[Switch] = field(default_factory=list)
    device_paths: list[DevicePaths] = field(default_factory=list)
    ci: Ci | None = None
    tests: Tests = field(default_factory=Tests)
    followers: list[str] = field(default_factory=list)
    submodules: list[str] = field(default_factory=list)
    undeclared: dict[Specifier, list[str]] = field(default_factory=dict)

    def paths_on(self, device: str) -> DevicePaths:
        """Returns the paths that `device` never compiles or seldom uses. Empty if the user gives the build command."""
        entries = [entry for entry in self.device_paths if device in entry.devices and not self.build]
        return DevicePaths(
            [device],
            never_compiled=[glob for entry in entries for glob in entry.never_compiled],
            seldom_used=[glob for entry in entries for glob in entry.seldom_used],
        )


@dataclass(frozen=True)
class VariantLimit:
    runtime: Specifier
    architecture: Regex | None = None
    driver: Specifier | None = None


@dataclass(frozen=True)
class BuiltinCheck:
    backends: dict[str, Boolean] = field(default_factory=dict)
    inductor: dict[str, Boolean] = field(default_factory=dict)


@dataclass(frozen=True)
class RunnerFiles:
    pinned: str
    folder: str


@dataclass(frozen=True)
class Device:
    __pydantic_config__ = ONLY_KNOWN_FIELDS

    name: str
    torch_device: str
    variant: Regex
    untagged_wheels: Boolean = False
    indexes: list[str] = field(default_factory=list)
    proof: str | None = None
    cards: str | None = None
    driver: str | None = None
    visible_env: str | None = None
    compiler: str | None = None
    build_env: dict[str, str] = field(default_factory=dict)
    build_setup: str | None = None
    before_build: str | None = None
    run_build_setup: str | None = None
    run_wheel_setup: str | None = None
    native_paths: list[str] = field(default_factory=list)
    triton: Companion | None = None
    architecture: str | None = None
    toolkit_version: Regex | None = None
    variant_limits: list[VariantLimit] = field(default_factory=list)
    after_build: BuildStep | None = None
    gigabytes_per_job: dict[str, Number] = field(default_factory=dict)
    builtin_check: BuiltinCheck | None = None
    runner_files: RunnerFiles | None = None


@dataclass(frozen=True)
class SystemLibraries:
    requirement: str
    models: Regex
    sonames: list[str]


@dataclass(frozen=True)
class Checkout:
    companion: str
    link: str
    models: list[str] = field(default_factory=list)
    installer: str | None = None
    installer_flags: dict[str, list[str]] = field(default_factory=dict)
    system_libraries: list[SystemLibraries] = field(default_factory=list)
    requirement_files: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Suite:
    __pydantic_config__ = ONLY_KNOWN_FIELDS

    name: str
    script: str
    lists: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)
    companions: list[str] = field(default_factory=list)
    tolerance: Number = 1e-3
    checkout: Checkout | None = None
    constraints: list[str] = field(default_factory=list)
    pinned_over: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class DataCheck:
    command: list[str]
    fails: Regex
    passes: Regex | None = None


@dataclass(frozen=True)
class CheckRecipe:
    __pydantic_config__ = ONLY_KNOWN_FIELDS

    name: str
    command: list[str]
    fails: Regex
    passes: Regex | None = None
    unsupported: Regex | None = None
    options: dict[str, str | None] = field(default_factory=dict)
    arguments: dict[str, list[str]] = field(default_factory=dict)
    dtypes: dict[str, list[str]] = field(default_factory=lambda: {"float32": []})
    tolerances: dict[str, dict[str, str]] = field(default_factory=dict)
    threshold: str | None = None
    figures: dict[str, Regex] = field(default_factory=dict)
    with_data: DataCheck | None = None
