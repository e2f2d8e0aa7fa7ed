"""What this machine lacks for a case."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

from bisect_tool import process
from bisect_tool.cache import Cache
from bisect_tool.driver import subjects
from bisect_tool.driver.opening import Run
from bisect_tool.driver.request import Request
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.history.repository import is_url
from bisect_tool.model import Case
from bisect_tool.provision import machine
from bisect_tool.provision.interpreter import Interpreter
from bisect_tool.report.progress import Progress
from bisect_tool.report.words import count

ROOM_FOR_WHEELS, ROOM_FOR_BUILDS = 5 * 2**30, 60 * 2**30


@dataclass(frozen=True)
class Finding:
    """`advised` is for what only a source build needs."""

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


def examine(request: Request, case: Case) -> list[Finding]:
    request = request.checked()
    device = request.recipes.device(case.device)
    compiles = "advised" if case.run else "missing"
    findings = [
        _program("git", shutil.which("git"), "advised" if request.wheels_only else "missing", "install git"),
        _program("compiler", machine.cxx(), compiles, "install g++ or set CXX: torch.compile and builds need it"),
        _program("ccache", shutil.which("ccache"), "advised", "install ccache, or each rebuild takes much longer"),
        _finding("python", lambda: Interpreter.at(request.python or sys.executable).version),
        _disk(),
    ]
    if device.proof:
        cards = ", ".join(machine.cards(device))
        findings.append(_program("device", cards, "missing", f"no {device.name} device was found; check the driver"))
    else:
        findings.append(Finding("device", "ok", "; ".join(list(machine.fingerprint(device).values())[:2])))
    if device.compiler:
        version = process.last_line(process.answer(f"{device.build_setup or ':'} && {device.compiler}"))
        findings.append(
            _program("toolkit", version, "advised", f"`{device.compiler}` fails; a build for {device.name} needs it")
        )
    return findings + _case_findings(request, case)


def _case_findings(request: Request, case: Case) -> list[Finding]:
    """Nothing is cloned, and an index is asked only when it or the ends are named."""
    findings, local = [], not is_url(request.location or "")
    if not request.bad and local:
        request = replace(request, bad={"": "HEAD"})
    charted = bool(request.bad) and (local or request.wheels_only)
    with Run.open(replace(request, bad=request.bad or {"": "HEAD"}), request.out_for([case]), Progress()) as run:
        if charted and local:
            findings.append(_finding("repository", lambda: f"{request.location}, at {run.chart([case]).ends[1][:12]}"))
            charted = findings[-1].state == "ok"
        if charted and (request.wheels or request.good):
            findings.append(
                _finding("wheels", lambda: f"{count(len(run.chart([case]).wheels), 'wheel')} fit this machine")
            )

        def look_at_case() -> str:
            ends = [end for end in run.chart([case]).ends if end] if charted and local else []
            known = subjects.catalog(request, run.repository if ends else None, ends)
            ready = subjects.subject(request, case, known).case
            return f"{ready.name}{f' of {ready.suite}' if ready.suite else ''}"

        if case.model and (charted or request.runner or not case.uses_runner):
            findings.append(_finding("model", look_at_case))
    return findings
