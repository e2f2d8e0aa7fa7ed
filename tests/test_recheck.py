"""Is it fixed, does this patch fix it, and is a revert safe?"""

import json
from pathlib import Path

import pytest
from standin import COMPILER, NATIVE_BUG, PYTHON_BUG, PYTHON_FIX, both, change, commit_trees, git

from bisect_tool import api


def verdicts(ran):
    return [(case["before"], case["verdict"]) for case in ran["cases"]]


def plan_of(lab, *claims, **more):
    cases = [{"run": f"python -c 'from torch.compiler import *; assert {claim}'"} for claim in claims]
    (lab.root / "plan.json").write_text(json.dumps({"cases": cases, **more}))
    return lab.root / "plan.json"


@pytest.mark.slow
def test_a_run_at_the_tip_at_its_bad_end_with_a_revert_and_with_a_patch(project, tool, tmp_path):
    lab = project({4: PYTHON_BUG, 12: PYTHON_FIX}, commits=16)
    run = tool(*lab.flags(bad=8), "--steady")["out"]
    stored = Path(run, "result.json").read_bytes()
    # As it is pasted: the blank lines of context at its end are gone.
    (tmp_path / "fix.patch").write_text(git(lab.repo, "diff", lab.shas[11], lab.shas[12]))
    at_bad = ("--at", lab.shas[8])

    ran = tool("recheck", run)
    assert (verdicts(ran), ran["commit"], ran.code) == ([(None, "pass")], lab.shas[16], 0)
    ran = tool("recheck", run, *at_bad)
    assert (verdicts(ran), ran["cases"][0]["is_another_failure"], ran.code) == ([(None, "fail")], False, 1)
    assert verdicts(tool("recheck", run, *at_bad, "--revert", lab.shas[4])) == [("fail", "pass")]
    ran = tool("recheck", run, *at_bad, "--patch", "fix.patch")
    assert verdicts(ran) == [("fail", "pass")] and ran["patched_with"] == ["fix.patch"]
    [passing] = [line for line in ran.stderr.splitlines() if line.startswith("  pass")]
    assert "patched with fix.patch" in passing

    ran = tool("recheck", run, "--patch", "fix.patch")
    assert verdicts(ran) == [(None, "pass")] and "already landed" in ran["notes"][0] and not ran["patched_with"]
    ran = tool("recheck", run, "--run", "python -c 'raise KeyError'")
    assert ran["cases"][0]["is_another_failure"] and "fails in another way" in ran.stderr
    tool("recheck", run, *at_bad, "--revert", lab.shas[12]).refused("does not have that commit")
    assert lab.count("build") == 0 and Path(run, "result.json").read_bytes() == stored


def test_a_revert_that_mends_one_case_and_breaks_another_is_called_unsafe(project, tool):
    lab = project({4: both(PYTHON_BUG, change(COMPILER, "OFFSET = 0", "OFFSET = 1"))}, commits=8)
    plan = plan_of(lab, "FACTOR == 1", "OFFSET == 1", "COST", good=lab.shas[0], bad=lab.shas[8])
    results = tool("triage", plan, *lab.places, "--steady", "--out", "out")["results"]
    [broken] = results[0]["undo_breaks"]
    assert "OFFSET" in broken and "is not safe" in Path(results[0]["out"], "report.md").read_text()

    ran = tool("recheck", plan, *lab.places, "--revert", lab.shas[4])
    assert verdicts(ran) == [("fail", "pass"), ("pass", "fail"), ("pass", "pass")]
    assert "mends 1 case and breaks 1" in ran.stderr
    assert verdicts(tool("recheck", results[1]["out"])) == [(None, "pass")]


def test_a_native_revert_is_compared_with_a_build_and_not_with_a_wheel(project, tool):
    lab = project({3: change("torch/csrc/ops.c", "int op", "/* harmless */ int op")}, commits=8, vendor_bug_from=8)
    flags = ["recheck", plan_of(lab, "compiled(1) == 1"), *lab.places, "--revert", lab.shas[3]]
    ran = tool(*flags, "--max-builds", 0)
    assert (verdicts(ran), ran.code) == ([("skip", "skip")], 125)
    assert verdicts(tool(*flags)) == [("pass", "pass")] and lab.count("build") == 2


def test_a_tip_without_a_wheel_is_built_or_gives_a_hint(project, tool):
    lab = project({9: NATIVE_BUG}, commits=10)
    flags = ["recheck", plan_of(lab, "compiled(1) == 1"), *lab.places]
    ran = tool(*flags, "--over", lab.shas[8])
    assert (verdicts(ran), ran["exact"], lab.count("build")) == ([(None, "pass")], False, 0) and "a hint" in ran.stderr
    assert (verdicts(tool(*flags)), lab.count("build")) == ([(None, "fail")], 1)
    assert tool(*flags, "--wheels-only")["commit"] == "2.50.0.dev20260302+cpu"


@pytest.mark.slow
def test_a_slowdown_is_timed_against_the_good_end(project, tool):
    lab = project(
        {4: change(COMPILER, "COST = 1\n", "COST = 2\n"), 12: change(COMPILER, "COST = 2\n", "COST = 1\n")}, commits=16
    )
    run = tool(*lab.flags(bad=8), "--scenario", "performance", "--metric", r"took ([\d.]+)")["out"]
    assert verdicts(tool("recheck", run)) == [(None, "pass")]
    assert verdicts(tool("recheck", run, "--at", lab.shas[8], "--revert", lab.shas[4])) == [("fail", "pass")]


def test_a_flaky_failure_needs_many_passes(project, tool):
    lab = project({4: PYTHON_BUG, 12: PYTHON_FIX}, commits=16)
    run = Path(tool(*lab.flags(bad=8), "--steady")["out"])
    result = json.loads((run / "result.json").read_text())
    result["rates"]["bad"]["rate"] = 0.5
    (run / "result.json").write_text(json.dumps(result))
    lab.ledger.write_text("")
    [case] = api.recheck(*api.read_run(run), run=run).cases
    assert (case.verdict, lab.count("check")) == ("pass", 7)


def test_a_searchs_patch_is_named_and_is_left_out_where_it_has_landed(project, tool, tmp_path):
    lab = project({2: change(COMPILER, "COST = 1", "COST = 3"), 6: PYTHON_BUG}, commits=8)
    (tmp_path / "cost.patch").write_text(git(lab.repo, "diff", lab.shas[1], lab.shas[2]))
    ran = tool(*lab.flags(), "--steady", "--patch", "cost.patch")
    patched = {probe["commit"] for probe in ran["probes"] if probe["patched_with"]}
    assert ran["guilty"] == lab.shas[6] and lab.shas[0] in patched and patched <= set(lab.shas[:2])
    assert "patched with cost.patch" in Path(ran["out"], "report.md").read_text()
    check = ["check", *lab.places, "--run", "true", "--patch", "cost.patch", "--at", lab.shas[0]]
    assert "pass, patched with cost.patch" in tool(*check, json=False).stdout


def test_a_project_with_its_own_build(tool, tmp_path):
    shas = commit_trees(tmp_path / "repo", [(f"Commit {n}", {"ok": str(n < 2), "n": str(n)}) for n in range(5)])
    flags = ["--repo", "repo", "--good", shas[0], "--bad", "main", "--build", "cp ok built", "--run", "grep True built"]
    run = tool(*flags, "--steady")["out"]
    assert verdicts(tool("recheck", run, "--revert", shas[2], cwd=tmp_path.parent)) == [("fail", "pass")]


def test_explaining_one_case_of_a_batch_leaves_the_others_alone(project, tool):
    lab = project({2: PYTHON_BUG}, commits=2, per_day=2)
    plan = plan_of(lab, "FACTOR == 1", "FACTOR < 2", good=lab.shas[0], bad=lab.shas[2])
    first, second = (Path(result["out"]) for result in tool("triage", plan, *lab.places, "--steady")["results"])
    tool("explain", second)
    assert ["explanation" in (folder / "result.json").read_text() for folder in (first, second)] == [False, True]
