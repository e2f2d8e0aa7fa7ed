"""The `check` command, which runs one case once."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bisect_tool.cache import Cache
from bisect_tool.check import describe, run_check
from bisect_tool.check.catalog import UnknownModelError
from bisect_tool.commands.packages import RunPackages, planner_of_the_ends
from bisect_tool.commands.run import Run
from bisect_tool.engine.limits import OutOfTimeError
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.engine.tasks import proven
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.host import interpreter, machine
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.investigate import cases
from bisect_tool.investigate.expected_output import expecting_the_output_of, good_end_of
from bisect_tool.investigate.forecast.times import KnownTimes
from bisect_tool.investigate.planner import Pins
from bisect_tool.investigate.unused import unused, unused_in_place
from bisect_tool.model import Case, CheckResult, Outcome
from bisect_tool.model.environment import Environment
from bisect_tool.model.events import Listener, Note
from bisect_tool.recipe import Device
from bisect_tool.request.request import PROJECT, Request

_PIN = re.compile(r"([\w./-]+)=([0-9a-f]{40})")


def check(
    request: Request, case: Case, tell: Listener, at: str | None, over: str | None, pins: Sequence[str]
) -> CheckResult:
    """Runs the case at the ref `at`, or else in --python's own environment. Each of `pins` is PATH=SHA."""
    _refuse_conflicts(request, at, over, pins)
    moved = _parse_pins(pins)
    packages = {name: ref for name, ref in request.bad.items() if name != PROJECT}
    if (packages or request.bad_env) and not at:
        raise InputError("--package and --packages need --at")
    # `over` and `at` become the request's ends, so that wheels are looked for around those two refs.
    compared_with = request.checked(complete=False).good.get(PROJECT) if case.compare_output else None
    if case.compare_output and not (at and compared_with):
        raise InputError("--compare-output needs --at, and the --good commit whose output is expected")
    good, bad = ({**packages, PROJECT: ref or ""} for ref in (compared_with or over or at, at))
    request = replace(request, good=good, bad=bad, good_env=request.bad_env).checked()
    warnings = unused(request, case)
    if not at:
        warnings = [*unused_in_place(request), *warnings]
    for sentence in warnings:
        tell(Note(sentence))

    if request.out:
        out = request.out_for([case])
    else:
        out = Cache().folder_of_a_check()
    try:
        if not at:
            return _check_in_place(request, case, out)
        with Run.open(request, out, tell) as run:
            return _check_at(run, case, over, moved)
    except UnknownModelError as error:
        return CheckResult(Outcome("skip", "unknown model", remedy=str(error)))
    except OutOfTimeError:
        return CheckResult(Outcome("skip", "the time limit was reached"))
    except CannotRunError as error:  # a skip, since exit code 1 would read as a failing check
        return CheckResult(Outcome("skip", "the check could not be set up", remedy=str(error)))


def _refuse_conflicts(request: Request, at: str | None, over: str | None, pins: Sequence[str]) -> None:
    if (over or pins) and not at:
        raise InputError("--over and --pin need --at")
    if (over or pins) and request.wheels_only:
        raise InputError("--wheels-only runs a wheel as it is, so it cannot go with --over or --pin")
    if request.requirements and not at:
        raise InputError("without --at the check runs in --python's own environment; install --with's packages there")


def _parse_pins(pins: Sequence[str]) -> Pins:
    parsed = []
    for pin in pins:
        found = _PIN.fullmatch(pin)
        if not found:
            raise InputError("--pin takes PATH=SHA, with the full hash")
        parsed.append((found[1], found[2]))
    return tuple(parsed)


def _check_at(run: Run, case: Case, over: str | None, pins: Pins) -> CheckResult:
    is_plain = not over and not pins
    planner = planner_of_the_ends(run, [case]) if run.package_ends and is_plain else run.planner([case])
    prepared = run.prepare(planner, case)
    if run.package_ends:
        prepared = RunPackages(run, [case], planner).held.for_case(prepared)
    target = planner.plan_check(over, pins)
    if target.base.is_built:
        for note in target.range.notes:  # such as why no wheel serves
            run.tell(Note(note))
    run.journal.begin(check=case.as_dict())
    with run.engine(planner.setup_for(target.range)) as (engine, _):
        if case.compare_output:
            prepared = expecting_the_output_of(good_end_of(planner), prepared, engine)
        key = engine.key_of(prepared)
        # Name the probe by the invocation's number, so that it always runs and is never answered from the journal.
        seen = engine.probe(ProbeSpec.single(prepared, key, target, name=str(len(run.journal.runs))))
        fingerprint = engine.fingerprint | seen.hardware
    builds = [record for record in run.journal.builds if record.case == key]
    KnownTimes(run.cache, run.request, case).remember([seen], builds)
    log = run.out / seen.log if seen.log else None
    outcome = seen.outcome
    if outcome.unloaded and not outcome.remedy and not target.exact:
        outcome = replace(outcome, remedy="torch does not import over those binaries; give a nearer --over, or none")
    return CheckResult(
        outcome, target.revision.commit, seen.version, target.exact, log, fingerprint, tuple(seen.patched_with)
    )


def _check_in_place(request: Request, case: Case, out: Path) -> CheckResult:
    """Runs the case in the user's environment. No commit is involved, so nothing is built, overlaid or journaled."""
    request = _with_the_checkouts_runner(request, case)
    spec = cases.prepare(request, case, cases.catalog(request)).spec
    spec = replace(spec, log=out / "logs" / "check.log")
    python = Interpreter.at(request.python) if request.python else interpreter.active()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        env = _with_python_on_the_path(python, scratch)
        environment = Environment(
            python.path, env, scratch, runner=request.runner, checkout=request.torchbench, is_own=True
        )
        facts = _prove_the_device(spec.device, environment)
        outcome = run_check(spec, environment)
    return CheckResult(outcome, log=spec.log, fingerprint=machine.fingerprint(spec.device) | facts)


def _with_the_checkouts_runner(request: Request, case: Case) -> Request:
    """Uses the benchmark runner of --repo or of the working directory, for someone working in a PyTorch checkout."""
    if not case.uses_runner or request.runner or not request.project.runner:
        return request
    runner = Path(request.repos.get(PROJECT) or request.cwd) / request.project.runner
    if not runner.is_dir():
        return request
    return replace(request, runner=runner)


def _with_python_on_the_path(python: Interpreter, scratch: Path) -> dict[str, str]:
    """Returns environment variables under which `python` runs this interpreter, whatever its file is called.

    A launcher script is used, because a symlink would lose the virtual environment.
    """
    launcher = scratch / "bin" / "python"
    launcher.parent.mkdir()
    launcher.write_text('#!/bin/sh\nexec "$BISECT_ACC_PYTHON" "$@"\n')
    launcher.chmod(0o755)
    path = os.pathsep.join([str(launcher.parent), os.path.dirname(python.path), os.environ.get("PATH", "")])
    return {**os.environ, "PATH": path, "BISECT_ACC_PYTHON": python.path}


def _prove_the_device(device: Device, environment: Environment) -> dict[str, str]:
    """Returns what torch reports about the device, or raises if it cannot use it. The CPU needs no test, nor torch."""
    if not device.proof:
        return {}
    facts = describe(device, environment)
    if not facts:
        raise InputError(f"{environment.python} cannot import torch, and so can use no {device.name} device")
    facts = proven(device, environment, facts)
    facts.pop("build_config", None)
    return facts
