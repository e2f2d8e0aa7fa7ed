"""The torch, variant and companions that each device gets from an index shaped like PyTorch's."""

import json
import os
import re
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from indexes import ERAS, PyTorchIndex, history
from packaging.version import Version

from bisect_tool.environments.wheels.variants import Accelerator, runtime_of
from bisect_tool.recipe import Recipes

NVIDIA = 'case "$1" in *name) echo card;; *driver_version) echo {driver};; *compute_cap) echo {card};; esac'
MACHINES = {
    "cpu": ("cpu", {}),
    "xpu": ("xpu", {}),
    "A100, old driver": ("cuda", {"nvidia-smi": NVIDIA.format(card="8.0", driver="470.82.01")}),
    "H100, CUDA 12": (
        "cuda",
        {"nvidia-smi": NVIDIA.format(card="9.0", driver="580.95"), "nvcc": "echo release 12.8, V12.8.93"},
    ),
    "H100, CUDA 13": (
        "cuda",
        {"nvidia-smi": NVIDIA.format(card="9.0", driver="595.45"), "nvcc": "echo release 13.2, V13.2.51"},
    ),
    "B200": ("cuda", {"nvidia-smi": NVIDIA.format(card="10.0", driver="570.86.15")}),
    "MI250": ("rocm", {"rocm_agent_enumerator": "echo gfx000; echo gfx90a", "hipcc": "echo HIP version: 5.7.31921"}),
    "MI350": ("rocm", {"rocm_agent_enumerator": "echo gfx000; echo gfx950", "hipcc": "echo HIP version: 7.14.5"}),
}


@pytest.fixture
def world(tmp_path, serve, monkeypatch):
    def make(machine, now, past):
        device, programs = MACHINES[machine]
        (tmp_path / "bin").mkdir(exist_ok=True)
        for name in ("nvidia-smi", "nvcc", "rocm_agent_enumerator", "hipcc"):
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{programs.get(name, 'exit 1')}\n")
            (tmp_path / "bin" / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
        shas = history(tmp_path / "pytorch", ERAS[past])
        index = PyTorchIndex(serve, tmp_path / "files", ERAS[now], ERAS[past], shas)
        # The shipped recipe's own paths, on loopback. Intel's cards are found in /sys, which cannot be faked.
        urls = [re.sub(r"https://[^/]+", index.url, url) for url in Recipes().device(device).indexes]
        recipe = {"kind": "device", "extends": device, "indexes": urls} | (
            {"cards": "echo card"} if device == "xpu" else {}
        )
        (tmp_path / "device.yaml").write_text(json.dumps(recipe))
        flags = ["--repo", tmp_path / "pytorch", "--recipe", tmp_path / "device.yaml", "--device", device]
        return index, shas, [*flags, "--python", sys.executable]

    return make


@pytest.mark.parametrize(
    ("now", "past", "machine", "variant"),
    [
        ("2023-11", "2023-11", "cpu", "cpu"),
        ("2023-11", "2023-11", "A100, old driver", "cu118"),
        ("2023-11", "2023-11", "MI250", "rocm5.7"),
        ("2026-01", "2026-01", "cpu", "cpu"),
        ("2026-01", "2026-01", "B200", "cu128"),
        ("2026-01", "2026-01", "MI350", "rocm7.1"),
        ("2026-01", "2026-01", "xpu", "xpu"),
        ("today", "today", "cpu", "cpu"),
        ("today", "today", "H100, CUDA 13", "cu132"),
        ("today", "today", "MI350", "rocm7.14"),
        ("today", "today", "xpu", "xpu"),
        ("today", "2023-11", "H100, CUDA 12", "cu121"),
        ("today", "2023-11", "MI250", "rocm5.7"),
        ("today", "2026-01", "cpu", "cpu"),
    ],
)
@pytest.mark.slow
def test_the_right_torch_variant_and_companions(world, tool, now, past, machine, variant):
    _, shas, flags = world(machine, now, past)
    era = ERAS[past]
    plan = tool(*flags, "--good", shas[0], "--bad", shas[-1], "--model", "any", "--dry-run")
    assert [wheel["version"] for wheel in plan["wheels"]] == [f"{era.torch}.dev{d:%Y%m%d}+{variant}" for d in era.days]

    day = era.days[1]
    result = tool("check", *flags, "--at", day, "--model", "any")
    assert result["verdict"] == "pass", result.stdout
    assert re.findall(r"torch\w*==\S+", Path(result["log"]).read_text()) == [
        f"torch=={era.torch}.dev{day:%Y%m%d}+{variant}",
        f"torchaudio=={era.audio}.dev{day:%Y%m%d}+{variant}",
        f"torchvision=={era.vision}.dev{day + timedelta(days=1):%Y%m%d}+{variant}",
    ]


@pytest.mark.parametrize(
    ("now", "machine", "reason"),
    [
        ("2023-11", "B200", "cu121 has no kernels for this card (10.0)"),
        ("today", "B200", "cu132 needs a newer driver than 570.86.15"),
    ],
)
def test_where_no_variant_can_run_it_says_why(world, tool, now, machine, reason):
    _, shas, flags = world(machine, now, now)
    plan = tool(*flags, "--good", shas[0], "--bad", shas[-1], "--run", "true", "--dry-run")
    assert plan["wheels"] == [] and reason in plan["notes"][0]


def test_a_variants_own_index_is_the_users_choice(world, tool):
    index, shas, flags = world("B200", "today", "today")
    flags += ["--good", shas[0], "--bad", shas[-1], "--wheels", f"{index.url}/whl/nightly/cu132"]
    plan = tool(*flags, "--run", "true", "--dry-run")
    assert len(plan["wheels"]) == 3 and "cu132 needs a newer driver" in plan["notes"][0]


def test_an_index_from_before_the_device_has_no_wheel_for_it(world, tool):
    index, shas, flags = world("xpu", "2023-11", "2023-11")
    ends = ["--good", shas[0], "--bad", shas[-1]]
    plan = tool(*flags, *ends, "--run", "true", "--dry-run", "--wheels", f"{index.url}/whl/nightly")
    assert plan["wheels"] == [] and "No wheel fits" in plan["notes"][0]


def test_a_search_keeps_to_its_variant_through_gaps_and_when_it_is_resumed(world, tool, tmp_path):
    index, shas, flags = world("H100, CUDA 12", "2026-01", "2026-01")
    flags += ["--good", shas[0], "--bad", shas[-1], "--run", "python -c 'import torch; exit(1)'", "--out", "out"]
    assert {probe["version"].partition("+")[2] for probe in tool(*flags)["probes"]} == {"cu128"}

    missing = next(path for path in index.listed if "torch-2.11.0.dev20260106+cu128" in path)
    index.listed.remove(missing)
    del index.files[missing]
    resumed, afresh = (tool(*flags, "--dry-run", *more)["wheels"] for more in ([], ["--fresh"]))
    assert [wheel["version"][-11:] for wheel in resumed] == ["60105+cu128", "60107+cu128"]
    assert [wheel["version"][-5:] for wheel in afresh] == ["cu126"] * 3


def test_an_end_that_names_a_variant_gets_it(world, tool):
    _, _, flags = world("H100, CUDA 12", "today", "2026-01")
    ends = ["--good", "2.11.0.dev20260105+cu130", "--bad", "2.11.0.dev20260107+cu130"]
    plan = tool(*flags, *ends, "--wheels-only", "--run", "true", "--dry-run")
    assert [wheel["version"] for wheel in plan["wheels"]] == [f"2.11.0.dev2026010{day}+cu130" for day in "567"]


def test_a_device_is_proved_by_a_kernel(world, tool):
    index, _, flags = world("B200", "2026-01", "2026-01")
    for _, _, files, _, _ in index.files.values():
        if files:
            files["torch/version.py"] += "device = 'another card'\n"
    assert tool("check", *flags, "--at", "2026-01-06", "--run", "true").refused("no kernel image is available")


VARIANTS = st.sampled_from(["cu118", "cu121", "cu126", "cu128", "cu130", "cu132"])


@given(st.dictionaries(VARIANTS, st.integers(0, 60), min_size=1), st.none() | VARIANTS.map(runtime_of))
def test_the_best_variant_has_at_least_half_the_wheels_of_any_other(coverage, toolkit):
    best = Accelerator(Recipes().device("cuda"), toolkit=toolkit).best(coverage)
    assert coverage[best] >= max(coverage.values()) / 2


def test_variants_are_compared_as_versions():
    names = ["cu92", "cu118", "cu130", "rocm6.2.4", "rocm7.14", "xpu"]
    assert list(map(runtime_of, names)) == list(map(Version, ["9.2", "11.8", "13.0", "6.2.4", "7.14", "0"]))


def test_rocms_runtime_is_found_in_its_variants_own_folder(world, tool):
    index, _, flags = world("MI350", "today", "today")
    for name, _, _, requires, _ in index.files.values():
        requires += ["rocm==7.14"] * (name == "torch")
    path = "/whl/nightly/rocm7.14/rocm-7.14-py3-none-any.whl"
    index.files[path] = ("rocm", "7.14", None, [], "py3-none-any")
    index.only_in_their_folders.append(path)
    code = "python -c 'import rocm'"
    result = tool(
        "check",
        *flags,
        "--at",
        ERAS["today"].days[1],
        "--run",
        code,
        env={"PIP_NO_INDEX": "0", "PIP_INDEX_URL": f"{index.url}/simple"},
    )
    assert result["verdict"] == "pass", result.stdout
