"""Takes the output that --compare-output expects, by running the case where it is known to be right."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bisect_tool.check.output import ExpectedOutput, kept_beside
from bisect_tool.engine.engine import Engine
from bisect_tool.engine.limits import OutOfTimeError
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.engine.range import CheckPlan
from bisect_tool.errors import CannotRunError, InputError
from bisect_tool.investigate.planner import Planner
from bisect_tool.model import Observation
from bisect_tool.report.words import GO_ON, short
from bisect_tool.request.request import PROJECT

# A line that varies little, such as a rounded duration, is often the same in two runs.
RUNS = 3


class NoExpectedOutputError(CannotRunError):
    pass


def good_end_of(planner: Planner) -> CheckPlan:
    if PROJECT not in planner.request.good and planner.request.end_refs:
        raise InputError("--compare-output needs --good, whose output it expects")
    return planner.plan_ends()[0]


def expecting_the_output_of(good: CheckPlan, case: PreparedCase, engine: Engine) -> PreparedCase:
    if not engine.can_have(good.base):
        raise NoExpectedOutputError("--compare-output needs a build of the good end, and --max-builds allows none")
    key = engine.key_of(case)
    label = f"{short(good.revision.commit)}, for the output to expect"

    def run(name: str) -> Observation:
        return engine.probe(replace(ProbeSpec.single(case, key, good, name), label=label))

    try:
        return case.expecting(output_of(run, engine.out, "the good end"))
    except OutOfTimeError:
        raise NoExpectedOutputError(f"The time limit came before the good end's output was known. {GO_ON}") from None


def output_of(run: Callable[[str], Observation], out: Path, where: str) -> ExpectedOutput:
    """Returns what several runs all print. `run` makes the run of that name, or takes it from the journal."""
    runs: list[list[str]] = []
    failures = 0
    while len(runs) < RUNS:
        seen = run(f"output-{len(runs) + failures}")
        if seen.outcome.verdict == "pass" and seen.log:
            runs.append(kept_beside(out / seen.log))
            continue
        failures += 1
        # One failure may be a passing trouble.
        if failures > 1:
            raise NoExpectedOutputError(f"{where} gives no output to compare with ({seen.outcome.words})")
    expected = ExpectedOutput.common_to(runs)
    if not any(line.strip() for line in expected.lines):
        raise NoExpectedOutputError(
            f"{where} prints no line that is the same in each run; print the result, and seed it"
        )
    return expected
