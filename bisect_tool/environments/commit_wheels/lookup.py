"""Wheels of single commits: finding them where a template says, and putting one in the cache."""

import re
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urlsplit

from bisect_tool.cache import REPLACEABLE
from bisect_tool.environments.commit_wheels import ci_artifacts
from bisect_tool.environments.provider import BinaryProvider
from bisect_tool.environments.setup import Setup, Source
from bisect_tool.environments.venvs import layers
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.wheels import wheel_index
from bisect_tool.environments.wheels.published import unpack
from bisect_tool.environments.wheels.wheel_facts import facts_of_installed
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.errors import CannotRunError
from bisect_tool.host.remote import Client
from bisect_tool.host.steps import Steps
from bisect_tool.model.binaries import COMMIT_WHEEL
from bisect_tool.redaction import MASK, without_password

SHA = "{sha}"


class NoLookupError(CannotRunError):
    """No more wheels can be found, whichever commit is asked for."""


class WheelLookup(ABC):
    # How many commits to either side of a missing wheel are worth asking about.
    reach: ClassVar[int]

    @property
    @abstractmethod
    def name(self) -> str:
        """It tells one toolchain from another, and has no password in it."""

    @abstractmethod
    def find(self, sha: str, like: Wheel | None) -> Wheel | None:
        """The commit's wheel, if it has one that fits here and was built as `like` was. Raises NoLookupError."""

    def with_password(self, location: str) -> str:
        """A stored wheel's location as it can be fetched."""
        return location


class TemplateLookup(WheelLookup):
    reach = 16

    def __init__(self, template: str, setup: Setup, client: Client) -> None:
        self._template = template
        self._setup = setup
        self._client = client

    @property
    def name(self) -> str:
        return without_password(self._template)

    def find(self, sha: str, like: Wheel | None) -> Wheel | None:
        setup = self._setup
        try:
            listed = wheel_index.list_if_there(self._template.replace(SHA, sha), setup.package, self._client)
        except wheel_index.UnreachableError as error:
            raise NoLookupError(f"{self.name} cannot be read ({error.reason})") from error

        wheels = [wheel for wheel in wheel_index.fitting(listed, setup.python) if wheel.may_be_of(sha)]
        if like:
            wheels = [wheel for wheel in wheels if wheel.variant == like.variant]
        of_the_device = [wheel for wheel in wheels if re.fullmatch(setup.device.variant, wheel.variant)]
        # Any variant runs on the cpu.
        others = [wheel for wheel in wheels if not wheel.variant or not setup.device.proof]
        return next((replace(wheel, index=None) for wheel in (*of_the_device, *others)), None)

    def with_password(self, location: str) -> str:
        template, stored = urlsplit(self._template), urlsplit(location)
        if stored.netloc != template.netloc.rpartition("@")[2]:
            return location
        query = template.query if MASK in stored.query else stored.query
        return stored._replace(netloc=template.netloc, query=query).geturl() if stored.netloc else location


class CommitWheelProvider(BinaryProvider):
    origin = COMMIT_WHEEL

    def __init__(self, setup: Setup, installer: Installer, steps: Steps) -> None:
        super().__init__(setup, installer, scope=setup.python.abi)
        self._steps = steps

    def _fill(self, source: Source, folder: Path) -> dict[str, Any]:
        wheel = source.wheel
        assert wheel is not None
        environment = self.installer.new_environment(folder / "env")
        with self._steps.doing(f"fetching {wheel.filename}"), self.installer.cache.scratch() as scratch:
            unpack(ci_artifacts.extracted(wheel, scratch) if wheel.member else wheel, environment, self.installer)

        facts = {**self._facts_of(environment), "label": wheel.filename, "rank": REPLACEABLE}
        ci = self.setup.project.ci
        if wheel.member and ci:
            facts["requires"] += ci_artifacts.supply_libraries(wheel, environment, self.setup.package, ci.libraries)
        # For a Python commit, PyTorch's CI copies the tree into an older wheel, and leaves its git_version stale.
        built_from = facts_of_installed(layers.site_packages(environment), self.setup.package).git_version
        facts["is_repackaged"] = not source.revision.commit.startswith(built_from or "")
        return facts
