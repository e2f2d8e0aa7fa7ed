"""Recording a model's calls, and writing any part of them as a script. On the real torch of the test environment."""

import random
import runpy

import pytest
import torch
from torch import nn

from bisect_tool.payload.compare import snapshot
from bisect_tool.payload.repro import record
from bisect_tool.payload.repro.random_tensors import lookalike
from bisect_tool.payload.repro.script import Draft, Script
from bisect_tool.payload.repro.trials import write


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
