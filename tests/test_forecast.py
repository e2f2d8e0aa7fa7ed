"""--dry-run against what the same command then costs."""

import pytest
from standin import NATIVE_BUG, NATIVE_FIX, PYTHON_BUG, SLOWDOWN, TIMING, write


def is_within_a_factor_of_two(expected, real):
    """No factor reaches from no build to one, which is as near as a count can be."""
    return expected <= max(1, 2 * real) and real <= max(1, 2 * expected)


@pytest.mark.parametrize(
    ("kind", "edge", "bug", "flags"),
    [
        ("python", 28, PYTHON_BUG, []),
        ("native", 19, NATIVE_BUG, []),
        ("python", 12, PYTHON_BUG, ["--no-wheels", "--steady"]),
        ("python", 10, SLOWDOWN, TIMING),
    ],
)
@pytest.mark.slow
def test_the_forecast_is_near_the_run(project, tool, kind, edge, bug, flags):
    lab = project({edge: bug}, commits=48, per_day=16)
    expected = tool(*lab.flags(), *flags, "--dry-run")["by_cause"][kind]
    assert tool(*lab.flags(), *flags)["guilty"] == lab.shas[edge]
    assert is_within_a_factor_of_two(expected["checks"], lab.count("check"))
    assert is_within_a_factor_of_two(expected["builds"], lab.count("build"))


def test_the_forecast_is_near_a_run_with_the_users_own_build(project, tool):
    lab = project({30: PYTHON_BUG}, commits=48, nightlies=False)
    flags = lab.own_build_flags()
    [expected] = tool(*flags, "--dry-run")["by_cause"].values()
    assert tool(*flags)["guilty"] == lab.shas[30]
    assert is_within_a_factor_of_two(expected["checks"], lab.count("check"))
    assert is_within_a_factor_of_two(expected["builds"], lab.count("build"))


def measured(plan):
    return {what: cost["seconds"] for what, cost in plan["costs"].items() if cost["measured"]}


@pytest.mark.slow
def test_times_are_guesses_until_a_run_has_measured_them(project, tool, tmp_path):
    lab = project({3: NATIVE_BUG}, commits=8, per_day=4)
    flags = [*lab.flags(run=f"sleep 0.1; python '{lab.script}'"), "--steady"]
    assert measured(tool(*flags, "--dry-run")) == {}
    assert "60 s a check (a guess)" in tool(*flags, "--dry-run", json=False).stdout

    assert tool(*flags)["guilty"] == lab.shas[3]
    resumed = tool(*flags, "--dry-run")
    assert measured(resumed).keys() == {"check", "fetch", "build"} and 0.1 < measured(resumed)["check"] < 60
    assert resumed["checks_done"] == lab.count("check")
    assert resumed["by_cause"]["native"]["fetches"] == 0

    elsewhere = tool(*flags, "--out", tmp_path / "another", "--dry-run")
    assert (measured(elsewhere), elsewhere["checks_done"]) == (measured(resumed), 0)
    without_the_cache = tool(*flags, "--dry-run", env={"BISECT_ACC_CACHE": str(tmp_path / "empty")})
    assert measured(without_the_cache) == measured(resumed)
    another_case = tool(*lab.flags(run="true"), "--dry-run")
    assert (measured(another_case).keys(), another_case["checks_done"]) == ({"fetch", "build"}, 0)


def test_one_check_is_enough_to_price_the_rest(project, tool):
    lab = project({}, commits=8)
    tool("check", *lab.places, "--at", "main", "--run", f"python '{lab.script}'")
    assert measured(tool(*lab.flags(), "--dry-run")).keys() == {"check"}


def test_wheels_of_single_commits_may_spare_the_builds(project, tool):
    lab = project({})
    plan = tool(*lab.flags(), "--commit-wheels", lab.root / "{sha}", "--dry-run")
    building, fetching = plan["by_cause"]["native"], plan["with_commit_wheels"]["native"]
    assert fetching["builds"] == 0 < building["builds"] and fetching["fetches"] > building["fetches"]


def test_suspects_are_vetted_as_in_a_run(project, tool):
    lab = project({}, commits=4)
    assert "no help from --suspect" in tool(*lab.flags(), "--suspect", lab.shas[2], "--dry-run")["assumes"]
    assert "not between the ends" in tool(*lab.flags(), "--suspect", lab.shas[0], "--dry-run").stderr
    assert "'nosuch' is no commit" in tool(*lab.flags(), "--suspect", "nosuch", "--dry-run").stderr


def test_a_limit_on_builds_is_kept_to(project, tool):
    lab = project({})
    assert tool(*lab.flags(), "--max-builds", "1", "--dry-run")["builds"] == [0, 1]


@pytest.mark.parametrize(
    ("edits", "flags", "kinds"),
    [
        ({1: NATIVE_BUG, 3: NATIVE_FIX}, [], ["python"]),
        ({index: write("docs/page.md", str(index)) for index in range(1, 5)}, [], ["any"]),
        ({}, ["--wheels-only"], ["any"]),
    ],
)
def test_only_causes_that_can_be_are_priced(project, tool, edits, flags, kinds):
    lab = project(edits, commits=4, per_day=2)
    assert list(tool(*lab.flags(), *flags, "--dry-run")["by_cause"]) == kinds


def test_a_mistyped_backend_and_a_missing_script_are_refused(project, tool, tmp_path):
    lab = project({4: PYTHON_BUG}, commits=8)
    ends = [*lab.places, "--good", lab.shas[0], "--bad", "main", "--dry-run"]
    (tmp_path / "m.py").write_text("def build(): ...\n")
    assert tool(*ends, "--model", "m.py", "--backend", "inducter").refused("did you mean inductor")
    assert tool(*ends, "--run", "python absent.py --fast").refused("absent.py", "no such file")


def test_swapped_ends_are_pointed_out(project, tool):
    lab = project({4: PYTHON_BUG}, commits=8)
    planned = tool(*lab.places, "--good", "main", "--bad", lab.shas[0], "--run", "true", "--dry-run")
    assert "swap --good and --bad" in planned["notes"][0]


def test_an_explanations_checks_are_counted(project, tool):
    flags = [*project({4: PYTHON_BUG}, commits=8).flags(), "--dry-run"]
    explained = tool(*flags, "--explain")
    assert explained["checks"] == tool(*flags)["checks"] + explained["explaining"]["checks"] > 20


def test_a_plan_gets_a_forecast_for_each_case_and_nothing_runs(project, tool, tmp_path):
    lab = project({4: PYTHON_BUG}, commits=8)
    (tmp_path / "plan.yaml").write_text(f"good: {lab.shas[0]}\nbad: main\ncases: [{{run: touch a}}, {{run: touch b}}]")
    flags = ["triage", "plan.yaml", *lab.places, "--dry-run"]
    assert [one["check_command"] for one in tool(*flags)["forecasts"]] == ["touch a", "touch b"]
    assert "for 2 cases" in tool(*flags, json=False).stdout and not (tmp_path / "a").exists()


def test_a_search_with_swapped_ends_says_so_and_a_scripts_own_assert_is_not_called_a_crash(project, tool):
    lab = project({4: PYTHON_BUG}, commits=8)
    check = ["--run", "python -c 'from torch.compiler import *; assert compiled(1) == 1'", "--steady"]
    assert "swap --good and --bad" in tool(*lab.places, *check, "--good", "main", "--bad", lab.shas[0]).stderr
    assert (
        tool(*lab.places, *check, "--good", lab.shas[0], "--bad", "main", "--explain")["explanation"]["judgement"]
        is None
    )
