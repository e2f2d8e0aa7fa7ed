"""The search alone, over histories that exist only as numbers."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulation import FAIL, World, lab_world, uniform_world

from bisect_tool.model import Outcome
from bisect_tool.model.measure import METRIC
from bisect_tool.search.problem import Goal


@st.composite
def worlds(draw, rates=(1.0,)):
    native = draw(st.lists(st.booleans(), min_size=1, max_size=70))
    last, edges = len(native), st.integers(1, len(native))
    flips = sorted(draw(st.sets(edges, min_size=1, max_size=3)))
    broken = [tuple(flips[:2])] * (len(flips) == 3) + [(flips[-1], last + 1)]
    stretch = st.builds(lambda start, size: range(start, min(start + size, last)), edges, st.integers(0, 10))
    pairs = st.tuples(edges, edges, st.sampled_from([FAIL, Outcome("fail", "missing symbol")]))
    skew = [
        (n, p, outcome) for n, p, outcome in draw(st.lists(pairs, max_size=1)) if native[n - 1] and not native[p - 1]
    ]
    return World(
        native,
        broken,
        draw(st.sampled_from(rates)),
        wheels=sorted(draw(st.sets(st.integers(0, last), max_size=6))),
        unbuildable=draw(stretch),
        crashing=draw(stretch) if len(broken) == 1 else range(0),
        skew=skew,
        seed=draw(st.integers(0, 1000)),
    )


@given(worlds())
def test_steady_checks_never_blame_an_innocent_commit(world):
    conclusion, guilty = world.search(), world.broken[-1][0]
    if conclusion.status == "found":
        assert conclusion.edge == guilty
    else:
        assert conclusion.status == "range"
        assert guilty in conclusion.suspects
        assert world.unbuildable or world.crashing


@given(worlds(rates=(0.15, 0.4, 0.8)))
def test_it_always_ends(world):
    conclusion = world.search()
    assert world.checks < 1500, conclusion
    assert world.builds <= world.last + 2


@pytest.mark.parametrize(("rate", "most_checks"), [(1.0, 22), (0.7, 45), (0.5, 72), (0.3, 123)])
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


def test_binaries_far_apart_do_not_bracket():
    world = lab_world(1, 225, wheels=[0, 350])
    assert (world.search().evidence, world.builds) == ("exact", 1)


def test_a_limit_on_builds_leaves_the_guilty_among_the_suspects():
    world = lab_world(1, 137, native=True)
    conclusion = world.search(max_builds=2)
    assert (conclusion.status, world.builds) == ("range", 2)
    assert 137 in conclusion.suspects[:8] and len(conclusion.suspects) < 25


def test_a_later_bug_on_other_lines_is_found_by_undoing():
    world = lab_world(3, 140, broken=[(110, 125), (140, 351)], related=False)
    world.native[109] = world.native[124] = False
    world.__post_init__()
    assert world.search().edge == 140


@pytest.mark.parametrize("drift", [0, 0.003])
def test_a_slowdown_is_found_on_a_machine_that_may_drift(drift):
    for seed in range(6):
        guilty = random.Random(seed).randint(1, 350)
        conclusion = lab_world(seed, guilty, slowdown=0.15, drift=drift).search(Goal(measure=METRIC))
        assert conclusion.edge == guilty
        assert 1 < conclusion.change.low < conclusion.change.ratio < conclusion.change.high


def test_drift_alone_convicts_nobody():
    statuses = {lab_world(seed, 100, drift=0.01).search(Goal(measure=METRIC)).status for seed in range(20)}
    assert statuses == {"not_reproduced"}


def test_builds_slower_than_wheels_do_not_mislead():
    assert lab_world(2, 137, native=True, slowdown=0.15, build_slowdown=0.3).search(Goal(measure=METRIC)).edge == 137


def test_one_skewed_base_cannot_hide_a_stretch_that_passes():
    native = [kind == "n" for kind in "nnnpnpppppnnnnppppppppnpnpnpnp"]
    assert World(native, [(1, 16), (22, 31)], wheels=[4, 5], skew=[(13, 15, FAIL)]).search().edge == 22
