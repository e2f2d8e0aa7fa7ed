"""What wheels of single commits save, and what sparing the undo costs. Usage: commit_wheels.py [WORLDS]"""

import itertools
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from commit_wheel_worlds import search
from worlds import Draft, verdict_on

SHARE_WITH_A_WHEEL = 0.85


def seeds_of_native_failures() -> Iterator[int]:
    for seed in itertools.count():
        draft = Draft(seed)
        world = draft.world()
        if not draft.traits & {"timing", "--build"} and any(world.native[edge - 1] for edge in world.causes):
            yield seed


def trial(seed: int, share: float) -> Counter[str]:
    draft = Draft(seed)
    world = draft.world()
    buildable = [position for position in range(world.last + 1) if position not in world.unbuildable]
    conclusion = search(world, [position for position in buildable if draft.rng.random() < share])
    verdict = verdict_on(conclusion, [cause.edge for cause in conclusion.all_causes], world.causes)
    if verdict == "wrong":
        print(f"seed {seed} is wrong: {sorted(draft.traits)}", file=sys.stderr)
    return Counter({verdict: 1, "builds": world.builds, "checks": world.checks})


def main(count: int = 200) -> None:
    seeds = list(itertools.islice(seeds_of_native_failures(), count))
    columns = ("right", "short", "wrong", "builds", "checks")
    print(f"| commits with a wheel | {' | '.join(columns)} |\n|---|---|---|---|---|---|")
    for share in (SHARE_WITH_A_WHEEL, 0.0):
        totals = sum((trial(seed, share) for seed in seeds), Counter())
        print(f"| {share:.0%} | {' | '.join(f'{totals[column]:,}' for column in columns)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
