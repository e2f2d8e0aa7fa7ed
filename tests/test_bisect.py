"""The main job, through the command line, on real repositories, builds and wheels."""

import json
import shlex

import pytest
from standin import (
    BREAK_BUILD,
    COMPILER,
    MEND_BUILD,
    NATIVE_BUG,
    NATIVE_FIX,
    OPS,
    PYTHON_BUG,
    PYTHON_FIX,
    START,
    TIMING,
    both,
    change,
    commit_trees,
    git,
    make_wheel,
    write,
)


def test_a_python_commit_is_found_without_a_build_and_the_checkout_is_untouched(project, tool):
    lab = project({12: PYTHON_BUG})
    before = {path: path.is_file() and path.read_bytes() for path in lab.repo.rglob("*")}
    result = tool(*lab.flags(), cwd=lab.repo)
    assert (result.code, result["guilty"], result["evidence"]) == (0, lab.shas[12], "bracketed")
    assert (result["builds"], result["checks"]) == (0, lab.count("check"))
    assert (result["last_good"]["commit"], result["first_bad"]["commit"]) == (lab.shas[11], lab.shas[12])
    assert result["pull_request"].endswith("/pull/512")
    assert all(probe["torch"]["imported"] == "torch/__init__.py" for probe in result["probes"])
    out = lab.root / "out"
    assert (
        out / "guilty_commit.log"
    ).read_text() == f"{lab.shas[12]}\nStart commit: {lab.shas[24]}\nEnd commit: {lab.shas[0]}\n"
    assert f"{lab.shas[12]} is the first bad commit" in (out / "run-accuracy-crash_guilty_commit.log").read_text()
    assert "numpy==1.0" in (out / "dependencies" / "held.txt").read_text()
    assert {path: path.is_file() and path.read_bytes() for path in lab.repo.rglob("*")} == before


def test_the_printed_command_reproduces_the_failure_and_a_rerun_repeats_nothing(project, tool):
    lab = project({12: PYTHON_BUG})
    first = tool(*lab.flags())
    checks = lab.count("check")
    assert tool(*lab.flags())["guilty"] == lab.shas[12]
    assert lab.count("check") == checks
    again = tool(*shlex.split(first["reproduce"])[1:])
    assert (again.code, again["signature"], lab.count("build")) == (1, "exit 1: wrong result", 0)


@pytest.mark.slow
def test_a_native_commit_is_convicted_by_builds_which_the_next_run_reuses(project, tool):
    lab = project({13: NATIVE_BUG})
    result = tool(*lab.flags())
    assert (result["guilty"], result["evidence"]) == (lab.shas[13], "exact")
    assert result["builds"] == lab.count("build") <= 4
    assert tool(*lab.flags(), "--fresh")["builds"] == 0


@pytest.mark.slow
def test_an_older_bad_end_finds_the_fix_that_lasted(project, tool):
    lab = project({0: PYTHON_BUG, 10: PYTHON_FIX, 18: PYTHON_BUG, 20: PYTHON_FIX})
    result = tool(*lab.flags(good=24, bad=0))
    assert (result["guilty"], result["kind"]) == (lab.shas[20], "fixed")


def test_a_reland_is_blamed_and_the_earlier_episode_is_mentioned(project, tool):
    lab = project({4: PYTHON_BUG, 18: PYTHON_FIX, 22: PYTHON_BUG})
    result = tool(*lab.flags())
    assert result["guilty"] == lab.shas[22]
    assert lab.shas[4] in " ".join(result["notes"])


@pytest.mark.slow
def test_a_native_reland_within_one_day_is_found(project, tool):
    lab = project({3: NATIVE_BUG, 19: NATIVE_FIX, 21: NATIVE_BUG})
    assert tool(*lab.flags())["guilty"] == lab.shas[21]


@pytest.mark.slow
def test_a_silent_native_revert_spoils_the_bracket(project, tool):
    """Commit 12 relies on 9, and fails on both nightlies only because 15 takes 9 back."""
    add, remove = change(OPS, "int op", "int helper;\nint op"), change(OPS, "int helper;\n", "")
    rely = change(COMPILER, "OFFSET = 0", "OFFSET = not hasattr(torch.ops, 'helper')")
    lab = project({9: add, 12: rely, 15: remove})
    assert tool(*lab.flags())["guilty"] == lab.shas[15]


@pytest.mark.slow
def test_a_cause_among_commits_that_do_not_build_gives_a_range_until_a_patch_mends_them(project, tool):
    lab = project({11: BREAK_BUILD, 12: NATIVE_BUG, 13: MEND_BUILD})
    result = tool(*lab.flags())
    assert (result.code, result["status"], sorted(result["suspects"])) == (4, "range", sorted(lab.shas[11:14]))
    assert not (lab.root / "out" / "guilty_commit.log").exists()
    setup = (lab.repo / "setup.py").read_text()
    (lab.repo / "setup.py").write_text(
        setup.replace("flags = ", "os.system('sed -i /^.error/d torch/csrc/ops.c')\nflags = ", 1)
    )
    (lab.root / "fix.patch").write_text(git(lab.repo, "diff").replace("\n", "\r\n") + "\r\n", newline="")
    assert tool(*lab.flags(), "--patch", lab.root / "fix.patch")["guilty"] == lab.shas[12]


@pytest.mark.slow
def test_another_failure_and_a_hang_are_stepped_around(project, tool):
    crash, hang = "import random\nraise KeyError(id(random))\n", "import random, time\ntime.sleep(600)\n"
    edits = {6: change(COMPILER, "import random\n", crash), 10: change(COMPILER, crash, hang)}
    lab = project({**edits, 18: change(COMPILER, hang, "import random\n"), 22: PYTHON_BUG})
    assert tool(*lab.flags(), "--timeout", "2")["guilty"] == lab.shas[22]


@pytest.mark.parametrize("flags", [["--any-failure"], ["--failure", "KeyError|wrong"]])
@pytest.mark.slow
def test_other_failures_can_be_counted(project, tool, flags):
    """The bad end shows only the crash, which hides the wrong result."""
    crash = "import random\nraise KeyError\n"
    lab = project({6: PYTHON_BUG, 18: change(COMPILER, "import random\n", crash)})
    assert [cause["commit"] for cause in tool(*lab.flags(), *flags)["causes"]] == [lab.shas[6], lab.shas[18]]


@pytest.mark.slow
def test_a_commit_that_fixes_one_bug_and_brings_the_next_is_the_cause(project, tool):
    crash = "import random\nraise KeyError\n"
    fix = change(COMPILER, crash, "import random\n")
    lab = project({6: change(COMPILER, "import random\n", crash), 18: both(fix, PYTHON_BUG)})
    result = tool(*lab.flags(), "--any-failure")
    assert (result["guilty"], result["causes"][0]["undone"]) == (lab.shas[18], [lab.shas[6]])


@pytest.mark.slow
def test_wheels_that_differ_from_their_sources_blame_nobody(project, tool):
    lab = project({}, vendor_bug_from=16)
    result = tool(*lab.flags())
    assert (result.code, result["status"], result["guilty"]) == (4, "outside_source", None)
    assert result["first_bad"]["version"] == "2.50.0.dev20260303+cpu"
    assert "Libraries that differ: torch/libops.so." in result["notes"]


@pytest.mark.slow
def test_a_new_requirement_that_breaks_the_parent_too_is_blamed_and_not_its_commit(project, tool, index):
    make_wheel(index, "solver", "1.0")
    make_wheel(index, "solver", "2.0")
    lab = project({0: write("needs.txt", "solver==1.0"), 13: write("needs.txt", "solver==2.0")})
    result = tool(*lab.flags(run="python -c 'import torch, solver; assert solver.VERSION == \"1.0\"'"))
    assert (result["status"], result["guilty"], result["via"]) == ("found", None, lab.shas[13])
    assert result["package"] == {"name": "solver", "last_good": "1.0", "first_bad": "2.0"}


@pytest.mark.slow
def test_ends_that_do_not_behave_as_claimed(project, tool):
    lab = project({4: PYTHON_BUG})
    assert tool(*lab.flags(good=0, bad=8))["status"] == "found"
    fails = tool(*lab.flags(good=8))
    assert (fails.code, fails["status"]) == (3, "good_fails")
    assert not (lab.root / "out" / "guilty_commit.log").exists()
    passes = tool(*lab.flags(run="python -c 'import torch'"))
    assert (passes.code, passes["status"], lab.count("build")) == (3, "not_reproduced", 0)
    assert "the bad end has passed 2 times" in passes.stderr
    assert (
        "32% of runs" in passes.stderr
        and "--no-wheels" in passes.stderr
        and passes["fingerprint"]["cpu"] in passes.stderr
    )


@pytest.mark.slow
def test_one_thread_is_tried_before_giving_up(project, tool):
    lab = project({12: PYTHON_BUG})
    result = tool(
        *lab.flags(run=f"test \"$OMP_NUM_THREADS\" != 1 || python '{lab.script}'"), env={"OMP_NUM_THREADS": "2"}
    )
    assert (result["guilty"], result["case"]["threads"]) == (lab.shas[12], "single")


@pytest.mark.parametrize(("bug", "status"), [(6, "found"), (0, "no_good_found")])
@pytest.mark.slow
def test_without_a_good_end_it_walks_back(project, tool, bug, status):
    lab = project({bug: PYTHON_BUG})
    result = tool(*lab.flags(good=None))
    assert (result["status"], result["guilty"], lab.count("build")) == (status, lab.shas[6] if bug else None, 0)


def test_ends_on_two_release_branches_go_through_their_fork(project, tool):
    lab = project({12: PYTHON_BUG})
    for version, fork in (("2.48.0", 3), ("2.49.0", 21)):
        picks = [("A cherry-pick", {"torch/pick.py": version})]
        tip = commit_trees(lab.repo, picks, branch=f"release/{version}", parent=lab.shas[fork], start=START + 10**6)[0]
        git(lab.repo, "tag", f"v{version}", tip)
        lab.publish(tip, f"{version}+cpu")
    result = tool(*lab.places, "--good", "2.48", "--bad", "2.49.0", "--run", f"python '{lab.script}'")
    assert (result["guilty"], result["builds"]) == (lab.shas[12], 0)


@pytest.mark.slow
def test_a_slowdown_is_found_with_its_interval(project, tool):
    lab = project({12: change(COMPILER, "COST = 1", "COST = 1.5")})
    result = tool(*lab.flags(), *TIMING)
    assert (result["guilty"], result["kind"]) == (lab.shas[12], "drop")
    assert 1.35 < result["change"]["ratio"] < 1.65


@pytest.mark.slow
def test_limits_end_in_a_range_that_resumes(project, tool):
    lab = project({13: NATIVE_BUG})
    assert tool(*lab.flags(), "--max-time", "0.01")["status"] == "range"
    result = tool(*lab.flags(), "--max-builds", "0")
    assert (result.code, set(result["suspects"]), lab.count("build")) == (4, set(lab.shas[9:16]), 0)
    assert set(result["suspects"][:4]) == set(lab.shas[9:17:2])
    assert tool(*lab.flags())["guilty"] == lab.shas[13]


@pytest.mark.slow
def test_an_edited_check_does_not_resume_from_stale_observations(project, tool):
    lab = project({12: PYTHON_BUG, 20: change(COMPILER, "COST = 1", "COST = 2")})
    assert tool(*lab.flags())["guilty"] == lab.shas[12]
    lab.script.write_text("from torch.compiler import COST\nassert COST == 1\n")
    assert tool(*lab.flags())["guilty"] == lab.shas[20]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    ["sh run.sh", """python -c 'import subprocess; subprocess.run(["sh", "run.sh"], check=True)'"""],
)
def test_an_edit_to_a_file_that_only_a_shell_reads_is_noticed(project, tool, tmp_path, command):
    lab = project({12: PYTHON_BUG, 20: change(COMPILER, "COST = 1", "COST = 2")})
    (tmp_path / "run.sh").write_text('python -c "from torch.compiler import *; assert $(cat ./claim.txt)"\n')
    for claim, guilty in (("compiled(1) == 1", 12), ("COST == 1", 20)):
        (tmp_path / "claim.txt").write_text(claim)
        assert tool(*lab.flags(), "--steady", "--run", command)["guilty"] == lab.shas[guilty]


@pytest.mark.slow
def test_a_missing_package_is_named_before_any_build(project, tool, index):
    lab = project({12: PYTHON_BUG})
    run = f"python -c 'import einops' && python '{lab.script}'"
    result = tool(*lab.flags(good=3, bad=21, run=run))
    assert (result.code, result["status"], lab.count("build")) == (1, "error", 0)
    assert "--with einops" in result["error"]
    (lab.root / "needy.py").write_text("import torch\nimport einops\n")
    assert tool(*lab.flags(run="python needy.py"), "--no-wheels", cwd=lab.root).refused("--with einops")
    assert tool(*lab.flags(run="python -c 'import torch, einops'"), "--no-wheels").refused("--with einops")
    make_wheel(index, "einops", "1.0")
    assert tool(*lab.flags(run=run), "--with", "einops")["guilty"] == lab.shas[12]


def test_a_dry_run_runs_nothing(project, tool):
    lab = project({})
    plan = json.loads(tool(*lab.flags(), "--dry-run").stdout)
    assert (plan["commits"], plan["native_commits"], len(plan["wheels"]), plan["builds"]) == (24, 12, 4, [0, 5])
    assert plan["build_command"] == "python setup.py bdist_wheel"
    assert "0 to 5 builds" in tool(*lab.flags(), "--dry-run", json=False).stdout
    assert (lab.ledger.read_text(), (lab.root / "out").exists()) == ("", False)
