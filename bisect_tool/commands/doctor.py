"""What this machine lacks for a case."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

from bisect_tool import process
from bisect_tool.cache import Cache
from bisect_tool.commands.rehearsal import Rehearsal
from bisect_tool.commands.run import Run
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.history.repository import is_url, require_repository
from bisect_tool.host import machine
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.model import Case
from bisect_tool.plan import cases as subjects
from bisect_tool.plan.request import Request
from bisect_tool.plan.unused import unused
from bisect_tool.report.progress import Progress

ROOM_FOR_WHEELS, ROOM_FOR_BUILDS = 5 * 2**30, 60 * 2**30


@dataclass(frozen=True)
class Finding:
    """`advised` is for what would not stop the run, or only a source build."""

    name: str
    state: str
    detail: str


def _finding(name: str, look: Callable[[], str]) -> Finding:
    try:
        return Finding(name, "ok", look())
    except (InputError, CannotRunError) as error:
        return Finding(name, "missing", str(error))


def _program(name: str, path: str | None, state: str, advice: str) -> Finding:
    return Finding(name, "ok", path) if path else Finding(name, state, advice)


def _disk() -> Finding:
    cache = Cache()
    free = shutil.disk_usage(cache.root).free
    state = "missing" if free < ROOM_FOR_WHEELS else "advised" if free < ROOM_FOR_BUILDS else "ok"
    advice = "" if state == "ok" else "; a CUDA wheel takes 6 GB and a build tens (BISECT_ACC_CACHE moves the cache)"
    return Finding("disk", state, f"{free / 2**30:.0f} GB free in {cache.root}{advice}")


def _machine_findings(request: Request, case: Case) -> list[Finding]:
    device = request.recipes.device(case.device)
    compiles = "advised" if case.run else "missing"
    findings = [
        _program("git", shutil.which("git"), "advised" if request.wheels_only else "missing", "install git"),
        _program("compiler", machine.cxx(), compiles, "install g++ or set CXX: torch.compile and builds need it"),
        _program("ccache", shutil.which("ccache"), "advised", "install ccache, or each rebuild takes much longer"),
        _disk(),
    ]
    if device.proof:
        cards = ", ".join(machine.cards(device))
        findings.append(_program("device", cards, "missing", f"no {device.name} device was found; check the driver"))
    else:
        findings.append(Finding("device", "ok", "; ".join(list(machine.fingerprint(device).values())[:2])))
    if device.compiler:
        advice = f"`{device.compiler}` fails; a build for {device.name} needs it"
        findings.append(_program("toolkit", process.last_line(machine.toolkit(device)), "advised", advice))
    return findings


def _clone_finding(name: str, location: str) -> Finding:
    def look() -> str:
        require_repository(location, f"--repo {name}=")
        return location

    return _finding(name, look)


def examine(request: Request, case: Case, progress: Progress | None = None) -> list[Finding]:
    request = request.checked()
    findings = _machine_findings(request, case)
    clones = [_clone_finding(name, location) for name, location in request.repos.items() if name]
    findings += clones
    findings += [Finding("flags", "advised", sentence) for sentence in unused(request, case)]
    if _can_rehearse(request, case) and all(finding.state == "ok" for finding in clones):
        return findings + _rehearse(request, case, progress or Progress())
    findings.append(_finding("python", lambda: Interpreter.at(request.python or sys.executable).version))
    if case.model and (request.runner or not case.uses_runner):
        known = subjects.catalog(request, None, [])
        findings.append(_finding("model", lambda: subjects.subject(request, case, known).case.name))
    return findings


def _can_rehearse(request: Request, case: Case) -> bool:
    """PyTorch is cloned only for ends, or for a model that its runner must know. The run then finds it cached."""
    if request.wheels_only:
        return bool(request.bad)
    needs_its_runner = case.uses_runner and not request.runner
    return bool(request.bad) or needs_its_runner or not is_url(request.location or "")


def _rehearse(request: Request, case: Case, progress: Progress) -> list[Finding]:
    """An index of torch is asked only when it or the good end is named."""
    request = replace(request, bad=request.bad or {"": "HEAD"})
    with Cache().scratch() as out, Run.open(request, out, progress) as run:
        rehearsal = Rehearsal(run, case)
        findings: list[Finding] = []

        def passes(name: str, look: Callable[[], str]) -> bool:
            findings.append(_finding(name, look))
            return findings[-1].state == "ok"

        if not request.wheels_only and not passes("repository", rehearsal.repository):
            return findings
        if not passes("python", rehearsal.interpreter):
            return findings
        has_wheels = bool(request.wheels or request.good) and passes("wheels", rehearsal.wheels)
        if case.model and not passes("model", rehearsal.model):
            return findings
        if not request.project.build:
            passes("packages", rehearsal.packages)
        if has_wheels and request.good and case.model:
            passes("companions", rehearsal.companions)
    return findings
