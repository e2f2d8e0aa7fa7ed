"""Builds and checks, as data that can be sent to a worker."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from bisect_tool.check import CheckSpec, describe, run_check
from bisect_tool.engine import users_files
from bisect_tool.engine.tracing import Tracing
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.environments.needs import Needs
from bisect_tool.environments.setup import Source
from bisect_tool.history.trees import MisfitError
from bisect_tool.host.trouble import AbsentDeviceError
from bisect_tool.model import BuildRecord, Outcome, Revision
from bisect_tool.model.environment import Environment
from bisect_tool.model.packages import TRITON, package_name
from bisect_tool.model.probe import BESIDE_TORCH
from bisect_tool.model.trace import Trace
from bisect_tool.recipe import Device, Project

# A GPU, or a set of cores, that one check has to itself. Empty for the whole machine.
Slot = tuple[str, ...]
# These packages can change what torch computes, whatever the case.
_OF_NOTE = (TRITON, "numpy", "torchao")


@dataclass(frozen=True)
class Checked:
    outcome: Outcome
    ran: bool = True
    seconds: float = 0.0
    setup_seconds: float = 0.0
    install_seconds: float = 0.0
    version: str | None = None
    overlaid: int = 0
    dependencies: str = ""
    torch: dict[str, str] = field(default_factory=dict)
    log: Path | None = None
    trace: Trace | None = None
    # The builds of packages that were made while setting up the check.
    builds: tuple[BuildRecord, ...] = ()
    read: dict[str, str] = field(default_factory=dict)
    patched_with: tuple[str, ...] = ()

    @classmethod
    def not_run(cls, reason: str) -> "Checked":
        return cls(Outcome("skip", reason), ran=False)


@dataclass(frozen=True)
class BuildTask:
    source: Source
    log: Path

    def in_slot(self, slot: Slot) -> "BuildTask":
        """Ignores the slot, since a build takes the whole machine."""
        return self

    def perform(self, environments: EnvironmentFactory) -> BuildRecord:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        return environments.build(self.source, self.log)


@dataclass(frozen=True)
class CheckTask:
    spec: CheckSpec
    revision: Revision
    source: Source
    needs: Needs
    # Whether to also ask the binaries how they were built, and have them prove that they can use the device.
    describe: bool = False
    # Whether to also record which of the project's code the check runs.
    traced: bool = False

    def in_slot(self, slot: Slot) -> "CheckTask":
        return replace(self, spec=replace(self.spec, slot=slot))

    def perform(self, environments: EnvironmentFactory) -> Checked:
        began = time.monotonic()
        steps = environments.steps
        installing_before = steps.seconds
        facts: dict[str, str] = {}

        def describe_binaries(environment: Environment) -> None:
            device = self.spec.device
            with steps.doing(f"trying torch {environment.version} on the {device.name}"):
                facts.update(proven(device, environment, describe(device, environment)))

        inspect = describe_binaries if self.describe else None
        with environments.environment(self.revision, self.source, self.needs, inspect) as environment:
            tracing = None
            # Tracing adds files to site-packages, so it needs an environment that the tool made.
            # Only those have `site`.
            if self.traced and environment.site:
                tracing = Tracing(environment.site, environment.scratch, environments.setup.project.modules)
            ready, started_at = time.monotonic(), time.time()
            outcome = run_check(self.spec, environment)
            seconds = time.monotonic() - ready
            trace = tracing.result() if tracing else None
            ours = (environments.cache.root, self.spec.log.parent)
            # A --build command may install files outside its worktree. Those are no more the user's than an output is.
            unchanged_since = environments.opened_at if environment.is_own else started_at
            read = users_files.read_by_the_check(self.spec, environment.scratch, unchanged_since, ours)
            if environment.site:
                facts["imported"] = _imported_from(environment.site, environment.scratch)
            if pins := self._pins_of_note(environment, environments.setup.project):
                facts[BESIDE_TORCH] = " ".join(pins)
        return Checked(
            outcome,
            seconds=seconds,
            setup_seconds=time.monotonic() - began - seconds,
            install_seconds=steps.seconds - installing_before,
            version=environment.version,
            overlaid=environment.overlaid,
            dependencies=environment.dependencies,
            torch=facts,
            log=self.spec.log,
            trace=trace,
            builds=environment.builds,
            read=read,
            patched_with=environments.trees.patched_with(self.revision) if environments.setup.patches else (),
        )

    def _pins_of_note(self, environment: Environment, project: Project) -> list[str]:
        """Returns the versions of torch's companions, of `_OF_NOTE` and of the packages that the user named.

        Recording the whole environment would swell the journal.
        """
        names = {*project.companions, *_OF_NOTE}
        for packages in filter(None, [self.needs.packages, self.revision.packages]):
            names |= {package.name for package in packages.chosen if package.brings_requirements}
        return [f"{name}=={version}" for name, version in environment.packages.items() if package_name(name) in names]


Task = BuildTask | CheckTask
Done = BuildRecord | Checked


def perform(environments: EnvironmentFactory, task: Task) -> Done:
    try:
        return task.perform(environments)
    except MisfitError as error:
        return Checked.not_run(str(error))


def proven(device: Device, environment: Environment, facts: dict[str, str]) -> dict[str, str]:
    """Returns `facts` without the device test's entries. Raises `AbsentDeviceError` if torch cannot use the device."""
    is_absent = facts.pop("present", None) == "False"
    trouble = facts.pop("trouble", "")
    if not is_absent or not device.proof:
        return facts
    torch = f"the torch of {environment.python}"
    if environment.version:
        torch = f"torch {environment.version}"
    reason = f" ({trouble})" if trouble else ""
    raise AbsentDeviceError(f"{torch} can use no {device.name} device{reason}; check the driver or --device")


def _imported_from(site: Path, scratch: Path) -> str:
    """Returns the path that `payload/guard.py` recorded, or "" if the check never imported the torch under test."""
    record = scratch / "imported"
    # The file is empty if the check filled the disk.
    if not record.exists() or not record.read_text():
        return ""
    return str(Path(record.read_text()).relative_to(site))
