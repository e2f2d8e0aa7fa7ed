"""`status`, `mark` and an interrupt's summary. Where a run must be caught in a check, that check waits for ever."""

import json
import random
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from simulation import ask_with_marks, lab_world, uniform_world
from standin import PYTHON_BUG, make_wheel, write
from test_api import case_for, request_for
from test_endurance import start, until
from test_packages import CHECK as LIB_CHECK
from test_packages import history, publish

from bisect_tool import api
from bisect_tool.search.decide import ask, give_up
from bisect_tool.search.marks import PlacedMark

GUILTY = 11


@pytest.fixture
def lab(project):
    """Every commit is a Python one, so nothing is built."""
    fillers = {number: write("torch/other.py", f"N = {number}\n") for number in range(1, 17)}
    return project({**fillers, GUILTY: PYTHON_BUG}, commits=16, per_day=16)


def stalling(lab, after_checks):
    """A check that hangs once, when so many have run."""
    stalled = lab.root / "stalled"
    is_due = f"[ $(grep -c check '{lab.ledger}') = {after_checks} ] && [ ! -e '{stalled}' ]"
    return f"if {is_due}; then echo loading the model; : >'{stalled}'; exec sleep 600; fi; python '{lab.script}'"


@contextmanager
def stalled_run(lab, *arguments):
    with start(*arguments, "--steady", "--serial") as run:
        try:
            until(lambda: (lab.root / "stalled").exists() or run.poll() is not None)
            assert run.poll() is None, run.stderr.read()
            yield run
        finally:
            run.kill()


def test_a_run_is_followed_marked_wrongly_interrupted_and_resumed(lab, tool):
    out, flags = lab.root / "out", lab.flags(run=stalling(lab, after_checks=2))
    with stalled_run(lab, *flags) as run:
        status = tool("status", out)
        [case], [step] = status["cases"], status["steps"]
        assert (status["state"], status["pid"], status["checks"], status["builds"]) == ("running", run.pid, 2, 0)
        assert lab.shas[GUILTY] in case["suspects"] and case["suspect_count"] < 16
        assert "checking" in step["doing"] and ["loading the model"] in [log["lines"] for log in step["logs"]]

        mark = {"verdict": "good", "revisions": [lab.shas[14]]}
        assert json.loads(tool("mark", out, "good", lab.shas[14][:8]).stdout) == mark
        shown = tool("status", out, json=False).stdout
        assert all(words in shown for words in ("Running", "| loading the model", f"good {lab.shas[14][:12]}"))

        run.send_signal(signal.SIGINT)
        stdout, stderr = run.communicate(timeout=120)
    assert run.returncode == 130 and "Suspect" in stderr and "interrupted" in stderr.splitlines()[-1]
    assert json.loads(stdout)["suspects"] == json.loads((out / "result.json").read_text())["suspects"]
    assert set(json.loads(stdout)["suspects"]) == set(case["suspects"])
    assert api.status(out).state == "interrupted"

    result = tool(*flags, "--steady", "--serial", cwd=Path.cwd())
    assert (result["guilty"], result["marks"]) == (lab.shas[GUILTY], [mark])
    for text in (result.stderr, (out / "report.md").read_text()):
        assert "a person's word" in text and f"The checks contradict a mark: good {lab.shas[14][:12]}" in text
    status = api.status(out)
    assert (status.state, status.steps, status.checks) == ("ended", (), result["checks"])
    assert status.cases[0].guilty == lab.shas[GUILTY]


def test_a_killed_batch_shows_where_each_case_stood(lab, tool):
    out, plan = lab.root / "out", lab.root / "plan.json"
    cases = [{"run": "true"}, {"run": stalling(lab, after_checks=1)}]
    plan.write_text(json.dumps({"good": lab.shas[0], "bad": lab.shas[-1], "cases": cases}))
    with stalled_run(lab, "triage", plan, *lab.places, "--out", out):
        assert api.status(out).state == "running"

    status = api.status(out)
    assert (status.state, [case.suspect_count for case in status.cases]) == ("killed", [0, 16])
    assert "search has ended" in status.cases[0].notes[0]
    assert [step.seconds for step in status.steps] == [None]
    assert "Last step" in tool("status", out, json=False).stdout


def interrupted(lab, *arguments):
    """What it prints, once it is interrupted in the check that hangs."""
    (lab.root / "stalled").unlink(missing_ok=True)
    with stalled_run(lab, *arguments) as run:
        run.send_signal(signal.SIGINT)
        stdout, _ = run.communicate(timeout=120)
    assert run.returncode == 130
    return json.loads(stdout)


@pytest.mark.slow
def test_an_interrupted_batch_writes_its_summary_but_keeps_a_finished_one(lab, tool):
    out, plan = lab.root / "out", lab.root / "plan.json"
    cases = [{"run": stalling(lab, after_checks=2)}]
    plan.write_text(json.dumps({"good": lab.shas[0], "bad": lab.shas[-1], "cases": cases}))
    command = ["triage", plan, *lab.places, "--out", out]
    interrupted(lab, *command)
    so_far = (out / "report.md").read_text()
    assert "The run was interrupted" in so_far and lab.shas[GUILTY][:12] in so_far

    assert tool(*command, "--steady", "--serial", cwd=Path.cwd()).code == 0
    finished = (out / "report.md").read_text()
    assert "is the guilty commit" in finished
    lab.ledger.write_text("")
    interrupted(lab, *command, "--explain")
    assert (out / "report.md").read_text() == finished


def test_a_packages_commit_is_written_before_it_is_explained(lab, index):
    shas = history(lab.root / "lib", "lib", bug=3, count=4)
    publish(index, "lib", bug=3, count=4)
    out, stalled = lab.root / "out", lab.root / "stalled"
    check = f"if [ -e '{out}/result.json' ]; then : >'{stalled}'; exec sleep 600; fi; {LIB_CHECK}"
    ends = ["--good", "lib=1.0", "--bad", "lib=1.1", "--repo", f"lib={lab.root / 'lib'}"]
    result = interrupted(lab, "--wheels", lab.wheels, *ends, "--out", out, "--run", check, "--explain")
    assert result["guilty"] == (out / "guilty_commit.log").read_text().split()[0] == shas[3]


def test_marks_steer_from_the_next_step_on_and_the_pair_is_still_run(lab):
    out, estimates = lab.root / "out", []

    def mark_after_the_first_check(event):
        if isinstance(event, api.Probed) and not api.status(out).marks:
            api.mark(out, "good", f"{lab.shas[0]}..{lab.shas[GUILTY - 1]}")
            api.mark(out, "bad", f"main~{16 - GUILTY}")
        if isinstance(event, api.Working) and event.seconds_left:
            estimates.append(api.status(out).cases[0].seconds_left)

    request = request_for(lab, steady=True, serial=True)
    result = api.bisect(request, case_for(lab), on_progress=mark_after_the_first_check)
    assert result.guilty == lab.shas[GUILTY]
    assert {seen.commit for seen in result.probes} == {lab.shas[GUILTY - 1], lab.shas[GUILTY], lab.shas[-1]}
    assert [mark.revisions for mark in result.marks] == [tuple(lab.shas[1:GUILTY]), (lab.shas[GUILTY],)]
    assert estimates


def test_bad_input_gets_one_line_and_a_damaged_marks_file_stops_nothing(lab, tool, tmp_path):
    out, flags = lab.root / "out", [*lab.flags(good=4), "--max-time", "0.001"]
    assert tool(*flags)["status"] == "range"
    assert tool("status", tmp_path / "absent").refused("does not exist")
    assert tool("mark", tmp_path, "good", "main").refused("holds no search")
    refusals = {
        "nonsense": "nonsense",
        lab.shas[2]: "outside this run's range",
        f"{lab.shas[9]}..{lab.shas[6]}": "older ref first",
        "main..": "neither REF nor",
    }
    for ref, words in refusals.items():
        with pytest.raises(api.InputError, match=words):
            api.mark(out, "skip", ref)
    assert not (out / "marks.jsonl").exists()

    (out / "marks.jsonl").write_bytes(b'{"verdict": "go\xff')
    mark = api.mark(out, "skip", lab.shas[6])
    status = api.status(out)
    assert status.marks == (mark,) and "line 1, is no mark" in status.notes[0]
    assert tool(*flags).stderr.count("is no mark") == 1


def test_a_release_of_a_package_can_be_marked(lab, tool, index):
    for minor in range(12):
        make_wheel(index, "lib", f"1.{minor}", {"lib/__init__.py": f"assert {minor} < 9"})
    out = lab.root / "out"
    flags = ["--wheels", lab.wheels, "--good", "lib=1.0", "--bad", "lib=1.11", "--out", out, "--steady", "--serial"]
    flags += ["--run", "python -c 'import lib'"]
    assert tool(*flags, "--max-time", "0.001")["status"] == "range"
    assert api.mark(out, "good", "lib=1.8").revisions == ("lib 1.8",)
    assert api.mark(out, "bad", "1.9").revisions == ("lib 1.9",)
    assert tool("mark", out, "bad", "lib=2.0").refused("none of the wheels, releases or commits")

    result = tool(*flags)
    assert result["package"]["first_bad"] == "1.9" and result["checks"] <= 6
    assert "found: lib 1.9" in tool("status", out, json=False).stdout


def test_a_folder_of_the_first_release_has_a_status(tmp_path):
    out = shutil.copytree(Path(__file__).parent / "data" / "format-1", tmp_path / "run")
    status = api.status(out)
    assert status.state == "unknown" and status.checks and status.builds


@pytest.mark.parametrize("rate", [1.0, 0.6])
def test_a_wrong_mark_convicts_no_innocent_commit(rate):
    for seed in range(4):
        guilty, framed = random.Random(seed).sample(range(2, 60), 2)
        world = lab_world(seed, guilty, native=seed % 2 == 1, commits=60, rate=rate)
        marks = [PlacedMark(framed - 1, "good"), PlacedMark(framed, "bad"), PlacedMark(guilty, "skip")]
        assert world.search(ask=ask_with_marks(marks, after_checks=seed)).edge == guilty


def test_skipped_commits_are_left_alone_while_others_can_tell():
    plain, marked = uniform_world(1, rate=1.0), uniform_world(1, rate=1.0)
    guilty = plain.search().edge
    halvings = {result.probe.position for result in plain.results} - {0, plain.last, guilty - 1, guilty}
    assert marked.search(ask=ask_with_marks([PlacedMark(place, "skip") for place in halvings])).edge == guilty
    assert halvings and halvings.isdisjoint(result.probe.position for result in marked.results)


def test_an_interrupted_explanation_leaves_the_finished_one_in_place(lab, tool):
    out, stalled, hold = lab.root / "out", lab.root / "stalled", lab.root / "hold"
    check = f"if [ -e '{hold}' ]; then : >'{stalled}'; exec sleep 600; fi; python '{lab.script}'"
    assert tool(*lab.flags(bad=-2, run=check), "--steady", "--explain", cwd=Path.cwd())["explanation"]
    finished = (out / "report.md").read_text()
    journal = (out / "journal.jsonl").read_text().splitlines(keepends=True)
    (out / "journal.jsonl").write_text("".join(row for row in journal if '"aside": "explain' not in row))
    hold.touch()
    with start("explain", out) as run:
        until(stalled.exists)
        run.send_signal(signal.SIGINT)
        run.communicate()
    assert (out / "report.md").read_text() == finished


def test_a_search_that_has_seen_only_passes_has_no_suspects():
    world = uniform_world(1, rate=0.0)

    def interrupted_early(space, goal, state):
        return give_up(space, goal, state, "Interrupted.") if len(state.results) > 3 else ask(space, goal, state)

    assert world.search(ask=interrupted_early).suspects == ()


def test_a_search_that_is_only_replayed_keeps_its_result_in_the_status(lab, tool):
    out = lab.root / "out"
    result = tool(*lab.flags(), "--steady", "--explain")
    assert result.stderr.index("is the guilty commit") < result.stderr.index("Narrowing the commit")
    activity = json.loads((out / ".activity.json").read_text())
    ended = {"likeliest": [result["guilty"]], "suspect_count": 1, "left": None, "expected_end": None}
    (out / ".activity.json").write_text(json.dumps({**activity, "prospects": {"0": ended}}))
    assert tool("status", out)["cases"][0]["guilty"] == lab.shas[GUILTY]
