"""An incremental build misses nothing, and is not given up for a change that it never reads."""

import os
import subprocess
import zipfile

import cmake
import ninja
import pytest
from packing import use_real_build_tools
from standin import both, change, commit_trees, git, write
from test_builds import build, worktree

from bisect_tool.environments.builds.staleness import Staleness, unread_files, unused_files
from bisect_tool.history.changes import PathKinds
from bisect_tool.history.worktree import Worktree
from bisect_tool.recipe import Paths

WITH_TOOLS = {**os.environ, "PATH": os.pathsep.join([cmake.CMAKE_BIN_DIR, ninja.BIN_DIR, os.environ["PATH"]])}
GLOBBING = """
cmake_minimum_required(VERSION 3.20)
project(kernels C)
file(GLOB sources *.c)
add_library(kernels STATIC ${sources})
"""


def test_a_new_source_that_cmake_finds_by_a_glob_is_compiled(tmp_path):
    folder = tmp_path / "src"
    files = {"CMakeLists.txt": GLOBBING, "add.c": "int add;\n"}
    shas = commit_trees(folder, [("Start", files), ("Add a kernel", {**files, "mul.c": "int mul;\n"})])
    staleness = Staleness(Worktree(None, folder), PathKinds(Paths()), tmp_path)

    def objects_at(sha):
        git(folder, "reset", "-q", "--hard", sha)
        staleness.renew_the_configuration()
        # As in PyTorch's setup.py, CMake is called only where it has no cache.
        script = "test -e build/CMakeCache.txt || cmake -GNinja -B build; ninja -C build"
        subprocess.run(script, shell=True, cwd=folder, env=WITH_TOOLS, check=True, capture_output=True)
        return subprocess.check_output(["ar", "t", folder / "build/libkernels.a"], text=True).split()

    assert [objects_at(sha) for sha in (*shas, shas[0])] == [["add.c.o"], ["add.c.o", "mul.c.o"], ["add.c.o"]]


def test_a_new_setup_py_needs_a_new_configuration_and_only_without_ninja_a_clean_build(tmp_path):
    folder = tmp_path / "src"
    shas = commit_trees(folder, [("Start", {"setup.py": "OPTION = 1"}), ("Switch", {"setup.py": "OPTION = 2"})])
    staleness = Staleness(Worktree(None, folder), PathKinds(Paths()), tmp_path)
    git(folder, "reset", "-q", "--hard", shas[0])
    staleness.renew_the_configuration()
    assert staleness.could_miss_any(["setup.py"])

    (folder / "build").mkdir()
    (folder / "build/build.ninja").write_text("build add.o: cc ../add.c")
    (folder / "build/CMakeCache.txt").write_text("OPTION:STRING=1")
    assert not staleness.could_miss_any(["setup.py"]) and staleness.could_miss_any(["tools/setup.py"])
    git(folder, "reset", "-q", "--hard", shas[1])
    staleness.renew_the_configuration()
    assert [path.name for path in (folder / "build").iterdir()] == ["build.ninja"]


def generating_once(root):
    """The build reads `tools/used.txt` only where it has no output yet, and says whether it started clean."""
    generate = f"""
output = pathlib.Path("build/generated")
print("kept" if output.exists() else "clean", file=open({str(root / "seen")!r}, "a"))
if not output.exists():
    output.write_text(open("tools/used.txt").read())
if os.path.exists("switch.cmake"):
    open("tools/other.txt").read()
"""
    return both(write("generate.py", generate), write("tools/used.txt", "1"), write("tools/other.txt", "1"))


@pytest.mark.slow
def test_only_a_change_to_a_file_that_some_build_has_read_makes_the_next_one_clean(project, tool, tmp_path):
    edits = [
        generating_once(tmp_path),
        write("tools/other.txt", "2"),
        write("tools/used.txt", "2"),
        write("switch.cmake", ""),
        write("tools/other.txt", "3"),
        write("tools/new.txt", "1"),
    ]
    lab = project(dict(enumerate(edits)), commits=len(edits) - 1, nightlies=False)
    assert build(tool, lab, 0).code == 0
    assert unread_files(worktree().parent) & {"tools/used.txt", "tools/other.txt"} == {"tools/other.txt"}
    written = (worktree() / "tools/used.txt").stat().st_mtime_ns
    assert build(tool, lab, 1).code == 0
    assert (worktree() / "tools/used.txt").stat().st_mtime_ns == written

    assert [build(tool, lab, at).code for at in range(2, len(edits))] == [0] * 4
    assert (tmp_path / "seen").read_text().split() == ["clean", "kept", "clean", "kept", "clean", "clean"]


@pytest.mark.slow
def test_a_build_that_keeps_its_outputs_in_another_folder_is_not_taken_for_a_clean_one(project, tool, tmp_path):
    elsewhere = both(
        generating_once(tmp_path),
        change("generate.py", "build/generated", "generated"),
        write(".gitignore", "generated\n"),
        change(
            "setup.py",
            """wheel.writestr(f"{info}/RECORD", "")""",
            """wheel.writestr(f"{info}/RECORD", "")
shutil.rmtree("build")""",
        ),
    )
    edits = {0: elsewhere, 1: write("tools/other.txt", "2"), 2: write("tools/used.txt", "2")}
    lab = project(edits, commits=2, nightlies=False)
    assert [build(tool, lab, at).code for at in range(3)] == [0, 0, 0]
    assert (tmp_path / "seen").read_text().split() == ["clean", "kept", "clean"]


def test_a_pin_that_no_build_reads_is_still_suspected(project, tool, tmp_path):
    pin = ".ci/docker/triton_version.txt"
    lab = project({0: both(generating_once(tmp_path), write(pin, "3.0.0"))}, commits=1, nightlies=False)
    assert build(tool, lab, 0).code == 0
    assert {pin, "tools/other.txt"} <= unread_files(worktree().parent)
    unused = unused_files(worktree().parent, PathKinds(Paths(pins=(pin,))))
    assert "tools/other.txt" in unused and pin not in unused


@pytest.mark.parametrize("has_access_times", [True, False])
def test_where_reads_leave_no_trace_any_file_may_have_been_read(tmp_path, monkeypatch, has_access_times):
    if not has_access_times:
        monkeypatch.setattr("bisect_tool.environments.builds.staleness.was_read", lambda path: False)
    folder = tmp_path / "src"
    commit_trees(folder, [("Start", {"tools/used.py": "1", "tools/other.py": "1"})])
    git(folder, "reset", "-q", "--hard")
    staleness = Staleness(Worktree(None, folder), PathKinds(Paths()), tmp_path)
    watched = staleness.watch_reads(is_clean=True)
    (folder / "tools/used.py").read_text()
    staleness.record_reads(watched)
    assert staleness.could_miss_any(["tools/used.py"])
    assert staleness.could_miss_any(["tools/other.py"]) != has_access_times


@pytest.mark.slow
def test_setuptools_does_not_compress_the_wheel(project, tool, index):
    use_real_build_tools(index)
    setup = "from setuptools import setup\nsetup(name='torch', version='2.50.0', packages=['torch'])\n"
    lab = project({0: both(write("setup.py", setup), write("torch/__init__.py", ""))}, commits=1, nightlies=False)
    build(tool, lab, 0)
    with zipfile.ZipFile(next(worktree().glob("dist/*.whl"))) as wheel:
        assert wheel.getinfo("torch/__init__.py").compress_type == zipfile.ZIP_STORED
