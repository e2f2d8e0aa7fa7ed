"""Recipes, cases and plans are checked by one function, whose errors are one line in the user's terms."""

import json
import os
import pickle
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import ConfigDict, Field

from bisect_tool.errors import InputError
from bisect_tool.model import Case
from bisect_tool.model.case import overridden
from bisect_tool.recipe import Recipes
from bisect_tool.triage.plan import parse_plan
from bisect_tool.validation import validated


@dataclass(frozen=True)
class Step:
    command: str


@dataclass(frozen=True)
class Order:
    __pydantic_config__ = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    name: str
    jobs: Annotated[int, Field(ge=1)] = 1
    confidence: Annotated[float, Field(gt=0.5, lt=1)] | None = None
    out: Path | None = None
    patches: tuple[Path, ...] = ()
    steps: dict[str, list[Step]] = field(default_factory=dict)
    limit: int | Path = 0
    side: Literal["good", "bad"] = "bad"
    recipes: Recipes | None = None


def refusal(function, *arguments):
    with pytest.raises(InputError) as caught:
        function(*arguments)
    return str(caught.value)


def test_json_becomes_paths_and_tuples():
    order = validated(Order, {"name": "a", "out": "o", "patches": ["p"]}, "the order")
    assert order == Order("a", out=Path("o"), patches=(Path("p"),))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"jobs": 0}, "jobs must be at least 1, not 0"),
        ({"jobs": "two\nlines"}, "jobs must be a whole number, not 'two\\nlines'"),
        ({"confidence": 1}, "confidence must be less than 1, not 1"),
        ({"out": 3}, "out must be a path, not 3"),
        ({"patches": "p"}, "patches must be a list, not 'p'"),
        ({"patches": ["p", None]}, "patches[1] must be a path, not None"),
        ({"steps": {"a": [{"comand": "x"}]}}, "steps.a[0] has no field 'comand'; did you mean 'command'?"),
        ({"steps": {"a": [{"zzz": "x"}]}}, "steps.a[0] has no field 'zzz'; the fields are command"),
        ({"steps": {"a": [{}]}}, "steps.a[0] lacks the field 'command'"),
        ({"steps": {None: []}}, "steps cannot have the key None"),
        ({"limit": []}, "limit must be a whole number or a path, not []"),
        ({"side": "ugly"}, "side must be 'good' or 'bad', not 'ugly'"),
        ({"recipes": "r.yaml"}, "recipes must be a Recipes, not 'r.yaml'"),
        ({"out": 3, "jobs": 0}, "out must be a path, not 3"),
    ],
)
def test_an_error_names_the_field_the_rule_and_the_value(data, message):
    assert refusal(validated, Order, {"name": "a", **data}, "the order") == f"the order: {message}"


def test_errors_in_the_whole():
    assert refusal(validated, Order, [], "the order") == "the order must be a mapping, not []"
    assert refusal(validated, Order, {}, "the order") == "the order lacks the field 'name'"
    assert refusal(validated, Order, {"nme": "a"}, "the order") == "the order has no field 'nme'; did you mean 'name'?"
    assert len(refusal(validated, Order, ["x"] * 1000, "the order")) < 300


def test_a_case_is_spelt_one_way():
    given = {"Model": Path("m.py"), "DTYPE": " BF16", "batch-size": 0, "threads": 4, "freezing": "Off", "mode": None}
    case = Case.parse(given | {"backend": "My_Backend", "env": ["B=2", "A=1"], "runner_args": "-n 5"})
    assert case == Case(
        model="m.py", dtype="bfloat16", threads="4", freezing=False, backend="My_Backend",
        env=(("A", "1"), ("B", "2")), runner_args=("-n", "5"),
    )  # fmt: skip
    assert pickle.loads(pickle.dumps(case)) == replace(case) == Case.parse(case.as_dict())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"modle": None}, "a case has no field 'modle'; did you mean 'mode' or 'model'?"),
        ({"shape": "Round"}, "shape is one of static, dynamic, not 'round'"),
        ({"freezing": 1}, "freezing is true or false, not '1'"),
        ({"batch_size": True}, "batch_size is a whole number, not 'True'"),
        ({"threads": 0}, "threads is single, multiple or a number, not '0'"),
        ({"suite": " "}, "suite is empty"),
        ({"suite": ["a"]}, "suite takes one value, not the list or mapping ['a']"),
        ({"env": {"A": [1]}}, "env cannot hold nested lists or mappings, as in {'A': [1]}"),
    ],
)
def test_a_wrong_case(given, message):
    assert refusal(Case.parse, {"model": "m", **given}) == message


def test_variables_and_runner_flags_add_up():
    merged = overridden({"env": {"A": 1, "B": 1}, "runner_args": "-x"}, {"env": ("B=2",), "runner_args": ("-y",)})
    assert merged == {"env": {"A": "1", "B": "2"}, "runner_args": ["-x", "-y"]}


def test_which_cases_the_built_in_check_runs():
    assert Case(model="m.py").is_builtin and Case(model="timm:resnet18").is_builtin
    assert not any(case.is_builtin for case in (Case(model="m"), Case(run="m.py"), Case(model="m.py", check="c")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("paths: {overlays: []}", "paths has no field 'overlays'; did you mean 'overlay'?"),
        ("switches: [{name: a, inductor: 1}]", "switches[0].inductor must be true or false, not '1'"),
        ("wheel_build: {frontends: [{containing: (}]}", "containing must be a regular expression, not '('"),
        ("companions: {a: {repo: r, any_torch_from: new}}", "a.any_torch_from must be a version such as 2.7.1, not 'new'"),
        ("kind: suite\nscript: s\ntolerance: tight", "tolerance must be a number, not 'tight'"),
        ("kind: device\nextends: cpu\nbuild_env: {null: a}", "build_env cannot have the key None"),
        ("kind: check\ncommand: [a]", "lacks the field 'fails'"),
    ],
)  # fmt: skip
def test_a_wrong_recipe(tmp_path, text, message):
    (tmp_path / "r.yaml").write_text(text)
    said = refusal(Recipes, [tmp_path / "r.yaml"])
    assert "r.yaml" in said and said.endswith(message)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"good": 2.1}, ": good must be a ref in quotes, or a mapping from repositories to refs, not 2.1"),
        ({"format": 2}, ": format is 2, and this bisect-acc reads only 1"),
        ({"god": "a"}, " has no field 'god'; did you mean 'good'?"),
        ({"cases": "m"}, ": cases must be a list, not 'm'"),
        ({"cases": [{"model": "m"}, {"model": "m", "mode": "x"}]}, ", case 2: mode is one of inference, training, not 'x'"),
    ],
)  # fmt: skip
def test_a_wrong_plan(fields, message):
    text = json.dumps({"bad": "main", "cases": [], **fields})
    assert refusal(parse_plan, text, "plan.json") == f"plan.json{message}"


def test_a_mistyped_command_gets_a_suggestion(tool):
    assert tool("traige", "report.md").refused("did you mean triage")


def test_a_checks_folder_is_in_the_cache_and_is_removed_a_day_later(tool):
    first = Path(tool("check", "--run", "true", "--python", sys.executable)["log"]).parents[1]
    os.utime(first, (0, 0))
    second = Path(tool("check", "--run", "true", "--python", sys.executable)["log"])
    assert second.exists() and second.is_relative_to(os.environ["BISECT_ACC_CACHE"]) and not first.exists()
