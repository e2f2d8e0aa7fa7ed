"""Bugs planted in the installed torch, each shrunk to a script. Usage: reproducers.py [--out FOLDER] [NAME...]"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import torch

from bisect_tool.history.authoring import write_history

MOST_OPERATORS = 5
GUILTY = 2
MODEL = """
import torch
from torch import nn

class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width)
        self.norm.running_var.uniform_(0.5, 2)

    def forward(self, x):
        return torch.relu_(self.norm(self.conv(x)) + x)

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3), nn.SiLU(inplace=True), nn.MaxPool2d(2))
        self.blocks = nn.Sequential(Block(16), Block(16))
        self.pool, self.norm = nn.AdaptiveAvgPool2d(4), nn.LayerNorm(16)
        self.project, self.head = nn.Linear(16, 48), nn.Linear(16, 10)

    def forward(self, images):
        features = self.stem(images)
        if features.sum() > 0:  # a graph break
            features = self.blocks(features)
        tokens = self.pool(features).view(features.size(0), 16, -1).mT
        query, key, value = self.project(self.norm(tokens)).chunk(3, -1)
        mixed = (query @ key.mT / 4).softmax(-1) @ value
        return self.head(nn.functional.gelu(tokens + mixed)[:, 0])

def build():
    return Net(), (torch.randn(2, 3, 32, 32),)
"""


class Bug(NamedTuple):
    path: str
    right: str
    wrong: str
    flags: str = ""


BUGS = {
    "folding": Bug(
        "torch/_inductor/fx_passes/binary_folding.py",
        "binary_node.target, (bias, other_reshape)",
        "aten.add.Tensor, (bias, other_reshape)",
        "--freezing --threads 1",
    ),
    "backward": Bug(
        "torch/_decomp/decompositions.py",
        "return grad * (cdf + self * pdf)",
        "return grad * (cdf - self * pdf)",
        "--mode training",
    ),
    "crash": Bug(
        "torch/_inductor/lowering.py",
        "    assert len(output_size) == 2\n    x.realize_hint()",
        "    assert len(output_size) == 3\n    x.realize_hint()",
        "--shape dynamic",
    ),
}


def explained(bug: Bug, folder: Path) -> tuple[bool, dict]:
    """Three commits on top of the installed torch. The history needs only the files that it changes."""
    source = (Path(torch.__file__).parent.parent / bug.path).read_text()
    assert bug.right in source
    commits = [(f"Change {number}", {"torch/_note.py": b"N = %d\n" % number}) for number in range(4)]
    commits[0][1][bug.path] = source.encode()
    commits[GUILTY][1][bug.path] = source.replace(bug.right, bug.wrong, 1).encode()
    release = f"v{torch.__version__.partition('+')[0]}"
    shas = write_history(folder / "pytorch", commits, release, int(time.time()) - 86400)
    (folder / "wheels").mkdir()
    (folder / "net.py").write_text(MODEL)

    flags = f"--repo pytorch --wheels wheels --own-packages --good {release} --bad main --model net.py {bug.flags}"
    command = [sys.executable, "-m", "bisect_tool", *flags.split(), "--steady", "--explain", "--out", "out", "--json"]
    result = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE).stdout)
    return result["guilty"] == shas[GUILTY], result.get("explanation", {}).get("reproducer") or {}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BUGS))
    parser.add_argument("--out", type=Path, help="Keep the runs in this folder.")
    arguments = parser.parse_args()
    wrong = 0
    for name in arguments.names or BUGS:
        with tempfile.TemporaryDirectory() as scratch:
            began = time.monotonic()
            is_found, script = explained(BUGS[name], (arguments.out or Path(scratch)) / name)
        operators = script.get("operators", [])
        is_right = is_found and 0 < len(operators) <= MOST_OPERATORS
        shrunk = f"{', '.join(operators)} of {script.get('operators_in_model')}"
        print(f"{name:10}{'ok' if is_right else 'WRONG':6}{time.monotonic() - began:5.0f} s  {shrunk}", flush=True)
        wrong += not is_right
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
