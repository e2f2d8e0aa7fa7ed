"""The nightly loop, through the command line."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from standin import COMPILER, NATIVE_BUG, PYTHON_BUG, PYTHON_FIX, both, change, write
from watching import TOKEN, Tracker, Week, causes, states

from bisect_tool import api
from bisect_tool.triage.report import read_report

QUICK = ("--steady", "--no-explain")


def asserting(lab, claim):
    return {
        "run": f"echo check >>'{lab.ledger}'; python -c 'import torch; from torch.compiler import *; assert {claim}'"
    }


def with_three_cases(lab, tool, *flags):
    claims = ("FACTOR == 1", "FACTOR < 2", "torch.ops.op(1) == 1")
    return Week(lab, tool, [asserting(lab, claim) for claim in claims], *flags)


@pytest.mark.slow
def test_a_week_with_a_missed_night_a_fix_and_a_failure_that_comes_back(project, tool, serve):
    lab = project({6: PYTHON_BUG, 11: NATIVE_BUG, 18: PYTHON_FIX, 22: PYTHON_BUG}, per_day=4)
    tracker = Tracker(serve)
    week = with_three_cases(lab, tool, *QUICK, "--github", "o/r")

    def night(day):
        return week.night(day, env=tracker.env)

    assert states(night(1)) == states(night(2)) == "passing passing passing"
    assert (lab.count("check"), lab.count("build"), tracker.writes) == (3, 0, [])
    ran = night(4)
    assert states(ran) == "new new new"
    assert causes(ran) == [(lab.shas[6], [0, 1], None), (lab.shas[11], [2], None)]
    assert [one["issue"] for one in ran["regressions"]] == [issue["html_url"] for issue in tracker.issues]
    assert all(one["guilty"] in issue["body"] for one, issue in zip(ran["regressions"], tracker.issues, strict=True))
    assert str(lab.root) not in json.dumps(tracker.issues)

    writes = len(tracker.writes)
    assert states(night(None)) == "failing failing failing"
    assert (lab.count("check"), len(tracker.writes)) == (0, writes)
    tracker.issues[1]["state"] = "closed"
    assert states(night(5)) == "failing failing failing" and lab.count("check") == 3
    assert "nightly of 2026-03-05" in tracker.issues[0]["body"] and tracker.issues[1]["state"] == "closed"

    ran = night(6)
    assert states(ran) == "fixed fixed failing" and causes(ran)[0] == (lab.shas[6], [0, 1], lab.shas[18])
    assert tracker.issues[0]["state"] == "closed" and lab.shas[18] in tracker.issues[0]["body"]

    # An index that goes back to an older nightly changes nothing.
    next(week.published.glob("*dev20260306*")).unlink()
    assert states(night(None)) == "passing passing failing" and lab.count("check") == 0
    week.publish(6)
    ran = night(7)
    assert states(ran) == "new new failing" and causes(ran)[2] == (lab.shas[22], [0, 1], None)
    assert [issue["state"] for issue in tracker.issues] == ["closed", "closed", "open"]
    assert not any(TOKEN.encode() in path.read_bytes() for path in week.out.rglob("*") if path.is_file())

    page = BeautifulSoup((week.out / "index.html").read_text(), "html.parser")
    links = [link["href"] for link in page.select("a") if not link["href"].startswith(("#", "http"))]
    assert len(links) == 6 and all((week.out / link).is_file() for link in links)


def test_the_search_starts_from_what_the_night_has_seen_of_both_ends(project, tool):
    lab = project({6: PYTHON_BUG}, commits=8)
    week = Week(lab, tool, [asserting(lab, "FACTOR == 1")], *QUICK)
    week.night(1)
    [regression] = week.night(2)["regressions"]
    result = json.loads(Path(regression["report"]).with_name("result.json").read_text())
    assert result["guilty"] == lab.shas[6] and result["checks"] == lab.count("check")
    assert [(probe["commit"], probe["verdict"]) for probe in result["probes"][:2]] == [
        (lab.shas[8], "fail"),
        (lab.shas[0], "pass"),
    ]
    assert list(week.out.glob("searches/*/traces/*.json"))


def test_a_skip_is_no_pass_and_a_flaky_case_is_called_flaky(project, tool):
    lab = project({}, commits=8, per_day=4)
    second_night = "python -c 'from torch import other; exit(other.N > 0)'"
    every_other_run = f"{second_night} || {{ echo >>runs; test $(($(wc -l <runs) % 2)) = 0; }}"
    cases = [{"run": run} for run in ("true", f"{second_night} || exit 125", every_other_run, "exit 125", "false")]
    week = Week(lab, tool, cases, *QUICK)
    assert states(week.night(1)) == "passing passing passing not_run never_passed"
    ran = week.night(2)
    assert states(ran) == "passing not_run flaky not_run never_passed" and not ran["regressions"]


def test_a_night_on_which_the_machine_fails_everything_files_nothing_and_is_tried_again(project, tool):
    lab = project({6: PYTHON_BUG}, commits=8)
    cases = [
        {"run": f"test ! -e broken && {asserting(lab, claim)['run'].partition('; ')[2]}"}
        for claim in ("1", "FACTOR == 1")
    ]
    week = Week(lab, tool, cases, *QUICK)
    week.night(1)
    (lab.root.parent / "broken").touch()
    ran = week.night(2)
    assert states(ran) == "not_run not_run" and "machine" in ran["cases"][0]["note"] and not ran["regressions"]
    (lab.root.parent / "broken").unlink()
    ran = week.night()
    assert states(ran) == "passing new" and causes(ran) == [(lab.shas[6], [1], None)]


def test_a_case_that_now_fails_on_its_last_good_nightly_blames_no_commit(project, tool):
    lab = project({}, commits=8)
    week = Week(lab, tool, [{"run": "true"}, {"run": "test ! -e broken"}], *QUICK)
    week.night(1)
    (lab.root.parent / "broken").touch()
    ran = week.night(2)
    assert states(ran) == "passing failing" and "last good nightly too" in ran["cases"][1]["note"]
    assert not ran["regressions"]


@pytest.mark.slow
def test_a_bug_that_takes_the_place_of_another_ends_the_first_regression(project, tool):
    crash = change(COMPILER, "def compiled(x):\n", "def compiled(x):\n    raise KeyError(x)\n")
    lab = project({2: PYTHON_BUG, 6: PYTHON_FIX, 8: crash}, commits=8, per_day=4)
    week = Week(lab, tool, [asserting(lab, "compiled(1) == 1")], *QUICK)
    week.night(1), week.night(2)
    ran = week.night(3)
    assert states(ran) == "failing"
    assert [(one["guilty"], one["is_open"]) for one in ran["regressions"]] == [
        (lab.shas[2], False),
        (lab.shas[8], True),
    ]


@pytest.mark.slow
def test_suites_a_matrix_and_known_failures_give_issues_that_triage_reads_back(project, tool, serve):
    lab = project({6: PYTHON_BUG}, commits=8)
    (lab.root / "cpu_inductor_amp_freezing_torchbench_inference.csv").write_text(
        "name,accuracy,graph_breaks\n\n\n\nalexnet,fail_accuracy,0\n\n\n\nresnet18,pass,0\n"
    )
    plan = {
        "cases": [{"suite": "torchbench"}],
        "matrix": {"dtype": ["float32", "amp"]},
        "known_failures": "cpu_inductor_amp_freezing_torchbench_inference.csv",
    }
    tracker = Tracker(serve)
    week = Week(lab, tool, plan, "--steady", "--torchbench", lab.torchbench(("alexnet", "resnet18")), "--github", "o/r")
    week.night(1, env=tracker.env)
    ran = week.night(2, env=tracker.env)
    names = [(case["case"]["model"], case["case"].get("dtype", "float32")) for case in ran["cases"]]
    assert names == [("alexnet", "float32"), ("resnet18", "float32"), ("alexnet", "amp"), ("resnet18", "amp")]
    assert states(ran) == "new new failing new" and causes(ran) == [(lab.shas[6], [0, 1, 3], None)]

    results = [json.loads(path.read_text()) for path in sorted(week.out.glob("searches/*/*/result.json"))]
    assert ["explanation" in result for result in results] == [True, False, False]
    [issue] = tracker.issues
    assert "The smallest change that causes it" in issue["body"]
    read = read_report(issue["body"], issue["title"])
    assert (read.good, read.bad, read.questions) == ({"pytorch": lab.shas[0]}, {"pytorch": lab.shas[8]}, [])
    assert [(case["model"], case["dtype"]) for case in read.cases] == [names[0], names[1], names[3]]


@pytest.mark.slow
def test_a_slowdown_and_a_count_are_bisected_and_their_fix_is_found(project, tool):
    slower, faster = change(COMPILER, "COST = 1\n", "COST = 2\n"), change(COMPILER, "COST = 2\n", "COST = 1\n")
    lab = project({6: slower, 10: faster}, commits=12, per_day=4)
    timing = {"run": f"python '{lab.script}'", "metric": "took ([\\d.]+)", "scenario": "performance"}
    counted = "python -c 'from torch.compiler import COST; print(COST - 1)'"
    week = Week(lab, tool, [timing, {"run": counted, "metric": "(\\d+)", "measure": "graph_breaks"}], *QUICK)
    week.night(1)
    assert states(week.night(2)) == "passing passing"
    ran = week.night(3)
    assert states(ran) == "new new" and causes(ran) == [(lab.shas[6], [0, 1], None)]
    ran = week.night(4)
    assert states(ran) == "fixed fixed" and causes(ran) == [(lab.shas[6], [0, 1], lab.shas[10])]
    assert len(BeautifulSoup((week.out / "index.html").read_text(), "html.parser").select("polyline")) == 2


@pytest.mark.slow
def test_a_pass_opens_only_a_few_issues_and_none_twice_though_an_answer_is_lost(project, tool, serve):
    start = both(*(write(f"torch/m{n}.py", "OK = 1\n") for n in range(7)))
    lab = project({0: start, **{n + 1: write(f"torch/m{n}.py", "OK = 0\n") for n in range(7)}}, commits=8)
    tracker = Tracker(serve)
    cases = [{"run": f"python -c 'from torch.m{n} import OK; assert OK'"} for n in reversed(range(7))]
    week = Week(lab, tool, cases, *QUICK, "--github", "o/r")
    week.night(1, env=tracker.env)
    tracker.lost_answers = [502]
    ran = week.night(2, env=tracker.env)
    assert len(tracker.issues) == 5 and "2 must wait" in ran["notes"][-1]
    assert [one["guilty"] for one in ran["regressions"]] == lab.shas[1:8]
    tracker.lost_answers = [502, 502]
    assert "tries again" in week.night(env=tracker.env)["notes"][-1]
    ran = week.night(env=tracker.env)
    assert [one["issue"] for one in ran["regressions"]] == [issue["html_url"] for issue in tracker.issues]


@pytest.mark.slow
def test_a_pass_that_is_killed_again_and_again_loses_nothing_and_a_second_one_is_refused(project, tool, serve):
    lab = project({6: PYTHON_BUG}, commits=8)
    tracker = Tracker(serve)
    week = with_three_cases(lab, tool, *QUICK, "--github", "o/r")
    week.night(1, env=tracker.env)
    week.publish(2)
    lab.ledger.write_text("")
    command = [sys.executable, "-m", "bisect_tool", *map(str, week.command)]
    for checks in (2, 5, 8, 12):
        options = {"cwd": lab.root.parent, "env": os.environ | tracker.env, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, start_new_session=True, **options) as process:
            while lab.count("check") < checks:
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(signal.SIGSTOP)
            tool(*week.command, env=tracker.env).refused("another pass")
            process.kill()
    ran = week.night(env=tracker.env)
    assert states(ran) == "new new passing" and causes(ran) == [(lab.shas[6], [0, 1], None)]
    assert len(tracker.issues) == 1


def test_a_search_that_runs_out_of_builds_goes_on_in_the_next_pass(project, tool):
    lab = project({5: NATIVE_BUG}, commits=8)
    week = Week(lab, tool, [asserting(lab, "compiled(1) == 1")], *QUICK)
    week.night(1)
    ran = week.night(2, "--max-builds", 1)
    assert (states(ran), causes(ran)) == ("new", []) and "next pass" in ran["notes"][0]
    assert causes(week.night()) == [(lab.shas[5], [0], None)]


def test_the_api_and_a_plan_that_is_reordered(project):
    lab = project({}, commits=0)
    request = api.Request(repos={"pytorch": str(lab.repo)}, wheels=str(lab.wheels), out=lab.root / "watch")
    cases = [asserting(lab, "1"), asserting(lab, "0")]
    assert [one.state for one in api.watch(request, api.WatchPlan(cases)).cases] == ["passing", "never_passed"]
    assert [one.state for one in api.watch(request, api.WatchPlan(cases[::-1])).cases] == ["never_passed", "passing"]
    assert lab.count("check") == 2


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        ("bad: main\ncases: [{run: 'true'}]", "has ends"),
        ("cases: []", "no case"),
        ("cases: [{run: 'true'}]\nmatrx: {}", "did you mean 'matrix'"),
        ("cases: [{model: a, dtype: [amp, fp64]}]", "case 1 of the plan: dtype"),
        ("cases: [{model: a}]\nmatrix: {dtype: []}", "empty list"),
        (f"cases: [{{model: {list(range(999))}, batch_size: {list(range(999))}}}]", "2,000"),
        ("cases: [{suite: nosuch}]", "nosuch"),
        ("cases: [{model: absent.py}]", "no such file"),
        ("cases: [{run: 'true'}]\nknown_failures: plan.yaml", "no expected-accuracy file"),
        ("cases: [{run: 'true', compare_output: true}]", "compare_output"),
    ],
    ids=range(10),
)
def test_a_bad_plan_is_refused(project, tool, tmp_path, plan, words):
    (tmp_path / "plan.yaml").write_text(plan)
    tool("watch", "plan.yaml", *project({}, commits=0).places, "--out", "watch").refused(words)


def test_a_folder_or_state_that_is_not_its_own_is_left_alone(project, tool):
    lab = project({}, commits=0)
    week = Week(lab, tool, [{"run": "true"}])
    tool(*week.command).refused("no nightly wheel")
    week.publish(1)
    for name, text, words in [
        ("index.html", "mine", "not its own"),
        ("watch.json", '{"format": 2}', "newer"),
        ("watch.json", '{"format": 1, "tracks": 3}', "tracks"),
    ]:
        (week.out / name).write_text(text)
        tool(*week.command).refused(words)
        assert (week.out / name).read_text() == text
        (week.out / name).unlink()
    tool(*week.command, "--github", "o/r", env={"A": "B"}).refused("GITHUB_TOKEN")
