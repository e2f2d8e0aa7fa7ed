"""Histories in which commits depend on each other, so that only the failures' fingerprints tell the causes."""

from dataclasses import replace
from itertools import chain, product, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulation import FAIL, PASS, World, lab_world
from standin import COMPILER, OPS, PYTHON_BUG, PYTHON_FIX, both, change, write
from worlds import trial

from bisect_tool.check.signature import failure
from bisect_tool.model import Outcome
from bisect_tool.model.fingerprint import Fingerprint
from bisect_tool.model.measure import MEASURES
from bisect_tool.model.purpose import Purpose
from bisect_tool.process import Finished
from bisect_tool.search.problem import Goal, Probe

NEVER = 121
A, B, C = 0.41873, 0.26091, 1.30742


def wrong_by(error, threshold=0.0):
    return Fingerprint.of(Outcome("fail", "fail_accuracy", figures={"error": error, "threshold": threshold}))


def raising(signature, message=""):
    return Fingerprint.of(Outcome("fail", signature, message=message))


@given(st.floats(1e-9, 1e9), st.floats(1e-9, 1e9))
def test_a_difference_is_mutual_and_is_never_also_a_match(one, other):
    differs = wrong_by(one).differs_from(wrong_by(other))
    assert differs == wrong_by(other).differs_from(wrong_by(one))
    assert not differs or wrong_by(one).chance_of_coincidence(wrong_by(other)) == 1


@pytest.mark.parametrize(
    ("error", "chance"),
    [
        (0.5, 0.3),
        (0.10000000149, 0.3),
        (0.99983, 0.3),
        (0.30009, 0.3),
        (1.03117, 0.3),
        (0.25, 0.09),
        (10.3117, 0.01),
        (A, 0.01),
    ],
)
def test_more_digits_make_a_coincidence_less_likely(error, chance):
    assert wrong_by(error).chance_of_coincidence(wrong_by(error)) == pytest.approx(chance)


def test_a_difference_under_the_checks_own_limit_is_rounding():
    assert wrong_by(0.0031).differs_from(wrong_by(0.0036))
    assert not wrong_by(0.0031, threshold=0.001).differs_from(wrong_by(0.0036, threshold=0.001))


def test_a_number_in_a_message_tells_failures_apart_but_never_vouches_for_one():
    one, other = (raising("AssertionError in a.py:f: off by N", f"python3.11: off by {error}") for error in (A, B))
    assert one.differs_from(other)
    assert one.chance_of_coincidence(one) == 1


@pytest.mark.parametrize(("exception", "is_specific"), [("KeyError", True), ("RuntimeError", False)])
def test_only_an_exception_that_no_comparison_raises_vouches_for_a_bug(exception, is_specific):
    fingerprint = raising(f"{exception} in graph.py:lower: x")
    assert (fingerprint.chance_of_coincidence(fingerprint) < 1) == is_specific


@pytest.mark.parametrize(
    "message",
    [
        f"Tensor-likes are not close!\n\nMismatched elements: 1 / 3\nGreatest absolute difference: {A} at index (0,)",
        f"Scalars are not close!\n\nExpected 1.0 but got 1.41873.\nAbsolute difference: {A} (up to 1e-05 allowed)",
        f"\nNot equal to tolerance rtol=1e-07, atol=0\n\nMax absolute difference among violations: {A}",
    ],
)
def test_a_failed_assert_close_is_a_wrong_result_with_its_error(message):
    stderr = f'Traceback (most recent call last):\n  File "a.py", line 1, in f\nAssertionError: {message}\n'
    outcome = failure(Finished(1, 0.0, "", stderr))
    assert (outcome.symptom, outcome.figures) == ("wrong_result", {"error": A})


# The search alone. Every commit is a Python one unless it says otherwise.

TANGLES = {
    "a new bug before the old one's fix": ({"broken": [(20, 70), (50, NEVER)]}, [50]),
    "a bug inside a fixed one": ({"broken": [(20, 70), (50, NEVER)], "same_lines": [[20, 50], [20, 70]]}, [50]),
    "a fixed bug that cannot be reverted": ({"broken": [(20, 52), (50, NEVER)], "needed_from": 30}, [50]),
    "inside a stack": ({"broken": [(48, 53), (53, 48), (50, NEVER)]}, [50]),
    "relied upon": ({"broken": [(50, NEVER), (90, 50)]}, [50]),
    "a switch to copied code": ({"broken": [(50, NEVER)], "moved_by": 90}, [50]),
    "a large but harmless drift": ({"broken": [(50, NEVER)], "drifts": {90: 1.2}}, [50]),
    "one commit swaps a bug for another": ({"broken": [(20, 50), (50, NEVER)]}, [50]),
    "two causes": ({"broken": [(20, NEVER), (50, NEVER)]}, [20, 50]),
    "a reland behind another bug": (
        {"broken": [(10, 40), (30, NEVER), (80, NEVER)], "same_lines": [[10, 40, 80]], "reverts": {10: 40}},
        [30, 80],
    ),
}


def tangled(name, errors):
    settings, causes = TANGLES[name]
    return World([False] * 120, wheels=[0], errors=errors[: len(settings["broken"])], **settings), causes


@pytest.mark.parametrize("name", TANGLES)
def test_the_errors_lead_to_every_cause_and_no_other_commit(name):
    world, causes = tangled(name, (A, B, C))
    assert [cause.edge for cause in world.search().all_causes] == causes


# Without errors, every probe of a swap gives what it would after a switch to copied code, where the older is guilty.
@pytest.mark.parametrize("name", [name for name in TANGLES if "swaps" not in name])
def test_without_errors_no_innocent_commit_is_named(name):
    world, causes = tangled(name, ())
    assert {cause.edge for cause in world.search().all_causes} <= set(causes)


def test_without_errors_no_probe_tells_a_second_cause_from_a_commit_that_relies_on_the_first():
    """That is why the second is only mentioned, and why the calibration counts such a world as short."""
    two_causes, relying = (World([False] * 120, [(20, NEVER), (50, fix)], wheels=[0]) for fix in (NEVER, 20))
    for position, undone in product(range(121), [(), (20,), (50,), (20, 50)]):
        probe = Probe(position, two_causes.bases[0], Purpose(undone=undone))
        assert two_causes.run(probe) == relying.run(probe)


def test_random_errors_are_not_taken_for_a_change():
    world = World([False] * 120, [(50, NEVER)], wheels=[0], errors=(A,), error_noise=0.1)
    assert world.search().edge == 50 and world.checks < 25


def test_overlays_that_fail_differently_on_the_two_sides_convict_nobody():
    world = lab_world(1, 130, native=True, broken=[(130, 351), (0, 110)], errors=(A, B), used_from={0: 120, 130: 120})
    world.native[109], world.native[119] = True, False
    world.__post_init__()
    assert world.search().edge == 130


def test_a_telling_fingerprint_spares_the_build_of_a_revert():
    telling, round_number = (lab_world(1, 137, native=True, errors=(error,)) for error in (A, 0.5))
    assert telling.search().edge == round_number.search().edge == 137
    assert telling.builds == round_number.builds - 1


def test_with_neither_a_fingerprint_nor_a_revert_the_answer_is_a_range_with_its_favourite():
    conclusion = World([False] * 350, [(50, 351)], wheels=[0], needed_from=60).search()
    assert (conclusion.status, conclusion.suspects) == ("range", (50,))
    assert 0.9 < conclusion.chances[50] < 0.99


# Through the command line.


@pytest.mark.slow
def test_the_halves_of_a_stack_are_not_blamed_for_the_bug_between_them(project, tool):
    halves = {4: change(COMPILER, "OFFSET = 0", "OFFSET = 7"), 12: change(COMPILER, "+ OFFSET", "+ OFFSET - 7")}
    lab = project({**halves, 6: PYTHON_BUG}).printing_its_error()
    result = tool(*lab.flags(), "--explain")
    assert [cause["commit"] for cause in result["causes"]] == [lab.shas[6]]
    assert "Its parent fails too" in " ".join(result["notes"])


@pytest.mark.slow
def test_without_an_error_a_possible_second_cause_is_only_mentioned(project, tool):
    lab = project({4: PYTHON_BUG, 12: change(COMPILER, "OFFSET = 0", "OFFSET = 5")})
    result = tool(*lab.flags())
    assert [cause["commit"] for cause in result["causes"]] == [lab.shas[4]]
    assert f"passes only with {lab.shas[12][:12]} reverted too" in " ".join(result["notes"])


@pytest.mark.slow
def test_a_hunk_that_is_another_bug_by_itself_is_not_offered_as_the_cause(project, tool):
    halves = both(change(COMPILER, "FACTOR = 1", "FACTOR = 4"), change(COMPILER, "* FACTOR", "* FACTOR / 4"))
    lab = project({12: both(halves, write("torch/other.py", "import torch\ntorch.ops.op = lambda x: 2"))})
    lab.printing_its_error().script.write_text("import torch.other\n" + lab.script.read_text())
    assert tool(*lab.flags(good=2, bad=13), "--explain")["explanation"]["files"] == ["torch/other.py"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "fix",
    [change("torch/csrc/early.h", "EARLY 1", "EARLY 0"), change("torch/csrc/early.h", "\n", "\n#undef EARLY\n#define EARLY 0\n")],
    ids=["edited", "added to"],
)  # fmt: skip
def test_a_kernel_that_is_fixed_and_broken_again_elsewhere_is_blamed_though_the_check_prints_no_error(
    project, tool, fix
):
    fast = '#include "early.h"\n#define LATE 0\nint fast(int x) { return x + EARLY + LATE; }\nint op('
    edits = {
        0: both(change(OPS, "int op(", fast), write("torch/csrc/early.h", "#define EARLY 1\n")),
        3: fix,
        4: change(COMPILER, "ops.op(", "ops.fast("),
        7: change(OPS, "LATE 0", "LATE 1"),
    }
    lab = project(edits, commits=8)
    assert tool(*lab.flags())["guilty"] == lab.shas[7]


@pytest.mark.parametrize(("errors", "evidence"), [((), "exact"), ((1.0,), "exact"), ((A,), "bracketed")])
def test_only_a_telling_error_spares_the_build_where_kernels_change_on_both_sides(errors, evidence):
    world = lab_world(1, 213, errors=errors, kernels_change=True)
    found = world.search()
    assert (found.edge, found.evidence, world.builds) == (213, evidence, int(evidence == "exact"))


def test_a_generator_that_an_incremental_build_would_not_rerun_is_blamed(project, tool):
    generate = """stamp, spec = pathlib.Path('build/stamp'), open('spec.yaml').read()
if not stamp.exists() or stamp.read_text() != spec:
    stamp.write_text(spec)
    open('build/flags', 'w').write('-DVENDOR=0')
flags += open('build/flags').read().split()
"""
    start = both(write("generate.py", generate), write("spec.yaml", "a"))
    bug = change("generate.py", "VENDOR=0", "VENDOR=1")
    lab = project({0: start, 1: write("spec.yaml", "b"), 3: bug, 7: write("spec.yaml", "c")}, commits=8)
    assert tool(*lab.flags(), "--steady")["guilty"] == lab.shas[3]


def test_a_count_that_is_worse_only_now_and_then_convicts_no_bystander():
    for seed in range(8):
        world = World([False] * 120, [(50, NEVER)], rate=0.5, wheels=[0], seed=seed)
        verdict_of = world.run
        world.run = lambda probe, run=verdict_of: Outcome("pass", figure=float(run(probe).verdict == "fail"))
        assert world.search(Goal(measure=MEASURES["graph_breaks"])).edge == 50


# In these worlds of the calibration, one bug hides behind another that looks like it.
@pytest.mark.parametrize("seed", [650, 858, 1119, 2283, 2463, 2960, 4414, 4875, 4931, 4965, 10282, 10467])
def test_a_look_alike_does_not_get_a_fixed_commit_named(seed):
    assert trial(seed).verdict != "wrong"


def test_native_commits_that_only_declare_variables_cost_the_search_for_a_fix_no_build(project, tool):
    lab = project({0: PYTHON_BUG, 4: PYTHON_FIX}, commits=8)
    result = tool(*lab.flags(good=8, bad=0), "--steady")
    assert (result["guilty"], result["builds"]) == (lab.shas[4], 0)


def test_a_drifting_machine_does_not_make_a_search_with_a_build_command_run_away():
    tried = trial(8603)
    assert tried.traits == {"--build", "drift", "timing"} and tried.verdict == "right" and tried.builds < 60


def test_a_flaky_commit_that_acts_through_the_build_is_not_taken_for_a_difference_of_toolchains():
    tried = trial(4615)
    assert {"acts through the build", "flaky"} <= tried.traits and tried.verdict == "right"


def test_a_flaky_failure_whose_error_repeats_is_not_taken_for_a_steady_one_after_five_passes():
    tried = trial(3307)
    assert {"error of five digits", "flaky"} <= tried.traits and tried.verdict == "right"


@pytest.mark.parametrize("seed", [2244, 2691])
def test_two_bugs_with_an_error_of_one_are_not_taken_for_one_bug_after_a_drift(seed):
    tried = trial(seed)
    assert {"round error", "error drifts"} <= tried.traits and tried.verdict != "wrong"


def test_two_kernel_bugs_on_top_of_a_third_bug_are_not_taken_for_one_by_the_digits_of_the_third():
    tried = trial(11042)
    assert {"a kernel is broken again", "round error"} <= tried.traits and tried.verdict == "right"


@pytest.mark.slow
def test_hints_that_flip_at_an_innocent_commit_add_nothing_to_its_stray_failures():
    tried = trial(3062)
    assert {"a kernel is broken again", "good commits fail"} <= tried.traits and tried.verdict != "wrong"


def test_a_flaky_revert_that_repeats_a_known_error_has_not_passed_however_often_it_passes_afterwards():
    world = World([False] * 60, [(10, 61), (40, 61)], rate=0.5, wheels=[0], errors=(1.76243, 0.35483), seed=1)
    truth = world.run
    failure = replace(FAIL, figures={"error": 1.76243})
    luck = chain([PASS] * 3, [failure] * 2, repeat(PASS))
    world.run = lambda probe: next(luck) if (probe.position, probe.purpose.undone) == (60, (40,)) else truth(probe)
    assert [cause.edge for cause in world.search().all_causes] == [10, 40]


@pytest.mark.slow
def test_lucky_passes_of_one_of_many_groups_of_reverts_do_not_convict_a_fix():
    tried = trial(5566)
    assert {"flaky", "fixed on other lines, then a new bug"} <= tried.traits and tried.verdict != "wrong"


def test_a_revert_that_never_fails_mends_the_bad_end_at_a_low_confidence_too():
    world = World([False] * 60, [(10, 61)], wheels=[0], seed=1)
    conclusion = world.search(Goal(confidence=0.6))
    assert (conclusion.edge, conclusion.undo_passes) == (10, True)
