"""The two kinds of work, as data that can travel to a worker."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from bisect_tool.binaries.setup import Source
from bisect_tool.check import CheckSpec, describe, run_check
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.environments.needs import Needs
from bisect_tool.history.trees import MisfitError
from bisect_tool.host.trouble import AbsentDeviceError
from bisect_tool.model import BuildRecord, Outcome, Revision
from bisect_tool.model.environment import Environment
from bisect_tool.recipe import Device


@dataclass(frozen=True)
class BuildTask:
    source: Source
    log: Path


@dataclass(frozen=True)
class CheckTask:
    spec: CheckSpec
    revision: Revision
    source: Source
    needs: Needs
    describe: bool = False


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


Task = BuildTask | CheckTask
Done = BuildRecord | Checked


def perform(workshop: EnvironmentFactory, task: Task) -> Done:
    try:
        if isinstance(task, BuildTask):
            task.log.parent.mkdir(parents=True, exist_ok=True)
            return workshop.build(task.source, task.log)
        return _check(workshop, task)
    except MisfitError as error:
        return Checked(Outcome("skip", str(error)), ran=False)


def proven(device: Device, environment: Environment, facts: dict[str, str]) -> dict[str, str]:
    """The rest of what `describe` gave, if torch ran a kernel on the device."""
    present, trouble = facts.pop("present", "True"), facts.pop("trouble", "")
    if present == "False" and device.proof:
        torch = f"torch {environment.version}" if environment.version else f"the torch of {environment.python}"
        reason = f" ({trouble})" if trouble else ""
        raise AbsentDeviceError(f"{torch} can use no {device.name} device{reason}; check the driver or --device")
    return facts


def _check(workshop: EnvironmentFactory, task: CheckTask) -> Checked:
    began, installed_before = time.monotonic(), workshop.steps.seconds
    device = task.spec.device
    facts: dict[str, str] = {}

    def inspect(environment: Environment) -> None:
        with workshop.steps.doing(f"trying torch {environment.version} on the {device.name}"):
            facts.update(proven(device, environment, describe(device, environment)))

    with workshop.environment(task.revision, task.source, task.needs, inspect if task.describe else None) as place:
        ready = time.monotonic()
        outcome = run_check(task.spec, place)
        seconds = time.monotonic() - ready
        if place.site:
            imported = place.scratch / "imported"
            facts["imported"] = str(Path(imported.read_text()).relative_to(place.site)) if imported.exists() else ""
    return Checked(
        outcome,
        seconds=seconds,
        setup_seconds=time.monotonic() - began - seconds,
        install_seconds=workshop.steps.seconds - installed_before,
        version=place.version,
        overlaid=place.overlaid,
        dependencies=place.dependencies,
        torch=facts,
    )
