"""A finished answer, a user's file and a passing trouble: none is lost, and none is held against a commit."""

import json
import os
from pathlib import Path

import pytest
from standin import COMPILER, NATIVE_BUG, PYTHON_BUG, change, commit_trees, write


@pytest.mark.parametrize("flags", [[], ["--no-wheels"]])
def test_a_patch_that_does_not_fit_an_end_says_so_at_once(project, tool, flags):
    lab = project({12: PYTHON_BUG})
    (lab.root / "fix.patch").write_text(f"--- a/{COMPILER}\n+++ b/{COMPILER}\n@@ -1,2 +1,2 @@\n-absent\n+line\n too\n")
    result = tool(*lab.flags(), "--patch", lab.root / "fix.patch", *flags)
    assert result["notes"][0] == "The bad end cannot be tested: fix.patch does not fit this commit"
    assert len(result["probes"]) <= 2


@pytest.mark.slow
def test_a_rerun_tries_again_the_builds_that_blocked_the_answer(project, tool, tmp_path):
    trouble = tmp_path / "out of memory"
    killed = write("generate.py", f"assert not os.path.exists({str(trouble)!r}), 'cc1plus: Killed'")
    lab = project({0: killed, 13: NATIVE_BUG})
    trouble.touch()
    first = tool(*lab.flags())
    assert first["status"] == "range" and "build" in first["notes"][0]
    trouble.unlink()
    assert tool(*lab.flags())["guilty"] == lab.shas[13]
    work = lab.ledger.read_text()
    assert (tool(*lab.flags())["guilty"], lab.ledger.read_text()) == (lab.shas[13], work)


def test_a_rerun_tries_again_the_checks_that_blocked_the_answer(project, tool, tmp_path):
    lab = project({12: PYTHON_BUG})
    flags = lab.flags(run=f"test -e network || exit 125; python '{lab.script}'")
    assert "cannot be tested" in tool(*flags)["notes"][0]
    (tmp_path / "network").touch()
    assert tool(*flags)["guilty"] == lab.shas[12]


@pytest.mark.slow
def test_explaining_under_other_settings_leaves_the_answer(project, tool):
    lab = project({13: NATIVE_BUG})
    assert tool(*lab.flags())["guilty"] == lab.shas[13]
    out = lab.root / "out"
    before = {name: (out / name).read_bytes() for name in ("result.json", "guilty_commit.log", "report.md")}
    (lab.root / "check.py").write_text("import torch\n")
    assert tool("explain", out, env={"OMP_NUM_THREADS": "3"}).refused(lab.shas[13][:12], "left as it is")
    assert {name: (out / name).read_bytes() for name in before} == before


def test_another_search_in_the_folder_moves_a_finished_answer_aside(project, tool):
    lab = project({4: PYTHON_BUG})
    out = lab.root / "out"
    assert tool(*lab.flags())["guilty"] == tool(*lab.flags())["guilty"] == lab.shas[4]
    assert not list(out.glob("earlier*"))
    assert tool(*lab.flags(good=8))["status"] == "good_fails"
    assert (out / "earlier-1" / "guilty_commit.log").read_text().startswith(lab.shas[4])
    assert json.loads((out / "earlier-1" / "result.json").read_text())["guilty"] == lab.shas[4]


@pytest.mark.parametrize("name", ["result.json", "guilty_commit.log"])
@pytest.mark.slow
def test_a_users_own_file_is_never_overwritten(project, tool, name):
    lab = project({4: PYTHON_BUG}, commits=8)
    out = lab.root / "out"
    out.mkdir()
    (out / name).write_text('{"mine": true}')
    assert tool(*lab.flags()).refused(name, "not its own")

    # Nor if it turns up in the folder of a run that is under way.
    (out / name).rename(lab.root / name)
    assert tool(*lab.flags(run=f"cp '{lab.root / name}' '{out}'; python '{lab.script}'"))["guilty"] == lab.shas[4]
    assert (out / "earlier-1" / name).read_text() == '{"mine": true}'


def test_one_devices_planning_error_costs_only_its_cases(project, tool):
    lab = project({4: PYTHON_BUG}, commits=8)
    # There is no wheel for the second device.
    cases = [{"run": f"python '{lab.script}'", "device": device} for device in ("cpu", "xpu")]
    ends = {"good": "2.50.0.dev20260301", "bad": "2.50.0.dev20260302"}
    (lab.root / "plan.json").write_text(json.dumps({**ends, "cases": cases}))
    ran = tool("triage", lab.root / "plan.json", "--wheels", lab.wheels, "--wheels-only", "--out", lab.root / "out")
    assert [result["status"] for result in ran["results"]] == ["found", "error"]
    assert json.loads((lab.root / "out" / "01-run" / "result.json").read_text())["status"] == "found"


@pytest.mark.parametrize("lost", ["binaries/*/env/lib/*/site-packages/torch/libops.so", "*/*/bisect-acc-entry.json"])
@pytest.mark.parametrize("nightlies", [True, False])
@pytest.mark.slow
def test_a_damaged_cache_is_repaired(project, tool, lost, nightlies):
    lab = project({2: PYTHON_BUG}, commits=2, per_day=2, nightlies=nightlies)
    assert tool(*lab.flags(), "--steady")["guilty"] == lab.shas[2]
    damaged = list(Path(os.environ["BISECT_ACC_CACHE"]).glob(lost))
    for path in damaged:
        path.unlink()
    assert damaged and tool(*lab.flags(), "--steady", "--fresh")["guilty"] == lab.shas[2]


@pytest.mark.parametrize(
    ("name", "reads"), [("setting.py", "from setting import NAME"), ("setting.txt", "exec(open('setting.txt').read())")]
)
@pytest.mark.slow
def test_an_edit_to_a_file_that_the_check_reads_changes_the_answer(project, tool, name, reads):
    lab = project({2: PYTHON_BUG, 6: change(COMPILER, "COST = 1", "COST = 2")}, commits=8)
    lab.script.write_text(f"import torch.compiler\n{reads}\nassert getattr(torch.compiler, NAME) == 1\n")
    answers = []
    for watched in ("FACTOR", "COST"):
        (lab.root / name).write_text(f"NAME = {watched!r}\n")
        answers.append(tool(*lab.flags(), "--steady", cwd=lab.root)["guilty"])
    assert answers == [lab.shas[2], lab.shas[6]]


def test_an_edit_counts_with_a_build_command_too_and_the_users_sitecustomize_still_runs(tool, tmp_path):
    shas = commit_trees(tmp_path / "repo", [(f"Commit {n}", {"n": str(n)}) for n in range(9)])
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/sitecustomize.py").write_text("MINE = True\n")
    # The build installs a file outside the worktree, which changes with each commit.
    build = f"cp n {tmp_path}/installed"
    code = f"import limit, sitecustomize as s; assert s.MINE and int(open('{tmp_path}/installed').read()) < limit.N"
    flags = ["--repo", "repo", "--good", shas[0], "--bad", "main", "--build", build, "--run", f'python -c "{code}"']
    env = {"PYTHONPATH": str(tmp_path / "mine")}
    results = []
    for limit in (3, 3, 6):
        (tmp_path / "mine/limit.py").write_text(f"N = {limit}\n")
        results.append(tool(*flags, "--steady", env=env))
    assert [result["guilty"] for result in results] == [shas[3], shas[3], shas[6]]
    assert results[0]["checks"] == results[1]["checks"]
