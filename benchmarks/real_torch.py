"""Regressions planted in real torch, found with real models. Usage: real_torch.py [NAME...]

It downloads torch from the installer's index (about 7 GB a release) and two models from huggingface.co.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bisect_tool.history.authoring import write_history

OLD, NEW, GUILTY = "2.9.1", "2.11.0", 2
QUICK = ["--env", "TORCHINDUCTOR_VEC_ISA_OK=1"]
CONVOLUTIONS = """
import torch

def build():
    layers = [torch.nn.Conv2d(64, 64, 3, padding=1) for _ in range(4)]
    return torch.nn.Sequential(*layers), (torch.randn(1, 64, 14, 14),)
"""
CLOSE_CALL = """
import logging, sys, torch
from torch._dynamo.utils import same

exact = torch.linspace(0, 1, 2000, dtype=torch.float64)
sys.exit(None if same((exact + 0.01).float(), (exact - 0.018).float(), exact) else "fail_accuracy")
"""


def tool(folder: Path, *arguments: str) -> dict:
    command = [sys.executable, "-m", "bisect_tool", *arguments, "--wheels", "pypi", "--json"]
    return json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE).stdout)


def planted(folder: Path, path: str, right: str, wrong: str, *case: str) -> tuple[bool, dict]:
    """Three commits on top of a release. The history needs only the files that it changes."""
    copy = f"python -c \"import shutil, sysconfig; shutil.copy(sysconfig.get_path('purelib') + '/{path}', 'source')\""
    tool(folder, "check", "--wheels-only", "--at", OLD, "--run", copy)
    source = (folder / "source").read_text()
    assert right in source
    commits = [(f"Change {number}", {"torch/_note.py": b"N = %d\n" % number}) for number in range(4)]
    commits[0][1][path], commits[GUILTY][1][path] = source.encode(), source.replace(right, wrong, 1).encode()
    shas = write_history(folder / "pytorch", commits, f"v{OLD}", int(time.time()) - 86400)
    result = tool(folder, "--repo", "pytorch", "--good", OLD, "--bad", "main", *case, *QUICK)
    return result["guilty"] == shas[GUILTY], result


def timm(folder: Path) -> tuple[bool, dict]:
    bug = ("torch/_decomp/decompositions.py", "sqrt(running_var + eps)", "sqrt(running_var + 100 * eps)")
    return planted(folder, *bug, "--model", "timm:resnet18.a1_in1k")


def hf(folder: Path) -> tuple[bool, dict]:
    bug = ("torch/_refs/__init__.py", "torch.rsqrt(biased_var + eps)", "torch.rsqrt(biased_var + 1000 * eps)")
    return planted(folder, *bug, "--model", "hf:distilbert/distilgpt2")


def tolerance(folder: Path) -> tuple[bool, dict]:
    (folder / "close_call.py").write_text(CLOSE_CALL)
    tighter = ("torch/_dynamo/utils.py", "torch.bfloat16) else 2.0", "torch.bfloat16) else 1.5")
    right, result = planted(folder, *tighter, "--run", "python close_call.py", "--explain")
    return right and result["explanation"]["judgement"] == "rule_changed", result


def int8(folder: Path) -> tuple[bool, dict]:
    case = ["--model", "timm:resnet18.a1_in1k", "--dtype", "int8", *QUICK]
    results = {release: tool(folder, "check", "--wheels-only", "--at", release, *case) for release in (OLD, NEW)}
    figures = {release: result["figures"] for release, result in results.items()}
    return all(result["verdict"] == "pass" for result in results.values()), figures


def int8_slowdown(folder: Path) -> tuple[bool, dict]:
    (folder / "convolutions.py").write_text(CONVOLUTIONS)
    no_freezing = ("torch/_inductor/compile_fx.py", "if config.freezing and not", "if False and not")
    case = ["--model", "convolutions.py", "--dtype", "int8", "--scenario", "performance", "--threads", "1"]
    return planted(folder, *no_freezing, *case)


def main() -> int:
    cases, wrong = {case.__name__: case for case in (timm, hf, tolerance, int8, int8_slowdown)}, 0
    for name in sys.argv[1:] or cases:
        with tempfile.TemporaryDirectory() as folder:
            began = time.monotonic()
            right, result = cases[name](Path(folder))
        shown = {key: result[key] for key in ("builds", "checks", "margin", "change") if result.get(key) is not None}
        print(
            f"{name:15}{'ok' if right else 'WRONG':6}{time.monotonic() - began:5.0f} s  {shown or result}", flush=True
        )
        wrong += not right
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
