"""The search with wheels of single commits, on histories that exist only as numbers."""

from dataclasses import replace

import pytest
from commit_wheel_worlds import search
from simulation import CRASH, FAIL, PASS, lab_world

from bisect_tool.search.problem import Goal

MOST = [position for position in range(121) if position % 5 != 4]


def history(guilty, native=True, seed=1, **settings):
    return lab_world(
        seed, guilty, native=native, commits=120, wheels=[0, 40, 80, 120], **{"errors": (0.5,), **settings}
    )


@pytest.mark.parametrize("limits", [{}, {"max_builds": 0}])
def test_a_native_cause_takes_no_build(limits):
    world = history(57)
    found = search(world, MOST, **limits)
    assert (found.edge, found.evidence, world.builds) == (57, "exact", 0)
    assert found.confidence >= 0.99 and "not reverted" in found.notes[0]
    assert len(world.asked) < 40


def test_a_python_cause_asks_for_no_wheel():
    world = history(57, native=False)
    assert search(world, MOST).edge == 57 and not world.asked


@pytest.mark.parametrize("guilty", [59, 60])
def test_without_its_own_pair_both_sides_are_built(guilty):
    world = history(guilty)
    found = search(world, MOST)
    assert found.edge == guilty and found.undo_passes and world.builds <= 4
    assert all(probe.base.is_built for probe in found.pairs[0])


@pytest.mark.parametrize("verdict", [PASS, FAIL, CRASH])
def test_wheels_that_say_the_same_of_every_commit_are_dropped(verdict):
    world = history(57)
    assert search(world, MOST, verdict=verdict).edge == 57
    assert "builds take the place" in world.notes[-1]


def test_a_commit_that_was_fixed_between_two_nightlies_is_not_named():
    world = history(17)
    world.native[49] = world.native[66] = True
    world = replace(world, broken=[(17, 50), (67, 121)], errors=(0.5, 0.5))
    assert search(world, MOST).edge == 67


def test_a_second_cause_in_python_is_still_found():
    world = history(57)
    world.native[99] = False
    world = replace(world, broken=[(57, 121), (100, 121)], errors=(0.5, 0.5))
    assert [cause.edge for cause in search(world, MOST).all_causes] == [57, 100]


def test_a_python_commit_that_acts_through_the_build_is_convicted_by_its_own_wheel():
    world = history(57, native=False, packaged=frozenset([57]))
    found = search(world, range(121))
    assert found.edge == 57 and world.checks < 60
    assert [probe.base.id for probe in found.pairs[0]] == ["ci-56", "ci-57"]


@pytest.mark.parametrize("guilty", [17, 57, 97])
@pytest.mark.parametrize("confidence", [0.95, 0.99, 0.999])
def test_a_build_is_spared_only_within_the_confidence(guilty, confidence):
    near = range(guilty // 40 * 40, guilty // 40 * 40 + 41)
    found = search(history(guilty), near, Goal(confidence))
    assert found.edge == guilty and found.confidence >= confidence


@pytest.mark.parametrize(("fix_is_native", "cause_is_native"), [(False, True), (True, False), (False, False)])
def test_a_fix_or_a_new_bug_in_python_is_seen_where_no_wheel_lies_between(fix_is_native, cause_is_native):
    world = history(57)
    world.native[99], world.native[101] = fix_is_native, cause_is_native
    world = replace(world, broken=[(57, 100), (102, 121)], errors=(0.5, 0.5))
    assert [cause.edge for cause in search(world, range(81)).all_causes] == [102]


def test_with_too_few_later_wheels_or_with_exact_it_is_undone_by_a_build():
    for world, positions, goal in ((history(17), range(42), Goal(0.999)), (history(57), MOST, Goal(exact_only=True))):
        found = search(world, positions, goal)
        assert (found.edge, found.undo_passes, world.builds) == (world.causes[0], True, 1)


def test_later_wheels_are_tried_beyond_what_the_confidence_asks():
    world = history(17)
    world.native[84] = world.native[98] = True
    world = replace(world, broken=[(17, 85), (99, 121)], errors=(0.5, 0.5))
    assert search(world, MOST, Goal(0.98)).edge == 99
