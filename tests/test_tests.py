"""--test, a plan's script, and what a command is told of its commit."""

import json
import shlex

import pytest
from packing import repack
from standin import COMPILER, PYTHON_BUG, both, change, git, make_wheel, write

FILE = "test/test_compiler.py"
NODE = f"{FILE}::test_one"
TEST = """
import expecttest
from helper import ONE
from torch.compiler import compiled

def test_one():
    assert compiled(1) == ONE

def test_other():
    assert "other"
"""
WITH_THE_TEST = both(
    write(FILE, TEST),
    write("test/helper.py", "ONE = 1\n"),
    write(".ci/docker/requirements-ci.txt", "expecttest==1.0\nboto3==1.0\n"),
)


@pytest.fixture
def search(project, tool, index, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        repack(name, index)
    for name, version in (("expecttest", "1.0"), ("hypothesis", "1.0"), ("parameterized", "1.0")):
        make_wheel(index, name, version)
    make_wheel(index, "expecttest", "2.0", {"expecttest.py": "raise RuntimeError('too new')"})

    def run(edits, node=NODE):
        python_only = {n: write("torch/other.py", f"N = {n}\n") for n in range(1, 7)}
        lab = project({**python_only, 0: WITH_THE_TEST, **edits}, commits=6, per_day=6)
        return lab, tool(*lab.places, "--good", lab.shas[0], "--bad", "main", "--test", node, "--steady")

    return run


def notes(result):
    return " ".join(result["notes"])


def test_each_commit_runs_its_own_copy_while_only_other_tests_change(search):
    lab, result = search({2: change(FILE, '"other"', '"another"'), 4: PYTHON_BUG})
    assert (result["guilty"], result["builds"]) == (lab.shas[4], 0)
    assert result["signature"].startswith("AssertionError in test_compiler.py:test_one")
    assert "copy" not in notes(result)


@pytest.mark.slow
def test_a_named_test_runs_even_if_it_is_marked_as_slow(search):
    slow = 'import os, pytest\n@pytest.mark.skipif(os.getenv("PYTORCH_TEST_WITH_SLOW") != "1", reason="slow")\ndef test_one'
    lab, result = search({0: both(WITH_THE_TEST, change(FILE, "def test_one", slow)), 4: PYTHON_BUG})
    assert result["guilty"] == lab.shas[4]


@pytest.mark.slow
def test_a_new_test_is_run_throughout_and_the_code_is_to_blame(search, tool):
    lab, result = search(
        {0: both(WITH_THE_TEST, change(FILE, "test_one", "test_none")), 2: PYTHON_BUG, 5: write(FILE, TEST)}
    )
    assert result["guilty"] == lab.shas[2]
    assert f"new or changed in {lab.shas[5][:12]}" in notes(result) and "The code is to blame" in notes(result)
    assert tool(*shlex.split(result["reproduce"])[1:])["verdict"] == "fail"
    absent = tool("check", *lab.places, "--at", lab.shas[3], "--test", NODE)
    assert (absent["verdict"], absent["signature"]) == ("skip", "there is no such test")


@pytest.mark.slow
def test_a_changed_test_is_to_blame(search):
    lab, result = search({3: change(FILE, "== ONE", "== 2")})
    assert result["guilty"] == lab.shas[3] and "The test is to blame" in notes(result)


@pytest.mark.slow
def test_a_new_test_that_never_passed_convicts_nobody(search):
    lab, result = search(
        {3: write("test/test_new.py", "def test_new():\n    assert False\n")}, "test/test_new.py::test_new"
    )
    assert (result["status"], result["guilty"]) == ("good_fails", None)
    assert f"The test is to blame, or an older bug: {lab.shas[3][:12]} added it" in result["notes"][0]


@pytest.mark.slow
def test_a_helper_that_only_brings_a_bug_to_light_is_not_blamed(search):
    lenient = write("test/helper.py", "from unittest.mock import ANY as ONE\n")
    lab, result = search({0: both(WITH_THE_TEST, lenient), 2: PYTHON_BUG, 5: write("test/helper.py", "ONE = 1\n")})
    assert result["guilty"] == lab.shas[2] and "brought that to light" in notes(result)


def test_the_callers_test_and_one_that_is_skipped(tool, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    source = "import pytest\ndef test_passes(): pass\ndef test_skips(): pytest.skip('no card')\n"
    (tmp_path / "test_mine.py").write_text(source + "def test_dies(): import os; os.abort()\n")
    seen = {
        name: tool("check", "--test", f"test_mine.py::test_{name}") for name in ("passes", "skips", "dies", "absent")
    }
    assert {name: (result["verdict"], result["signature"]) for name, result in seen.items()} == {
        "passes": ("pass", ""),
        "skips": ("skip", "the test is skipped: no card"),
        "dies": ("fail", "killed by SIGABRT"),
        "absent": ("skip", "there is no such test"),
    }
    tool("check", "--test", "test_none.py::test").refused("test_none.py")
    tool("check", "--test", "test_mine.py", "--run", "true").refused("not both")


def test_a_command_gets_its_commit_and_its_sources(project, tool):
    lab = project({2: PYTHON_BUG}, commits=2, per_day=2)
    run = f'test $BISECT_ACC_COMMIT = {lab.shas[2]} && grep "FACTOR = 2" "$BISECT_ACC_SOURCE/{COMPILER}"'
    git(lab.repo, "checkout", "-q", lab.shas[0])
    assert tool("check", *lab.places, "--at", "main", "--run", run)["verdict"] == "pass"


def test_a_saved_plans_script_is_run(project, tool, tmp_path):
    lab = project({2: PYTHON_BUG}, commits=2, per_day=2)
    script = "import inspect, torch.compiler\n\ndef f(): pass\n\ninspect.getsource(f)\nassert torch.compiler.compiled(1) == 1\n"
    plan = {
        "good": {"pytorch": lab.shas[0]},
        "bad": {"pytorch": "main"},
        "cases": [{"script": script}, {"script": "def"}],
    }
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    found, broken = tool("triage", "plan.json", *lab.places, "--steady")["results"]
    assert (found["guilty"], found["case"]["script"]) == (lab.shas[2], script)
    assert "not valid Python" in broken["error"]
