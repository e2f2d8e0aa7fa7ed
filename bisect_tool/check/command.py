"""Checks that are a command: the user's own, or one that a recipe describes."""

import math
import re
from dataclasses import replace

from bisect_tool import process
from bisect_tool.check.signature import accuracy_figures, failure
from bisect_tool.check.spec import CheckSpec
from bisect_tool.errors import InputError
from bisect_tool.model import Case, Outcome
from bisect_tool.model.environment import Environment
from bisect_tool.recipe import CheckRecipe

SKIP, NOT_FOUND = 125, 127


def _figure(pattern: str, text: str) -> float | None:
    """The last match, since earlier ones are warm-up."""
    matches = re.findall(pattern, text, re.MULTILINE)
    try:
        value = float(re.sub(r",(?=\d{3}(\D|$))", "", matches[-1]).rstrip(".")) if matches else math.nan
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _with_metric(case: Case, outcome: Outcome, text: str) -> Outcome:
    if not case.metric or outcome.verdict != "pass":
        return outcome
    figure = _figure(case.metric, text)
    if figure is None or figure <= 0:
        remedy = "make --metric's group match a number above zero in the command's output"
        return Outcome("skip", "the output holds no figure", remedy=remedy)
    return replace(outcome, figure=figure)


def run_command(spec: CheckSpec, environment: Environment) -> tuple[Outcome, str]:
    done = spec.start(environment, process.shell(spec.case.run or ""))
    figures = accuracy_figures(done.output, 1e-4)
    if done.code == 0:
        return _with_metric(spec.case, Outcome("pass", figures=figures), done.output), done.output
    if done.code == SKIP:
        return Outcome("skip", "exit 125"), done.output
    outcome = failure(done, figures=figures, own_environment=environment.is_own)
    if done.code == NOT_FOUND or "can't open file" in done.stderr:
        addition = "install the missing program" if environment.is_own else "add a missing program with --with"
        remedy = f"{process.last_line(done.stderr)}; correct --run, or {addition}"
        outcome = replace(outcome, remedy=remedy, unloaded=True)
    return outcome, done.output


def recipe_values(case: Case, recipe: CheckRecipe) -> dict[str, str]:
    if case.dtype not in recipe.dtypes:
        raise InputError(f"the {recipe.name} check runs {', '.join(recipe.dtypes)}, not {case.dtype}")
    if unknown := dict(case.options).keys() - recipe.options.keys():
        raise InputError(f"the {recipe.name} check has no option {min(unknown)}; it has {', '.join(recipe.options)}")
    if case.inputs and (not recipe.with_data or case.dtype != "float32"):
        raise InputError(f"the {recipe.name} check cannot take --inputs{' at this dtype' * bool(recipe.with_data)}")
    values = {**recipe.options, **recipe.tolerances.get(case.dtype, {}), **dict(case.options)}
    values |= {"model": case.model, "inputs": case.inputs, "batch_size": str(case.batch_size or "")}
    return {name: value for name, value in values.items() if value}


def recipe_command(case: Case, recipe: CheckRecipe) -> list[str]:
    """Each value fills one argument, and no shell reads it."""
    values = recipe_values(case, recipe)
    if case.inputs and recipe.with_data:
        words = recipe.with_data.command
    else:
        optional = [word for name, words in recipe.arguments.items() if name in values for word in words]
        words = [*recipe.command, *recipe.dtypes[case.dtype], *optional]
    try:
        return [word.format_map(values) for word in words] + list(case.runner_args)
    except (KeyError, ValueError, IndexError) as error:
        raise InputError(f"the {recipe.name} check needs a value for {error}; give --option NAME=VALUE") from error


def _line_matching(pattern: str | None, text: str) -> str | None:
    found = re.search(pattern, text) if pattern else None
    if not found:
        return None
    start = text.rfind("\n", 0, found.start()) + 1
    return text[start:].partition("\n")[0].strip()


def run_recipe(spec: CheckSpec, environment: Environment) -> tuple[Outcome, str]:
    case, recipe = spec.case, spec.recipe
    assert recipe is not None
    reading = recipe.with_data if case.inputs and recipe.with_data else recipe
    done = spec.start(environment, recipe_command(case, recipe))
    text = done.output
    figures = {name: value for name, regex in recipe.figures.items() if (value := _figure(regex, text)) is not None}
    if recipe.threshold and (threshold := _figure("(.+)", recipe_values(case, recipe).get(recipe.threshold, ""))):
        figures["threshold"] = threshold
    if done.code is not None and re.search(reading.fails, text):
        return Outcome("fail", "fail_accuracy", figures=figures), text
    if done.code == NOT_FOUND:
        remedy = f"{process.last_line(text)}; say where the build puts it with --option NAME=PATH"
        return Outcome("skip", "the program is missing", remedy=remedy, unloaded=True), text
    passed = done.code == 0 and reading.passes and re.search(reading.passes, text)
    if done.code is not None and not passed and (refusal := _line_matching(recipe.unsupported, text)):
        return Outcome("skip", f"this commit lacks a setting: {refusal}"), text
    if done.code != 0:
        return failure(done, own_environment=environment.is_own), text
    if reading.passes and not re.search(reading.passes, text):
        return Outcome("skip", "it printed no verdict"), text
    return _with_metric(case, Outcome("pass", figures=figures), text), text
