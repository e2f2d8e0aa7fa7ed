"""The search alone, over histories that exist only as numbers."""

import random

import pytest
from simulation import FAIL, World, lab_world, uniform_world
from worlds import trial

from bisect_tool.model import Outcome
from bisect_tool.model.measure import METRIC
from bisect_tool.search.problem import Costs, Goal
from bisect_tool.search.unreverted import NOT_REVERTED


def history(seed, rate=1.0):
    """Small, and with its hazards anywhere: on an end, on the cause, or on each other."""
    rng = random.Random(seed)
    last = rng.choice([1, 2, 3, 5, 8, 20, 40, 70])
    native = [rng.random() < 0.5 for _ in range(last)]
    flips = sorted({rng.randint(1, last) for _ in range(rng.choice([1, 3]))})
    is_relanded = len(flips) == 3

    def stretch():
        start = rng.randint(1, last)
        return range(start, min(start + rng.randint(0, 10), last))

    native_edge, python_edge = rng.randint(1, last), rng.randint(1, last)
    skew = [(native_edge, python_edge, rng.choice([FAIL, Outcome("fail", "missing symbol")]))]
    return World(
        native,
        [tuple(flips[:2])] * is_relanded + [(flips[-1], last + 1)],
        rate,
        wheels=sorted({rng.randint(0, last) for _ in range(rng.randint(0, 6))}),
        unbuildable=stretch(),
        crashing=range(0) if is_relanded else stretch(),
        skew=skew * (native[native_edge - 1] and not native[python_edge - 1]),
        same_lines=[flips] * is_relanded,
        reverts=dict([flips[:2]] * is_relanded),
        seed=seed,
    )


@pytest.mark.slow
def test_steady_checks_never_blame_an_innocent_commit():
    for seed in range(100):
        world = history(seed)
        conclusion, guilty = world.search(), world.broken[-1][0]
        if conclusion.status == "found":
            assert [cause.edge for cause in conclusion.all_causes] == [guilty], seed
        else:
            assert conclusion.status == "range", seed
            assert guilty in conclusion.suspects, seed
            assert world.unbuildable or world.crashing, seed


@pytest.mark.parametrize(("rate", "seeds"), [(0.15, 4), (0.4, 12), (0.8, 25)])
def test_it_always_ends(rate, seeds):
    for seed in range(seeds):
        world = history(seed, rate)
        world.search()
        # Each position may be built as it is, and with a suspect undone.
        assert world.checks < 1500 and world.builds <= 2 * (world.last + 2), seed


@pytest.mark.parametrize(("rate", "most_checks"), [(1.0, 22), (0.7, 45), (0.5, 72), (0.3, 150)])
@pytest.mark.slow
def test_confidence_holds_at_every_rate(rate, most_checks):
    searches = [(world := uniform_world(seed, rate), world.search()) for seed in range(50)]
    assert sum(found.edge == world.broken[0][0] for world, found in searches) >= 49
    assert sum(world.checks for world, _ in searches) / 50 <= most_checks


def test_a_higher_confidence_is_met():
    conclusion = uniform_world(1, 0.5).search(Goal(confidence=0.9999))
    assert conclusion.confidence >= 0.9999


@pytest.mark.parametrize("seed", range(5))
def test_a_python_commit_needs_no_build(seed):
    world = lab_world(seed, 1 + 67 * seed + 10)
    conclusion = world.search()
    assert (conclusion.edge, world.builds) == (11 + 67 * seed, 0)


def test_exact_evidence_costs_one_build():
    world = lab_world(1, 225)
    assert (world.search(Goal(exact_only=True)).evidence, world.builds) == ("exact", 1)


@pytest.mark.parametrize("seed", range(3))
def test_hints_count_against_an_earlier_cause_once_the_suspect_is_built(seed):
    world = lab_world(seed, 213, wheels=[])
    assert (world.search().edge, world.builds) == (213, 3) and world.checks <= 27


def test_binaries_far_apart_do_not_bracket():
    world = lab_world(1, 225, wheels=[0, 350])
    assert (world.search().evidence, world.builds) == ("exact", 1)


def test_a_limit_on_builds_leaves_the_guilty_among_the_suspects():
    world = lab_world(1, 137, native=True)
    conclusion = world.search(max_builds=2)
    assert (conclusion.status, world.builds) == ("range", 2)
    assert 137 in conclusion.suspects[:8] and len(conclusion.suspects) < 25


def test_a_later_bug_on_other_lines_is_found_by_undoing():
    world = lab_world(3, 140, broken=[(110, 125), (140, 351)])
    world.native[109] = world.native[124] = False
    world.__post_init__()
    assert world.search().edge == 140


@pytest.mark.parametrize("drift", [0, 0.003])
def test_a_slowdown_is_found_on_a_machine_that_may_drift(drift):
    for seed in range(6):
        guilty = random.Random(seed).randint(1, 350)
        conclusion = lab_world(seed, guilty, slowdowns=(0.15,), drift=drift).search(Goal(measure=METRIC))
        assert conclusion.edge == guilty
        assert 1 < conclusion.change.low < conclusion.change.ratio < conclusion.change.high


def test_drift_alone_convicts_nobody():
    statuses = {
        lab_world(seed, 100, slowdowns=(0,), drift=0.01).search(Goal(measure=METRIC)).status for seed in range(20)
    }
    assert statuses == {"not_reproduced"}


def test_builds_slower_than_wheels_do_not_mislead():
    world = lab_world(2, 137, native=True, slowdowns=(0.15,), build_slowdown=0.3)
    assert world.search(Goal(measure=METRIC)).edge == 137


def test_one_skewed_base_cannot_hide_a_stretch_that_passes():
    native = [kind == "n" for kind in "nnnpnpppppnnnnppppppppnpnpnpnp"]
    world = World(native, [(1, 16), (22, 31)], wheels=[4, 5], skew=[(13, 15, FAIL)], same_lines=[[1, 16, 22]])
    assert world.search().edge == 22


@pytest.mark.slow
def test_random_worlds_convict_no_innocent_commit():
    """A slice of benchmarks/calibration.py."""
    trials = {seed: trial(seed) for seed in range(100)}
    assert [seed for seed, tried in trials.items() if tried.verdict == "wrong"] == []
    # Without an error to go by, a second cause is never named, so those worlds are often short.
    with_errors = [tried.verdict for tried in trials.values() if not tried.traits & {"no error", "random error"}]
    assert with_errors.count("right") >= 0.9 * len(with_errors)


@pytest.mark.parametrize(("good_rate", "rate"), [(0.1, 1.0), (0.05, 0.6)])
def test_both_rates_are_inferred(good_rate, rate):
    found = [lab_world(seed, 100 + seed, good_rate=good_rate, rate=rate).search() for seed in range(12)]
    assert [conclusion.edge for conclusion in found] == list(range(100, 112))
    for side, true_rate in (("good", good_rate), ("bad", rate)):
        counts = [getattr(conclusion.rates, side) for conclusion in found]
        pooled = sum(count.failures for count in counts) / sum(count.runs for count in counts)
        assert pooled == pytest.approx(true_rate, rel=0.15, abs=0.04)


@pytest.mark.parametrize("seed", [132, 275, 364])
def test_the_suspect_is_repeated_where_more_runs_of_a_failing_parent_would_tell_nothing(seed):
    """In these worlds the parent fails about as often as the rarest bug would. Repeating it took over 700 checks."""
    world = lab_world(seed, 296, good_rate=0.05, rate=0.6, errors=(1.0,))
    assert world.search().edge == 296
    assert world.checks < 250


@pytest.mark.parametrize("start", range(3, 19, 2))
def test_an_outage_convicts_nobody_wherever_it_falls(start):
    world = lab_world(1, 213, outage=range(start, start + 4))
    assert world.search().edge == 213
    assert world.checks < 70


def test_a_check_that_fails_as_often_everywhere_convicts_nobody():
    statuses = {lab_world(seed, 100, good_rate=0.3, rate=0.3).search().status for seed in range(6)}
    assert statuses == {"good_fails"}


@pytest.mark.parametrize("kinds", [(False, False), (False, True), (True, False), (True, True)])
def test_two_causes_are_both_named_and_a_fixed_one_is_not(kinds):
    for fix, expected in ((351, [110, 140]), (125, [140]), (145, [140])):
        world = lab_world(3, 140, native=kinds[1], broken=[(110, fix), (140, 351)], errors=(0.41873, 0.26091))
        world.native[109] = world.native[min(fix, 350) - 1] = kinds[0]
        world.__post_init__()
        assert [cause.edge for cause in world.search().all_causes] == expected


def test_a_commit_that_moves_the_faulty_lines_is_no_second_cause():
    world = World([False] * 60, [(20, 61)], wheels=[0], same_lines=[[20, 40]], moved_by=40)
    assert [cause.edge for cause in world.search().all_causes] == [20]


def test_a_suspect_that_cannot_be_undone_is_followed_further():
    world = World([False] * 350, [(40, 150), (260, 351)], wheels=[0], needed_from=60, errors=(0.5, 0.5))
    assert world.search().edge == 260


@pytest.mark.parametrize("fix, cause", [(12, 30), (19, 46), (25, 44), (33, 48)])
def test_older_binaries_do_not_hide_the_native_fix_of_a_suspect_that_cannot_be_undone(fix, cause):
    native = [edge % 2 == 1 or edge == fix for edge in range(1, 61)]
    world = World(native, [(4, fix), (cause, 61)], wheels=[0, 50, 60], needed_from=5)
    assert world.search().edge == cause


def test_two_slowdowns_are_named_with_their_shares():
    for seed in range(4):
        world = World([False] * 350, [(90, 351), (230, 351)], wheels=[0], slowdowns=(0.15, 0.35), seed=seed)
        conclusion = world.search(Goal(measure=METRIC))
        assert (conclusion.edge, [cause.edge for cause in conclusion.causes]) == (230, [90, 230])
        assert [cause.share for cause in conclusion.causes] == pytest.approx([0.32, 0.68], abs=0.15)


def test_bimodal_timings_show_a_step_and_end_without_one():
    for seed in range(3):
        settings = {"wheels": [0], "slow_mode": 0.25, "seed": seed}
        assert World([False] * 30, [(11, 31)], slowdowns=(0.12,), **settings).search(Goal(measure=METRIC)).edge == 11
        steady = World([False] * 30, [(11, 31)], slowdowns=(0,), **settings)
        assert (steady.search(Goal(measure=METRIC)).status, steady.checks <= 200) == ("not_reproduced", True)


@pytest.mark.parametrize("guilty", [1, 2, 137, 349, 350])
def test_a_build_command_costs_at_most_three_times_what_git_does(guilty):
    world = World([True] * 350, [(guilty, 351)], own_command=True, costs=Costs(check=1, build=1))
    assert world.search().edge == guilty
    assert world.builds <= 15 and world.checks <= 27


def test_a_range_gives_its_true_reason():
    assert "do not build" in lab_world(1, 137, native=True, unbuildable=range(130, 140)).search().notes[0]
    world = lab_world(1, 137, crashing=range(130, 140), can_undo=False)
    assert "fail in another way (another crash)" in world.search().notes[0]


def test_a_conviction_says_when_the_commit_could_not_be_undone():
    for needed_from, notes in ((None, ()), (30, (NOT_REVERTED,))):
        conclusion = World([False] * 50, [(20, 51)], wheels=[0], needed_from=needed_from).search()
        assert (conclusion.edge, conclusion.notes) == (20, notes)


@pytest.mark.parametrize("seed", range(4))
def test_a_commit_that_rewords_a_flaky_failure_is_not_named(seed):
    old = Outcome("fail", "exit 1: the old words")
    world = World(
        [False] * 20, [(5, 21)], wheels=[0], rate=0.3, reworded_at=14, old_failure=old, can_undo=False, seed=seed
    )
    assert world.search().edge in (5, None)
