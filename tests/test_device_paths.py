"""Sources that a device's build never compiles, and those that it seldom uses."""

from dataclasses import replace
from pathlib import Path

import pytest
from standin import NATIVE_BUG, PYTHON_BUG, both, commit_trees, write

from bisect_tool.cache import Cache
from bisect_tool.environments.setup import Setup
from bisect_tool.history.line import survey
from bisect_tool.history.repository import Repository
from bisect_tool.investigate.relevance import SELDOM, relevance_by_path
from bisect_tool.recipe import Recipes

KERNEL = "aten/src/ATen/native/cuda/Add.cu"


def kinds(device, edition=3, **changes):
    recipes = Recipes(edition=edition)
    return Setup(replace(recipes.project, **changes), recipes.device(device), None, Path(), Path()).path_kinds()


@pytest.mark.parametrize(
    ("path", "compiled_on"),
    [
        (KERNEL, "cuda rocm"),
        ("torch/csrc/distributed/c10d/Utils.cu", "cuda rocm"),
        ("aten/src/ATen/native/hip/ck_gemm.hip", "rocm"),
        ("aten/src/ATen/native/mps/operations/Blas.mm", ""),
        ("aten/src/ATen/native/mps/kernels/Pooling.metal", ""),
        ("aten/src/ATen/native/cuda/Loops.cuh", "cpu cuda rocm xpu"),
    ],
)
def test_a_file_is_native_only_where_it_may_be_compiled(path, compiled_on):
    assert [name for name in ("cpu", "cuda", "rocm", "xpu") if kinds(name).is_native(path)] == compiled_on.split()


def test_earlier_editions_and_a_users_own_build_compile_everything():
    assert all(one.is_native(KERNEL) for one in (kinds("cpu", 1), kinds("cpu", 2), kinds("cpu", build="make")))


def test_a_commit_is_suspected_less_only_if_all_that_it_changes_is_another_devices(tmp_path):
    files, trees = {}, []
    for paths in (["setup.py"], ["c10/cuda/A.cpp", "test/a.py"], ["c10/cuda/A.cpp", "c10/B.cpp"], ["c10/xpu/C.h"]):
        files = files | dict.fromkeys(paths, str(len(trees)))
        trees.append(("Change", files))
    shas = commit_trees(tmp_path / "repo", trees)

    def relevance(device):
        with Repository.open(str(tmp_path / "repo"), Cache()) as repository:
            edges = survey(repository, kinds(device), shas[0], shas[-1]).edges_by_path
        return relevance_by_path(edges, Recipes().project.paths_on(device).seldom_used)

    assert relevance("cpu") == {1: SELDOM, 3: SELDOM}
    assert relevance("cuda") == {3: SELDOM}


def test_other_devices_kernels_cost_no_build_and_hide_no_cause(project, tool):
    edits = {index: write(KERNEL, str(index)) for index in (1, 2, 4)}
    edits[3] = both(PYTHON_BUG, write("torch/csrc/mps/Module.mm", ""))
    lab = project(edits | {5: both(NATIVE_BUG, write(KERNEL, "5"))}, commits=5)
    found = tool(*lab.flags(bad=4))
    assert (found["guilty"], found["evidence"], lab.count("build")) == (lab.shas[3], "exact", 0)
