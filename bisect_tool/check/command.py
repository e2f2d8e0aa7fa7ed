"""Checks that are a command: the user's own, or one that a recipe describes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bisect_tool import process
from bisect_tool.check import output as printed
from bisect_tool.check.figures import USUAL_TOLERANCE, accuracy_figures, is_usable, last_figure, parse_figure
from bisect_tool.check.signature import failure
from bisect_tool.check.spec import CheckRun, CheckSpec
from bisect_tool.errors import InputError
from bisect_tool.model import Case, Outcome
from bisect_tool.model.environment import Environment
from bisect_tool.process import Finished
from bisect_tool.recipe import CheckRecipe

# Exit codes: "cannot be tested", as for `git bisect run`, and the shell's "command not found".
SKIP = 125
NOT_FOUND = 127


def passed(case: Case, figures: dict[str, float], output: str) -> Outcome:
    """Returns the outcome of a command that succeeded. With --metric, it is a skip unless a value was printed."""
    if not case.metric:
        return Outcome("pass", figures=figures)
    figure = last_figure(case.metric, output)
    if figure is None or not is_usable(figure, case):
        remedy = "make --metric's group match a number above zero in the command's output"
        return Outcome("skip", "the output holds no figure", remedy=remedy)
    return Outcome("pass", figure=figure, figures=figures)


def _failed(done: Finished, own_environment: bool) -> Outcome:
    outcome = failure(done, own_environment=own_environment)
    # A command can report a wrong result only through the text that it prints or raises.
    if "accuracy" in outcome.signature and outcome.symptom != "missing_module":
        return replace(outcome, symptom="wrong_result")
    return outcome


def _not_started(done: Finished, own_environment: bool) -> Outcome:
    """Returns the outcome when the shell cannot find the program, or Python cannot find the script."""
    addition = "install the missing program" if own_environment else "add a missing program with --with"
    remedy = f"correct --run, or {addition}"
    return replace(failure(done), remedy=remedy, unloaded=True)


def _command_outcome(case: Case, done: Finished, own_environment: bool) -> Outcome:
    if done.code == SKIP:
        return Outcome("skip", "exit 125")
    figures = accuracy_figures(done.output, USUAL_TOLERANCE)
    if done.code == 0:
        return passed(case, figures, done.output)
    if done.code == NOT_FOUND or "can't open file" in done.stderr:
        return replace(_not_started(done, own_environment), figures=figures)
    failed = _failed(done, own_environment)
    return replace(failed, figures=failed.figures or figures)


def _run_and_judge(spec: CheckSpec, environment: Environment, command: Sequence[str | Path]) -> CheckRun:
    done = spec.start(environment, command)
    outcome = _command_outcome(spec.case, done, environment.is_own)
    if spec.case.compare_output and outcome.verdict == "pass":
        lines = printed.comparable_lines(environment)
        if spec.expected_output:
            outcome = spec.expected_output.failure_of(lines) or outcome
        else:
            printed.keep(lines, spec.log)
    return CheckRun(outcome, done.output)


def run_command(spec: CheckSpec, environment: Environment) -> CheckRun:
    return _run_and_judge(spec, environment, process.shell(spec.case.run or ""))


def run_script(spec: CheckSpec, environment: Environment) -> CheckRun:
    """Runs the case's script from a file, since Triton and TorchScript read their functions' source."""
    script = environment.scratch / "script" / "script.py"
    script.parent.mkdir(exist_ok=True)
    script.write_text(spec.case.script or "", "utf-8")
    return _run_and_judge(spec, environment, [environment.python, script])


def _require_supported(case: Case, recipe: CheckRecipe) -> None:
    if case.dtype not in recipe.dtypes:
        raise InputError(f"the {recipe.name} check runs {', '.join(recipe.dtypes)}, not {case.dtype}")
    unknown = dict(case.options).keys() - recipe.options.keys()
    if unknown:
        raise InputError(f"the {recipe.name} check has no option {min(unknown)}; it has {', '.join(recipe.options)}")
    if case.inputs and not recipe.with_data:
        raise InputError(f"the {recipe.name} check cannot take --inputs")
    if case.inputs and case.dtype != "float32":
        raise InputError(f"the {recipe.name} check cannot take --inputs at this dtype")


def _recipe_values(case: Case, recipe: CheckRecipe) -> dict[str, str]:
    """Returns the values for the placeholders in the recipe's command, leaving out those that are empty."""
    values = {
        **recipe.options,
        **recipe.tolerances.get(case.dtype, {}),
        **dict(case.options),
        "model": case.model,
        "inputs": case.inputs,
        "batch_size": str(case.batch_size or ""),
    }
    return {name: value for name, value in values.items() if value}


def recipe_command(case: Case, recipe: CheckRecipe) -> list[str]:
    """Returns the recipe's command for this case. Each value stays within one argument, and no shell parses it."""
    _require_supported(case, recipe)
    values = _recipe_values(case, recipe)
    if case.inputs and recipe.with_data:
        templates = list(recipe.with_data.command)
    else:
        templates = [*recipe.command, *recipe.dtypes[case.dtype]]
        for name, arguments in recipe.arguments.items():
            if name in values:
                templates += arguments
    try:
        command = [template.format_map(values) for template in templates]
    except (KeyError, ValueError, IndexError) as error:
        raise InputError(f"the {recipe.name} check needs a value for {error}; give --option NAME=VALUE") from error
    return [*command, *case.runner_args]


def _recipe_figures(case: Case, recipe: CheckRecipe, output: str) -> dict[str, float]:
    figures = {}
    for name, pattern in recipe.figures.items():
        figure = last_figure(pattern, output)
        if figure is not None:
            figures[name] = figure
    if recipe.threshold:
        threshold = parse_figure(_recipe_values(case, recipe).get(recipe.threshold, ""))
        if threshold:
            figures["threshold"] = threshold
    return figures


def _line_matching(pattern: str | None, text: str) -> str | None:
    """Returns the whole line on which the pattern's first match begins."""
    if not pattern:
        return None
    found = re.search(pattern, text)
    if not found:
        return None
    start = text.rfind("\n", 0, found.start()) + 1
    return text[start:].partition("\n")[0].strip()


def _recipe_outcome(case: Case, recipe: CheckRecipe, done: Finished, own_environment: bool) -> Outcome:
    if done.code is None:
        return failure(done)
    output = done.output
    patterns = recipe.with_data if case.inputs and recipe.with_data else recipe
    figures = _recipe_figures(case, recipe, output)

    # After a mismatch, the program may still exit 0, and may even print its success message.
    if re.search(patterns.fails, output):
        return Outcome("fail", "fail_accuracy", figures=figures, symptom="wrong_result")
    if done.code == NOT_FOUND:
        remedy = f"{process.last_line(output)}; say where the build puts it with --option NAME=PATH"
        return Outcome("skip", "the program is missing", remedy=remedy, unloaded=True, symptom="other")
    if done.code == 0 and _line_matching(patterns.passes, output) is not None:
        return passed(case, figures, output)
    if refusal := _line_matching(recipe.unsupported, output):
        return Outcome("skip", f"this commit lacks a setting: {refusal}")
    if done.code != 0:
        return _failed(done, own_environment)
    if patterns.passes:
        return Outcome("skip", "it printed no verdict")
    return passed(case, figures, output)


def run_recipe(spec: CheckSpec, environment: Environment) -> CheckRun:
    assert spec.recipe is not None
    done = spec.start(environment, recipe_command(spec.case, spec.recipe))
    return CheckRun(_recipe_outcome(spec.case, spec.recipe, done, environment.is_own), done.output)
