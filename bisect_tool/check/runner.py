"""Running PyTorch's benchmark runner and reading its verdict, which its exit code does not give."""

import csv
import re
from dataclasses import replace
from pathlib import Path

from bisect_tool.check import signature
from bisect_tool.check.runner_flags import Abilities, UnhonouredError, invocation
from bisect_tool.check.spec import CheckSpec
from bisect_tool.model import Case, Outcome
from bisect_tool.model.environment import Environment
from bisect_tool.process import Finished, last_line

_STATUS = re.compile(r"(?m)(?:^|\s)(pass(?:_due_to_skip)?|fail_\w+|eager_\w+|model_fail_to_load|warmup_failed|OOM)\s*$")
_STARTED = re.compile(r"(?m)^\w+\s+(eval|train)\s+\S")
_ZOO_FOLDERS = ("torchbenchmark", "torchbench", "benchmark")
UNLOADED = ("eager_fail_to_run", "model_fail_to_load")
UNTESTED = ("pass_due_to_skip", "infra_error")


def finds_a_zoo_from(cwd: Path) -> bool:
    """Whether the runner would find TorchBench by itself, started here."""
    beside = (cwd / above / name for above in ("..", "../..", "../../..") for name in _ZOO_FOLDERS)
    return (cwd / _ZOO_FOLDERS[0]).exists() or any(path.exists() for path in beside)


def run_runner(spec: CheckSpec, environment: Environment) -> tuple[Outcome, str]:
    suite, runner = spec.suite, environment.runner
    assert suite is not None
    if not runner or not (runner / suite.script).exists():
        return Outcome("skip", f"there is no {suite.script}", remedy="give the runner's folder with --runner"), ""
    try:
        call = invocation(spec.case, spec.device, Abilities.read(runner, environment.site))
    except UnhonouredError as error:
        return Outcome("skip", str(error), remedy="choose other settings or other ends"), ""
    # The runner appends to its file, so that is new for each check; and it looks for TorchBench in ./ and above.
    table, cwd = environment.scratch / "result.csv", environment.scratch / "a" / "b" / "c" / "d"
    cwd.mkdir(parents=True)
    if suite.checkout and environment.checkout:
        (cwd / suite.checkout.link).symlink_to(environment.checkout)
    else:
        cwd = spec.cwd
    command = [environment.python, str(runner / suite.script), *call.flags, "--output", str(table)]
    done = spec.start(environment, command, env=call.env, cwd=cwd)
    tolerance = suite.tolerance * (10 if spec.case.mode == "training" or spec.case.dtype != "float32" else 1)
    outcome = read_verdict(spec.case, done, _last_row(table), min(tolerance, 1e-2), own_environment=environment.is_own)
    return outcome, done.output


def _last_row(table: Path) -> dict[str, str]:
    if not table.exists():
        return {}
    with table.open(newline="", encoding="utf-8", errors="replace") as file:
        return next(reversed(list(csv.DictReader(file))), {})


def _number(row: dict[str, str], column: str) -> float:
    try:
        return float(row.get(column) or 0)
    except ValueError:
        return 0.0


def _unloaded(status: str, done: Finished, own_environment: bool) -> Outcome:
    cause = signature.exception_signature(done.output) or (signature.crash_signature(done) if done.code != 0 else "")
    missing = signature.missing_package(done.output)
    if missing and missing != "torchbenchmark":
        remedy = signature.package_remedy(missing, own_environment=own_environment)
    elif missing or "could not import any of" in done.output:
        remedy = "TorchBench does not have this model; check its name, and the checkout given with --torchbench"
    else:
        raised = signature.last_exception(done.output)
        remedy = f"the model does not load{f' ({raised[1][:200]})' if raised else ''}; check its name, data and device"
    return Outcome("skip", f"{status}: {cause}".rstrip(": "), remedy=remedy, unloaded=True)


def read_verdict(
    case: Case, done: Finished, row: dict[str, str], tolerance: float, *, own_environment: bool = False
) -> Outcome:
    printed = _STATUS.findall(done.stdout)
    status = row.get("accuracy") or (printed[-1] if printed else "")
    if done.code == 2 and ": error: " in done.stderr and "usage:" in done.stderr:
        refusal = last_line(done.stderr).partition(": error: ")[2][:200]
        return Outcome("skip", f"the runner refuses a setting: {refusal}", remedy="choose other settings or other ends")
    if status in UNLOADED:
        return _unloaded(status, done, own_environment)
    if status in UNTESTED:
        return Outcome("skip", status, remedy="the runner does not check this model's accuracy; choose another check")
    if status in ("fail_accuracy", "not_bitwise_equivalent", "eager_two_runs_differ"):
        return Outcome("fail", status, figures=signature.accuracy_figures(done.output, tolerance))
    if status and status != "pass":
        cause = signature.exception_signature(done.stderr) or signature.exception_signature(done.stdout)
        return Outcome("fail", f"{status}: {cause}" if cause else status)

    latency, speedup = _number(row, "abs_latency"), _number(row, "speedup")
    if not status and not speedup and not _STARTED.search(done.stdout):
        return _unloaded("no verdict", done, own_environment)
    if done.code != 0:
        return replace(signature.failure(done), remedy=None, unloaded=False)
    if status:
        return Outcome("pass", figures=signature.accuracy_figures(done.output, tolerance))
    if speedup:
        figures = {"latency_ms": latency, "speedup": speedup} if latency else {"speedup": speedup}
        return Outcome("pass", figure=latency or 1 / speedup, figures=figures)
    return Outcome("skip", "the runner gave no verdict", remedy="see the check's log")
