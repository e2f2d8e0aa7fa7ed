"""Reads the CI build environments from a commit's workflow files, and finds those that suit this machine."""

import platform
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from bisect_tool.environments.wheels.variants import Accelerator
from bisect_tool.errors import InputError
from bisect_tool.files import parse_yaml
from bisect_tool.history.repository import Repository
from bisect_tool.recipe.schema import Ci, CiDevice

_FOLDER = ".github/workflows"
# An environment whose name has none of these architectures is for x86_64.
_MACHINE = re.compile(r"aarch64|s390x|riscv64|ppc64le")
_PYTHON = re.compile(r"-py(3\.\d+)")
# Excludes names such as ${{ matrix.name }}, whose value is not known until the workflow runs.
_PLAIN_NAME = re.compile(r"[\w.-]+")


class BuildEnvironment(NamedTuple):
    workflow: str
    name: str
    # All of the job's `with:` inputs.
    inputs: dict[str, Any]

    @property
    def id(self) -> str:
        """Includes the workflow, since two workflows may use the same name for builds in different images."""
        return f"{self.workflow}/{self.name}"

    @property
    def python(self) -> str | None:
        found = _PYTHON.search(self.name)
        return found[1] if found else None


def environments_at(repository: Repository, sha: str, ci: Ci) -> Iterator[BuildEnvironment]:
    for workflow in ci.workflows:
        for job in _jobs(repository.read(sha, f"{_FOLDER}/{workflow}") or ""):
            inputs = _mapping(job.get("with"))
            name = str(inputs.get(ci.environment_input) or "")
            if str(job.get("uses")).endswith(f"/{ci.build_workflow}") and _PLAIN_NAME.fullmatch(name):
                yield BuildEnvironment(workflow, name, inputs)


def _jobs(text: str) -> list[dict[str, Any]]:
    try:
        document = parse_yaml(text, "the workflow")
    except InputError:  # an invalid workflow never ran, so it built nothing
        return []
    return [_mapping(job) for job in _mapping(_mapping(document).get("jobs")).values()]


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def suits(environment: BuildEnvironment, ci: Ci, accelerator: Accelerator) -> bool:
    """Returns whether the environment's wheels can run on this machine and its GPUs, ignoring the Python version."""
    name = environment.name
    recipe = ci.devices[accelerator.device.name]
    of_the_device = re.fullmatch(recipe.environments, name)
    if not of_the_device or (ci.unsuitable and re.search(ci.unsuitable, name)):
        return False
    if next(iter(_MACHINE.findall(name)), "x86_64") != platform.machine():
        return False
    variant = of_the_device.groupdict().get("variant")
    if variant and accelerator.why_unusable(variant):
        return False
    return all(_has_kernels(environment, recipe, card) for card in accelerator.architectures)


def _has_kernels(environment: BuildEnvironment, recipe: CiDevice, card: str) -> bool:
    if recipe.cards:
        return card in recipe.cards and re.search(recipe.cards[card], environment.name) is not None
    if not recipe.architectures_input:
        return True
    # A GPU runs kernels compiled for the same major compute capability and an equal or lower minor one.
    major, _, minor = card.partition(".")
    compiled_for = re.findall(r"(\d+)\.(\d)", str(environment.inputs.get(recipe.architectures_input)))
    return any(their_major == major and their_minor <= minor for their_major, their_minor in compiled_for)
