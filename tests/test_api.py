"""The public Python API, called in this process."""

import dataclasses
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from standin import COMPILER, PYTHON_BUG, git

from bisect_tool import api
from bisect_tool.investigate import driver


def request_for(lab, **more):
    settings = {"repos": {"pytorch": str(lab.repo)}, "wheels": str(lab.wheels), "out": lab.root / "out", **more}
    return api.Request(good={"pytorch": lab.shas[0]}, bad={"pytorch": lab.shas[-1]}, **settings)


def case_for(lab):
    return api.Case(run=f"python '{lab.script}'")


def test_a_search_tells_its_progress_and_can_be_explained_afterwards(project, capfd):
    lab = project({4: PYTHON_BUG}, commits=8)
    events = []
    result = api.bisect(request_for(lab), case_for(lab), on_progress=events.append)

    assert (result.status, result.guilty, result.timed_out) == ("found", lab.shas[4], False)
    assert tuple(event.observation for event in events if isinstance(event, api.Probed)) == result.probes
    left = [event.left for event in events if isinstance(event, api.Working) and event.left]
    assert (left[0], left[-1]) == (8, 1)
    began = [event.what for event in events if isinstance(event, api.SetUpBegan)]
    assert began and began == [event.what for event in events if isinstance(event, api.SetUpEnded) and event.ok]
    assert capfd.readouterr() == ("", "")
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.status = "range"
    on_disk = json.loads((result.out / "result.json").read_text())
    assert json.loads(json.dumps(api.result_json(result))) | {"files": on_disk["files"]} == on_disk

    [explained] = api.explain(str(result.out))
    assert explained.explanation.cause.files == (COMPILER,)
    assert explained.explanation.undoing.passes is True


def test_one_cases_trouble_is_its_result_and_a_time_limit_is_marked(project):
    lab = project({4: PYTHON_BUG}, commits=8)
    cut_short, unknown = api.bisect_all(request_for(lab, max_time=0), [case_for(lab), api.Case(model="missing.py")])
    assert (cut_short.status, cut_short.timed_out) == ("range", True)
    assert (unknown.status, unknown.timed_out) == ("error", False)


def test_a_check_takes_paths_as_text_and_settings_in_any_spelling(project, monkeypatch):
    lab = project({4: PYTHON_BUG}, commits=8)
    lab.torchbench()
    monkeypatch.chdir(lab.root)
    request = request_for(lab, torchbench="benchmark", runner="pytorch/benchmarks/dynamo", out="checked")
    case = api.Case(model="alexnet", dtype="FP32")
    verdicts = [api.check(request, case, at=lab.shas[index]).outcome.verdict for index in (3, 4)]
    assert verdicts == ["pass", "fail"]


@pytest.mark.parametrize(
    ("request_settings", "case_settings", "words"),
    [
        ({"jobs": 0}, {}, "jobs must be at least 1"),
        ({"good": "2.7.1"}, {}, "good must be a mapping"),
        ({"confidence": 99}, {}, "confidence must be less than 1"),
        ({}, {"dtype": "float128"}, "dtype"),
        ({}, {"run": None}, "say what to check"),
    ],
)
def test_a_wrong_value_is_refused_before_any_work(tmp_path, request_settings, case_settings, words):
    settings = {"bad": {"pytorch": "main"}, "repos": {"pytorch": str(tmp_path)}, "out": tmp_path / "out"}
    with pytest.raises(api.InputError, match=words):
        api.bisect(api.Request(**settings | request_settings), api.Case(**{"run": "true", **case_settings}))
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_cancelling_ends_that_runs_processes_and_no_others_and_loses_nothing(project):
    lab = project({4: PYTHON_BUG}, commits=8)
    hold, pid_file = lab.root / "hold", lab.root / "pid"
    hold.touch()
    # While the hold is there, the second check waits for ever.
    waits = f"if [ -e '{pid_file}' ] && [ -e '{hold}' ]; then echo $$ > '{pid_file}'; exec sleep 600; fi"
    case = api.Case(run=f"{waits}; : > '{pid_file}'; python '{lab.script}'")
    cancellation, other_is_checking, was_cancelled = api.Cancellation(), threading.Event(), threading.Event()

    def hold_the_other(event):
        if isinstance(event, api.Probed):
            other_is_checking.set()
            was_cancelled.wait(120)

    with ThreadPoolExecutor() as pool:
        other_request = request_for(lab, out=lab.root / "other")
        other = pool.submit(api.bisect, other_request, case_for(lab), on_progress=hold_the_other)
        cancelled = pool.submit(api.bisect, request_for(lab), case, cancellation=cancellation)
        other_is_checking.wait(120)
        while not cancelled.done() and not (pid_file.exists() and pid_file.read_text()):
            was_cancelled.wait(0.05)
        cancellation.cancel()
        error = cancelled.exception(120)
        was_cancelled.set()
        assert isinstance(error, api.CancelledError)
        assert not psutil.pid_exists(int(pid_file.read_text()))
        assert other.result().guilty == lab.shas[4]

    hold.unlink()
    events = []
    resumed = api.bisect(request_for(lab), case, on_progress=events.append)
    assert resumed.guilty == lab.shas[4]
    assert len([event for event in events if isinstance(event, api.Probed)]) == resumed.checks - 1


def test_the_docs_name_everything_that_is_public():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text()
    assert [name for name in api.__all__ if not re.search(rf"\b{name}\b", page)] == []


@pytest.mark.slow
def test_the_architecture_pages_new_kind_of_range_works(project, request):
    lab = project({4: PYTHON_BUG}, commits=8)
    git(lab.repo, "checkout", "-q", "-b", "release", lab.shas[2])
    for commit in (lab.shas[4], None):
        git(lab.repo, *(["cherry-pick", commit] if commit else ["commit", "--allow-empty", "-m", "Tag the release"]))
    git(lab.repo, "checkout", "-q", "main")

    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text()
    [example] = [code for code in re.findall(r"(?s)```python\n(.*?)```", page) if "class ReleaseBranchAxis" in code]
    exec(example, names := {})
    driver.BEYOND_THE_PROJECT.append(names["onto_the_release_branch"])
    request.addfinalizer(driver.BEYOND_THE_PROJECT.pop)

    result = api.bisect(request_for(lab), case_for(lab))
    assert f"The release branch has the bug since {git(lab.repo, 'rev-parse', 'release~1')}." in result.notes
