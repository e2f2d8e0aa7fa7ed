"""The `doctor` command, which reports what this machine lacks for a case."""

import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from bisect_tool import process
from bisect_tool.cache import Cache
from bisect_tool.commands.doctor_checks import DoctorChecks
from bisect_tool.commands.run import Run
from bisect_tool.environments.builds.store import Store
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.history.repository import is_url, require_repository
from bisect_tool.host import machine
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.investigate import cases
from bisect_tool.investigate.unused import unused
from bisect_tool.model import Case
from bisect_tool.model.events import Listener
from bisect_tool.recipe import Device
from bisect_tool.request.request import PROJECT, Request

GB = 2**30
# Room for a few unpacked CPU wheels, and for a PyTorch worktree with its object files and ccache.
ROOM_FOR_WHEELS = 5 * GB
ROOM_FOR_BUILDS = 60 * GB

# "advised" marks a problem that would not stop the run, or would stop only a source build.
State = Literal["ok", "advised", "missing"]


@dataclass(frozen=True)
class Finding:
    name: str
    state: State
    detail: str


def examine(request: Request, case: Case, tell: Listener) -> list[Finding]:
    request = request.checked()
    findings = _of_the_machine(request, case)
    clones = [_of_a_clone(name, location) for name, location in request.other_repos.items()]
    findings += clones
    if request.share and request.uses_share:
        findings.append(_of_the_store(request.share))
    findings += [Finding("flags", "advised", sentence) for sentence in unused(request, case)]
    if _can_rehearse(request, case) and all(finding.state == "ok" for finding in clones):
        if not request.bad_env:
            request = replace(request, bad=request.bad or {PROJECT: "HEAD"})
        request = replace(request, share=None)  # the store was checked above
        with Cache().scratch() as out, Run.open(request, out, tell) as run:
            if run.package_ends:
                return [*findings, _attempt("packages", DoctorChecks(run, case).package_ends)]
            return [*findings, *_rehearse(DoctorChecks(run, case), request, case)]

    python = request.python or sys.executable
    findings.append(_attempt("python", lambda: Interpreter.at(python).version))
    if findings[-1].state == "ok":
        findings.append(_of_the_headers(Interpreter.at(python), case))
    if case.model and (request.runner or not case.uses_runner):
        known = cases.catalog(request)
        findings.append(_attempt("model", lambda: cases.prepare(request, case, known).case.name))
    return findings


def _attempt(name: str, look: Callable[[], str]) -> Finding:
    try:
        return Finding(name, "ok", look())
    except (InputError, CannotRunError) as error:
        return Finding(name, "missing", str(error))


def _present(name: str, found: str | None, if_absent: State, advice: str) -> Finding:
    if found:
        return Finding(name, "ok", found)
    return Finding(name, if_absent, advice)


def _of_the_machine(request: Request, case: Case) -> list[Finding]:
    device = request.recipes.device(case.device)
    without_git: State = "advised" if request.wheels_only else "missing"
    without_a_compiler: State = "advised" if case.is_command else "missing"
    findings = [
        _present("git", shutil.which("git"), without_git, "install git"),
        _present(
            "compiler", machine.cxx(), without_a_compiler, "install g++ or set CXX: torch.compile and builds need it"
        ),
        _present("ccache", shutil.which("ccache"), "advised", "install ccache, or each rebuild takes much longer"),
        _of_the_disk(),
        _of_the_device(device),
    ]
    if device.compiler:
        advice = f"`{device.compiler}` fails; a build for {device.name} needs it"
        findings.append(_present("toolkit", process.last_line(machine.toolkit(device)), "advised", advice))
    return findings


def _of_the_headers(python: Interpreter, case: Case) -> Finding:
    finding = _attempt("headers", lambda: python.require_headers("torch.compile"))
    if finding.state == "missing" and (case.is_command or case.check):
        return replace(finding, state="advised")
    return finding


def _of_the_disk() -> Finding:
    cache = Cache()
    free = shutil.disk_usage(cache.root).free
    detail = f"{free / GB:.0f} GB free in {cache.root}"
    if free >= ROOM_FOR_BUILDS:
        return Finding("disk", "ok", detail)
    detail += "; a CUDA wheel takes 6 GB and a build tens (BISECT_ACC_CACHE moves the cache)"
    if free >= ROOM_FOR_WHEELS:
        return Finding("disk", "advised", detail)
    return Finding("disk", "missing", detail)


def _of_the_device(device: Device) -> Finding:
    if device.proof:
        cards = ", ".join(machine.cards(device))
        return _present("device", cards, "missing", f"no {device.name} device was found; check the driver")
    fingerprint = machine.fingerprint(device)
    return Finding("device", "ok", "; ".join(fingerprint[name] for name in ("cpu", "isa") if name in fingerprint))


def _of_a_clone(name: str, location: str) -> Finding:
    def look() -> str:
        require_repository(location, f"--repo {name}=")
        return location

    return _attempt(name, look)


def _of_the_store(location: str) -> Finding:
    def look() -> str:
        Store(location).require()
        return location

    return _attempt("share", look)


def _can_rehearse(request: Request, case: Case) -> bool:
    """Returns whether to try the run's own first steps, which may clone PyTorch.

    PyTorch is cloned only if ends are given, or a model needs its runner. The run then finds the clone in the cache.
    """
    if request.bad or request.bad_env:
        return True
    if request.wheels_only:
        return False
    needs_its_runner = case.uses_runner and not request.runner
    return needs_its_runner or not is_url(request.location or "")


def _rehearse(checks: DoctorChecks, request: Request, case: Case) -> Iterator[Finding]:
    """Yields a finding for each of the run's first steps, and stops if one fails that later steps depend on."""
    first_steps = [("python", checks.interpreter)]
    if not request.wheels_only:
        first_steps.insert(0, ("repository", checks.repository))
    for name, look in first_steps:
        finding = _attempt(name, look)
        yield finding
        if finding.state != "ok":
            return

    yield _of_the_headers(checks.python, case)

    # An index of torch wheels is queried only if --wheels or --good is given.
    has_wheels = False
    if request.wheels or request.good:
        finding = _attempt("wheels", checks.wheels)
        yield finding
        has_wheels = finding.state == "ok"
    if case.model:
        finding = _attempt("model", checks.model)
        yield finding
        if finding.state != "ok":
            return
    if not request.project.build:
        yield _attempt("packages", checks.packages)
    if has_wheels and request.good and case.model:
        yield _attempt("companions", checks.companions)
