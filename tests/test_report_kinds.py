"""Kinds of report, each in several wordings. The texts are made up, and the expected values are model-labelled."""

import os
import pty
import subprocess
import sys

import pytest

from bisect_tool.commands.triage import read_plan, request_for, settled
from bisect_tool.errors import InputError
from bisect_tool.request.request import Request
from bisect_tool.triage.plan import Plan
from bisect_tool.triage.report import read_report

A, B, C, D = "1a2b3c4", "5d6e7f8", "9c8b7a6", "0f1e2d3"
ENDS = f"good commit: {A}\nbad commit: {B}\n"
RUN = "python benchmarks/dynamo/torchbench.py --accuracy --inference --float32 -d cuda --only alexnet"
TIMED = RUN.replace("accuracy", "performance")
LEGACY = "bash inductor_single_run.sh {} inference accuracy timm_models dla102 {} first static default 0"
SCRIPT = "import torch\n\nassert torch.ones(1, device='cuda') == 1\n"


def table(*rows):
    return "\n".join(["", rows[0], " | ".join("--" for _ in rows[0].split("|")), *rows[1:], ""])


def planned(text, good=None, without=(), **flags):
    return settled(read_report(text), Request(good=good or {}), flags, without)


@pytest.mark.parametrize(
    ("text", "good", "bad"),
    [
        ("With 2.6.0 everything is fine; with 2.7.0 we get NaNs.", "2.6.0", "2.7.0"),
        ("2.6.0 works, 2.7.0 and 2.7.1 fail.", "2.6.0", "2.7.0"),
        ("It works on 2.4, 2.5 and 2.6, but not on 2.7.", "2.6", "2.7"),
        ("The error does not occur in torch 2.6. It shows up in 2.7 and it is an error there.", "2.6", "2.7"),
        ("torch 2.7.0 is 30% slower than 2.6.0", "2.6.0", "2.7.0"),
        ("Compared to PyTorch 2.6, 2.7 is slower.", "2.6", "2.7"),
        ("After upgrading to 2.7.0 from 2.6.0 it crashes.", "2.6.0", "2.7.0"),
        ("It fails in 2.7.0. Downgrading to 2.6.0 fixes the issue.", "2.6.0", "2.7.0"),
        ("Regression 2.7 vs 2.6", "2.6", "2.7"),
        ("Speed fell from 412 samples/s (2.6.0) to 233 (2.7.0).", "2.6.0", "2.7.0"),
        ("2.6.0 (good), 2.7.0 (bad)", "2.6.0", "2.7.0"),
        ("On 2.7 it fails. I then ran 2.6. That works.", "2.6", "2.7"),
        ("- torch 2.5.1: ✅\n- torch 2.6.0: ✅\n- torch 2.7.0: ❌", "2.6.0", "2.7.0"),
        (table("PyTorch version | Result", "2.6.0 | pass", "2.7.0 | fail", "2.8.0 | fail"), "2.6.0", "2.7.0"),
        ("Works in 2.4.0, fails in 2.5.0, and works again in 2.8.0.", "2.4.0", "2.5.0"),
        ("With Python 3.11 and CUDA 12.4, torch 2.6 works. It takes 2.5 s and gains 1.25.\nPyTorch version: 2.7.0", "2.6", "2.7.0"),
        ("It worked in 2.6 and fails on nightly.\n### Versions\nPyTorch version: 2.8.0.dev20250401+cu126", "2.6", "2.8.0.dev20250401+cu126"),
        ("It worked in 2.6.0 and fails on main.\n### Versions\nPyTorch version: 2.6.0+cu126", "2.6.0", "main"),
        ("Nightly 2.8 fails, and stable 2.7 is ok.\n```\ntorch==2.8.0.dev20250401\n```", "2.7", "2.8.0.dev20250401"),
        ("Last passing nightly: 2025-03-01\nFirst failing nightly: 2025-03-02", "2025-03-01", "2025-03-02"),
        (f"Last success: {A} (March 2)\nFirst failure: {B} (March 4)", A, B),
        (f"### Known good\n- PyTorch: `{A}`\n### Failing\n- PyTorch: `{B}`", A, B),
        (f"It was all right with these:\n\npytorch {A}\n\nIt breaks with these:\n\npytorch {B}", A, B),
        (f"The range is https://github.com/pytorch/pytorch/compare/{A}...{B}", A, B),
        (f"The job went red somewhere in {A}..{B}; {C} looks related.", A, B),
        (f"Passed on commit {A}, but is failing since {B}. Possibly caused by {C}.", A, B),
        ("Reference: release/2.6 branch\nCurrent: torch 2.7.0a0+git5d6e7f8", "release/2.6", "2.7.0a0+git5d6e7f8"),
        ("## Old environment\n```\ntorch 2.6.0+xpu\n```\n## New environment\n```\ntorch 2.7.0+xpu\n```", "2.6.0+xpu", "2.7.0+xpu"),
        ("## Regression\ntorch 2.7.0: 20 ms\ntorch 2.6.0: 10 ms", "2.6.0", "2.7.0"),
        ("A regression on the 2025_03_02 nightly", None, "2025-03-02"),
        ("```\n2.8.0.dev20250401+cu126\nTraceback (most recent call last):\n```", None, "2.8.0.dev20250401+cu126"),
        (f"### It gives an error with torch 2.7 (2.6 works)\ngit checkout {C} && make", "2.6", "2.7"),
        (f"Last good for alexnet\npytorch: {A}\n### Versions\npytorch: {B}", A, B),
        (f"It fails in 2.7.0.\n```\n{C} is the first bad commit\ncommit {C}\n```", None, "2.7.0"),
        ("There are regressions compared with pytorch 2.6 rc1 wheels after a rerun.\ntorch 2.7.0", "2.6-rc1", "2.7.0"),
        ("v2.7.0-rc1 works and v2.7.0-rc2 fails.", "v2.7.0-rc1", "v2.7.0-rc2"),
        ("It fails on 2.7.0, and vllm 2.1.0 works.", None, "2.7.0"),
        (f"We set {A} (our usual build, fine) beside {B}.", A, B),
        (table("Day | Commit | Job", f"2026-01-01 | {C} | green", f"2026-01-02 | {A} | green", f"2026-01-03 | {B} | red", f"2026-01-04 | {D} | red"), A, B),
        (table("Run | PyTorch", f"This week | {B}", f"Last week | {A}"), A, B),
        ("(I take it for a new bug) 2.6.0 does not have this problem, but 2.7.0 onward has.", "2.6.0", "2.7.0"),
        (f"2.6.0 works and 2.7.0 fails.\n- 2.7.0\n  - torch: {B}\n- 2.6.0\n  - torch: {A}", A, B),
        ("2.7.0 raises an error that 2.6.0 does not.", "2.6.0", "2.7.0"),
        ("A regression from 2.6.0: on 2.7.0 it crashes.", "2.6.0", "2.7.0"),
        ("2.7 is broken. I also checked 2.6, and the outputs match.", "2.6", "2.7"),
        (f"Shows up in:\npytorch: {B}\nNot yet seen in:\npytorch: {A}", A, B),
        (f"Used to run with:\npytorch: {A}\nNo longer runs with:\npytorch: {B}", A, B),
        (f"It began last week in commit {B}.", None, B),
        ("~~It works in 2.5.0.~~ It fails in 2.7.0.", None, "2.7.0"),
        ("It fails in 2.7.0. See [this](https://hud.example.org/a?d=cpu%20(x86)&commit=9c8b7a6).", None, "2.7.0"),
        ("It is slower than with 2.6.0.", "2.6.0", "nightly"),
        ("PyTorch: main", None, "main"),
        ("We run torch 2.7.\nPyTorch version: 2.7.0a0+git5d6e7f8", None, "2.7.0a0+git5d6e7f8"),
        ("It passed on 2.6.0.\n### Versions\nmain", "2.6.0", "main"),
        (f"The peak is twice as high relative to {A}.\nbad commit: {B}", A, B),
        ("On 2.7.0 it crashes. After switching to 2.6.0, the crash is gone.", "2.6.0", "2.7.0"),
        ("It crashes on 2.7.0, and the problem disappears on 2.6.0.", "2.6.0", "2.7.0"),
        ("It broke between 2.8.0.dev20250401 and 20250405.", "2.8.0.dev20250401", "20250405"),
        ("It works on torch 1.13.0 and fails on torch 1.14.0a0.", "1.13.0", "1.14.0a0"),
        (f"bad commit: {B}\nbenchmark commit: {C}\ntext commit: {D}", None, B),
        (f"It broke when we moved from\n`{A}`\nto `{B}`", A, B),
        ("It began some time after the PyTorch 2.6 branch cut, and fails on main.", None, "main"),
        (table("Day | Commit | Latency", f"May 2 | {A} | 4 ms", f"May 3 | {C} | 5 ms", f"May 4 | {B} | 8 ms (+100%)"), A, B),
        ("Here is the regression:" + table("Commit | Throughput", f"{B} | 40", f"{A} | 90"), A, B),
        ("Here is the regression:" + table("Commit | Graph breaks", f"{B} | 41", f"{A} | 40"), A, B),
    ],
)  # fmt: skip
def test_ends_in_words(text, good, bad):
    plan = planned(f"# A title\n```\n{RUN}\n```\n{text}")
    assert (plan.good.get("pytorch"), plan.bad) == (good, {"pytorch": bad})


@pytest.mark.parametrize(
    ("text", "good", "bad"),
    [
        (f"Good Triton commit: {C}\nBad Triton commit: {D}\nPyTorch: {A}", {"pytorch": A, "triton": C}, {"pytorch": A, "triton": D}),
        (f"Same PyTorch in both runs ({A}).\nTriton: good {C}, bad {D}", {"pytorch": A, "triton": C}, {"pytorch": A, "triton": D}),
        (f"PyTorch (built here): {A}\nTriton: good {C}, bad {D}", {"pytorch": A, "triton": C}, {"pytorch": A, "triton": D}),
        (f"Last week pytorch: {A} xpu-ops: {C}\nThis week pytorch: {B} xpu-ops: {D}",
         {"pytorch": A, "torch-xpu-ops": C}, {"pytorch": B, "torch-xpu-ops": D}),
        (f"Reference (PVC, driver 8) pytorch: {A} xpu-ops: {C} Failing (PVC, driver 8) pytorch: {B} xpu-ops: {D}",
         {"pytorch": A, "torch-xpu-ops": C}, {"pytorch": B, "torch-xpu-ops": D}),
        (f"Triton: good {C}0123, bad {D}0123\n\nI see that {C} passes and {D} fails.", {"triton": f"{C}0123"}, {"triton": f"{D}0123"}),
        (f"Triton: good {C}, bad {D}", {"triton": C}, {"triton": D}),
        ("transformers 4.44.0 works, but 4.45.0 fails.\ntorch 2.6.0",
         {"pytorch": "2.6.0", "transformers": "4.44.0"}, {"pytorch": "2.6.0", "transformers": "4.45.0"}),
        (table("component | baseline | target", f"pytorch | {A} | {B}", f"torch-xpu-ops | {C} | {D}", "driver | 1.2.3 | 1.2.4"),
         {"pytorch": A, "torch-xpu-ops": C}, {"pytorch": B, "torch-xpu-ops": D}),
        (f"Passing: pytorch@{A} + xpu-ops@{C}; failing: pytorch@{B} + xpu-ops@{D}",
         {"pytorch": A, "torch-xpu-ops": C}, {"pytorch": B, "torch-xpu-ops": D}),
        (f"Triton-git{D} is slower than Triton-git{C} was after a rerun.", {"triton": C}, {"triton": D}),
        (f"{ENDS}Good torchvision: 0.20.0\nBad torchvision: 0.21.0", {"pytorch": A}, {"pytorch": B}),
        (table("Part | Good | Bad", f"PyTorch (built here) | {A} | {B}", f"Compiler (triton) | {C} | {D}"),
         {"pytorch": A, "triton": C}, {"pytorch": B, "triton": D}),
    ],
)  # fmt: skip
def test_ends_of_other_projects(text, good, bad):
    plan = planned(f"# A title\n```\n{RUN}\n```\n{text}")
    assert (plan.good, plan.bad) == (good, bad)


@pytest.mark.parametrize(
    ("text", "keys", "cases"),
    [
        ("# T\n- Runs on: CUDA\n- CPU: EPYC 9654\n" + table("model | result", "vgg16 | X"), "device", ["cuda"]),
        ("# T\n" + table("model | today | yesterday", "vgg16 | X | pass", "drq | pass | X"), "model", ["vgg16"]),
        ("# T\n" + table("Suite / Model | input batch | EagerRatio", "torchbench / vgg16 | 4 | 0.7"),
         "suite model batch_size backend", ["torchbench vgg16 4 eager"]),
        ("# T\n" + table("Model | Change", "vgg16 | 28% slower", "drq | 30% faster"), "model kind", ["vgg16 drop"]),
        ("# T\nThe numbers are this run's latency divided by the previous run's."
         + table("Model | Inductor x", "vgg16 | 1.6", "drq | 0.7"), "model", ["vgg16"]),
        ("# [cpu] Memory grew\n- vgg16: 9 GB, up from 6 GB\n- drq: 2 GB, down from 3 GB", "model measure", ["vgg16 memory"]),
        (f"# T\n{RUN}\nIt fails in float32 and float16 (bfloat16 is fine).", "dtype", ["float32", "float16"]),
        (f"# T\n{RUN}\nIt happens for float16 too, never for bfloat16.", "dtype", ["float32", "float16"]),
        (f"# T\n{RUN}\nData types: float32, float16 (bfloat16 is fine)", "dtype", ["float32", "float16"]),
        (f"# T\nTry {LEGACY.format('single', 'amp')} too. But {LEGACY.format('multiple', 'amp')} passes.",
         "threads backend", ["single inductor"]),
        ("# T\n**Platform**: ROCm\n" + table("model | result", "vgg16 | fail_accuracy"), "model device", ["vgg16 rocm"]),
        ("# T\nIt passes on the CPU but fails on XPU.\n" + table("model | result", "vgg16 | X"), "model device", ["vgg16 xpu"]),
        ("# T\n" + table("Item | Value", "Device | XPU") + table("model | result", "vgg16 | X"), "model device", ["vgg16 xpu"]),
        ("# T\n" + table("Model | fp32 | bf16", "vgg16 | pass | fail_accuracy", "dcgan | fail_to_run | pass"),
         "model dtype kind", ["vgg16 bfloat16 accuracy", "dcgan float32 crash"]),
        ("# T\n" + table("Model | Precision/Phase | Status", "vgg16 | bf16, training | fail_accuracy"), "dtype mode", ["bfloat16 training"]),
        ("# T\n" + table("Model | Target vs. Baseline [Eager] | Target vs. Baseline [Inductor]", "vgg16 | 0.7 | 1.0", "dcgan | 0.7 | 0.7", "drq | 1.0 | 1.0"),
         "model backend kind", ["vgg16 eager drop", "dcgan None drop"]),
        ("# T\n" + table("Model | Latency ratio (new/old)", "vgg16 | 1.4", "dcgan | 0.7"), "model kind", ["vgg16 drop"]),
        ("# T\nThe ratio is the new time divided by the old.\n" + table("Model | Ratio", "vgg16 | 1.4", "dcgan | 0.7"), "model", ["vgg16"]),
        ("# T\n" + table("Model | Before (ms) | After (ms) | Change", "vgg16 | 10 | 15 | +50%", "dcgan | 10 | 8 | -20%"), "model kind", ["vgg16 drop"]),
        ("# T\n" + table("Model | Throughput change", "vgg16 | +50%", "dcgan | -20%"), "model kind", ["dcgan drop"]),
        ("# T\n" + table("Model | Old compile time | New compile time", "vgg16 | 10 | 15"), "model measure", ["vgg16 compile_time"]),
        ("# Peak memory grew\n" + table("Model | BS | Baseline | Current", "vgg16 | 8 | 1,024 | 2,048"), "measure batch_size", ["memory 8"]),
        ("# T\n```\n│ name  │ old  │ new         │\n├───────┼──────┼─────────────┤\n│ vgg16 │ pass │ fail_to_run │\n```", "model kind", ["vgg16 crash"]),
        ("# T\nmodel    baseline    current\nvgg16    pass        fail_to_run\ndcgan    pass        pass", "model kind", ["vgg16 crash"]),
        ("# Slower with static quantization\n" + table("model | int8_new | int8_old | qat_new | qat_old", "vgg16-eval_throughput | 1 | 2 | 1 | 2"), "dtype", ["int8"]),
        (f"# T\n{RUN}\n\nIt also fails with bf16. With fp16 it passes.", "dtype", ["float32", "bfloat16"]),
        (f"# T\n{RUN}\n\nBoth training and inference are broken.", "mode", ["inference", "training"]),
        (f"# T\nexport TORCHINDUCTOR_MAX_AUTOTUNE=1\nCUDA_VISIBLE_DEVICES=1 {RUN}", "max_autotune", ["True"]),
        (f"# T\nset TORCHINDUCTOR_CPP_WRAPPER=1\n{RUN.replace('/', chr(92))}", "wrapper", ["cpp"]),
        (f"# T\nRun {RUN} on the big server, and it fails.", "model", ["alexnet"]),
        (f"# T\n{RUN.replace('--float32', '--float16/--bfloat16')}", "dtype", ["float16", "bfloat16"]),
        (f"# T\nSee `{LEGACY.format('all', 'amp/float32')}`.", "threads dtype", ["multiple amp", "single amp", "multiple float32", "single float32"]),
        (f"# Compile time has doubled\n{TIMED}", "measure", ["compile_time"]),
        (f"# More graph breaks\n{RUN}", "measure scenario", ["graph_breaks performance"]),
        (f"# Out of memory\n{RUN}", "measure scenario", ["None accuracy"]),
        ("# [xpu] T\nvgg16   FAIL:   graph_breaks=3, expected=1\ndcgan   IMPROVED: graph_breaks=0, expected=1", "model measure", ["vgg16 graph_breaks"]),
        (f"# T\nFailing models:\n- hf_T5\n- `dcgan` (training)\n\nThese still pass:\n- vgg16\n\n{RUN.replace('alexnet', '$MODEL')}",
         "model mode device", ["hf_T5 inference cuda", "dcgan training cuda"]),
        ("# [inductor][cpu] hf_T5 amp accuracy failure", "model dtype device scenario", ["hf_T5 amp cpu accuracy"]),
        ("# T\nPYTORCH_TEST_WITH_ROCM=1 python test/test_nn.py TestNN.test_conv_cuda", "test device", ["test/test_nn.py::TestNN::test_conv_cuda rocm"]),
        ("# T\n```\nFAILED /work/lib/tests/test_a.py::test_b[1/x] - KeyError\nPASSED tests/test_a.py::test_c\n```", "test", ["tests/test_a.py::test_b[1/x]"]),
        ("# DISABLED test_b (__main__.TestA)\nSee test_a.py::TestA::test_other", "test", ["test/test_a.py::TestA::test_b"]),
        ("# T\npip install torch -i https://example.org/whl/cu126\npytest -v tests/test_a.py", "test device", ["tests/test_a.py cuda"]),
        ("# T\n~~test/test_a.py::test_b~~\ntest/test_a.py::test_c\n`test/test_a.py::test_d` still passes.", "test", ["test/test_a.py::test_c"]),
        ("# DISABLED test_b (__main__.TestA)\nhttps://ci.example.org/failure/io%2Ftest_a.py%3A%3ATestA%3A%3Atest_b", "test", ["test/io/test_a.py::TestA::test_b"]),
        (f"# T\n{RUN.replace(' --float32', ' ^' + chr(10) + '  --float32')}", "model dtype", ["alexnet float32"]),
        (f"# T\n{LEGACY.format('single', '{amp,float32}')}", "dtype", ["amp", "float32"]),
        (f"# T\n{RUN}\nAffected: fp16, amp_bf16", "dtype", ["float32", "float16", "amp_bf16"]),
        (f"# T\nWe use a batch size of 4.\n{RUN}", "batch_size", ["4"]),
        ("# [cpu] vgg16 is slower" + table("batch | latency before | latency after", "1 | 2 | 3", "8 | 5 | 5"), "model batch_size", ["vgg16 1"]),
        ("# [cpu] Slower in eager mode" + table("model | mode | ratio", "vgg16 | inf | 0.5"), "mode backend", ["inference eager"]),
        ("# [cpu] torchbench memory grew\n- vgg16: 2 GB -> 3 GB\n- dcgan: 2 GB -> 2 GB", "model measure", ["vgg16 memory"]),
        ("# T\n- vgg16: bf16\n```\ncuda train vgg16\nfail_accuracy\n```", "mode dtype", ["training bfloat16"]),
        ("# T\n" + table("Test | Delta", "test_eval[vgg16-cpu-eager] | +9%", "test_eval[drq-cpu-eager] | -9%"), "model", ["vgg16"]),
        ("# T\n" + table("Model | XPU vs. baseline", "timm_models/dla102 | 0.7", "torchbench/drq | 1.0"), "suite model", ["timm_models dla102"]),
        ("# T\n" + table("Model | fp32 | bf16", "training | training", "vgg16 | pass | X"), "mode dtype", ["training bfloat16"]),
        ("# T\n" + table("Model | Error | Other card", "vgg16 | fail_accuracy | pass"), "model kind", ["vgg16 accuracy"]),
        ("# T\n" + table("Model | PT2.6 | PT2.7 | PT2.7, old driver", "vgg16 | pass | X | X"), "model", ["vgg16"]),
        ("# PyTorch 2.7 is slower\n" + table("Model | ratio (higher means 2.7 wins)", "vgg16 | 0.5"), "model", ["vgg16"]),
        ("# T\n" + table("class | test | status", "test.test_a.TestA | test_b | failed", "test.test_a.TestA | test_c | passed"), "test", ["test/test_a.py::TestA::test_b"]),
        ("labels: skipped\n# DISABLED test_b (__main__.TestA)\nSee test_a.py", "test", ["test/test_a.py::TestA::test_b"]),
        ("# T\n" + table("name | batch_size_new | latency_new | batch_size_old | latency_old", "vgg16 | 3 | 9 | 3 | 6"), "batch_size", ["3"]),
        ("# T\n- tests/io/test_a:test_b", "test", ["tests/io/test_a.py::test_b"]),
        ("# T\n```\nbash our_script.sh bf16 training xpu vit_small_patch16.augreg_in1k\n```", "model dtype device", ["vit_small_patch16.augreg_in1k bfloat16 xpu"]),
        (f"# T\n{RUN}\n== Summary for timm_models amp training accuracy ==\nReal failed models: 1 [['dla102', 'fail_accuracy']]",
         "model device", ["alexnet cuda", "dla102 cuda"]),
        ("# T\n- test_eval[drq-cpu-eager]: +9%\n- test_eval[vgg16-cpu-jit]: +9%\n- test_eval[dcgan-cpu-eager]: -9%\n"
         '"test_eval[dcgan-cpu-eager]": 1.0\n"test_eval[dcgan-cpu-eager]": 2.0', "model", ["drq"]),
        ("# [xpu] T\n" + table("torchbench_bf16_training | vgg16", " | dcgan", "torchbench_fp16_inference | drq"),
         "model dtype", ["vgg16 bfloat16", "dcgan bfloat16", "drq float16"]),
        ("# T\n" + table("model | result", "vgg16 | X") + "```\nxpu  eval  vgg16\nfail_accuracy\n```", "device", ["xpu"]),
        ("# T\nSee https://github.com/intel/intel-xpu-backend-for-triton/pull/1\npytest test/test_a.py", "device", ["xpu"]),
        ("# T\n" + table("model | ptq ratio | ptq_cpp ratio", "vgg16 | 0.5 | 0.5"), "dtype wrapper", ["int8 None", "int8 cpp"]),
        ("# T\n" + table("model | a_new | a_old", "vgg16 | 1 | 2", "drq | 1 | 3", "dcgan | 3 | 4"), "model", ["vgg16", "drq", "dcgan"]),
        ("# DISABLED test_b (__main__.TestA)\nPlatforms: linux, rocm\nTest file path: `inductor/test_a.py`",
         "test device", ["test/inductor/test_a.py::TestA::test_b rocm"]),
        ("# [cpu] torchbench graph breaks\nvgg16 has 41 graph breaks instead of 40, and drq has 1 instead of 2.", "model measure", ["vgg16 graph_breaks"]),
        ("# [cpu] torchbench latency\nvgg16 went from 9 ms to 9 ms, and drq from 2 ms to 5 ms.", "model", ["drq"]),
        (f"# Failures in the performance job\nIt ends in a KeyError.\n{TIMED}", "scenario kind", ["performance crash"]),
        (f"# Performance drop fails the job\nIt ends in a KeyError.\n{TIMED}", "scenario kind", ["performance None"]),
        (f"# T\n{RUN} --freezing\n== Summary for torchbench amp inference accuracy ==\nReal failed models: 1 [['drq', 'fail_accuracy']]",
         "model freezing", ["alexnet True", "drq True"]),
        ("# [cpu] T\n" + table("Model | Baseline", "vgg16 | pass"), "model", ["vgg16"]),
        ("# T\n```\ncuda eval vgg16\nRMSE is too high. res.dtype: torch.float16\nfail_accuracy\n```", "dtype", ["float16"]),
        ("# T\nWe ran it on a T4.\n" + table("model | result", "vgg16 | X"), "device", ["cuda"]),
        ("# T\nbash [it](https://example.org/inductor_single_run.sh) single inference accuracy timm_models dla102 amp first static default 0",
         "model dtype", ["dla102 amp"]),
        ("# The memory test fails\npytest test/test_a.py::test_peak", "test", ["test/test_a.py::test_peak"]),
        ("# [cpu] T\nvgg16 single thread regression\n" + table("model | result", "vgg16 | X", "drq | X"), "model threads", ["vgg16 single", "drq None"]),
        ("# Compile time grew\nThese are slower.\n" + table("model | ratio", "vgg16 | 3x", "drq | 2x", "dcgan | 1.01x"), "model measure", ["vgg16 compile_time", "drq compile_time"]),
        (f"# T\nTORCHAUDIO_COMMIT=abc\n{RUN}", "model", ["alexnet"]),
        ("# T\nSee torch-xpu-ops. Our tolerance is in line with CUDA.\n" + table("model | result", "vgg16 | X"), "device", ["xpu"]),
        ("# vgg16 regression\nOn [this page](https://hud.example.org/benchmark/all?mode=training&dtype=bfloat16&deviceName=cuda) its speedup went 2.0 --> 1.2.",
         "model mode dtype device scenario", ["vgg16 training bfloat16 cuda performance"]),
        (f"# The performance job fails\n{TIMED}", "kind", ["crash"]),
        (f"# The performance job fails\nIt loses 20%.\n{TIMED}", "kind", ["None"]),
        ("# [cpu] vgg16 speed regression", "model scenario", ["vgg16 performance"]),
        ("# T\n" + table("model | batch size | result", "vgg16 | 4.0 | X", "drq | 1,024 | X"), "batch_size", ["4", "1024"]),
    ],
)  # fmt: skip
def test_cases(text, keys, cases):
    plan = planned(f"{text}\n\n{ENDS}")
    assert [" ".join(str(case.get(key)) for key in keys.split()) for case in plan.cases] == cases


@pytest.mark.parametrize(
    "rows",
    [
        ("Model | torch 2.7.0 | torch 2.6.0", "vgg16 | 20 | 10", "dcgan | 10 | 20"),
        ("Model | Latency (2.6.0/2.7.0)", "vgg16 | 0.5", "dcgan | 2.0"),
    ],
)
def test_refs_as_headings_give_the_ends_and_the_direction(rows):
    plan = planned("# Latency\n" + table(*rows))
    assert (plan.good, plan.bad) == ({"pytorch": "2.6.0"}, {"pytorch": "2.7.0"})
    assert [case["model"] for case in plan.cases] == ["vgg16"]


@pytest.mark.parametrize(
    ("text", "flag", "reply"),
    [
        (f"# T\n{ENDS}We ran it on cuda and on xpu." + table("model | result", "vgg16 | X"), "--device", {"device": "xpu"}),
        (f"# T\n{ENDS}good commit: {C}\n{RUN}", "--good", {"good": {"": A}}),
        (f"# T\ngood commit: {B}\nbad commit: {B}\n{RUN}", "--good", {"good": {"": A}}),
        (f"# Latency and memory are worse\n{ENDS}{TIMED}", "--measure", {"measure": "memory"}),
        (f"# Accuracy and performance\n{ENDS}" + table("suite | model", "torchbench | vgg16"), "--scenario", {"scenario": "accuracy"}),
        (f"# [cpu] T\n{ENDS}" + table("model | result", "vgg16 | X") + "\nWe ran fp16 and bf16.", "--dtype", {"dtype": "bf16"}),
        (f"# QAT is slower\n{ENDS}" + table("model | ratio", "vgg16 | 0.5"), "--dtype", {"dtype": "int8"}),
        (f"# Quantized models\n{ENDS}" + table("model | ratio", "vgg16 | 0.5"), "--dtype", {"dtype": "int8"}),
        (f"# T\n{ENDS}We tried batch size 1 and batch size 8.\n{RUN}", "--batch-size", {"batch_size": 8}),
        (f"# T\nbad commit: {B}\nWe also built {A}.\n{RUN}", "--good", {"good": {"": A}}),
        (f"# T\nbad commit: {B}\nWe also built {A}.\n{RUN}", f"--without {A}", {"without": [A]}),
        (f"# T\nbad commit: {B}\ntriton: {C}\ntriton: {D}\n{RUN}", "--without triton", {"without": ["triton"]}),
        (f"# T\n{ENDS}It needs TORCH_SWITCH=1.\n{RUN}", "--env TORCH_SWITCH", {"env": {"TORCH_SWITCH": "1"}}),
        (f"# T\n{ENDS}MY_SWITCH=1 {RUN}", "--env MY_SWITCH", {"env": {"MY_SWITCH": "1"}}),
        (f"# T\n{ENDS}MY_SWITCH=1 {RUN}", "--without MY_SWITCH", {"without": ["MY_SWITCH"]}),
        (f"# T\n{ENDS}{RUN} --inductor-config a=1", "--runner-arg --inductor-config", {"runner_args": ["--inductor-config=a=1"]}),
    ],
)  # fmt: skip
def test_nothing_runs_on_a_guess_and_the_named_flag_settles_it(text, flag, reply):
    with pytest.raises(InputError, match=f"{flag}.*Understood: .*bad {B}"):
        planned(text)
    assert planned(text, **reply).questions == []


TEMPLATE = f"# [cpu] T\ngood pytorch commit: {A}\nbad pytorch commit: {B}\n"
FAILING = table("model | result", "vgg16 | X")


@pytest.mark.parametrize(
    "text",
    [
        TEMPLATE + FAILING,
        TEMPLATE + "fp32 static shape default wrapper\n" + FAILING,
        TEMPLATE + "Dtype: bfloat16\n" + table("suite | name | accuracy", "timm_models | a_new_net | X"),
        TEMPLATE + table("name | Ratio Speedup(New/old)", "vgg16 | 0.7"),
        f"# T\n{ENDS}{RUN}",
        "# DISABLED test_b (__main__.TestA)\nPlatforms: rocm\nTest file path: `test_a.py`",
        f"# T\nSW info{table('SW | Main commit', f'Pytorch | {B}')}\nReference SW info{table('item | commit', f'torch | {A}')}\n{RUN}",
    ],
)
def test_a_template_needs_no_confirmation(text):
    assert planned(text).inferred == []


@pytest.mark.parametrize(
    ("text", "inferred"),
    [
        (
            f"# T\nIt works in 2.6.0.\nbad pytorch commit: {B}\n{RUN}",
            "good pytorch 2.6.0, from line 2: It works in 2.6.0.",
        ),
        (f"# T\nbad commit: {B}\n{RUN}", "no good end"),
        (f"# T\nGood commit: {A}\n### Versions\nPyTorch version: 2.7.0\n{RUN}", "bad pytorch 2.7.0"),
        (f"# Triton is slower\n{ENDS}{RUN}", f"good pytorch {A}"),
        (f"# T\n{ENDS}pytest tests/test_a.py", f"good pytorch {A}"),
        (f"# T\n{ENDS}" + FAILING, "device cpu"),
        (f"# T\n{ENDS}The GPU job broke." + FAILING, "device cuda, from line 4"),
        (
            TEMPLATE + "test_eval[drq-cpu-eager]: +9%\ntest_eval[vgg16-cpu-jit]: +9%",
            "no other case, though there is line 5",
        ),
        (TEMPLATE + "We run it in bf16.\n" + FAILING, "dtype bfloat16, from line 4"),
        (TEMPLATE + table("name | result", "conv_k3 | X"), "conv_k3, from row 1"),
        (TEMPLATE + table("model | owner", "vgg16 | the nightly team"), "vgg16, from row 1"),
        (TEMPLATE + table("model | result", "vgg16 | X", "drq | odd"), "no other case, though there is row 2"),
        (TEMPLATE + "hf_T5 is a puzzle.\n" + FAILING, "no other case, though there is line 4"),
        (f"# T\n{ENDS}We looked at float32 and bfloat16.\n{RUN}", "no case with dtype bfloat16"),
        (f"# Wrong results\n{ENDS}{TIMED}", "no case with measure accuracy"),
        (f"# T\n{ENDS}Memory went from 2 GB to 3 GB.\n{RUN}", "no case with measure memory"),
        (TEMPLATE + f"```\n{SCRIPT}```", "script, from line"),
    ],
)
def test_what_is_not_stated_outright_is_inferred_with_its_sentence(text, inferred):
    assert any(one.text.startswith(inferred) for one in read_report(text).inferred)


def test_a_flag_confirms_only_its_own_value():
    plan = planned(f"# T\nIt works in 2.6.0 and fails in 2.7.0.\n{RUN}", good={"": "2.5.0"})
    assert [one.flags for one in plan.inferred] == [["--bad"]]


def test_an_answer_about_one_ref_leaves_the_question_about_another():
    with pytest.raises(InputError, match=f"^cannot go on: {C} "):
        planned(f"# T\nbad commit: {B}\nWe also built {A}.\nAnd {C}.\n{RUN}", without=[A])


@pytest.mark.parametrize("line", ["Someone opened this issue on 2025-03-02", "This bug was reported 2025-03-02."])
def test_a_posts_date_is_no_end(line):
    assert read_report(f"# T\n{line}\n{RUN}").bad == {}


@pytest.mark.parametrize(
    "version", ["2.7.0.dev", "2.7.0-dev", "2.7 RC", "2.7rc", "2.7.0 release candidate", "2.7.0.dev202503021"]
)
def test_a_prerelease_is_never_cut_down_to_its_release(version):
    plan = read_report(f"# T\nIt works in 2.6.0 and fails in {version}.\n{RUN}")
    assert plan.bad.get("pytorch") in (None, "nightly")
    assert ["--bad"] in [one.flags for one in plan.questions + plan.inferred]


def test_a_release_is_no_end_without_a_question_where_the_report_also_calls_it_a_candidate():
    with pytest.raises(InputError, match=r"2\.7-rc .* may be the bad end"):
        planned(f"# It fails in torch 2.7 RC\nIt works in 2.6. It is a regression of torch 2.7.\n{RUN}")


def test_an_inferred_value_runs_only_once_it_is_confirmed(tool, tmp_path):
    (tmp_path / "r.md").write_text(f"# T\nIt works in 2.6.0 and fails in 2.7.0.\n{RUN}")
    printed = tool("triage", "r.md", "--plan", json=False)
    (tmp_path / "plan.yaml").write_text(printed.stdout)
    for source in ("r.md", "plan.yaml"):
        refused = tool("triage", source, "--repo", "nowhere", "--wheels", tmp_path)
        assert printed.code == 0 and refused.code == 2 and "confirm with --yes" in refused.stderr
        assert "Inferred: good pytorch 2.6.0, from line 2: It works in" in refused.stderr
    assert "nowhere" in tool("triage", "r.md", "--repo", "nowhere", "--wheels", tmp_path, "--yes").stderr


@pytest.mark.parametrize(("reply", "goes_on"), [("y", True), ("n", False), ("", False)])
def test_a_terminal_is_asked_for_the_confirmation(tmp_path, reply, goes_on):
    (tmp_path / "r.md").write_text(f"# T\nIt works in 2.6.0 and fails in 2.7.0.\n{RUN}")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{reply}\n".encode())
    command = [sys.executable, "-m", "bisect_tool", "triage", "r.md", "--repo", "nowhere", "--wheels", "."]
    env = {**os.environ, "BISECT_ACC_CACHE": str(tmp_path / "cache")}
    said = subprocess.run(command, stdin=terminal, capture_output=True, text=True, cwd=tmp_path, env=env).stderr
    os.close(keyboard), os.close(terminal)
    assert "Is that right?" in said and ("nowhere" in said) == goes_on


@pytest.mark.parametrize(
    ("old", "new"),
    [("1,200.5", "2,400.5"), ("1.200,5", "2.400,5"), ("1 200", "2 400"), ("980", "1,960"), ("980", "1'960")],
)
def test_a_row_with_thousands_separators(old, new):
    [case] = planned(TEMPLATE + table("model | old latency | new latency", f"vgg16 | {old} | {new}")).cases
    assert case["kind"] == "drop"


def test_a_title_about_latency_does_not_turn_the_templates_ratio_over():
    rows = table("Model | Target vs. Baseline [Inductor]", "vgg16 | 0.7", "drq | 1.0")
    assert [case["model"] for case in planned(f"# [xpu] Higher latency\n{ENDS}{rows}").cases] == ["vgg16"]


def test_a_lone_expected_accuracy_file_has_the_settings_of_its_name(tmp_path):
    path = tmp_path / "dynamic_inductor_torchbench_training.csv"
    path.write_text("name,accuracy,graph_breaks\n\n\nvgg16,fail_accuracy,0\n\n\ndrq,pass,0\n")
    [case] = read_plan([str(path)]).cases
    assert (case["model"], case["mode"], case["shape"]) == ("vgg16", "training", "dynamic")


def test_a_printed_plan_keeps_its_two_environments(tool, tmp_path):
    printed = tool("triage", "-", "--plan", "--good-env", "a.txt", "--bad-env", "b.txt", stdin=RUN, json=False).stdout
    (tmp_path / "plan.yaml").write_text(printed)
    request = request_for(settled(read_plan([str(tmp_path / "plan.yaml")]), Request(), {}), Request())
    assert (request.good_env, request.bad_env) == ("a.txt", "b.txt")
    assert tool("triage", "-", stdin=printed).refused("only a plan in a file")


def test_a_no_break_space_in_a_plan_is_a_space(tmp_path):
    (tmp_path / "plan.yaml").write_text("good:\xa0v2.6.0\xa0\nbad: v2.7.0\ncases:\n-\xa0model: vgg16\n")
    assert read_plan([str(tmp_path / "plan.yaml")]).good == {"pytorch": "v2.6.0"}


FAILING_IN_BETWEEN = [("vgg16 | 10 | 20 | 20", "drq | 10 | 20 | 10"), ("vgg16 | pass | X | X", "drq | pass | X | pass")]


@pytest.mark.parametrize("rows", FAILING_IN_BETWEEN)
def test_results_for_two_bad_refs_are_a_question(rows):
    text = f"# [xpu] Latency\nTriton 3.1.0 works. Triton 3.2.0+git{C} fails.\nBad Triton commit: {D}\n"
    text += table(f"model | triton 3.1.0 | triton 3.2.0+git{C} | triton 3.2.0 ({D})", *rows)
    with pytest.raises(InputError, match=f"git{C} .* may be the bad end.*--bad triton"):
        planned(text)
    assert planned(text, without=[f"3.2.0+git{C}"]).bad == {"triton": D}


@pytest.mark.parametrize("rows", FAILING_IN_BETWEEN)
def test_a_row_that_has_recovered_at_the_bad_end_is_listed(rows):
    plan = planned("# Latency\n" + table("model | torch 2.5.0 | torch 2.6.0 | torch 2.7.0", *rows))
    assert [case["model"] for case in plan.cases] == ["vgg16"]
    assert any("drq" in entry and "fails at 2.6.0 and has recovered" in entry for entry in plan.unread)


def test_a_variable_that_makes_the_failure_go_away_is_not_asked_about():
    assert planned(f"# T\n{ENDS}With TORCH_SWITCH=1 it passes.\n{RUN}").questions == []


@pytest.mark.parametrize(
    ("title", "questions"),
    [
        ("It prints different numbers", 1),
        ("It no longer exports", 0),
        ("It raises an IndexError", 0),
        ("It ends in an error", 0),
        ("The sum is wrong, with a large error", 1),
        ("It no longer raises an IndexError", 1),
    ],
)
def test_a_script_that_checks_nothing_needs_an_error_to_show(title, questions):
    plan = read_report(f"# {title}\n{ENDS}\n    import torch\n    print(torch.ones(1))\n")
    assert plan.cases == [{"script": "import torch\nprint(torch.ones(1))\n"}]
    assert len(plan.questions) == questions


@pytest.mark.parametrize("after", ["That is all of it.", "Output:", "### Versions"])
def test_a_script_without_fences_runs_to_the_next_prose(after):
    script = "import torch\nB, H, W = 1, 2, 3\nassert torch.ones(B, H, W).sum() == 6\n"
    assert read_report(f"# T\n{ENDS}{script}\n{after}\nmore").cases == [{"script": script}]


def test_a_script_that_is_said_to_work_is_not_the_reproducer():
    plan = read_report(f"# T\n{ENDS}This one works:\n```\n{SCRIPT}print(1)\n```\nThis one fails:\n```\n{SCRIPT}```")
    assert [case["script"] for case in plan.cases] == [SCRIPT]


def test_a_command_that_is_cut_off_in_its_amp_dtype_gives_no_other_dtype():
    assert read_report(f"# T\n{RUN.replace('--float32', '--amp')} --amp-dtype bf").cases == []


def test_a_loss_without_a_model_is_listed():
    [entry] = planned(f"# T\n{ENDS}{TIMED}\n\nour own net: 10 ms -> 20 ms").unread
    assert "our own net" in entry


def test_a_model_that_only_a_flag_names_gets_the_reports_settings_and_questions():
    assert planned(f"# [XPU] bf16 training is slower\n{ENDS}", model="vgg16").cases == [
        {"model": "vgg16", "mode": "training", "dtype": "bfloat16", "device": "xpu", "scenario": "performance"}
    ]
    with pytest.raises(InputError, match="QAT"):
        planned(f"# QAT is slower\n{ENDS}", model="vgg16")


def test_a_tasks_accuracy_is_not_taken_for_a_speed():
    plan = read_report("# T\nThe accuracy fell:" + table("model | ratio (new/old)", "vgg16 | 0.5"))
    assert plan.cases == [] and "accuracy" in plan.unread[0]


@pytest.mark.parametrize("cell", ["n/a", "#DIV/0!", "about 0.7", "1.3", "0.98"])
def test_a_ratio_that_shows_no_clear_loss_is_listed(cell):
    plan = read_report("# T\n" + table("model | ratio", f"vgg16 | {cell}"))
    assert plan.cases == [] and len(plan.unread) == 1


def test_a_table_whose_failures_make_no_case_is_listed():
    plan = read_report("# T\n" + table("model | old | new", "vgg16 | X | X"))
    assert plan.cases == [] and "none is taken for a new one" in plan.unread[0]


def test_a_plan_may_have_only_a_packages_ends():
    plan = Plan({"triton": "3.5.0"}, {"triton": "3.6.0"}, [{"run": "true"}])
    assert settled(plan, Request(), {}) == plan


def test_a_flag_cannot_make_good_equal_bad():
    with pytest.raises(InputError, match="the same"):
        planned(f"# T\n{ENDS}{RUN}", good={"": f"{B}90"})


@pytest.mark.parametrize("text", ["It fails in 2.6.0 and works in 2.7.0.", "It got slower from 2.7.0 to 2.6.0."])
def test_an_order_that_contradicts_the_versions_is_noted(text):
    [note] = planned(f"# T\n{text}\n{RUN}").notes
    assert "2.6.0" in note and "2.7.0" in note


def test_everything_is_used_or_listed_and_each_setting_has_its_place():
    rows = table("model | result", "vgg16 | X", "dcgan | perhaps")
    plan = planned(
        f"# [xpu] T\n{ENDS}{rows}\nMaybe {C} is the culprit.\nhf_T5 fails too.\nsomething FAILED\nnumpy 2.1.0"
    )
    assert [entry.split(":")[0].split(" (")[0] for entry in plan.unread] == [
        "row 2 of the table at line 5",
        "line 11",
        "line 12",
        "line 10",
        "numpy 2.1.0 in line 13",
    ]
    assert plan.sources == [
        f"good pytorch {A}: line 2: good commit: {A}",
        f"bad pytorch {B}: line 3: bad commit: {B}",
        "vgg16, scenario accuracy (case 1): row 1 of the table at line 5: vgg16 | X",
        "device xpu (case 1): line 1: # [xpu] T",
    ]


def test_a_script_is_shown_but_runs_only_from_a_saved_plan(tool, tmp_path):
    report = f"# T\n{ENDS}\n```python\n{SCRIPT}```\n"
    (tmp_path / "r.md").write_text(report)
    assert tool("triage", "r.md").refused("--plan > plan.yaml")
    printed = tool("triage", "r.md", "--plan", json=False).stdout
    assert "    import torch\n" in printed
    for source in ("-", "/dev/stdin"):
        assert tool("triage", source, stdin=printed).refused("--plan > plan.yaml")
    (tmp_path / "plan.yaml").write_text(printed)
    saved = settled(read_plan([str(tmp_path / "plan.yaml")]), Request(), {})
    assert saved.cases == [{"device": "cuda", "script": SCRIPT}]


def test_a_saved_plan_keeps_its_questions(tool, tmp_path):
    draft = tool("triage", "-", "--plan", stdin=f"# T\n{ENDS}MY_SWITCH=1 {RUN}", json=False)
    assert draft.refused("MY_SWITCH") and len(draft.stderr.splitlines()) == 1
    (tmp_path / "plan.yaml").write_text(draft.stdout)
    assert tool("triage", "plan.yaml").refused("MY_SWITCH")
    assert tool("triage", "plan.yaml", "--plan", "--without", "MY_SWITCH")["questions"] == []
