"""Choosing the kind of check that a case asks for."""

import json
import re
import shlex
from dataclasses import replace

from bisect_tool import payload, process
from bisect_tool.check.builtin import run_builtin
from bisect_tool.check.command import recipe_command, run_command, run_recipe
from bisect_tool.check.runner import run_runner
from bisect_tool.check.runner_flags import Abilities, UnhonouredError, invocation
from bisect_tool.check.signature import crash_signature
from bisect_tool.check.spec import CheckSpec
from bisect_tool.model import Case, Outcome
from bisect_tool.model.environment import Environment
from bisect_tool.recipe import Device, Project, Suite


def matched_signature(case: Case) -> str | None:
    return f"matches {case.failure}" if case.failure else None


def run_check(spec: CheckSpec, environment: Environment) -> Outcome:
    case = spec.case
    kind = run_command if case.run else run_recipe if case.check else run_runner if case.uses_runner else run_builtin
    outcome, output = kind(spec, environment)
    failed = outcome.verdict == "fail" or outcome.unloaded
    if failed and case.failure and re.search(case.failure, f"{output}\n{outcome.signature}", re.MULTILINE):
        return replace(outcome, signature=matched_signature(case) or "")
    return outcome


def describe(device: Device, environment: Environment) -> dict[str, str]:
    """What torch sees, with `present` for the device's proof and `trouble` for why not. Empty if no torch imports."""
    command = [environment.python, "-I", str(payload.FOLDER / "describe.py"), device.proof or "True"]
    done = process.run(process.after(environment.setup, command), env=environment.env, timeout=600)
    (environment.scratch / "imported").unlink(missing_ok=True)
    # A kernel that the card cannot run may kill the process, so the facts are printed before the proof as well.
    printed = re.findall(r'(?m)^\{"present".*\}$', done.stdout)
    facts: dict[str, str] = json.loads(printed[-1]) if printed else {}
    if facts.get("present") == "False":
        facts.setdefault("trouble", crash_signature(done) if done.code != 0 else "")
    return facts


def needs_of(case: Case, project: Project, suite: Suite | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The requirements and the companions that a case needs."""
    if suite:
        return tuple(suite.requirements), tuple(name for name in suite.companions if name in project.companions)
    return ("torchao",) * (case.dtype == "int8"), tuple(project.libraries.get(case.library or "", ()))


def command_line(spec: CheckSpec, runner_source: str = "") -> str:
    """For a person to read."""
    case = spec.case
    if case.run:
        return case.run
    if spec.recipe:
        return shlex.join(recipe_command(case, spec.recipe))
    if not spec.suite:
        return f"the built-in {case.scenario} check of {case.model}"
    try:
        call = invocation(case, spec.device, Abilities(runner_source))
    except UnhonouredError as error:
        return str(error)
    settings = [f"{name}={value}" for name, value in {**call.env, **dict(case.env)}.items()]
    return shlex.join(
        [*settings, "python", f"benchmarks/dynamo/{spec.suite.script}", *call.flags, "--output", "RESULT.csv"]
    )
