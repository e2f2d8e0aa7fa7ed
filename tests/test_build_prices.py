"""What a build's own records say of each commit, and how that chooses the next build."""

import os
import subprocess
from dataclasses import replace

import ninja
import pytest
from simulation import World
from standin import NATIVE_BUG, commit_trees, git, write

from bisect_tool.environments.builds.inputs import inputs_of
from bisect_tool.history.worktree import Worktree
from bisect_tool.search.decide import ask

SOURCES = {
    "common.h": "int common(void);\n",
    "rare.h": "int rare(void);\n",
    "unused.h": "int unused(void);\n",
    "template.h": "int generated(void);\n",
    "one.c": '#include "common.h"\n#include "rare.h"\n',
    "two.c": '#include "common.h"\n#include "build/generated.h"\n',
    "cuda/three.c": '#include "../unused.h"\n',
    "ops.yaml": "- add\n",
}
RULES = """
rule cc
  command = cc -MD -MF $out.d -c $in -o $out
  depfile = $out.d
  deps = gcc
rule copy
  command = cp $in $out
build generated.h: copy ../template.h
build one.c.o: cc ../one.c
build two.c.o: cc ../two.c || generated.h
"""
WITH_NINJA = {**os.environ, "PATH": f"{ninja.BIN_DIR}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "src dir"
    commit_trees(folder, [("Start", SOURCES)])
    git(folder, "reset", "-q", "--hard")
    (folder / "build").mkdir()
    return Worktree(None, folder)


def test_ninjas_records_give_the_share_of_the_objects_that_each_file_recompiles(checkout):
    (checkout.folder / "build/build.ninja").write_text(RULES)
    subprocess.run(["ninja"], cwd=checkout.folder / "build", env=WITH_NINJA, check=True, capture_output=True)
    inputs = inputs_of(checkout, WITH_NINJA)
    assert inputs.is_incremental
    assert {path: inputs.share_recompiled(path) for path in SOURCES} == {
        **dict.fromkeys(["common.h", "template.h", "ops.yaml"], 1),
        **dict.fromkeys(["rare.h", "one.c", "two.c"], 0.5),
        **dict.fromkeys(["unused.h", "cuda/three.c"], 0),
    }
    assert [path for path in [*SOURCES, "new.c"] if inputs.is_unused(path)] == ["unused.h", "cuda/three.c"]


def test_records_of_many_megabytes_are_read_whole(checkout):
    headers = [f"include/{'deep/' * 40}{number}.h" for number in range(500)]
    (checkout.folder / "build/many.d").write_text(f"x: ../one.c {' '.join(headers)}\n")
    rule = "rule many\n  command = cp many.d $out.d && touch $out\n  depfile = $out.d\n  deps = gcc\n"
    more = "".join(f"build {number}.o: many\n" for number in range(98))
    (checkout.folder / "build/build.ninja").write_text(RULES + rule + more)
    subprocess.run(["ninja"], cwd=checkout.folder / "build", env=WITH_NINJA, check=True, capture_output=True)
    assert inputs_of(checkout, WITH_NINJA).shares["two.c"] == 1 / 100


def test_without_ninja_only_a_source_that_has_no_object_is_unused(checkout):
    assert not any(map(inputs_of(checkout, WITH_NINJA).is_unused, SOURCES))
    subprocess.run(["cc", "-c", "one.c", "-o", "build/one.o"], cwd=checkout.folder, check=True)
    inputs = inputs_of(checkout, WITH_NINJA)
    assert not inputs.is_incremental
    assert [path for path in SOURCES if inputs.is_unused(path)] == ["two.c", "cuda/three.c"]


def objects_recompiled(guilty, recompiled, told):
    """In full builds, after the first. Each build reuses the objects of the nearest earlier one."""
    world = World([True] * 24, [(guilty, 25)], wheels=[0, 24], errors=(0.41873,))
    found = world.search(ask=lambda space, goal, state: ask(space, goal, replace(state, recompiled=told)))
    assert found.edge == guilty
    built = [base.position for base in world.bases if base.is_built]

    def between(one, other):
        return min(1, sum(recompiled[edge] for edge in range(min(one, other) + 1, max(one, other) + 1)))

    return sum(0.1 + min(between(at, earlier) for earlier in built[:index]) for index, at in enumerate(built) if index)


def test_prices_spare_compiling_where_a_few_commits_change_a_common_header():
    recompiled = {edge: 1.0 if edge in (4, 9, 15, 22) else 0.005 for edge in range(1, 25)}
    priced, unpriced = (
        sum(objects_recompiled(guilty, recompiled, told) for guilty in range(1, 25, 2)) for told in (recompiled, {})
    )
    assert priced < 0.95 * unpriced


KEEPS_ITS_OBJECT = write("generate.py", "subprocess.call(['cc', '-c', 'torch/csrc/ops.c', '-o', 'build/ops.o'])\n")


@pytest.mark.slow
def test_commits_that_the_build_does_not_compile_are_suspected_last(project, tool):
    lab = project({0: KEEPS_ITS_OBJECT, 53: NATIVE_BUG}, commits=64, per_day=64).printing_its_error()
    result = tool(*lab.flags())
    # One build shows what is compiled, and two convict. Halving the 32 native commits would take six.
    assert (result["guilty"], result["builds"]) == (lab.shas[53], 3)


@pytest.mark.slow
def test_a_cause_in_a_file_that_seemed_unused_is_still_found(project, tool):
    included = write("aten/shift.c", "#define VENDOR 0\n")
    flag = write("generate.py", "flags += ['-include', 'aten/shift.c']; open('build/ops.o', 'w')\n")
    edits = {0: lambda files: [included(files), flag(files)], 11: write("aten/shift.c", "#define VENDOR 1\n")}
    lab = project(edits, commits=16, per_day=16).printing_its_error()
    assert tool(*lab.flags())["guilty"] == lab.shas[11]
