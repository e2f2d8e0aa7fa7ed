"""How often a flaky check gets an innocent commit named, when the search is told something false about it.

Usage: assumptions.py [WORLDS]
"""

import random
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulation import World, lab_world, uniform_world

from bisect_tool.search.problem import Goal
from bisect_tool.search.steadiness import is_contradicted

COMMITS = 50
RATES = (0.5, 0.7, 0.9)
WORST_RATE = 0.5
# It comes after the true cause, so that it does fail, and only its parent's luck is needed to blame it.
OTHER_CASES_CAUSE = 40
GOALS = {
    "`--steady`": Goal(steady=True),
    "another case of the batch has a later cause": Goal(proved_elsewhere=frozenset([OTHER_CASES_CAUSE])),
}
FLAKY_WORLDS = {
    "a day of Python commits": lambda seed: uniform_world(seed, WORST_RATE, COMMITS),
    "a week with nightlies": lambda seed: lab_world(seed, random.Random(-seed).randrange(20, 330), rate=WORST_RATE),
}


def verdict(goal: Goal, rate: float, seed: int) -> str:
    guilty = random.Random(-seed).randrange(1, OTHER_CASES_CAUSE)
    world = World([False] * COMMITS, [(guilty, COMMITS + 1)], rate, wheels=[0], seed=seed)
    named = {cause.edge for cause in world.search(goal).all_causes}
    if not named:
        return "short"
    return "right" if named == {guilty} else "wrong"


def is_misled_by_a_repeated_error(world: World) -> bool:
    """An error that repeats is a sign of a steady check, until some probe has both passed and failed."""
    world.errors = (1.23457,)
    conclusion = world.search(turns=lambda _: is_contradicted(world.results))
    return bool(conclusion and conclusion.status == "found" and conclusion.edge != world.causes[0])


def main(count: int = 200) -> None:
    print("| what misleads | rate of the failure | right | short | wrong |\n|---|---|---|---|---|")
    for name, goal in GOALS.items():
        for rate in RATES:
            counts = Counter(verdict(goal, rate, seed) for seed in range(count))
            print(f"| {name} | {rate:.0%} | {counts['right']} | {counts['short']} | {counts['wrong']} |", flush=True)
    # The share is too small to show in as few worlds as the rows above have.
    many = 20 * count
    print(f"\nAt a rate of {WORST_RATE:.0%}, an error that always repeats misleads so many of {many} searches:")
    for name, world_of in FLAKY_WORLDS.items():
        print(f"{name}: {sum(is_misled_by_a_repeated_error(world_of(seed)) for seed in range(many))}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
