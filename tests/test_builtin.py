"""The built-in check, on the real torch of the test environment."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
import torch

from bisect_tool import api
from bisect_tool.check import CheckSpec, run_check
from bisect_tool.engine.limits import OutOfTimeError
from bisect_tool.model import Case
from bisect_tool.model.environment import Environment
from bisect_tool.payload.compare import judge, snapshot
from bisect_tool.recipe import Recipes

pytestmark = pytest.mark.slow

QUICK = ("--backend", "aot_eager")
MODEL = """
import atexit, os, torch

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.Dropout())

    def forward(self, x):
        compiled = torch.compiler.is_compiling()
        x.add_(1)
        y = self.layers(x)
        {body}
        return {{"y": y, "more": [y.argmax(1), y > 1e9, None]}}

def build():
    {build}
    return Model(), (torch.randn(2, 3, 8, 8),)
"""


@pytest.fixture
def check(tool, tmp_path):
    def run(*flags, body="", build=""):
        (tmp_path / "model.py").write_text(MODEL.format(body=body, build=build))
        return tool("check", "--model", "model.py", *flags, "--out", tmp_path / "out")

    return run


def trouble(eager, result, exact=None):
    return judge(snapshot(eager), snapshot(result), snapshot(eager if exact is None else exact), 1e-4).trouble


ONES, NAN, INF = torch.ones(4), torch.tensor([1, math.nan]), torch.tensor([1, math.inf])


@pytest.mark.parametrize(
    ("eager", "result", "exact", "expected"),
    [
        (ONES, ONES + 1e-5, None, None),
        (ONES, ONES + 1e-2, None, "wrong values"),
        (ONES + 0.01, ONES - 0.029, ONES, None),
        (ONES + 0.01, ONES - 0.031, ONES, "wrong values"),
        (torch.ones(2000) + 0.01, torch.ones(2000) - 0.029, torch.ones(2000), "wrong values"),
        (NAN, NAN, None, None),
        (NAN, NAN * 2, None, "wrong values"),
        (torch.ones(2), NAN, None, "NaN or infinity on one side only"),
        (INF, -INF, None, "NaN or infinity on one side only"),
        (NAN, torch.ones(2), torch.ones(2), None),
        (INF.half(), torch.tensor([1, 65504]).half(), torch.tensor([1, 9e4]).double(), None),
        (INF, NAN, torch.ones(2), "NaN or infinity on one side only"),
        (torch.tensor([10**6]), torch.tensor([10**6 + 1]), None, "wrong values"),
        (torch.tensor([True]), torch.tensor([False]), None, "wrong values"),
        (ONES, ONES.half(), None, "dtype mismatch"),
        (ONES, ONES[:1], None, "shape mismatch"),
        ({"a": [ONES, 1]}, {"a": [ONES, 2]}, None, "wrong values"),
        ([ONES], [ONES, ONES], None, "the outputs differ in structure"),
    ],
)
def test_the_rule(eager, result, exact, expected):
    assert trouble(eager, result, exact) == expected


@pytest.mark.parametrize(
    ("eager", "result", "expected"),
    [
        (ONES, ONES * 1.01, None),
        (ONES, -ONES, "wrong values"),
        (ONES * 1j, ONES * 1.01j, None),
        (ONES + 1j, ONES - 1j, "wrong values"),
    ],
)
def test_the_rule_without_a_float64_run(eager, result, expected):
    assert judge(snapshot(eager), snapshot(result), {}, 1e-4).trouble == expected


@pytest.mark.parametrize(
    "flags",
    ["--mode training --dtype amp --shape dynamic", "--dtype bfloat16 --threads single --channels-last --batch-size 5"],
)
def test_a_sound_model_passes(check, flags):
    result = check(*QUICK, *flags.split())
    assert (result.code, result["verdict"]) == (0, "pass")


@pytest.mark.parametrize(
    ("flags", "settings", "code", "signature"),
    [
        ("", {"body": "x.add_(compiled)"}, 1, "fail_accuracy: wrong values"),
        ("--mode training", {"body": "y = y + compiled * (y - y.detach())"}, 1, "fail_accuracy: wrong values"),
        ("", {"build": "atexit.register(os.abort)"}, 1, "killed by SIGABRT"),
        ("", {"build": "import absent_package"}, 125, "ModuleNotFoundError"),
    ],
)
def test_what_is_no_pass(check, flags, settings, code, signature):
    result = check(*QUICK, *flags.split(), **settings)
    assert (result.code, result["signature"][: len(signature)]) == (code, signature)


# Each float32 call is further from float64 than the last. Random offsets would now and then fall within its allowance.
DRIFTS = "if y.dtype == torch.float32: Model.calls = getattr(Model, 'calls', -1) + 1; y = y + Model.calls**4"
ANOTHER_UNDER_THE_BISECTOR = "x.add_(compiled); assert not CompilerBisector.bisection_enabled"


@pytest.mark.parametrize(
    ("body", "probing", "expected"),
    [
        ("x.add_(compiled)", {}, {"symptom": "wrong_result", "in_eager": False, "output": "inputs/0"}),
        (DRIFTS, {}, {"symptom": "wrong_result", "in_eager": True}),
        ("x.add_(compiled)", {"locate": True}, {"signature": "", "location": {"backend": "eager", "subsystem": None, "detail": None}}),
        (ANOTHER_UNDER_THE_BISECTOR, {"locate": True}, {"verdict": "pass", "location": None}),
    ],
)  # fmt: skip
def test_the_outcome_says_how_and_where_it_went_wrong(tmp_path, body, probing, expected):
    imports = "from torch._inductor.compiler_bisector import CompilerBisector" if probing else ""
    (tmp_path / "model.py").write_text(imports + MODEL.format(body=body, build=""))
    case = Case(model=str(tmp_path / "model.py"), backend="aot_eager")
    spec = CheckSpec(case, Recipes().device("cpu"), tmp_path, tmp_path / "log", probing=probing)
    outcome = run_check(spec, Environment(sys.executable, dict(os.environ), tmp_path))
    assert {name: getattr(outcome, name) for name in expected} == expected


def test_a_model_file_that_breaks_the_contract(check):
    assert check(*QUICK, build="return Model()").refused("must return (module, inputs)")


def test_real_inputs_and_expected_outputs(tool, tmp_path):
    (tmp_path / "m.py").write_text("import torch\ndef build():\n    return torch.nn.ReLU(), None\n")
    numpy.savez(tmp_path / "in.npz", numpy.array([-1, 2], "float32"))
    flags = ["check", "--model", "m.py", *QUICK, "--inputs", "in.npz", "--expected", "out.pt"]
    torch.save(torch.tensor([0.0, 2.0]), tmp_path / "out.pt")
    assert tool(*flags)["verdict"] == "pass"
    torch.save(torch.tensor([0.0, 3.0]), tmp_path / "out.pt")
    assert tool(*flags)["signature"] == "fail_accuracy: not the expected outputs"
    torch.save(Path("not a tensor"), tmp_path / "out.pt")
    assert tool(*flags).refused("as tensors only")


def test_the_demo_finds_its_bug_in_real_torch_with_no_index(tool, index):
    shutil.rmtree(index)
    result = tool("demo", "--own-packages")
    assert (result.code, result["guilty"], result["builds"], result["evidence"]) == (0, result["planted"], 0, "exact")
    assert result["margin"] > 100 and "torch_isa" in result["fingerprint"]

    def stop_after_the_stage(event):  # the other steps take minutes here, and test_explain.py has them
        if isinstance(event, api.Note) and event.text.startswith("Looking at the tip"):
            raise OutOfTimeError

    [explained] = api.explain(result["out"], on_progress=stop_after_the_stage)
    cause, location = explained.explanation.cause, explained.explanation.location
    assert (cause.hunks, cause.minimal, location.detail) == (1, True, "aten.hardswish.default")
    # The script steers, and the model only confirms the hunk that is left.
    narrowing = [seen.label.endswith("repro.py") for seen in explained.probes if " plus " in seen.label]
    assert len(narrowing) > 2 and narrowing == [*[True] * (len(narrowing) - 1), False]
    reproducer = explained.explanation.reproducer
    assert (reproducer.operators, reproducer.operators_in_model) == (("hardswish",), 2)
    assert reproducer.script == Path(result["out"], "repro.py").read_text()
    assert re.search(r"^-.*\(6\.0\).*\n\+.*\(5\.0\)", reproducer.code_diff, re.MULTILINE)


def test_int8_really_quantizes_or_says_that_it_cannot(tool, tmp_path):
    source = "import torch\ndef build():\n    return torch.nn.Sequential(torch.nn.{}), torch.randn(2, 3, 8, 8)\n"
    flags = ["check", "--model", "m.py", "--dtype", "int8", *QUICK]
    (tmp_path / "m.py").write_text(source.format("Conv2d(3, 4, 3)"))
    result = tool(*flags)
    assert result["verdict"] == "pass" and 1e-3 < result["figures"]["eager_error"] < 0.1
    (tmp_path / "m.py").write_text(source.format("Tanh()"))
    assert "nothing to quantize" in tool(*flags)["signature"]


UNEVEN = """
import torch

class Uneven(torch.nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1  # Dynamo guards on its value
        x = x.sin() * self.calls
        torch._dynamo.graph_break()
        return x.cos()

def build():
    return Uneven(), torch.randn(4)
"""


@pytest.mark.parametrize(("measure", "count"), [("graph_breaks", 3), ("recompiles", 2)])
def test_counts_over_the_warm_up(tool, tmp_path, measure, count):
    (tmp_path / "m.py").write_text(UNEVEN)
    result = tool("check", "--model", "m.py", "--backend", "eager", "--measure", measure)
    assert (result["verdict"], result["figure"]) == ("pass", count)


def test_a_device_gets_the_runners_arithmetic_and_a_second_call_for_cuda_graphs(check, tmp_path):
    like_cuda = {"kind": "device", "extends": "cpu", "builtin_check": vars(Recipes().device("cuda").builtin_check)}
    (tmp_path / "cpu.yaml").write_text(json.dumps(like_cuda))
    build = "assert not torch.backends.cudnn.allow_tf32 and torch._inductor.config.triton.cudagraphs; torch.calls = torch.zeros(1)"
    body = "y = y + torch.calls.add_(compiled).gt(1) * compiled"
    result = check(*QUICK, "--recipe", tmp_path / "cpu.yaml", build=build, body=body)
    assert result["signature"] == "fail_accuracy: wrong values"


def test_each_timed_training_step_starts_without_gradients(check):
    body = "assert self.layers[0].weight.grad is None"
    assert check("--backend", "eager", "--mode", "training", "--measure", "memory", body=body)["verdict"] == "pass"


def test_the_peak_of_memory_is_not_that_of_the_process_which_started_the_check():
    measure = "from bisect_tool.payload.measures import process_peak_mb; print(process_peak_mb())"
    parent = f"import os, sys; held = b'x' * 2**30; os.execv(sys.executable, [sys.executable, '-c', {measure!r}])"
    assert float(subprocess.check_output([sys.executable, "-c", parent])) < 1000
