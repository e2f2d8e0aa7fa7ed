"""The search with wheels of single commits, on histories that exist only as numbers."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import simulation
from simulation import FAIL, PASS, Sources, lab_world

from bisect_tool.engine.scout import Scout
from bisect_tool.engine.set_aside import SetAside
from bisect_tool.model import Binaries
from bisect_tool.model.binaries import COMMIT_WHEEL
from bisect_tool.search.problem import Goal

MOST = [position for position in range(121) if position % 5 != 4]


@pytest.fixture
def search(monkeypatch):
    def run(world, positions, goal=None, verdict=None, **limits):
        """With `verdict`, those wheels give it whatever their sources."""
        wheels = {at: Binaries(f"ci-{at}", COMMIT_WHEEL, world.keys[at], at, "0" * 40) for at in positions}
        world.bases += wheels.values()
        world.made_from |= {base.id: Sources(at) for at, base in wheels.items()}
        world.asked, world.notes = set(), []
        source = SimpleNamespace(lookup=SimpleNamespace(name="CI", reach=4), trouble=None)
        source.look_at = lambda line, at: world.asked.add(at) or wheels.get(at)
        scout, truth = Scout(SetAside(), world.notes.append), world.run

        def ask(space, goal, state):
            plan = SimpleNamespace(space=space, line=space, commit_wheels=source)
            others = [base for base in state.bases if not base.is_of_one_commit]
            return scout.ask(plan, goal, replace(state, bases=others))

        monkeypatch.setattr(simulation, "ask", ask)
        world.run = lambda probe: verdict if verdict and probe.base.is_of_one_commit else truth(probe)
        return world.search(goal, **limits)

    return run


def history(guilty, native=True, seed=1, **settings):
    return lab_world(seed, guilty, native=native, commits=120, wheels=[0, 40, 80, 120], **settings)


@pytest.mark.parametrize("limits", [{}, {"max_builds": 0}])
def test_a_native_cause_takes_no_build(search, limits):
    world = history(57)
    found = search(world, MOST, **limits)
    assert (found.edge, found.evidence, world.builds) == (57, "exact", 0)
    assert found.confidence >= 0.99 and "not undone" in found.notes[0]
    assert len(world.asked) < 40


def test_a_python_cause_asks_for_no_wheel(search):
    world = history(57, native=False)
    assert search(world, MOST).edge == 57 and not world.asked


@pytest.mark.parametrize("guilty", [59, 60])
def test_without_its_own_pair_both_sides_are_built(search, guilty):
    world = history(guilty)
    found = search(world, MOST)
    assert found.edge == guilty and found.undo_passes and world.builds <= 4
    assert all(probe.base.is_built for probe in found.pairs[0])


@pytest.mark.parametrize("verdict", [PASS, FAIL, simulation.CRASH])
def test_wheels_that_say_the_same_of_every_commit_are_dropped(search, verdict):
    world = history(57)
    assert search(world, MOST, verdict=verdict).edge == 57
    assert "builds take the place" in world.notes[-1]


def test_a_commit_that_was_fixed_between_two_nightlies_is_not_named(search):
    world = history(17)
    world.native[49] = world.native[66] = True
    world = replace(world, broken=[(17, 50), (67, 121)])
    assert search(world, MOST).edge == 67


def test_a_second_cause_in_python_is_still_found(search):
    world = history(57)
    world.native[99] = False
    world = replace(world, broken=[(57, 121), (100, 121)])
    assert [cause.edge for cause in search(world, MOST).all_causes] == [57, 100]


def test_a_python_commit_that_acts_through_the_build_is_convicted_by_its_own_wheel(search):
    world = history(57, native=False, packaged=frozenset([57]))
    found = search(world, range(121))
    assert found.edge == 57 and world.checks < 60
    assert [probe.base.id for probe in found.pairs[0]] == ["ci-56", "ci-57"]


def test_with_too_few_later_wheels_or_with_exact_it_is_undone_by_a_build(search):
    for world, positions, goal in ((history(17), range(42), None), (history(57), MOST, Goal(exact_only=True))):
        found = search(world, positions, goal)
        assert (found.edge, found.undo_passes, world.builds) == (world.causes[0], True, 1)
