"""Chooses the `EnvironmentFactory`: in place if the project has a build command, and otherwise layered."""

from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.environments.in_place import InPlaceEnvironments
from bisect_tool.environments.setup import Setup
from bisect_tool.environments.venvs.layered import LayeredEnvironments
from bisect_tool.history.repository import Repository
from bisect_tool.host.steps import Steps


def environments_for(
    setup: Setup, repository: Repository | None, steps: Steps, settings: str | None = None
) -> EnvironmentFactory:
    if setup.project.build:
        return InPlaceEnvironments(setup, repository, settings, steps)
    return LayeredEnvironments(setup, repository, settings, steps)
