"""What spares checks or their time: --steady, --suspect, a batch's earlier answers, and checks side by side."""

import re
import time
from dataclasses import replace

import pytest
from simulation import FAIL, World, lab_world, uniform_world
from standin import COMPILER, PYTHON_BUG, both, change, write
from test_search import history

from bisect_tool import api
from bisect_tool.engine import headroom, timeouts
from bisect_tool.host import machine
from bisect_tool.model.events import Note, Probed, Working
from bisect_tool.search.decide import ask
from bisect_tool.search.lookahead import probes_ahead
from bisect_tool.search.problem import Ask, Goal, State

STEADY = Goal(steady=True)
IN_PYTHON = {index: write("torch/other.py", f"N = {index}\n") for index in range(25)}


def day_of_python(guilty, **settings):
    return World([False] * 50, [(guilty, 51)], wheels=[0], **settings)


def runs_at(world, position):
    return [r.outcome.verdict for r in world.results if r.probe.position == position and not r.probe.purpose.undone]


@pytest.mark.parametrize("guilty", [1, 2, 12, 37, 49, 50])
def test_steady_repeats_the_convicting_pair_and_nothing_else(guilty):
    world = day_of_python(guilty)
    assert world.search(STEADY).edge == guilty
    assert (runs_at(world, guilty - 1), runs_at(world, guilty)) == (["pass"] * 2, ["fail"] * 2)
    others = [position for position in range(51) if position not in (guilty - 1, guilty)]
    assert max(len(runs_at(world, position)) for position in others) == 1


def test_an_error_that_repeats_digit_for_digit_spares_checks_and_a_random_or_round_one_does_not():
    def checks(**settings):
        worlds = [day_of_python(guilty, **settings) for guilty in (7, 19, 37, 44)]
        assert [world.search().edge for world in worlds] == [7, 19, 37, 44]
        return sum(world.checks for world in worlds)

    repeated = checks(errors=(0.41873,))
    assert repeated + 8 <= min(checks(errors=(1.0,)), checks(errors=(0.41873,), error_noise=0.1))


def test_a_failure_over_older_binaries_clears_the_native_commits_since_and_so_spares_repeats():
    def checks_after_the_flip(native):
        world = World(native, [(40, 51)], wheels=[0, 50], errors=(1.23457,), kernels_change=False)
        assert world.search().edge == 40
        return len(runs_at(world, 39))

    one_native_each_side = [edge in (1, 45) for edge in range(1, 51)]
    mostly_native = [edge != 40 for edge in range(1, 51)]
    assert checks_after_the_flip(mostly_native) < checks_after_the_flip(one_native_each_side)


def test_a_revert_that_passes_takes_the_place_of_a_run_of_the_parent():
    with_it, without = (day_of_python(37, errors=(0.41873,), can_undo=can_undo) for can_undo in (True, False))
    assert with_it.search().undo_passes and without.search().edge == 37
    assert len(runs_at(with_it, 36)) < len(runs_at(without, 36))


def test_the_good_end_is_checked_at_once_after_a_crash_but_after_a_wrong_result_only_if_nothing_passes():
    crash, wrong, never_right = (
        day_of_python(37),
        day_of_python(37, errors=(0.41873,)),
        day_of_python(0, errors=(0.41873,)),
    )
    assert [world.search().status for world in (crash, wrong, never_right)] == ["found", "found", "good_fails"]
    assert crash.results[1].probe.position == 0 and not runs_at(wrong, 0)


@pytest.mark.slow
def test_a_bad_end_that_hangs_makes_way_for_the_good_end(project, monkeypatch):
    monkeypatch.setattr(timeouts, "PATIENCE", 1)
    monkeypatch.setattr(timeouts, "SHORTEST_TIMEOUT", 2)
    lab = project(
        IN_PYTHON | {3: change(COMPILER, "import random", "import time; time.sleep(900)")}, commits=4, per_day=4
    )
    ends = {"good": {"pytorch": lab.shas[0]}, "bad": {"pytorch": "main"}, "repos": {"pytorch": str(lab.repo)}}
    request = api.Request(**ends, wheels=str(lab.wheels), out=lab.root / "out", steady=True)
    result = api.bisect(request, api.Case.parse({"run": f"python '{lab.script}'"}))
    assert (result.guilty, result.failure.symptom) == (lab.shas[3], "timeout")
    # The check that was stopped early is no verdict, since a large model's first compile is slow too.
    assert [(seen.commit, seen.outcome.verdict) for seen in result.probes[:2]] == [
        (lab.shas[0], "pass"),
        (lab.shas[4], "fail"),
    ]


def test_steady_blames_no_innocent_commit_among_hazards():
    found = 0
    for seed in range(60):
        world = history(seed)
        conclusion, guilty = world.search(STEADY), world.broken[-1][0]
        found += conclusion.status == "found"
        assert guilty in ([conclusion.edge] if conclusion.status == "found" else conclusion.suspects), seed
    assert found > 35


@pytest.mark.parametrize("start", range(2, 9))
def test_steady_is_not_misled_by_an_outage(start):
    assert day_of_python(37, outage=range(start, start + 3)).search(STEADY).edge == 37


def test_steady_still_tells_of_ends_that_are_not_as_claimed():
    passing, failing = day_of_python(99), day_of_python(0)
    assert (passing.search(STEADY).status, passing.checks) == ("not_reproduced", 2)
    assert failing.search(STEADY).status == "good_fails" and failing.checks <= 7


def test_the_result_says_that_it_rests_on_steady(project, tool):
    lab = project(IN_PYTHON | {12: PYTHON_BUG}, per_day=24)
    ran = tool(*lab.flags(), "--steady")
    assert (ran["guilty"], ran["steady"]) == (lab.shas[12], True)
    assert "as steady as --steady says" in (lab.root / "out" / "report.md").read_text()

    tested = tool(*lab.flags())
    assert (tested["guilty"], tested["steady"]) == (lab.shas[12], False)
    assert tested["checks"] > ran["checks"] + 3


def test_a_contradiction_ends_steady(project, tool):
    lab = project({12: PYTHON_BUG}, per_day=12)
    # The second check is of the guilty commit's wheel. It passes by luck, and so leads the search past it.
    lucky = f"[ $(grep -c check '{lab.ledger}') = 2 ]"
    ran = tool(*lab.flags(run=f"python '{lab.script}' || {lucky}"), "--steady")
    assert (ran["probes"][1]["commit"], ran["probes"][1]["verdict"]) == (lab.shas[12], "pass")
    assert (ran["guilty"], ran["steady"]) == (lab.shas[12], False)
    assert any("--steady was dropped" in note for note in ran["notes"])


def test_a_suspect_is_tried_first_and_convicts_nobody(project, tool):
    lab = project(IN_PYTHON | {6: PYTHON_BUG, 7: write("docs/page.md", "text")}, per_day=24)
    for suspect in (6, 20):
        ran = tool(*lab.flags(), "--suspect", lab.shas[suspect][:10], "--steady", "--fresh")
        assert ran["guilty"] == lab.shas[6]
        assert ran["probes"][1]["commit"] in lab.shas[suspect - 1 : suspect + 1]

    idle = tool(*lab.flags(good=2), "--suspect", lab.shas[1], "--suspect", lab.shas[7], "--steady")
    assert "not between the ends" in idle.stderr and "changes nothing that reaches a check" in idle.stderr
    assert tool(*lab.flags(), "--suspect", "no-such-ref").refused("no-such-ref")


def test_a_right_suspect_of_a_native_cause_takes_only_the_builds_of_its_proof():
    world = lab_world(1, 137, native=True)
    assert (world.search(Goal(prior={137: 1.0})).edge, world.builds) == (137, 3)


def test_relevance_steers_and_a_cause_outside_it_is_still_found():
    unlikely = dict.fromkeys([edge for edge in range(1, 351) if edge % 20], 0.01)
    for guilty, most in ((200, -1), (207, 5)):
        plain, steered = (World([False] * 350, [(guilty, 351)], wheels=[0]) for _ in range(2))
        assert plain.search(STEADY).edge == steered.search(replace(STEADY, relevance=unlikely)).edge == guilty
        assert steered.checks - plain.checks <= most


def test_a_cause_proved_for_another_case_takes_fewer_runs_to_convict():
    suspected, proved = day_of_python(37), day_of_python(37)
    assert suspected.search(Goal(prior={37: 1.0})).edge == proved.search(Goal(proved_elsewhere={37})).edge == 37
    assert proved.checks <= 10 < suspected.checks
    assert not runs_at(proved, 0)


@pytest.mark.parametrize("rate", [1.0, 0.7])
def test_another_cases_cause_does_not_hide_that_the_good_end_fails(rate):
    for seed in range(10):
        assert day_of_python(0, rate=rate, seed=seed).search(Goal(proved_elsewhere={40})).status == "good_fails", seed


def test_another_cases_cause_is_not_blamed_for_a_flaky_failure_of_its_own():
    for seed in range(15):
        world = day_of_python(1 + 2 * seed, rate=0.7, seed=seed)
        assert world.search(Goal(proved_elsewhere={40})).edge == world.causes[0], seed


@pytest.mark.parametrize("goal", [Goal(), STEADY])
@pytest.mark.parametrize("world", [uniform_world(3, 1.0, 50), lab_world(1, 213)], ids=["exact", "bracketed"])
def test_the_probes_foreseen_are_those_that_the_search_goes_on_to_ask_for(world, goal):
    world = replace(world)
    world.search(goal)
    asked = [result.probe for result in world.results]
    new_failures = [
        at for at, probe in enumerate(asked) if world.results[at].outcome == FAIL and probe not in asked[:at]
    ]
    at_once = []
    for done in range(1, len(asked)):
        state = State(world.bases, frozenset(base.id for base in world.bases), world.results[:done])
        answer = ask(world.space, goal, state)
        assert isinstance(answer, Ask)
        probes = probes_ahead(world.space, goal, state, replace(answer, probes=answer.probes[:1]), most=4)
        # The one guess is that a new probe passes.
        wrong_guess = min([at for at in new_failures if at >= done], default=len(asked))
        right = min(len(probes), wrong_guess - done + 1)
        assert probes[:right] == asked[done : done + right]
        at_once.append(right)
        # The last pass runs beside a failure only if it comes after an earlier one that the conviction can rest on.
        if done + right == len(asked) and any(result.outcome == FAIL for result in world.results[done:-1]):
            [guilty] = world.causes
            before = " ".join(f"{result.probe.position}:{result.outcome.verdict}" for result in world.results[:done])
            assert re.search(rf"\b{guilty - 1}:pass.* {guilty}:fail", before)
    assert max(at_once) >= (2 if goal.steady else 4)


def test_the_last_failure_and_the_last_pass_run_together_where_their_order_does_not_matter():
    together = 0
    for guilty in range(1, 51):
        world = day_of_python(guilty, errors=(1.23457,))
        world.search()
        state = State(world.bases, frozenset(base.id for base in world.bases), world.results[:-2])
        if [result.outcome.verdict for result in world.results[-2:]] == ["fail", "pass"]:
            together += len(probes_ahead(world.space, Goal(), state, ask(world.space, Goal(), state), most=2)) == 2
    assert together >= 5


@pytest.mark.parametrize(
    ("cores", "idle", "free", "fit"),
    [(2, 0.9, 20, 2), (2, 0.4, 20, 1), (2, 0.9, 3, 1), (1, 0.9, 20, 1), (64, 62, 99, 4), (64, 10, 99, 1)],
)
def test_how_many_checks_fit(cores, idle, free, fit):
    assert headroom.checks_that_fit(cores, idle, free_memory=free, peak_memory=1) == fit


@pytest.fixture
def on_idle_cores(project, monkeypatch, tmp_path):
    """Searches on two cores that a check leaves idle. Gives the result, the notes and the most checks at once."""
    monkeypatch.setattr(headroom, "SHORTEST_MEASURED", 0)
    monkeypatch.setattr(headroom, "MEMORY_MARGIN", 0)
    monkeypatch.setattr(headroom, "LOG_DELAY", -60)
    monkeypatch.setattr(headroom, "COMMON_FOLDER", tmp_path)
    monkeypatch.setattr(headroom.Load, "now", lambda: headroom.Load(time.monotonic(), 2 * time.monotonic()))
    monkeypatch.setattr(machine, "cores", lambda: [0, 1])
    lab = project(IN_PYTHON | {12: both(PYTHON_BUG, IN_PYTHON[12])}, per_day=24)

    def search(before="", **settings):
        events = []
        ends = {"good": {"pytorch": lab.shas[0]}, "bad": {"pytorch": "main"}, "repos": {"pytorch": str(lab.repo)}}
        request = api.Request(
            **ends, wheels=str(lab.wheels), out=lab.root / "out", fresh=True, cwd=tmp_path, **settings
        )
        result = api.bisect(
            request, api.Case.parse({"run": f"{before} python '{lab.script}'"}), on_progress=events.append
        )
        steps = "".join("s" if isinstance(e, Working) else " " for e in events if isinstance(e, Probed) or is_check(e))
        notes = [event.text for event in events if isinstance(event, Note)]
        assert result.guilty == lab.shas[12]
        return result, notes, max(map(len, steps.split()))

    def is_check(event):
        return isinstance(event, Working) and ": checking " in event.doing

    return lab, search


def test_checks_share_idle_cores_and_keep_their_thread_count(on_idle_cores):
    lab, search = on_idle_cores
    _, _, at_once = search(f"nproc >>'{lab.root}/threads';")
    _, _, serially = search(f"nproc >>'{lab.root}/threads';", serial=True)
    assert (at_once, serially) == (2, 1)
    assert len(set((lab.root / "threads").read_text().split())) == 1


def test_under_the_users_time_limit_no_check_is_slowed_by_another(on_idle_cores):
    _, search = on_idle_cores
    _, _, at_once = search(steady=True, timeout=600)
    assert at_once == 1


@pytest.mark.slow
def test_workarounds_are_tried_side_by_side_and_each_keeps_its_own_result(on_idle_cores):
    lab, search = on_idle_cores
    search('test "$ATEN_CPU_CAPABILITY" = default ||', steady=True)
    events = []
    [result] = api.explain(lab.root / "out", on_progress=events.append)

    why = result.explanation
    assert [workaround.setting for workaround in why.workarounds] == ["ATEN_CPU_CAPABILITY=default"]
    labels = [seen.label for seen in result.probes if "=" in seen.label]
    assert len(labels) == len(set(labels)) == 1 + len(why.unhelpful)
    steps = [event for event in events if isinstance(event, Working | Probed)][-2 * len(labels) :]
    assert [type(step) for step in steps[:4]] == [Working, Working, Probed, Probed]


@pytest.mark.slow
def test_both_halves_of_a_commit_are_tried_side_by_side(on_idle_cores):
    """One at a time, the second half is never tried, since the first fails."""
    _, search = on_idle_cores
    for serial, tried in [(False, {"fail", "pass"}), (True, {"fail"})]:
        result, _, _ = search(steady=True, explain=True, serial=serial)
        assert result.explanation.cause.files == (COMPILER,)
        assert {seen.outcome.verdict for seen in result.probes if " plus " in seen.label} == tried


def test_checks_that_leave_files_in_their_folder_run_one_at_a_time(on_idle_cores):
    _, search = on_idle_cores
    _, _, at_once = search("echo >model.pt2;", steady=True)
    assert at_once == 1


@pytest.mark.slow
def test_checks_that_collide_go_back_to_one_at_a_time(on_idle_cores):
    lab, search = on_idle_cores
    # Each holds a port until the next has had time to start.
    port = f"'{lab.root}/port'"
    result, notes, _ = search(f'mkdir {port} || exit 7; trap "rmdir {port}" EXIT; sleep 0.4;')
    assert {seen.outcome.signature for seen in result.probes} == {"", result.failure.signature}
    assert len([note for note in notes if "run again, alone" in note]) == 1


def test_serial_goes_with_no_other_way_to_run_checks_at_once(project, tool):
    assert tool(*project({}, nightlies=False).flags(), "--serial", "--jobs", 2).refused("--serial", "--jobs")
