"""The two kinds of work, as data that can travel to a worker."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from bisect_tool.check import Job, describe, run_check
from bisect_tool.errors import InputError
from bisect_tool.history.trees import MisfitError
from bisect_tool.model import BuildRecord, Outcome, Revision
from bisect_tool.provision.setup import Needs, Source
from bisect_tool.provision.workshop import Workshop


class AbsentDeviceError(InputError):
    pass


@dataclass(frozen=True)
class BuildTask:
    source: Source
    log: Path


@dataclass(frozen=True)
class CheckTask:
    job: Job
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
    version: str | None = None
    overlaid: int = 0
    dependencies: str = ""
    torch: dict[str, str] = field(default_factory=dict)


Task = BuildTask | CheckTask
Done = BuildRecord | Checked


def perform(workshop: Workshop, task: Task) -> Done:
    try:
        if isinstance(task, BuildTask):
            task.log.parent.mkdir(parents=True, exist_ok=True)
            return workshop.build(task.source, task.log)
        return _check(workshop, task)
    except MisfitError as error:
        return Checked(Outcome("skip", str(error)), ran=False)


def _check(workshop: Workshop, task: CheckTask) -> Checked:
    began, device = time.monotonic(), task.job.device
    with workshop.environment(task.revision, task.source, task.needs) as environment:
        facts = describe(device, environment) if task.describe else {}
        if facts.pop("present", "True") == "False":
            raise AbsentDeviceError(
                f"torch {environment.version} sees no {device.name} device; check the driver or --device"
            )
        ready = time.monotonic()
        outcome = run_check(task.job, environment)
        seconds = time.monotonic() - ready
        if environment.site:
            imported = environment.scratch / "imported"
            facts["imported"] = (
                str(Path(imported.read_text()).relative_to(environment.site)) if imported.exists() else ""
            )
    spent = time.monotonic() - began - seconds
    return Checked(
        outcome, True, seconds, spent, environment.version, environment.overlaid, environment.dependencies, facts
    )
