"""How often the search is right, and for how many checks, over 350 commits. Usage: calibration.py [SEARCHES]"""

import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulation import uniform_world

searches = int(sys.argv[1]) if sys.argv[1:] else 1000
print("| failure rate | right | wrong commit | no commit | mean checks |\n|---|---|---|---|---|")
for rate in (1.0, 0.7, 0.5, 0.3):
    worlds = [uniform_world(seed, rate) for seed in range(searches)]
    named = [world.search().edge for world in worlds]
    right = sum(edge == world.broken[0][0] for edge, world in zip(named, worlds, strict=True))
    checks, silent = statistics.fmean(world.checks for world in worlds), named.count(None)
    print(f"| {rate:.0%} | {right} | {searches - right - silent} | {silent} | {checks:.1f} |", flush=True)
