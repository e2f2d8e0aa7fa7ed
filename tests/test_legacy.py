"""Programs that were written against the first release, with its names."""

import importlib

import pytest
from standin import COMPILER, PYTHON_BUG

RELEASED = {
    "check": "Job command_line describe needs_of run_check",
    "driver.request": "Request",
    "explain": "explain",
    "jobs.bisect": "bisect bisect_all",
    "jobs.check": "Verdict check cheapest_exact_base check_json check_text",
    "jobs.doctor": "Finding examine",
    "jobs.explain": "explain_run",
    "jobs.forecast": "forecast forecast_text",
    "jobs.triage": "read_plan settled request_for run_plan",
    "model": "Base BuildRecord Case Commit End Line Observation Outcome Result Revision Step digest",
    "pins": "hunt_across look_inside",
    "recipe": "CheckRecipe Companion Device Paths Project Recipes Suite WheelBuild",
    "report.progress": "Progress",
    "search": "Ask Conclusion Costs Goal Probe Sighting State Terrain ask give_up",
}


@pytest.mark.parametrize("name", RELEASED)
def test_every_released_name_imports(name):
    module = importlib.import_module(f"bisect_tool.{name}")
    assert all(callable(getattr(module, member)) for member in RELEASED[name].split())


def test_results_have_their_old_shapes_and_a_progress_of_ones_own_is_heard(project):
    from bisect_tool.driver.request import Request
    from bisect_tool.jobs.bisect import bisect
    from bisect_tool.jobs.check import check, check_json
    from bisect_tool.jobs.explain import explain_run

    from bisect_tool.model import Case, Result
    from bisect_tool.report.progress import Progress

    heard = []

    class Recording(Progress):
        def observed(self, seen):
            heard.append(seen)

    lab = project({4: PYTHON_BUG}, commits=8)
    ends = {"good": {"": lab.shas[0]}, "bad": {"": lab.shas[-1]}}
    request = Request(**ends, repos={"": str(lab.repo)}, wheels=str(lab.wheels), out=lab.root / "out")
    case = Case(run=f"python '{lab.script}'")
    with Recording() as progress:
        result = bisect(request, case, progress)
        assert isinstance(result, Result) and (result.guilty, result.exit_code) == (lab.shas[4], 0)
        assert result.probes == heard and {seen.rung for seen in heard} == {"wheel", "overlay"}
        result.notes.append("mine")
        result.status = "range"
        assert result.exit_code == 4

        [explained], is_batch = explain_run(request.out, progress)
        assert (explained.explanation["files"], is_batch) == ([COMPILER], False)
        assert check_json(check(request, case, progress, at=lab.shas[4]))["verdict"] == "fail"


@pytest.mark.parametrize("timing", [False, True])
def test_the_search_runs_on_its_old_values(timing):
    from bisect_tool.model import Base, Outcome
    from bisect_tool.search import Conclusion, Goal, Sighting, State, Terrain, ask, give_up

    terrain = Terrain(["k"] * 41, [True] * 40, [False] * 40, can_undo=lambda edge: True)
    wheel, goal, sightings = Base("wheel-0", "wheel", "k", 0), Goal(timing=timing, leads=(17,)), []
    while not isinstance(answer := ask(terrain, goal, State([wheel], frozenset([wheel.id]), sightings)), Conclusion):
        probe = answer.probes[0]
        is_bad = probe.position >= 17 and probe.aside != "undo:17"
        outcome = Outcome("fail", "wrong") if is_bad else Outcome("pass")
        if timing:
            outcome = Outcome("pass", figure=(2 if is_bad else 1) + len(sightings) % 3 / 100)
        sightings.append(Sighting(probe, outcome))

    assert (answer.edge, answer.undo_passes, answer.pairs[0][0].base, terrain.last) == (17, True, wheel, 40)
    assert answer.change["ratio"] == pytest.approx(2, abs=0.1) if timing else answer.change is None
    assert give_up(terrain, goal, State([wheel], frozenset(), []), "enough").notes == ("enough",)
