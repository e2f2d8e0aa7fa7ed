"""Overlays, builds and what a probe gets to see."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from standin import COMPILER, NATIVE_BUG, PYTHON_BUG, both, change, make_wheel, write

from bisect_tool.host.interpreter import Interpreter, supported_by
from bisect_tool.recipe import Recipes


def check(tool, lab, at, code, *flags):
    return tool("check", *lab.places, "--at", lab.shas[at], "--run", f"python -c '{code}'", *flags)


def test_an_overlay_drops_deleted_files_and_never_writes_through(project, tool):
    gone = both(PYTHON_BUG, lambda files: files.pop("torch/old/__init__.py"))
    lab = project({0: write("torch/old/__init__.py", ""), 1: gone}, commits=2)
    intact = "import torch.old, torch.compiler as c; assert c.FACTOR == 1"
    assert check(tool, lab, 0, intact)["verdict"] == "pass"
    assert check(tool, lab, 1, "import torch.compiler as c; assert c.FACTOR == 2")["verdict"] == "pass"
    assert "No module named 'torch.old'" in check(tool, lab, 1, "import torch.old")["signature"]
    assert (check(tool, lab, 0, intact)["verdict"], lab.count("build")) == ("pass", 0)


def test_a_change_among_a_packages_headers_stays_in_its_own_check(project, tool):
    changed = both(write("torch/include/old.py", "N = 2\n"), write("torch/include/new.py", ""))
    start = both(write("torch/include/__init__.py", ""), write("torch/include/old.py", "N = 1\n"))
    lab = project({0: start, 1: changed}, commits=2)
    intact = 'import os, torch.include.old as o; assert o.N == 1 and not os.path.exists(o.__file__[:-6] + "new.py")'
    assert check(tool, lab, 0, intact)["verdict"] == "pass"
    assert check(tool, lab, 1, "import torch.include.new, torch.include.old as o; assert o.N == 2")["verdict"] == "pass"
    assert (check(tool, lab, 0, intact)["verdict"], lab.count("build")) == ("pass", 0)


def test_compile_caches_are_empty_for_each_check(project, tool, tmp_path):
    lab = project({}, commits=2)
    code = 'import os; [os.makedirs(os.environ[n] + "/used") for n in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")]'
    shared = ["--env", f"TORCHINDUCTOR_CACHE_DIR={tmp_path}"]
    assert [check(tool, lab, 0, code, *shared)["verdict"] for _ in range(2)] == ["pass", "pass"]


def test_nothing_stale_reaches_a_wheel(project, tool):
    lab = project(
        {0: write("torch/old.py", ""), 1: both(NATIVE_BUG, lambda files: files.pop("torch/old.py"))},
        commits=2,
        nightlies=False,
    )
    assert check(tool, lab, 0, "import torch.old")["verdict"] == "pass"
    assert check(tool, lab, 1, "import torch.old")["verdict"] == "fail"


def test_a_failed_incremental_build_is_retried_clean_once(project, tool):
    picky = 'assert not os.path.exists("build/stamp"), "error: stale"\nopen("build/stamp", "w")\n'
    lab = project(
        {0: write("generate.py", picky), 2: write("generate.py", "raise SystemExit('error: broken')")},
        commits=2,
        nightlies=False,
    )
    assert [check(tool, lab, at, "import torch").code for at in (0, 1, 2)] == [0, 0, 125]
    # The last commit changes the generator, so its first build is a clean one already.
    assert lab.count("build") == 1 + 2 + 1


def test_the_newer_front_end_is_chosen_by_the_build_backend(project, tool, index):
    main = (
        "import subprocess, sys\nassert sys.argv[1:] == ['--wheel', '--no-isolation']\nexec(open('backend.py').read())"
    )
    make_wheel(index, "build", "1.0", {"build/__init__.py": "", "build/__main__.py": main})

    def switch(files):
        files["backend.py"], files["setup.py"] = files["setup.py"], "raise SystemExit('only a shim')"
        files["pyproject.toml"] = '[build-system]\nbuild-backend = "scikit_build_core.build"\n'

    lab = project({1: switch}, commits=2, nightlies=False)
    assert [check(tool, lab, at, "import torch")["verdict"] for at in (0, 1)] == ["pass", "pass"]


def test_build_flags_are_part_of_a_builds_name(project, tool, monkeypatch):
    lab = project({}, commits=2, nightlies=False)
    for flag in ("0", "1", "0"):
        monkeypatch.setenv("USE_MKLDNN", flag)
        check(tool, lab, 0, "import torch")
    assert lab.count("build") == 2


def test_a_patch_reaches_overlays_and_skips_commits_that_it_does_not_fit(project, tool):
    lab = project({2: PYTHON_BUG}, commits=2, per_day=2)
    patch = lab.root / "p.diff"
    patch.write_text(f"--- a/{COMPILER}\n+++ b/{COMPILER}\n@@ -3,3 +3,3 @@\n \n-FACTOR = 1\n+FACTOR = 7\n \n")
    code = "import torch.compiler as c; assert c.FACTOR == 7"
    assert [check(tool, lab, at, code, "--patch", patch).code for at in (0, 2)] == [0, 125]


def test_an_installed_torch_serves_as_a_base(project, tool, tmp_path):
    import uv

    lab = project({1: change(COMPILER, "COST = 1", "COST = 2")}, commits=2)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    wheel, python = next(lab.wheels.iterdir()), tmp_path / "env" / "bin" / "python"
    subprocess.run([uv.find_uv_bin(), "pip", "install", "-qn", "--no-index", "--python", python, wheel], check=True)
    next(tmp_path.glob("env/lib/*/site-packages/torch-*/RECORD")).open("a").write(
        "".join(f"torch/{name},,\n" for name in ("__init__.py", "compiler.py", "version.py", "libops.so"))
    )
    wheel.unlink()
    result = check(tool, lab, 1, "import torch.compiler as c; assert c.COST == 2", "--python", python)
    assert (result["verdict"], lab.count("build")) == ("pass", 0)
    assert (
        tool("check", "--python", python, "--run", "python -c 'import torch.compiler as c; assert c.COST == 1'").code
        == 0
    )


@pytest.mark.parametrize("device", ["wheel", "build"])
def test_a_device_recipe_of_the_users_sets_up_wheels_and_builds_differently(project, tool, device):
    lab = project({0: change("torch/__init__.py", "import ctypes", "npu = True\nimport ctypes")}, commits=2)
    lab.publish(lab.shas[0], "2.50.0.dev20260301+npu")
    recipe = Path(os.environ["XDG_CONFIG_HOME"], "bisect-acc", "recipes", "npu.yaml")
    recipe.parent.mkdir(parents=True)
    recipe.write_text(
        "kind: device\ntorch_device: npu\nvariant: npu\nproof: torch.npu\n"
        "run_wheel_setup: export RUNTIME=wheel\nrun_build_setup: export RUNTIME=build\n"
    )
    code = f'import os; assert os.environ["RUNTIME"] == "{device}"'
    assert check(tool, lab, int(device == "build"), code, "--device", "npu")["verdict"] == "pass"


def test_a_gpu_build_gets_the_triton_of_a_wheel_with_the_same_pin(project, tool, index, tmp_path):
    for version in ("3.0", "3.1"):
        make_wheel(index, "triton", version)
    lab = project({0: write(".ci/docker/ci_commit_pins/triton.txt", "abc123\n")}, commits=2, nightlies=False)
    version_py = {"torch/__init__.py": "", "torch/version.py": f"git_version = {lab.shas[0]!r}\n"}
    make_wheel(lab.wheels, "torch", "2.50.0.dev20260301+cu128", version_py, ["triton==3.0"])
    (tmp_path / "gpu.yaml").write_text("kind: device\nextends: cuda\nproof: 'True'\ncards: echo one card\n")
    code = 'import torch, triton; assert torch.ops and triton.VERSION == "3.0"'
    result = check(tool, lab, 1, code, "--device", "cuda", "--recipe", tmp_path / "gpu.yaml")
    assert (result["verdict"], result["fingerprint"]["gpu"], lab.count("build")) == ("pass", "one card", 1)


def test_an_interpreter_is_described_without_running_the_tools_packages_in_it(tmp_path):
    old = tmp_path / "python"
    old.write_text("""#!/bin/sh\necho '["3.8.18", "cpython-38-x86_64-linux-gnu", [], []]'\n""")
    old.chmod(0o755)
    tags = {tag.rpartition("-")[0] for tag in Interpreter.at(str(old)).tags}
    assert {"cp38-cp38", "cp37-abi3", "py3-none"} <= tags and "cp39-abi3" not in tags
    wanted = supported_by(Recipes().project, ["2.0.1", "2.5.0a0"])
    assert list(wanted.filter(["3.8.1", "3.9.1", "3.10.1", "3.11.1"])) == ["3.9.1", "3.10.1"]


def test_a_check_leaves_nothing_in_the_temporary_folder(project, tool, tmp_path, monkeypatch):
    lab = project({}, commits=2)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    assert check(tool, lab, 0, 'import tempfile; tempfile.mkdtemp("headers")', "--out", lab.root / "out").code == 0
    assert not list(tmp_path.glob("temporary/*headers"))
