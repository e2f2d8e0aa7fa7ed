"""A command that prints a wrong value and exits 0, and the stage in which a command fails."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standin import COMPILER, PYTHON_BUG, change

from bisect_tool.check.output import ExpectedOutput

PRINTING = """\
import os, random, time, torch, torch.version
from torch.compiler import compiled
print("torch", torch.version.__version__, torch.version.git_version, time.strftime("on %Y-%m-%d at %H:%M:%S"))
with open(__file__ + ".runs", "a") as runs:
    runs.write(".")
print("noise\\n" * (1 + os.path.getsize(__file__ + ".runs") % 3), random.random())
print("result", compiled(1))
"""
LINES = st.lists(st.sampled_from("abcd"), max_size=8)


@given(st.lists(LINES, min_size=1, max_size=3))
def test_each_run_of_the_good_end_passes_and_none_does_without_an_expected_line(runs):
    expected = ExpectedOutput.common_to(runs)
    assert not any(map(expected.failure_of, runs))
    for line in expected.lines:
        assert expected.failure_of([other for other in runs[0] if other != line])


def test_a_line_too_many_fails_and_a_wrong_number_is_the_error():
    expected = ExpectedOutput.common_to([["at 1", "a", "sum 2.5"], ["at 2", "a", "sum 2.5"]])
    assert "'NaN seen'" in expected.failure_of(["at 3", "a", "NaN seen", "sum 2.5"]).message
    assert expected.failure_of(["at 3", "a", "sum 2.75"]).figures == {"error": 0.25}


def test_a_line_whose_count_varies_is_not_expected():
    expected = ExpectedOutput.common_to([["retry"] * times + ["sum 1"] for times in (1, 2, 1)])
    assert expected.failure_of(["sum 1"]) is None


def test_a_line_that_is_missing_by_chance_is_another_failure_than_the_wrong_value():
    expected = ExpectedOutput.common_to([["retry", "0.31", "sum 1"], ["retry", "0.72", "sum 1"]])
    outputs = (["retry", "0.5", "sum 2"], ["0.5", "sum 2"], ["0.5", "sum 1"])
    wrong, both, missing = map(expected.failure_of, outputs)
    assert wrong == both and wrong.signature != missing.signature


def test_a_wrong_value_is_found_among_lines_that_vary(project, tool):
    lab = project({6: PYTHON_BUG}, commits=8)
    lab.script.write_text(PRINTING)
    assert "--compare-output" in " ".join(tool(*lab.flags(), "--steady", "--threads", 1)["notes"])
    flags = [*lab.flags(), "--steady", "--compare-output"]
    ran = tool(*flags)
    assert ran["guilty"] == lab.shas[6] and "'result 2' where the good end prints 'result 1'" in ran["message"]
    assert tool(*flags)["checks"] == ran["checks"]
    assert tool(*shlex.split(ran["reproduce"])[1:])["verdict"] == "fail"
    rechecked = tool("recheck", ran["out"], "--revert", lab.shas[6])["cases"]
    assert [(case["before"], case["verdict"]) for case in rechecked] == [("fail", "pass")]


def test_what_cannot_be_compared_is_refused(project, tool):
    lab = project({}, commits=8)
    tool(*lab.flags(good=None), "--compare-output").refused("needs --good")
    tool(*lab.places, "--bad", "main", "--model", "a", "--compare-output").refused("--run or a script")
    (lab.root / "plan.yaml").write_text("cases: [{run: echo 1, compare_output: true}]")
    tool("recheck", lab.root / "plan.yaml", *lab.places, "--at", "main").refused("needs --good")
    tool(*lab.flags(run="seq 6000"), "--compare-output").refused("5,000 lines")
    assert "no line that is the same" in tool(*lab.flags(run="date +%N"), "--compare-output")["error"]
    assert "no output to compare" in tool(*lab.flags(run="false"), "--compare-output")["error"]


# Each backend rounds in its own way.
COMPILE = """
def compile(model, backend="inductor", disable=False, mode=None):
    from torch import compiler
    stages = [] if disable else ["eager", "aot_eager", "aot_eager_decomp_partition", "inductor"]
    stages = stages[: stages.index(backend) + 1] if stages else []
    return lambda x: model(x) + (compiler.BROKEN in [*stages, "everywhere"]) + len(stages) / 1000
"""


@pytest.mark.parametrize(
    ("broken", "stage", "flags"),
    [("everywhere", "eager", []), ("aot_eager", "AOTAutograd", ["--compare-output"]), ("inductor", "Inductor", [])],
)
def test_the_stage_is_named_for_a_script(project, tool, broken, stage, flags):
    def start(files):
        files["torch/__init__.py"] += COMPILE
        files[COMPILER] += "\nBROKEN = None\n"

    lab = project({0: start, 2: change(COMPILER, "BROKEN = None", f"BROKEN = {broken!r}")}, commits=2, per_day=2)
    judged = "print(y)" if flags else "assert y < 1.5"
    lab.script.write_text(f"import torch\ny = torch.compile(abs, mode='max-autotune')(1)\n{judged}\n")
    assert tool(*lab.flags(), "--steady", "--explain", *flags)["explanation"]["stage"] == stage
