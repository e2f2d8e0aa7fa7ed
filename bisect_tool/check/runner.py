"""Running PyTorch's benchmark runner and reading its verdict, which its exit code does not give."""

import csv
import re
import shutil
from pathlib import Path

from bisect_tool.check import signature
from bisect_tool.check.figures import accuracy_figures, failing_output, is_usable, parse_figure
from bisect_tool.check.runner_flags import Abilities, UnhonouredError, invocation
from bisect_tool.check.signature import ErrorCause
from bisect_tool.check.spec import CheckRun, CheckSpec
from bisect_tool.errors import InputError
from bisect_tool.model import Case, Outcome
from bisect_tool.model.environment import Environment
from bisect_tool.process import Finished, last_line
from bisect_tool.recipe import Device, Suite

# A status at the end of a line: `cpu  eval  resnet18   fail_accuracy`
_STATUS = re.compile(r"(?m)(?:^|\s)(pass(?:_due_to_skip)?|fail_\w+|eager_\w+|model_fail_to_load|warmup_failed|OOM)\s*$")
# `cpu  eval  resnet18`, which the runner prints once the model is loaded
_STARTED = re.compile(r"(?m)^\w+\s+(eval|train)\s+\S")

# The runner counts no recompiles, but each one adds a graph.
_COLUMNS = {
    "compile_time": "compilation_latency",
    "memory": "dynamo_peak_mem",
    "graph_breaks": "graph_breaks",
    "recompiles": "unique_graphs",
}
_MEMORY_COLUMNS = ("dynamo_peak_mem", "eager_peak_mem", "compression_ratio")
# What `torch._dynamo.utils.same` logs when outputs differ.
_MISMATCH = re.compile(r"RMSE \(res-fp64\)|Accuracy failed|Similarity score=|dtype mismatch")
# The models whose mismatches the runner reports as `pass`: a list in its YAML files, or earlier a Python set.
_NON_DETERMINISTIC = re.compile(r"(?m)^non_deterministic:\n(?:[ \t].*\n|\n)*|^NONDETERMINISTIC = \{[^}]*")
UNLOADED = ("eager_fail_to_run", "model_fail_to_load")
UNTESTED = ("pass_due_to_skip", "infra_error")
WRONG_RESULTS = ("fail_accuracy", "not_bitwise_equivalent", "eager_two_runs_differ")

# The runner looks for TorchBench in ./torchbenchmark, and then under these names in the three folders above.
_TORCHBENCH_NAMES = ("torchbenchmark", "torchbench", "benchmark")
_FOLDERS_ABOVE = ("..", "../..", "../../..")
# The runner's suites loosen their tolerance tenfold for training or a lower precision, up to this.
_LOOSENING = 10
_LOOSEST_TOLERANCE = 1e-2
# argparse's exit code for a flag that it does not accept.
_USAGE_ERROR = 2
# How much of another program's message is quoted in one of ours, which has one line.
_LONGEST_QUOTE = 200
_OTHER_SETTINGS = "choose other settings or other ends"


def finds_a_zoo_from(cwd: Path) -> bool:
    """Returns whether the runner would find TorchBench by itself when started in `cwd`."""
    places = [cwd / "torchbenchmark"]
    for above in _FOLDERS_ABOVE:
        places += [cwd / above / name for name in _TORCHBENCH_NAMES]
    return any(place.exists() for place in places)


def run_runner(spec: CheckSpec, environment: Environment) -> CheckRun:
    suite = spec.suite
    assert suite is not None
    runner = environment.runner
    if not runner or not (runner / suite.script).exists():
        remedy = "give the runner's folder with --runner"
        return CheckRun(Outcome("skip", f"there is no {suite.script}", remedy=remedy), output="")
    try:
        call = invocation(spec.case, spec.device, Abilities.read(runner, environment.site))
    except UnhonouredError as error:
        return CheckRun(Outcome("skip", str(error), remedy=_OTHER_SETTINGS), output="")

    # The runner appends to its file, so each check has a new one.
    table = environment.scratch / "result.csv"
    command = [environment.python, str(runner / suite.script), *call.flags, "--output", str(table)]
    done = spec.start(environment, command, env=call.env, cwd=_working_folder(spec, suite, environment))
    if table.exists():
        shutil.copy(table, spec.log.with_suffix(".csv"))
    tolerance = _usual_tolerance(spec.case, suite)
    outcome = read_verdict(spec.case, done, _last_row(table), tolerance, own_environment=environment.is_own)
    if outcome.verdict == "pass" and _MISMATCH.search(done.output) and _forces_a_pass(runner, suite, spec.case):
        remedy = "the runner lists this model as non-deterministic; check it as a model file, or give another --runner"
        outcome = Outcome("skip", "the outputs differ, but the runner forces a pass", remedy=remedy)
    return CheckRun(outcome, done.output)


def _forces_a_pass(runner: Path, suite: Suite, case: Case) -> bool:
    sources = [path.read_text("utf-8", "replace") for path in runner.glob(f"{Path(suite.script).stem}.*")]
    return any(
        case.model in re.findall(r"[\w./]+", listed) for listed in _NON_DETERMINISTIC.findall("\n".join(sources))
    )


def _working_folder(spec: CheckSpec, suite: Suite, environment: Environment) -> Path:
    """Returns a working directory from which the runner finds the suite's checkout, or `spec.cwd` if there is none."""
    if not suite.checkout or not environment.checkout:
        return spec.cwd
    # The runner searches three levels up, so nest deep enough that it stays inside this check's scratch folder.
    folder = environment.scratch / "a" / "b" / "c" / "d"
    folder.mkdir(parents=True)
    (folder / suite.checkout.link).symlink_to(environment.checkout)
    return folder


def _usual_tolerance(case: Case, suite: Suite) -> float:
    """Returns the tolerance to assume for a runner that is too old to print its own."""
    tolerance = suite.tolerance
    if case.mode == "training" or case.dtype != "float32":
        tolerance *= _LOOSENING
    return min(tolerance, _LOOSEST_TOLERANCE)


def _last_row(table: Path) -> dict[str, str]:
    if not table.exists():
        return {}
    with table.open(newline="", encoding="utf-8", errors="replace") as file:
        rows = list(csv.DictReader(file))
    if not rows:
        return {}
    return rows[-1]


def _number(row: dict[str, str], column: str) -> float:
    try:
        return float(row.get(column) or 0)
    except ValueError:
        return 0.0


def _status(done: Finished, row: dict[str, str]) -> str:
    """Returns the runner's status, such as `fail_accuracy`. Old runners print some statuses but write no CSV row."""
    if row.get("accuracy"):
        return row["accuracy"]
    printed: list[str] = _STATUS.findall(done.stdout)
    if not printed:
        return ""
    return printed[-1]


def _in_eager(status: str) -> bool:
    return status.startswith("eager_")


def _under_status(status: str, cause: ErrorCause | None) -> ErrorCause:
    """Returns a cause made of the runner's status followed by `cause`, if the output showed one."""
    if cause:
        return ErrorCause(
            f"{status}: {cause.signature}".rstrip(": "), cause.symptom, f"{status}: {cause.message or cause.signature}"
        )
    if status == signature.TIMEOUT:
        return ErrorCause(status, "timeout")
    return ErrorCause(status, "other")


def _loading_remedy(output: str, own_environment: bool) -> str:
    missing = signature.missing_package(output)
    if missing and missing != "torchbenchmark":
        return signature.package_remedy(missing, own_environment=own_environment)
    if missing or "could not import any of" in output:
        return "TorchBench does not have this model; check its name, and the checkout given with --torchbench"
    problem = "the model does not load"
    if raised := signature.last_exception(output):
        problem += f" ({raised.message[:_LONGEST_QUOTE]})"
    return f"{problem}; check its name, data and device"


def _unloaded(status: str, done: Finished, own_environment: bool) -> Outcome:
    cause = signature.exception_cause(done.output)
    if not cause and done.code != 0:
        cause = signature.crash_cause(done)
    cause = _under_status(status, cause)
    remedy = _loading_remedy(done.output, own_environment)
    return cause.outcome("skip", remedy=remedy, unloaded=True, in_eager=_in_eager(status))


def _reported_trouble(status: str, done: Finished, tolerance: float, own_environment: bool) -> Outcome:
    """Returns the outcome for any status but `pass`."""
    if status in UNLOADED:
        return _unloaded(status, done, own_environment)
    if status in UNTESTED:
        return Outcome("skip", status, remedy="the runner does not check this model's accuracy; choose another check")
    if status in WRONG_RESULTS:
        figures = accuracy_figures(done.output, tolerance)
        output = failing_output(done.output)
        return Outcome(
            "fail", status, figures=figures, symptom="wrong_result", in_eager=_in_eager(status), output=output
        )
    exception = signature.exception_cause(done.stderr) or signature.exception_cause(done.stdout)
    return _under_status(status, exception).outcome("fail", in_eager=_in_eager(status))


def _timed(latency: float, speedup: float) -> Outcome:
    if latency:
        return Outcome("pass", figure=latency, figures={"latency_ms": latency, "speedup": speedup})
    # The inverse of the speed-up is a latency too, in units of eager's.
    return Outcome("pass", figure=1 / speedup, figures={"speedup": speedup})


def column_of(case: Case) -> str | None:
    """Returns the CSV column that holds the case's metric, or None if the metric is latency."""
    return case.column or _COLUMNS.get(case.measure or "")


def require_column(case: Case, device: Device, runner_source: str) -> None:
    """Raises `InputError` if the runner cannot report the case's metric on this device.

    Every runner has a `speedup` column, so source that lacks the word proves nothing about the other columns.
    """
    column = column_of(case)
    if column and "speedup" in runner_source and column not in runner_source:
        usual = ", ".join(name for name in ("speedup", "abs_latency", *_COLUMNS.values()) if name in runner_source)
        raise InputError(f"the runner's CSV has no column {column}; it has {usual} among others")
    # The runner reads peak memory only from CUDA and a few other devices.
    asked = re.findall(r"torch\.(\w+)\.max_memory_allocated", runner_source)
    if (
        column in _MEMORY_COLUMNS
        and asked
        and device.torch_device not in ("cpu", *asked)
        and "accelerator" not in asked
    ):
        advice = "use a model file, or timm:, hf: or torchvision:NAME"
        raise InputError(f"the runner's {column} is always 0 on {device.name}; {advice}")


def _measured(case: Case, row: dict[str, str], column: str) -> Outcome:
    if column not in row:
        return Outcome("skip", f"the runner's CSV has no {column}", remedy=f"it has {', '.join(filter(None, row))}")
    figure = parse_figure(row[column] or "")
    if figure is None or not is_usable(figure, case):
        return Outcome("skip", f"the runner's {column} is no figure to compare", remedy="choose another")
    return Outcome("pass", figure=figure, figures={column: figure})


def read_verdict(
    case: Case, done: Finished, row: dict[str, str], tolerance: float, *, own_environment: bool = False
) -> Outcome:
    """Returns the outcome of a run, from its output and the `row` that it added to its CSV file."""
    if done.code == _USAGE_ERROR and ": error: " in done.stderr and "usage:" in done.stderr:
        refusal = last_line(done.stderr).partition(": error: ")[2]
        return Outcome("skip", f"the runner refuses a setting: {refusal[:_LONGEST_QUOTE]}", remedy=_OTHER_SETTINGS)
    status = _status(done, row)
    if status and status != "pass":
        return _reported_trouble(status, done, tolerance, own_environment)

    speedup = _number(row, "speedup")
    if not status and not speedup and not _STARTED.search(done.stdout):
        return _unloaded("no verdict", done, own_environment)
    # A crash counts even after the runner has said `pass`.
    if done.code != 0:
        return signature.crash_cause(done).outcome("fail")
    if status == "pass":
        return Outcome("pass", figures=accuracy_figures(done.output, tolerance))
    if speedup and (column := column_of(case)):
        return _measured(case, row, column)
    if speedup:
        return _timed(_number(row, "abs_latency"), speedup)
    return Outcome("skip", "the runner gave no verdict", remedy="see the check's log")
