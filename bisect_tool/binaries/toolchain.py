"""The name of everything but the sources that goes into a build."""

import fnmatch
import os
import re

from bisect_tool import process
from bisect_tool.binaries.setup import Setup
from bisect_tool.host.machine import cards
from bisect_tool.host.requirements import name_of
from bisect_tool.model import digest
from bisect_tool.recipe import Project
from bisect_tool.recipe.stored_form import stored_form

# CI systems number their jobs with these; they reach no compiler.
_JOB_VARIABLES = re.compile(r"BUILD_(ID|NUMBER|URL|TAG|DISPLAY_NAME|TIMESTAMP|BUILD\w+|SOURCE\w+)")


def build_settings(setup: Setup) -> str:
    """Everything but the sources that goes into a build's name."""
    recipe, device = setup.project.wheel_build, setup.device
    patterns = recipe.flag_env if recipe else []
    flags = {
        name: value
        for name, value in os.environ.items()
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns) and not _JOB_VARIABLES.fullmatch(name)
    }
    versions = process.answer(f"${{CC:-cc}} --version; ${{CXX:-c++}} --version; {device.compiler or ':'}; true")
    kinds = setup.path_kinds()
    patches = [patch.text for patch in setup.patches if any(map(kinds.is_native, patch.paths))]
    project = setup.project
    how: list[object] = [project.build, stored_form(recipe)]
    how += [device.name, device.build_env, device.build_setup, device.before_build]
    if setup.own_packages and recipe:
        how.append(setup.own_packages.versions_of(_build_packages(project)))
    paths = stored_form(project.paths)
    return digest(how, paths, setup.python.abi, flags, versions, patches, sorted(set(cards(device))))


def _build_packages(project: Project) -> list[str]:
    """The names of the packages that can reach a build's binaries."""
    steps = project.wheel_build.tools if project.wheel_build else []
    requirements = [*project.requirements, *(row for step in steps for row in step.requirements)]
    return [name_of(row) for row in requirements]
