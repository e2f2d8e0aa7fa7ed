"""Pinned repositories, submodules and other projects."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from standin import NATIVE_BUG, PYTHON_BUG, both, commit_trees, git, make_wheel, write

from bisect_tool.model.binaries import is_own_key

PIN = "third_party/xpu.txt"


def library(folder, bug, count=9, **timing):
    trees = [
        (f"Kernel {n}", {"flag": f"-DVENDOR={int(n >= bug)}", "api": str(int(n >= 3)), "n": str(n)})
        for n in range(count)
    ]
    return commit_trees(folder, trees, **timing)


def fetching(folder, more=""):
    show = f"subprocess.check_output(['git', '-C', {str(folder)!r}, 'show', open({PIN!r}).read().strip() + ':' + name], text=True)"
    return write("generate.py", f"read = lambda name: {show}\nflags = [read('flag')]\n{more}")


@pytest.mark.slow
def test_a_commit_that_moves_a_pin_leads_inside_it(project, tool, tmp_path):
    ops = library(tmp_path / "ops", 6)
    lab = project({0: both(fetching(tmp_path / "ops"), write(PIN, ops[0] + "\n")), 13: write(PIN, ops[8] + "\n")})
    result = tool(*lab.flags(), "--repo", f"torch-xpu-ops={tmp_path / 'ops'}", "--explain")
    assert (result["repo"], result["guilty"], result["via"]) == ("torch-xpu-ops", ops[6], lab.shas[13])
    assert result["explanation"]["workarounds"] == [] and result["probes"][-1]["verdict"] == "fail"
    assert result["probes"][-1]["label"].startswith(f"torch-xpu-ops {ops[6][:12]} with ")
    assert result["builds"] == lab.count("build") <= 8
    assert tool(*shlex.split(result["reproduce"])[1:])["verdict"] == "fail"


@pytest.mark.slow
def test_a_commit_that_moves_a_pin_may_be_guilty_itself(project, tool, tmp_path):
    ops = library(tmp_path / "ops", 99)
    start = both(fetching(tmp_path / "ops"), write(PIN, ops[0]))
    lab = project({0: start, 13: both(write(PIN, ops[8]), NATIVE_BUG)})
    result = tool(*lab.flags(), "--steady", "--repo", f"torch-xpu-ops={tmp_path / 'ops'}")
    assert (result["repo"], result["guilty"], result["via"]) == ("pytorch", lab.shas[13], None)


@pytest.mark.slow
def test_a_submodule_inside_a_submodule(project, tool, tmp_path):
    def module(path, url):
        return f'[submodule "{path}"]\n\tpath = {path}\n\turl = {url}\n'

    onednn = library(tmp_path / "onednn", 6)
    trees = [
        (f"ideep {n}", {".gitmodules": module("mkl-dnn", "../onednn"), "mkl-dnn": (onednn[8 * (n >= 2)],), "n": str(n)})
        for n in range(4)
    ]
    ideep = commit_trees(tmp_path / "ideep", trees)
    start = both(
        write(".gitmodules", module("third_party/ideep", tmp_path / "ideep")),
        write("third_party/ideep", (ideep[0],)),
        write("generate.py", "flags = [open('third_party/ideep/mkl-dnn/flag').read()]"),
    )
    lab = project({0: start, 3: write("third_party/ideep", (ideep[3],))}, commits=4, nightlies=False)
    result = tool(*lab.flags(), "--steady")
    assert (result["repo"], result["guilty"], result["via"]) == ("mkl-dnn", onednn[6], lab.shas[3])


@pytest.mark.parametrize("culprit", ["pytorch", "torch-xpu-ops"])
@pytest.mark.parametrize("coupled", [False, True])
@pytest.mark.slow
def test_both_pairs_are_given(project, tool, tmp_path, culprit, coupled):
    """Where they are coupled, commit 9 and kernel 3 need each other, so no old end builds with a new one."""
    ops = library(tmp_path / "ops", 6 if culprit != "pytorch" else 99, seconds=3 * 10800)
    start = fetching(tmp_path / "ops", "assert read('api') == open('api').read(), 'error: API'" * coupled)
    edits = {0: both(start, write(PIN, ops[0] + "\n"), write("api", "0")), 9: write("api", "1")}
    lab = project(edits | ({20: PYTHON_BUG} if culprit == "pytorch" else {}), nightlies=False)
    plan = lab.root / "plan.yaml"
    plan.write_text(
        f"good: {{pytorch: {lab.shas[0]}, torch-xpu-ops: {ops[0]}}}\nbad: {{pytorch: main, torch-xpu-ops: {ops[8][:9]}}}\n"
        f"cases:\n- run: python '{lab.script}'\n"
    )
    flags = ["--steady"] * (not coupled)
    result = tool("triage", plan, *lab.places, *flags, "--repo", f"torch-xpu-ops={tmp_path / 'ops'}")["results"][0]
    assert (result["repo"], result["guilty"]) == (culprit, lab.shas[20] if culprit == "pytorch" else ops[6])


def test_a_package_moves_beside_both_pairs(project, tool, index, tmp_path):
    ops = library(tmp_path / "ops", 2, count=3)
    lab = project({0: both(fetching(tmp_path / "ops"), write(PIN, ops[0] + "\n"))}, commits=0)
    make_wheel(index, "timm", "1.0"), make_wheel(index, "timm", "2.0")
    ends = [
        "--good",
        f"torch-xpu-ops={ops[0]}",
        "--bad",
        "torch-xpu-ops=main",
        "--good",
        "timm=1.0",
        "--bad",
        "timm=2.0",
    ]
    result = tool(*lab.flags(), *ends, "--repo", "torch-xpu-ops=ops", "--steady")
    assert (result["repo"], result["guilty"], result["package"]) == ("torch-xpu-ops", ops[2], None)


def test_any_project_through_a_recipe_of_the_users(tool, tmp_path):
    source = "int main(void) {{ return {}; }} /* {} */\n"
    trees = [
        (f"Step {n}", {"main.c": source.format("oops" if n in (7, 8) else int(n >= 12), n).replace(" /*", "\n/*")})
        for n in range(17)
    ]
    shas = commit_trees(tmp_path / "calc", trees)
    (tmp_path / "calc.yaml").write_text(f"repo: {tmp_path / 'calc'}\nbuild: cc main.c -o calc\nrun: ./calc\n")
    result = tool("--recipe", "calc.yaml", "--good", shas[0], "--bad", "main")
    assert (result["repo"], result["guilty"]) == ("calc", shas[12])
    built = [json.loads(line) for line in Path(result["out"], "journal.jsonl").read_text().splitlines()]
    # What a conviction rests on is built again, from a clean tree.
    commits = [record["commit"] for record in built if record["type"] == "build" and not is_own_key(record["base"])]
    assert len(commits) == len(set(commits)), "a commit was built again only to repeat its check"
    assert git(tmp_path / "calc", "ls-files", "--others") == ""


DRIVER = """#!{python}
import sys
error, tolerance = {error}, float(sys.argv[sys.argv.index("--rms-tol") + 1])
assert sys.argv[1:4] == ["verify", "--gpu", "--onnx"] and open(sys.argv[4])
if error > tolerance:
    print(f"[ERROR] FAILED: {{sys.argv[4]}}\\nRMS Error: {{error}}\\nMax diff: 0.75\\nMismatch at 0: 1 != 2", file=sys.stderr)
print("MIGraphX verification passed successfully.")
"""
DATA_RUNNER = (
    "import os, sys\nprint('Passed: 1\\n\\t Failed:', int(os.path.isdir(sys.argv[1] + '/test_data_set_0') and {bad}))\n"
)


@pytest.mark.slow
def test_migraphx_is_judged_by_its_lines_and_by_the_precision_it_computes_in(tool, tmp_path):
    errors = [0.0001] * 3 + [0.0012] * 3 + [0.5] * 3
    files = [{"driver": DRIVER.format(python=sys.executable, error=e), "n": str(n)} for n, e in enumerate(errors)]
    trees = [
        (f"Step {n}", {**tree, "tools/test_runner.py": DATA_RUNNER.format(bad=n >= 2)}) for n, tree in enumerate(files)
    ]
    shas = commit_trees(tmp_path / "migraphx", trees)
    (tmp_path / "data" / "test_data_set_0").mkdir(parents=True)
    (tmp_path / "res net.onnx").write_text("")
    flags = [
        "--repo",
        "migraphx",
        "--build",
        "install -D driver build/bin/migraphx-driver",
        "--good",
        shas[0],
        "--bad",
        "main",
    ]
    flags += ["--check", "migraphx", "--model", "res net.onnx", "--steady"]
    half = tool(*flags, "--dtype", "float16")
    assert (half["guilty"], half["margin"], half["probes"][0]["figures"]["max_diff"]) == (shas[6], 0.5 / 0.08, 0.75)
    assert tool(*flags)["guilty"] == shas[3]
    assert tool(*flags, "--option", "rms_tol=0.01")["guilty"] == shas[6]
    assert tool(*flags, "--inputs", "data")["guilty"] == shas[2]


@pytest.mark.parametrize(
    "refusal",
    ["error: Found argument '--bf16' which wasn't expected, or isn't valid", "error: Invalid input to '<input file>'"],
)
def test_a_migraphx_driver_that_lacks_a_flag_is_a_skip_though_it_exits_0(tool, tmp_path, refusal):
    (tmp_path / "driver").write_text(f'#!/bin/sh\necho "{refusal}"\necho "For more information try --help"\n')
    (tmp_path / "driver").chmod(0o755)
    (tmp_path / "m.onnx").touch()
    result = tool("check", "--check", "migraphx", "--model", "m.onnx", "--option", "driver=./driver")
    assert (result["verdict"], result["signature"]) == ("skip", f"this commit lacks a setting: {refusal}")


@pytest.mark.slow
def test_a_bug_that_the_next_move_of_the_pin_swaps_for_another_is_not_blamed(project, tool, tmp_path):
    trees = [(f"Kernel {n}", {"flag": f"-DVENDOR={int(n in (1, 2, 3) or n >= 7)}", "n": str(n)}) for n in range(9)]
    ops = commit_trees(tmp_path / "ops", trees)
    start = both(fetching(tmp_path / "ops"), write(PIN, ops[0]))
    lab = project({0: start, 3: write(PIN, ops[2]), 6: write(PIN, ops[8])}, commits=8)
    result = tool(*lab.flags(), "--steady", "--repo", f"torch-xpu-ops={tmp_path / 'ops'}")
    assert (result["guilty"], result["via"]) == (ops[7], lab.shas[6])


@pytest.mark.slow
def test_a_merge_in_a_pinned_repository_is_entered(project, tool, tmp_path):
    folder = tmp_path / "ops"
    main = commit_trees(folder, [(f"Kernel {n}", {"flag": "-DVENDOR=0", "n": str(n)}) for n in range(3)])
    trees = [(f"Side {n}", {"flag": f"-DVENDOR={int(n >= 1)}", "side": str(n)}) for n in range(3)]
    side = commit_trees(folder, trees, branch="side", parent=main[0])
    git(folder, "reset", "-q", "--hard")
    git(folder, "merge", "-q", "--no-ff", "-m", "Merge side", "side")
    merged = git(folder, "rev-parse", "HEAD")
    lab = project({0: both(fetching(folder), write(PIN, main[0])), 3: write(PIN, merged)}, commits=4, per_day=4)
    result = tool(*lab.flags(), "--steady", "--repo", f"torch-xpu-ops={folder}")
    assert (result["guilty"], result["via"]) == (side[1], lab.shas[3])
