"""Choosing the kind of check that a case asks for."""

import json
import re
import shlex
from dataclasses import replace
from typing import NamedTuple

from bisect_tool import payload, process
from bisect_tool.check.builtin import run_builtin
from bisect_tool.check.command import recipe_command, run_command, run_recipe, run_script
from bisect_tool.check.compilers import tally
from bisect_tool.check.pytest_check import SLOW_TESTS_TOO, pytest_arguments, run_test
from bisect_tool.check.repro import recording, run_reproducer, run_shrinker
from bisect_tool.check.runner import run_runner
from bisect_tool.check.runner_flags import Abilities, UnhonouredError, invocation
from bisect_tool.check.signature import crash_cause, failed_importing_torch, machine_remedy
from bisect_tool.check.spec import CheckRun, CheckSpec, Errand, shown_command
from bisect_tool.model import Case, Outcome
from bisect_tool.model.environment import Environment
from bisect_tool.recipe import Device, Project, Suite

# Far more than importing torch and running one kernel takes, so that only a hang reaches it.
_DESCRIBE_SECONDS = 600
# With this variable, payload/guard.py puts another backend in Inductor's place inside a user's command.
BACKEND_VARIABLE = "BISECT_ACC_BACKEND"
NEVER_COMPILES = "it does not call torch.compile with Inductor"


class CaseNeeds(NamedTuple):
    """What a case needs besides torch: `requirements` from an index, and `companions` that must match the torch."""

    requirements: tuple[str, ...]
    companions: tuple[str, ...]


def matched_signature(case: Case) -> str | None:
    """Returns the signature shared by all failures that match --failure, or None without that flag."""
    if not case.failure:
        return None
    return f"matches {case.failure}"


def _run(spec: CheckSpec, environment: Environment) -> CheckRun:
    if spec.errand is Errand.SHRINK:
        return run_shrinker(spec, environment)
    if spec.errand is Errand.VERIFY:
        return run_reproducer(spec, environment)
    if spec.errand is Errand.RECORD:
        spec = recording(spec, environment)
    if spec.case.run:
        return run_command(spec, environment)
    if spec.case.test:
        return run_test(spec, environment)
    if spec.case.script:
        return run_script(spec, environment)
    if spec.case.check:
        return run_recipe(spec, environment)
    if spec.case.uses_runner:
        return run_runner(spec, environment)
    return run_builtin(spec, environment)


def run_check(spec: CheckSpec, environment: Environment) -> Outcome:
    case = spec.case
    outcome, output = _run(spec, environment)
    if BACKEND_VARIABLE in dict(case.env) and not (environment.scratch / "backend-replaced").exists():
        return Outcome("skip", NEVER_COMPILES)
    outcome = replace(outcome, spared_seconds=tally(environment.scratch).spared_seconds)
    failed = outcome.verdict == "fail" or outcome.unloaded
    if failed and spec.is_hint and failed_importing_torch(output):
        # The Python files probably do not fit these binaries. That is no verdict, unless the bad end fails the same
        # way.
        outcome = replace(outcome, verdict="skip", unloaded=True, remedy=None)
    elif failed and (remedy := machine_remedy(output)):
        outcome = replace(outcome, remedy=remedy, unloaded=True, symptom="missing_module")
    if failed and case.failure and re.search(case.failure, f"{output}\n{outcome.signature}", re.MULTILINE):
        return replace(outcome, signature=matched_signature(case) or "")
    return outcome


def describe(device: Device, environment: Environment) -> dict[str, str]:
    """Returns what torch reports about the machine, or an empty dict if torch cannot be imported.

    `present` says whether `device.proof` held, and `trouble` says why not.
    """
    command = [environment.python, "-I", str(payload.FOLDER / "describe.py"), device.proof or "True"]
    done = process.run(process.after(environment.setup, command), env=environment.env, timeout=_DESCRIBE_SECONDS)
    # payload/guard.py has recorded this import of torch, but the record must show only the check's own import.
    (environment.scratch / "imported").unlink(missing_ok=True)

    # A kernel that the GPU cannot run may kill the process, so describe.py prints several times. The last line counts.
    printed = re.findall(r'(?m)^\{"present".*\}$', done.stdout)
    if not printed:
        return {}
    facts: dict[str, str] = json.loads(printed[-1])
    if facts["present"] == "False" and "trouble" not in facts:
        facts["trouble"] = "" if done.code == 0 else crash_cause(done).signature
    return facts


def needs_of(case: Case, project: Project, suite: Suite | None) -> CaseNeeds:
    if suite:
        companions = tuple(name for name in suite.companions if name in project.companions)
        return CaseNeeds(tuple(suite.requirements), companions)
    if case.test:
        return CaseNeeds(("pytest",), ())

    companions = tuple(project.libraries.get(case.library or "", ()))
    if case.dtype == "int8":
        return CaseNeeds(("torchao",), companions)
    return CaseNeeds((), companions)


def command_line(spec: CheckSpec, runner_source: str = "") -> str:
    """Returns the command that the check runs, for display."""
    case = spec.case
    if case.run:
        return case.run
    if case.test:
        return shown_command(SLOW_TESTS_TOO, ["python", *pytest_arguments(case), case.test])
    if case.script:
        return "python script.py, with the case's script"
    if spec.recipe:
        return shlex.join(recipe_command(case, spec.recipe))
    if not spec.suite:
        return f"the built-in {case.measure or case.scenario} check of {case.model}"
    try:
        call = invocation(case, spec.device, Abilities(runner_source))
    except UnhonouredError as error:
        return str(error)
    command = ["python", f"benchmarks/dynamo/{spec.suite.script}", *call.flags, "--output", "RESULT.csv"]
    return shown_command(call.env | dict(case.env), command)
