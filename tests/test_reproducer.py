"""Recording a model's calls, and writing any part of them as a script. On the real torch of the test environment."""

import random
import runpy
import subprocess
import sys
import time

import pytest
import torch
from torch import nn

from bisect_tool.explain.script_settings import settings_of
from bisect_tool.model import Case
from bisect_tool.payload.compare import snapshot
from bisect_tool.payload.repro import record
from bisect_tool.payload.repro.random_tensors import lookalike
from bisect_tool.payload.repro.script import Comparison, Draft, Script, Setting
from bisect_tool.payload.repro.shrink import Shrinker, smaller
from bisect_tool.payload.repro.trials import Trials, Verdict, write
from bisect_tool.recipe import Recipes

pytestmark = pytest.mark.slow


class Tangle(nn.Module):
    """Calls of every shape: in place, through views, with several results, and on properties."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)
        self.attention = nn.TransformerEncoderLayer(4, 2, 8, dropout=0, batch_first=True)

    def forward(self, images):
        x = nn.functional.relu(self.norm(self.conv(images)), inplace=True)
        x = self.attention(x.view(x.size(0), 4, -1).mT * self.norm.weight.exp())
        (whole,) = x.split(99, 1)
        left, right = whole.clone().chunk(2, -1)
        y = torch.cat([1 - left, (-2) ** torch.ones_like(right), 2 / (right**2 + 1)], dim=-1).to(torch.float32)
        y[:, ::2, 1:] = y[..., None, 0][:, ::2].clone()
        y += torch.einsum("bij,bik->bi", y.clone(), x)[:, :, None]
        top = y.masked_fill(y > 9e9, float("-inf")).max(1)
        return nn.functional.logsigmoid(top.values) * torch.linalg.vector_norm(y) + (top.indices == 0)


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    def run(model, *inputs, **options):
        folder = tmp_path / "programs"
        folder.mkdir()
        monkeypatch.setenv(record.FOLDER, str(folder))
        torch._dynamo.reset()
        output = torch.compile(model, backend=record.backend, **options)(*inputs)
        return output, [torch.load(path, weights_only=False) for path in sorted(folder.iterdir())]

    return run


def results_of(script, folder):
    write(script, script.for_trial(), folder / "repro.py")
    return runpy.run_path(str(folder / "repro.py"))["run"](compiled=False)


@pytest.mark.parametrize("is_training", [False, True])
def test_a_script_computes_what_the_model_did_and_any_part_of_it_runs(recorded, tmp_path, is_training):
    torch.manual_seed(0)
    with torch.set_grad_enabled(is_training):
        output, [program] = recorded(Tangle().train(is_training), torch.randn(2, 3, 5, 5))
    torch.testing.assert_close(results_of(Script(Draft(program, ())), tmp_path)[len(program.outputs) - 1], output)

    numbers, draw = [call.number for call in program.calls], random.Random(0)
    for _ in range(25):
        part = program.only(draw.sample(numbers, draw.randint(1, 12)))
        drawn = {name: lookalike(tensor) for name, tensor in part.inputs.items() if draw.random() < 0.5}
        script = Script(Draft(part, (), drawn))
        assert len(snapshot(results_of(script, tmp_path))) == len(script.results)
    last_calls = program.only(numbers[-5:])
    torch.testing.assert_close(results_of(Script(Draft(last_calls, ())), tmp_path)[0], output)


@pytest.mark.parametrize("size", [1, 2, 3, 7, 64, 301])
def test_parts_are_smaller_and_leave_out_each_call_at_last(size):
    parts = list(smaller(range(size)))
    assert all(0 < len(part) < size and part == sorted(set(part)) for part in parts)
    left_out_alone = {number for part in parts if len(part) == size - 1 for number in set(range(size)) - set(part)}
    assert left_out_alone == (set(range(size)) if size > 1 else set())


@pytest.mark.parametrize(
    "tensor",
    [
        torch.arange(24.0).reshape(1, 2, 3, 4).contiguous(memory_format=torch.channels_last),
        torch.linspace(-3, 1, 12).reshape(3, 4).to(torch.bfloat16).T,
        torch.tensor([[3, 9], [4, 5]], dtype=torch.int32),
        torch.tensor([True, False]),
        torch.tensor(2.5, dtype=torch.float64),
        torch.zeros(0, 3),
    ],
)
def test_a_random_tensor_has_the_real_ones_shape_strides_dtype_and_sign(tensor):
    drawn = eval(lookalike(tensor))
    assert (drawn.shape, drawn.stride(), drawn.dtype) == (tensor.shape, tensor.stride(), tensor.dtype)
    assert (drawn >= 0).all() or (tensor < 0).any()


def test_a_script_gets_the_cases_settings_and_no_secret():
    env = {"TORCHINDUCTOR_FREEZING": "1", "HF_TOKEN": "abc", "TORCH_HOME": "/home/someone"}
    case = Case.parse({"model": "timm:resnet18", "wrapper": "cpp", "threads": "3", "env": env})
    settings = settings_of(case, Recipes().device("cpu"))
    expected = {("environ", "TORCHINDUCTOR_FREEZING", "1"), ("inductor", "cpp_wrapper", True), ("threads", "count", 3)}
    assert expected <= set(settings)
    assert not {"HF_TOKEN", "TORCH_HOME"} & {setting.name for setting in settings}


def test_a_script_for_cuda_has_the_runners_arithmetic_and_graphs():
    settings = settings_of(Case(model="resnet18", device="cuda"), Recipes().device("cuda"))
    assert {("backends", "cudnn.allow_tf32", False), ("inductor", "triton.cudagraphs", True)} <= set(settings)


# It gets a cosine wrong if that is of a tanh, but only while an input holds a 42.
FAULTY_BACKEND = """
import torch

def backend(graph, example_inputs):
    names = " ".join(str(node.target) for node in graph.graph.nodes)
    def run(*inputs):
        is_wrong = "tanh" in names and "cos" in names and any((tensor == 42).any() for tensor in inputs)
        return [output + is_wrong for output in graph(*inputs)]
    return run
"""


def with_a_graph_break(x):
    x = x.abs().clamp(max=42)
    torch._dynamo.graph_break()
    return (x.relu().flip(0).tanh().neg().cos() * 3).exp().sum()


def install_as_faulty(backend, tmp_path, monkeypatch):
    (tmp_path / "faulty.py").write_text(backend)
    (tmp_path / "faulty-0.dist-info").mkdir()
    (tmp_path / "faulty-0.dist-info/METADATA").write_text("Name: faulty\nVersion: 0\n")
    (tmp_path / "faulty-0.dist-info/entry_points.txt").write_text("[torch_dynamo_backends]\nfaulty = faulty:backend\n")
    monkeypatch.syspath_prepend(tmp_path)


def shrunk(recorded, tmp_path, monkeypatch, seconds, settings=(("compile", "backend", "faulty"),)):
    install_as_faulty(FAULTY_BACKEND, tmp_path, monkeypatch)
    recorded(with_a_graph_break, torch.tensor([-1.0, 2.0, 99.0]))
    order = {
        "programs": str(tmp_path / "programs"),
        "settings": settings,
        "tolerance": 1e-4,
        "crash": None,
        "tries": 1,
        "without": [],
        "seconds": seconds,
    }
    shrinker = Shrinker(order)
    return shrinker, shrinker.drafts()


def test_it_keeps_the_calls_that_fail_together_and_the_tensor_that_they_need(recorded, tmp_path, monkeypatch):
    shrinker, [(draft, verdict), *_] = shrunk(recorded, tmp_path, monkeypatch, seconds=600)
    assert [call.operator for call in draft.program.calls] == ["tanh", "cos"]
    assert (shrinker.calls_recorded, shrinker.is_complete) == (10, True)
    assert any(42 in tensor for tensor in Script(draft).tensors.values())

    script = Script(draft)
    write(script, script.for_wrong_result(verdict.comparison), tmp_path / "repro.py")
    done = subprocess.run([sys.executable, tmp_path / "repro.py"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "not close" in done.stderr


WRONG_UNDER_FALLBACK_RANDOM = """
import os, pathlib, torch._inductor.config

def backend(graph, example_inputs):
    pathlib.Path(__file__).with_name(f"process-{os.getpid()}").touch()
    return lambda *inputs: [output + 99 * torch._inductor.config.fallback_random for output in graph(*inputs)]
"""


def test_drafts_with_and_without_random_numbers_share_a_process_and_no_setting(recorded, tmp_path, monkeypatch):
    install_as_faulty(WRONG_UNDER_FALLBACK_RANDOM, tmp_path, monkeypatch)
    _, [draws] = recorded(lambda x: x.cos() + torch.rand_like(x), torch.ones(3))
    draws_none = draws.only([draws.calls[0].number])
    trials = Trials(tolerance=1e-4)
    drafts = [Draft(program, (Setting("compile", "backend", "faulty"),)) for program in (draws, draws_none)]
    verdicts = [trials.run(draft, time.monotonic() + 600) for draft in drafts]
    trials.close()
    assert verdicts[0].comparison and verdicts[1] == Verdict()
    assert len(list(tmp_path.glob("process-*"))) == 1


def test_with_no_time_it_offers_nothing_and_says_that_it_is_not_done(recorded, tmp_path, monkeypatch):
    shrinker, drafts = shrunk(recorded, tmp_path, monkeypatch, seconds=0)
    assert (drafts, shrinker.is_complete) == ([], False)


@pytest.mark.parametrize(
    ("fails_without_inductor", "fails_with_it", "kept", "most_trials_with_inductor"),
    [("tanh", "tanh", "tanh", 3), (None, "cos", "cos", 99), ("tanh", "cos", "cos", 99)],
)
def test_calls_are_dropped_without_inductor_only_if_what_is_left_fails_with_it(
    recorded, tmp_path, monkeypatch, fails_without_inductor, fails_with_it, kept, most_trials_with_inductor
):
    with_inductor = []

    def run(self, draft, deadline):
        has_inductor = not draft.settings_in("compile")
        with_inductor.extend([draft] * has_inductor)
        guilty = fails_with_it if has_inductor else fails_without_inductor
        is_wrong = any(call.operator == guilty for call in draft.program.calls)
        return Verdict(100, Comparison("output", 1e-4, allows_nan=False)) if is_wrong else Verdict()

    monkeypatch.setattr(Trials, "run", run)
    shrinker, [(draft, _), *_] = shrunk(recorded, tmp_path, monkeypatch, seconds=600, settings=[])
    assert ([call.operator for call in draft.program.calls], draft.settings) == ([kept], ())
    assert shrinker.calls_recorded == 10 and len(with_inductor) <= most_trials_with_inductor
