"""Overlays import only near their base, and a search that ends without a commit leads with its favourites."""

import pytest
from simulation import lab_world
from standin import COMPILER, NATIVE_BUG, OPS, PYTHON_BUG, both, change


@pytest.mark.parametrize("seed", range(8))
def test_a_cause_within_a_far_bases_reach_is_the_favourite_without_a_build(seed):
    guilty = 2200 - 15 * (seed + 1)
    world = lab_world(seed, guilty, commits=2200, wheels=[0, 2200], reach=(143, 10))
    conclusion = world.search(max_builds=0)
    assert (conclusion.edge or conclusion.suspects[0]) == guilty and world.checks < 40


@pytest.mark.parametrize("seed", range(8))
def test_a_cause_beyond_every_reach_is_found_with_builds(seed):
    guilty = 300 + 200 * seed
    world = lab_world(seed, guilty, commits=2200, wheels=[0, 2200], reach=(143, 10))
    assert world.search().edge == guilty and world.builds <= 8


def test_a_dry_run_counts_the_builds_that_a_long_range_needs(project, tool):
    lab = project({}, commits=800, per_day=800)
    plan = tool(*lab.flags(), "--dry-run")
    assert plan["by_cause"]["python"]["builds"] > 1 and any("overlays import" in one for one in plan["assumes"])


def test_a_check_over_binaries_that_torch_does_not_import_on_is_a_skip(project, tool):
    newer = both(
        change(OPS, "int op", "int added;\nint op"), change(COMPILER, "FACTOR = 1", "FACTOR = 1\ntorch.ops.added")
    )
    lab = project({1: newer}, commits=8)
    result = tool("check", *lab.places, "--at", lab.shas[2], "--over", lab.shas[0], "--run", f"python '{lab.script}'")
    assert (result.code, result["remedy"]) == (
        125,
        "torch does not import over those binaries; give a nearer --over, or none",
    )


def test_a_commit_that_breaks_the_import_is_still_found_without_a_build(project, tool):
    lab = project({12: change(COMPILER, "FACTOR = 1", "FACTOR = undefined")})
    assert (tool(*lab.flags(), "--steady")["guilty"], lab.count("build")) == (lab.shas[12], 0)


def test_a_range_leads_with_its_favourite_and_that_ones_subject_and_chance(project, tool):
    lab = project({12: PYTHON_BUG}, per_day=24)
    result = tool(*lab.flags(), "--exact", "--max-builds", "0")
    first = result["favourites"][0]
    assert (first["commit"], first["subject"]) == (lab.shas[12], "Commit 12 (#512)") and first["chance"] > 0.8
    assert f"Probably {lab.shas[12][:12]} (" in result.stderr and "%) Commit 12 (#512)" in result.stderr


def test_a_range_of_many_equal_suspects_has_no_favourite(project, tool):
    lab = project({13: NATIVE_BUG}, commits=48, per_day=48)
    result = tool(*lab.flags(), "--max-builds", "0")
    assert result["favourites"] == [] and "Narrowed to 48 suspects" in result.stderr
