"""Source builds: like the wheels of their date, and incremental."""

import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from indexes import dated_index
from packing import use_real_build_tools
from standin import NATIVE_BUG, OPS, both, change, commit_trees, git, make_wheel, write

from bisect_tool.history.changes import PathKinds
from bisect_tool.host.interpreter import supported_by
from bisect_tool.recipe import Recipes
from bisect_tool.report.build_config import comparable_settings

MKL_PIN, NCCL_PIN = ".ci/docker/common/install_mkl.sh", ".ci/docker/ci_commit_pins/nccl-cu12.txt"


def build(tool, lab, at, code="import torch", *flags):
    return tool("check", *lab.places, "--at", lab.shas[at], "--run", f"python -c '{code}'", *flags)


def worktree():
    return next(Path(os.environ["BISECT_ACC_CACHE"]).glob("worktrees/*/src"))


def recording(lab_root, expression):
    """An edit that has each build append a value to a file."""
    return write("generate.py", f"print({expression}, file=open({str(lab_root / 'seen')!r}, 'a'))\n")


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="MKL is for x86")
def test_a_build_gets_the_mkl_of_its_own_wheels_where_cmake_looks(project, tool, index, tmp_path):
    for version in ("2022.2.1", "2024.2.0", "2026.0.0"):
        make_wheel(index, "mkl-static", version, {f"mkl_static-{version}.data/data/lib/libmkl_core.a": version})
        make_wheel(index, "mkl-include", version, {f"mkl_include-{version}.data/data/include/mkl.h": version})
    library = "(pathlib.Path(os.environ['CMAKE_PREFIX_PATH'].split(':')[0]) / 'lib/libmkl_core.a')"
    first = both(
        write("cmake/Modules/FindMKL.cmake", ""),
        recording(tmp_path, f"{library}.read_text(), {library}.stat().st_mtime"),
    )
    edits = {
        0: first,
        1: write(MKL_PIN, "MKL_VERSION=2024.2.0\n"),
        2: both(NATIVE_BUG, lambda files: files.pop(MKL_PIN)),
    }
    lab = project(edits, commits=2, nightlies=False)
    assert [build(tool, lab, at).code for at in range(3)] == [0, 0, 0]
    versions, times = zip(*map(str.split, (tmp_path / "seen").read_text().splitlines()), strict=True)
    assert versions == ("2022.2.1", "2024.2.0", "2022.2.1")
    assert float(times[0]) < float(times[1]) < float(times[2])  # or ninja would not link it in again


def test_build_requirements_are_those_of_the_commits_date(project, tool, index, serve, monkeypatch, tmp_path):
    make_wheel(index, "numpy", "2.0")
    dated_index(serve, monkeypatch, index, {"numpy-2.0": "2026-03-04"})
    first = both(write("requirements.txt", "numpy\n"), recording(tmp_path, "__import__('numpy').VERSION"))
    lab = project({0: first}, commits=4, per_day=1, nightlies=False)
    assert [build(tool, lab, at).code for at in (4, 0)] == [0, 0]
    assert (tmp_path / "seen").read_text().split() == ["2.0", "1.0"]


def test_one_build_requirement_that_is_too_new_costs_the_others_nothing(
    project, tool, index, serve, monkeypatch, tmp_path
):
    for name, version in (("numpy", "2.0"), ("lintrunner", "1.0")):
        make_wheel(index, name, version)
    dated_index(serve, monkeypatch, index, {"numpy-2.0": "2026-06-01", "lintrunner-1.0": "2026-06-01"})
    first = both(write("requirements.txt", "numpy\nlintrunner\n"), recording(tmp_path, "__import__('numpy').VERSION"))
    result = build(tool, project({0: first}, commits=1, nightlies=False), 0)
    assert (tmp_path / "seen").read_text().split() == ["1.0"] and "except for lintrunner" in result.stderr


def test_one_dependency_that_is_too_new_costs_the_others_nothing(project, tool, index, serve, monkeypatch):
    for name, version in (("numpy", "2.0"), ("helper", "1.0")):
        make_wheel(index, name, version)
    dated_index(serve, monkeypatch, index, {"numpy-2.0": "2026-06-01", "helper-1.0": "2026-06-01"})
    code = 'import helper, numpy; assert numpy.VERSION == "1.0"'
    result = build(tool, project({}, commits=1), 0, code, "--with", "helper")
    assert result["verdict"] == "pass" and "except for helper" in result.stderr


def test_sources_from_before_numpy_2_never_get_it_from_an_index_without_dates(project, tool, index, tmp_path):
    make_wheel(index, "numpy", "2.0")
    source, numpy = "torch/csrc/utils/tensor_numpy.cpp", recording(tmp_path, "__import__('numpy').VERSION")
    first = both(write("requirements.txt", "numpy\n"), write(source, "size = descr->elsize;\n"), numpy)
    lab = project({0: first, 1: write(source, "descr->elsize\nPyDataType_ELSIZE(descr)\n")}, commits=1, nightlies=False)
    assert [build(tool, lab, at).code for at in (1, 0)] == [0, 0]
    assert (tmp_path / "seen").read_text().split() == ["2.0", "1.0"]


def test_cmakes_libraries_stay_and_what_was_fetched_for_a_moved_pin_goes(project, tool, tmp_path):
    generate = f"""
nccl, library = pathlib.Path("third_party/nccl"), pathlib.Path("build/lib/libtorch_cpu.a")
if not nccl.exists():
    nccl.mkdir(parents=True)
    (nccl / "tag").write_text(open({NCCL_PIN!r}).read() + " fetched by " + head)
print((nccl / "tag").read_text(), library.exists(), file=open({str(tmp_path / "seen")!r}, "a"))
library.touch()
"""
    first = both(
        write("generate.py", generate), write(NCCL_PIN, "v1"), write(".gitignore", "build/\nthird_party/nccl/\n")
    )
    lab = project({0: first, 2: write(NCCL_PIN, "v2")}, commits=2, nightlies=False)
    assert [build(tool, lab, at).code for at in range(3)] == [0, 0, 0]
    assert (tmp_path / "seen").read_text().splitlines() == [
        f"v1 fetched by {lab.shas[0]} False",
        f"v1 fetched by {lab.shas[0]} True",
        f"v2 fetched by {lab.shas[2]} True",
    ]


def test_a_failed_checkout_leaves_the_build_tree(project, tool):
    lab = project({3: NATIVE_BUG}, commits=3, nightlies=False)
    build(tool, lab, 0)
    (worktree() / "build" / "hours.o").touch()
    untouched = (worktree() / OPS).stat().st_mtime_ns

    (worktree() / ".git" / "index").write_bytes(b"cut short")
    assert build(tool, lab, 1)["verdict"] == "pass"
    assert (worktree() / OPS).stat().st_mtime_ns == untouched

    blob = git(lab.repo, "rev-parse", f"{lab.shas[3]}:{OPS}")
    for pack in list(lab.repo.glob(".git/objects/pack/*.pack")):
        loose = pack.rename(lab.root / pack.name)
        subprocess.run(["git", "-C", lab.repo, "unpack-objects", "-q"], input=loose.read_bytes(), check=True)
    (lab.repo / ".git" / "objects" / blob[:2] / blob[2:]).unlink()
    assert "cannot check out" in build(tool, lab, 3)["remedy"]
    assert (worktree() / "build" / "hours.o").exists()


NEVER_BUILT = [
    *(f".github/ci_commit_pins/{name}.txt" for name in ("vision", "audio", "torchbench", "torchao")),
    *(f".ci/docker/ci_commit_pins/{name}.txt" for name in ("timm", "huggingface", "huggingface-requirements")),
    *("torch/_C/__init__.pyi.in", "scripts/release.sh", "BUILD.bazel", "c10/build.bzl", "third_party/sleef.BUILD"),
    *("WORKSPACE", ".bazelrc", ".jenkins/pytorch/test.sh", "torch/csrc/jit/OVERVIEW.md", "Dockerfile", ".gitignore"),
    *("docker.Makefile", "torch/_inductor/codegen/triton_mm.j2", "aten/src/ATen/test/basic.cpp", ".clang-tidy"),
]
BUILT = ["build_variables.bzl", "tools/build_variables.bzl", ".ci/docker/aotriton_version.txt", NCCL_PIN, MKL_PIN]


def test_which_files_cause_a_build():
    kinds = PathKinds(Recipes().project.paths)
    assert [path for path in [*NEVER_BUILT, *BUILT] if kinds.is_native(path)] == BUILT


@pytest.mark.parametrize("folder", ["python/", ""])
@pytest.mark.slow
def test_triton_is_built_from_wherever_its_pin_keeps_setup_py(project, tool, index, tmp_path, folder):
    use_real_build_tools(index)
    setup = "import setuptools\nsetuptools.setup(name='triton', version='2.1', py_modules=['triton'])\n"
    pin = commit_trees(tmp_path / "triton", [("one", {f"{folder}setup.py": setup, f"{folder}triton.py": ""})])[0]
    lab = project({0: write(".ci/docker/ci_commit_pins/triton.txt", pin)}, commits=1, nightlies=False)
    (tmp_path / "gpu.yaml").write_text("kind: device\nextends: cuda\nproof: 'True'\ncards: echo one card\n")
    flags = ["--device", "cuda", "--recipe", tmp_path / "gpu.yaml", "--repo", f"triton={tmp_path / 'triton'}"]
    result = build(tool, lab, 0, "import triton", *flags)
    assert result["verdict"] == "pass", result.stdout


CONFIG = (
    "PyTorch built with: - GCC {gcc} - C++ Version: 202002 {mkl}- Intel(R) MKL-DNN v3.12.0 (Git Hash 80afa71) "
    "- CPU capability usage: AVX512 - Build settings: COMMIT_SHA={sha}, CXX_FLAGS= -O2 -Wl,-z -D{sha}, "
    "USE_CUDA={cuda}, USE_MKL={uses},"
)
MKL = "- Intel(R) oneAPI Math Kernel Library Version 2024.2-Product Build 20240605 for Intel(R) 64 "
OF_A_WHEEL = CONFIG.format(gcc="13.3", mkl=MKL, sha="aaa", cuda="0", uses="ON")
OF_A_BUILD = CONFIG.format(gcc="12.2", mkl="", sha="bbb", cuda="OFF", uses="OFF")


def test_a_search_says_how_its_builds_differ_from_the_wheels(project, tool):
    shows = (
        "from . import version\n"
        f"class __config__:\n    show = lambda: {OF_A_WHEEL!r} if 'dev' in version.__version__ else {OF_A_BUILD!r}\n"
    )
    lab = project(
        {0: change("torch/__init__.py", "import ctypes", f"{shows}import ctypes"), 1: NATIVE_BUG}, commits=3, per_day=3
    )
    result = tool(*lab.flags())
    said = "GCC 13.3 -> 12.2; Intel(R) oneAPI Math Kernel Library 2024.2 -> absent; USE_MKL ON -> OFF."
    assert result["guilty"] == lab.shas[1] and result["notes"][-1].endswith(f"torch.__config__ differs: {said}")
    assert result.stderr.count(said) == 2  # at the first build, and with the result


SETTINGS = st.dictionaries(st.from_regex(r"USE_[A-Z]{1,8}", fullmatch=True), st.sampled_from(["ON", "OFF", "mkl", ""]))


@given(SETTINGS, st.lists(st.sampled_from([*"-:=,( v1a", " - ", " is "])).map("".join))
def test_cmakes_settings_are_read_whatever_stands_before_them(settings, rows):
    written = "".join(f"{name}={value}, " for name, value in settings.items())
    read = comparable_settings(f"PyTorch built with:{rows} - Build settings: CXX_FLAGS= -Wl,-z, {written}")
    assert {name: value for name, value in read.items() if name.startswith(("USE_", "CXX"))} == settings


def with_submodules(tmp_path, names, missing=()):
    """An edit that adds third_party/NAME for each. Those that are `missing` have no repository."""
    edits, sections = [], ""
    for name in names:
        [sha] = commit_trees(tmp_path / name, [("Start", {"CMakeLists.txt": name})])
        url = tmp_path / "nowhere" / name if name in missing else tmp_path / name
        sections += f'[submodule "{name}"]\npath = third_party/{name}\nurl = {url}\n'
        edits.append(write(f"third_party/{name}", (sha,)))
    return both(*edits, write(".gitmodules", sections))


def test_a_build_fetches_only_the_submodules_that_its_variables_call_for(project, tool, tmp_path, monkeypatch):
    monkeypatch.setenv("USE_DISTRIBUTED", "OFF")
    names = ["cutlass", "gloo", "fbgemm", "sleef"]
    # As PyTorch's own build does, it refuses an empty folder even where it has no use for it.
    looks = recording(tmp_path, f"*(open(f'third_party/{{n}}/CMakeLists.txt').read() == n for n in {names})")
    lab = project({0: both(with_submodules(tmp_path, names, missing=names[:2]), looks)}, commits=1, nightlies=False)
    assert build(tool, lab, 0)["verdict"] == "pass"
    assert (tmp_path / "seen").read_text().split() == ["False", "False", "True", "True"]


def test_a_commit_that_needs_a_submodule_after_all_gets_it(project, tool, tmp_path):
    needs_it = write("generate.py", "assert open('third_party/cutlass/CMakeLists.txt').read() == 'cutlass'\n")
    lab = project({0: both(with_submodules(tmp_path, ["cutlass"]), needs_it)}, commits=1, nightlies=False)
    assert build(tool, lab, 0)["verdict"] == "pass"


def test_submodules_that_cannot_be_fetched_are_named_in_one_short_line(project, tool, tmp_path):
    names = [f"library{number}" for number in range(8)]
    lab = project({0: with_submodules(tmp_path, names, missing=names[1:])}, commits=1, nightlies=False)
    remedy = build(tool, lab, 0)["remedy"]
    assert remedy.startswith("cannot fetch the submodules third_party/library1, ") and len(remedy) < 600


def on_a_stand_in_for(device, tmp_path):
    fields = "proof: 'True'\ncards: echo one card\nbuild_setup: null\nrun_build_setup: null\n"
    (tmp_path / f"{device}.yaml").write_text(f"kind: device\nextends: {device}\n{fields}")
    return ["--device", device, "--recipe", tmp_path / f"{device}.yaml"]


def test_the_clone_of_torch_xpu_ops_stays_and_cmake_runs_again_when_its_pin_moves(project, tool, tmp_path):
    generate = f"""
clone, cache = pathlib.Path("third_party/torch-xpu-ops"), pathlib.Path("build/CMakeCache.txt")
print(clone.exists(), cache.exists(), file=open({str(tmp_path / "seen")!r}, "a"))
subprocess.check_call(["git", "init", "-q", clone])
cache.touch()
"""
    first = both(write("generate.py", generate), write("third_party/xpu.txt", "a" * 40))
    lab = project({0: first, 2: write("third_party/xpu.txt", "b" * 40)}, commits=2, nightlies=False)
    for at in range(3):
        build(tool, lab, at, "import torch", *on_a_stand_in_for("xpu", tmp_path))
    assert (tmp_path / "seen").read_text().splitlines() == ["False False", "True True", "True False"]


HIPIFY = """
import pathlib
for source in pathlib.Path("aten/cuda").glob("*.cu"):
    pathlib.Path("aten/hip").mkdir(exist_ok=True)
    pathlib.Path("aten/hip", source.stem + ".hip").write_text(source.read_text())
"""


def test_hipifys_output_is_rebuilt_only_where_it_has_changed(project, tool, tmp_path):
    sources = [write(f"aten/cuda/{name}.cu", name) for name in ("same", "changed", "deleted")]
    times = recording(tmp_path, "{path.stem: path.stat().st_mtime_ns for path in pathlib.Path('aten/hip').iterdir()}")
    later = both(write("aten/cuda/changed.cu", "other"), lambda files: files.pop("aten/cuda/deleted.cu"))
    first = both(write("tools/amd_build/build_amd.py", HIPIFY), *sources, times)
    lab = project({0: first, 1: later}, commits=1, nightlies=False)
    for at in range(2):
        build(tool, lab, at, "import torch", *on_a_stand_in_for("rocm", tmp_path))
    before, after = map(eval, (tmp_path / "seen").read_text().splitlines())
    assert {name: time == before[name] for name, time in after.items()} == {"same": True, "changed": False}


STAGE_2 = """
import sys, zipfile, nvidia_cutlass_dsl, torch
with zipfile.ZipFile(sys.argv[sys.argv.index("--wheel") + 1], "a") as wheel:
    wheel.writestr("torch/embedded.py", f"KERNEL = {torch.ops.op(7)}")
"""


def test_a_cuda_build_gets_its_second_stage(project, tool, index, tmp_path):
    for name in ("nvidia_cutlass_dsl", "apache_tvm_ffi"):
        make_wheel(index, name, "1.0")
    lab = project({0: write("tools/native_aot/build_stage2.py", STAGE_2)}, commits=1, nightlies=False)
    code = "from torch.embedded import KERNEL; assert KERNEL == 7"
    assert build(tool, lab, 0, code, *on_a_stand_in_for("cuda", tmp_path))["verdict"] == "pass"


def test_a_build_gets_ccache_for_hip_and_as_many_jobs_as_the_memory_holds(project, tool, tmp_path, monkeypatch):
    (tmp_path / "ccache").touch(mode=0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("MAX_JOBS", raising=False)
    (tmp_path / "hungry.yaml").write_text("kind: device\nextends: cpu\ngigabytes_per_job: {MAX_JOBS: 100000}\n")
    variables = recording(tmp_path, "os.environ['MAX_JOBS'], os.environ['CMAKE_HIP_COMPILER_LAUNCHER']")
    build(tool, project({0: variables}, commits=1, nightlies=False), 0, "", "--recipe", tmp_path / "hungry.yaml")
    assert (tmp_path / "seen").read_text().split() == ["1", "ccache"]


def test_check_says_that_a_wheel_only_lacks_an_interpreter_before_it_builds(project, tool):
    lab = project({}, commits=8)
    first = min(lab.wheels.iterdir())
    first.rename(first.with_name(first.name.replace("py3-none", "cp38-cp38")))
    said = build(tool, lab, 0).stderr
    assert said.index("2.50.0.dev20260301 are for Python 3.8, not") < said.index("building")


@pytest.mark.parametrize(("version", "allowed"), [("2.13.0", False), ("2.14.1", False), ("2.16.0", True)])
def test_python_3_15_is_chosen_only_where_torch_compile_runs_on_it(version, allowed):
    assert ("3.15.0" in supported_by(Recipes().project, [version])) == allowed
