"""The name of everything but the sources that goes into a build."""

import fnmatch
import os
import re

from bisect_tool import process
from bisect_tool.binaries.setup import Setup
from bisect_tool.host.machine import cards
from bisect_tool.host.requirements import name_of
from bisect_tool.model import digest
from bisect_tool.recipe import Device, Project
from bisect_tool.recipe.schema import WheelBuild
from bisect_tool.recipe.stored_form import stored_form

# CI systems number their jobs with these, such as BUILD_NUMBER and BUILD_SOURCEVERSION. They reach no compiler.
_JOB_VARIABLES = re.compile(r"BUILD_(ID|NUMBER|URL|TAG|DISPLAY_NAME|TIMESTAMP|BUILD\w+|SOURCE\w+)")


def build_settings(setup: Setup) -> str:
    """A digest of everything but the sources that goes into a build's name.

    Builds are cached under it, so any change to its parts or their order would orphan them.
    """
    project = setup.project
    device = setup.device
    procedure: list[object] = [
        project.build,
        stored_form(project.wheel_build),
        device.name,
        device.build_env,
        device.build_setup,
        device.before_build,
    ]
    if setup.own_packages and project.wheel_build:
        packages = _build_packages(project, project.wheel_build)
        procedure.append(setup.own_packages.versions_of(packages))
    return digest(
        procedure,
        stored_form(project.paths),
        setup.python.abi,
        _build_flags(project),
        _compiler_versions(device),
        _native_patches(setup),
        sorted(set(cards(device))),
    )


def _build_flags(project: Project) -> dict[str, str]:
    """The user's variables that reach the build, such as USE_CUDA."""
    if not project.wheel_build:
        return {}
    flags = {}
    for name, value in os.environ.items():
        is_flag = any(fnmatch.fnmatchcase(name, pattern) for pattern in project.wheel_build.flag_env)
        if is_flag and not _JOB_VARIABLES.fullmatch(name):
            flags[name] = value
    return flags


def _compiler_versions(device: Device) -> str:
    # It ends in `true`, so that a missing compiler does not cost the answers of the others.
    queries = ["${CC:-cc} --version", "${CXX:-c++} --version", device.compiler or ":", "true"]
    return process.answer("; ".join(queries))


def _native_patches(setup: Setup) -> list[bytes]:
    kinds = setup.path_kinds()
    return [patch.text for patch in setup.patches if any(kinds.is_native(path) for path in patch.paths)]


def _build_packages(project: Project, recipe: WheelBuild) -> list[str]:
    """The names of the packages that can reach a build's binaries."""
    rows = list(project.requirements)
    for step in recipe.tools:
        rows += step.requirements
    return [name_of(row) for row in rows]
