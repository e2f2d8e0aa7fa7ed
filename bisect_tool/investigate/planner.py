"""The base class that turns a request into a range. It resolves the refs, the interpreter and the wheels."""

import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from bisect_tool.cache import Cache
from bisect_tool.engine.range import CheckPlan, Range
from bisect_tool.environments.setup import Setup
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.venvs.own_packages import OwnPackages
from bisect_tool.environments.wheels import wheel_index
from bisect_tool.environments.wheels.published import remembered_wheels
from bisect_tool.environments.wheels.span import WheelSpan, version_in
from bisect_tool.environments.wheels.wheel_choice import WheelChoice
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.environments.wheels.wheel_map import WheelMap, wheel_named
from bisect_tool.errors import InputError
from bisect_tool.history.refs import Refs
from bisect_tool.history.repository import Repository
from bisect_tool.history.trees import Patch, read_patch
from bisect_tool.host import interpreter
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.host.remote import Client, TimeLimitError
from bisect_tool.investigate.tests.repository_test import RepositoryTest, folder_of
from bisect_tool.model import Case
from bisect_tool.recipe import Device, Project
from bisect_tool.redaction import without_password
from bisect_tool.request.request import PROJECT, Request

Pins = tuple[tuple[str, str], ...]


@dataclass
class Planner(ABC):
    """Plans for cases that share a device. Properties are computed on first use, since most ask git or an index."""

    request: Request
    cases: Sequence[Case]
    repository: Repository | None
    cache: Cache
    out: Path
    client: Client
    # The variants of the wheels that this run has used before.
    earlier_variants: Sequence[str]

    @abstractmethod
    def plan(self) -> Range: ...

    @abstractmethod
    def plan_check(self, over: str | None, pins: Pins) -> CheckPlan:
        """Plans one check of the bad end, with `pins` moved, and on the binaries of the ref `over` if it is given."""

    @abstractmethod
    def plan_ends(self) -> tuple[CheckPlan, CheckPlan]:
        """Plans a check of each end as it is, the good one first."""

    @property
    @abstractmethod
    def end_commits(self) -> dict[str, str]:
        """The ends' commits, under the keys "good" and "bad". Empty if the axis uses no sources."""

    @property
    @abstractmethod
    def span(self) -> WheelSpan: ...

    @property
    @abstractmethod
    def wheels(self) -> list[Wheel]:
        """The wheels that could be used, oldest first."""

    @property
    @abstractmethod
    def as_of(self) -> str | None:
        """The bad end's date, as of which the other packages are resolved."""

    @property
    def oldest(self) -> str | None:
        """The commit at which the line begins, if the axis uses sources."""
        return None

    @cached_property
    def project(self) -> Project:
        return self.request.project

    @cached_property
    def device(self) -> Device:
        return self.request.recipes.device(self.cases[0].device)

    @property
    def package(self) -> str:
        return self.project.package or ""

    @property
    def is_installable(self) -> bool:
        """Whether the project is installed as a wheel. A project with a --build command is not."""
        return not self.project.build

    @property
    def uses_wheels(self) -> bool:
        return bool(self.package) and self.is_installable and not self.request.no_wheels

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The indexes and folders to look for wheels in."""
        given = self.request.wheels
        if not self.uses_wheels:
            return ()
        if given is None and self.request.own_packages:
            return ()
        if given is None:
            return tuple(self.device.indexes)
        if given.lower() == "pypi":
            return tuple(Installer(self.cache, Interpreter.at(sys.executable)).sources())
        if "://" in given:
            return (given,)
        return (str(self.request.cwd / os.path.expanduser(given)),)

    @cached_property
    def listed(self) -> list[Wheel]:
        if not self.uses_wheels:
            return []
        listed = wheel_index.list_from_any(self.sources, self.package, self.client)
        remembered = remembered_wheels(self.cache, [without_password(source) for source in self.sources])
        return [*remembered, *listed]

    @cached_property
    def wheel_choice(self) -> WheelChoice:
        versions = [version_in(ref) for ref in reversed(self.request.end_refs)]
        named_by_ends = [version.local for version in versions if version and version.local]
        preferred = [*self.earlier_variants, *named_by_ends]
        return WheelChoice(self.listed, self.device, self.python, self.span, self.client, preferred)

    def _installed(self) -> list[Wheel]:
        """Returns the torch installed in the interpreter, as a list of one wheel, or [] if it cannot be used."""
        if not self.uses_wheels:
            return []
        wheel = wheel_index.installed_wheel(self.python, self.package)
        if wheel and self._suits_the_device(wheel.version.local or ""):
            return [wheel]
        return []

    def _suits_the_device(self, variant: str) -> bool:
        runs_any_variant = not self.device.proof  # the CPU runs every variant
        if runs_any_variant or variant == self.wheel_choice.variant:
            return True
        if re.fullmatch(self.device.variant, variant):
            return not self.wheel_choice.variant  # a search keeps to one variant
        # A vendor's build has no known variant, so accept it and let the device test decide.
        return not any(re.fullmatch(device.variant, variant) for device in self.request.recipes.devices.values())

    @cached_property
    def refs(self) -> Refs:
        assert self.repository is not None
        return Refs(self.repository, self.project.nightly_branch)

    def new_wheel_map(self) -> WheelMap:
        return WheelMap(self.refs, self.project, self.cache, self.client)

    def resolve(self, ref: str) -> str:
        try:
            sha = self.refs.resolve(ref)
        except InputError:
            of_a_wheel = self._commit_of_version(ref)
            if not of_a_wheel:
                raise
            sha = of_a_wheel
        if self.request.published_only and not self.refs.repository.is_published(sha):
            raise InputError(f"{sha[:12]} is on no branch or tag of the repository")
        return sha

    def resolve_pinned(self, pinned: Repository, name: str, end: Mapping[str, str]) -> str:
        """Returns the commit that one end names for a pinned repository."""
        sha = Refs(pinned, None).resolve(end[name])
        if self.request.published_only and not pinned.is_published(sha):
            raise InputError(f"an end is on no branch or tag of {name}")
        return sha

    def _commit_of_version(self, ref: str) -> str | None:
        """Returns the commit of the wheel with this version, or None. This resolves versions that have no tag."""
        if "." not in ref:
            return None
        wheel = wheel_named(ref, self.listed)
        if not wheel:
            return None
        return self.new_wheel_map().commit_of(wheel)

    @cached_property
    def good(self) -> str | None:
        ref = self.request.good.get(PROJECT)
        if not ref:
            return None
        return self.resolve(ref)

    @cached_property
    def bad(self) -> str:
        return self.resolve(self.request.bad[PROJECT])

    @cached_property
    def python(self) -> Interpreter:
        if self.request.python:
            return Interpreter.at(self.request.python)
        if self.request.own_packages:
            return interpreter.active()
        return interpreter.choose(interpreter.supported_by(self.project, self._versions_at_the_ends()))

    def _versions_at_the_ends(self) -> list[str]:
        version_file = self.project.version_file
        if self.repository and version_file:
            return [self.repository.read(end, version_file) or "" for end in (self.good, self.bad) if end]
        versions = []
        for ref in self.request.end_refs:
            if version := version_in(ref):
                versions.append(str(version))
            elif wheel := wheel_named(ref, self.listed):
                versions.append(str(wheel.version))
        return versions

    @cached_property
    def setup(self) -> Setup:
        request = self.request
        return Setup(
            project=self.project,
            device=self.device,
            python=self.python,
            python_was_chosen=bool(request.python),
            cache=self.cache.root,
            out=self.out,
            other_repos=request.other_repos,
            patches=self._patches(),
            wheel_sources=self.sources,
            requirements=request.requirements,
            runner=request.runner,
            watch_runner=any(case.uses_runner for case in self.cases),
            torchbench=request.torchbench,
            repo=request.location if self.end_commits else None,
            pins_from=self.end_commits.get("bad"),
            as_of=self.as_of,
            own_packages=self._own_packages(),
            share=request.share,
            test_folders=self._test_folders(),
        )

    def _test_folders(self) -> tuple[str, ...]:
        # With --build, any file may affect the build. A folder that overlays copy is not only tests either.
        if not self.is_installable:
            return ()
        own = [case for case in self.cases if RepositoryTest.of(case, self.repository, self.end_commits)]
        return tuple(sorted({folder for folder in map(folder_of, own) if folder} - set(self.project.modules)))

    @cached_property
    def runner_source(self) -> str:
        """The benchmark runner's source at the bad end, which shows what flags and columns the runner has."""
        if self.request.runner or (self.repository and self.setup.watch_runner):
            return self.runner_source_at(self.end_commits.get("bad"))
        return ""

    def runner_source_at(self, commit: str | None) -> str:
        if runner := self.request.runner:
            return "\n".join(path.read_text("utf-8", "replace") for path in runner.glob("*.py"))
        folder, repository = self.project.runner, self.repository
        if not repository or not folder:
            return ""
        commit = commit or self.bad
        at_the_top = [path for path in repository.files(commit, folder) if path.rpartition("/")[0] == folder]
        return "\n".join(repository.read(commit, path) or "" for path in at_the_top if path.endswith(".py"))

    def _patches(self) -> tuple[Patch, ...]:
        if not self.repository:
            return ()
        return tuple(read_patch(self.repository, path) for path in self.request.patches)

    def _own_packages(self) -> OwnPackages | None:
        if self.request.own_packages and self.package and self.is_installable:
            return OwnPackages.of(self.python, self.package)
        return None

    def setup_for(self, search_range: Range) -> Setup:
        """Returns `setup` with the fields that are known only once the range's wheels are chosen."""
        by_commit = {base.commit: wheel for base, wheel in search_range.wheels.items() if base.commit}
        setup = replace(self.setup, wheels_by_commit=by_commit)
        if self.span.releases:
            setup = replace(setup, oldest_release=str(min(self.span.releases)))
        try:
            return replace(setup, variant=self.wheel_choice.variant, nightlies=self.wheel_choice.nightlies)
        except TimeLimitError:  # no probe will start, so the rest is not needed
            return setup
