"""The base class for per-commit wheel lookups, the lookup by a `{sha}` template, and the wheels' provider."""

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
    """The lookup cannot work for any commit, so there is no point in trying more."""


class WheelLookup(ABC):
    # How many commits to try on each side of a commit that has no wheel.
    reach: ClassVar[int]

    @property
    @abstractmethod
    def name(self) -> str:
        """Identifies where the wheels come from, and so their toolchain. It contains no password."""

    @abstractmethod
    def find(self, sha: str, like: Wheel | None) -> Wheel | None:
        """Returns the commit's wheel that fits this machine and was built the same way as `like`, or None.

        Raises `NoLookupError` if the lookup cannot work for any commit.
        """

    def with_password(self, location: str) -> str:
        """Returns a saved wheel's location with the credentials restored, so that it can be downloaded."""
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
        # Fall back to wheels that name no variant. On the CPU, which has no `proof`, any variant runs.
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
        # For a Python-only commit, PyTorch's CI repackages an older wheel and leaves its `git_version` stale.
        built_from = facts_of_installed(layers.site_packages(environment), self.setup.package).git_version
        facts["is_repackaged"] = not source.revision.commit.startswith(built_from or "")
        return facts
