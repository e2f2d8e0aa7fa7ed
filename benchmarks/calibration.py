"""How often the search is right in random worlds, and at what cost. Usage: calibration.py [WORLDS [FIRST_SEED]]"""

import statistics
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from worlds import Trial, trial

# The shares of convictions that may be wrong: of all, and of those in the worlds with any one trait.
MOST_WRONG = 0.005
MOST_WRONG_WITH_A_TRAIT = 0.01
# The share of all worlds that must be right.
LEAST_RIGHT = 0.95


def wrong_share(trials: list[Trial]) -> float:
    return sum(tried.verdict == "wrong" for tried in trials) / max(1, sum(tried.convicted for tried in trials))


def row(name: str, trials: list[Trial]) -> str:
    verdicts = [tried.verdict for tried in trials]
    builds = statistics.median(tried.builds for tried in trials)
    checks = statistics.median(tried.checks for tried in trials)
    wrong = f"{verdicts.count('wrong')} ({wrong_share(trials):.2%})"
    cells = [
        name,
        len(trials),
        verdicts.count("right"),
        verdicts.count("short"),
        wrong,
        f"{builds:.0f}",
        f"{checks:.0f}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def with_progress(trials: Iterable[Trial], count: int) -> Iterator[Trial]:
    wrong = 0
    for done, tried in enumerate(trials, 1):
        wrong += tried.verdict == "wrong"
        if done % 250 == 0:
            print(f"{done} of {count} worlds, {wrong} wrong", file=sys.stderr)
        yield tried


def main(count: int = 5000, first: int = 0) -> int:
    seeds = range(first, first + count)
    with ProcessPoolExecutor() as pool:
        trials = list(with_progress(pool.map(trial, seeds, chunksize=10), count))
    traits = sorted({trait for tried in trials for trait in tried.traits})
    with_trait = {trait: [tried for tried in trials if trait in tried.traits] for trait in traits}

    print("| trait | worlds | right | short | wrong | builds | checks |\n|---|---|---|---|---|---|---|")
    print(row("all", trials))
    for trait, some in with_trait.items():
        print(row(trait, some))
    print("\nWrong seeds:", *(seed for seed, tried in zip(seeds, trials, strict=True) if tried.verdict == "wrong"))
    worst = max(map(wrong_share, with_trait.values()))
    right = sum(tried.verdict == "right" for tried in trials) / count
    return int(wrong_share(trials) > MOST_WRONG or worst > MOST_WRONG_WITH_A_TRAIT or right < LEAST_RIGHT)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
