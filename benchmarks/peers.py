"""bisect-acc against experts with `git bisect run` and git-bayesect. Usage: peers.py [HISTORIES [FIRST_SEED]]

Every tool gets the same random histories (histories.py), with real git, builds and processes. experts.py has the peers.
"""

import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from experts import Bayesect, GitBisect
from histories import KINDS, History
from offline import bisect_acc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from standin import StandIn

HISTORIES = 16
# An incremental build of PyTorch, and an accuracy check of one model.
BUILD_MINUTES, CHECK_MINUTES = 40, 3
COLUMNS = ("history", "tool", "right", "short", "wrong", "builds", "checks", "measured, s", "modelled, h")


class Tool(NamedTuple):
    name: str
    # The commit that it names, if any. It gets an empty folder to work in.
    answer: Callable[[StandIn, Path], str | None]
    only_if_steady: bool = False


class Trial(NamedTuple):
    # "right", "short" or "wrong".
    verdict: str
    builds: int
    checks: int
    seconds: float


def ours(lab: StandIn, folder: Path, *flags: str) -> str | None:
    result = bisect_acc(folder, *lab.flags(), *flags)
    # A second commit that it blames is as wrong as a first.
    return " ".join(cause["commit"] for cause in result["causes"]) or result["guilty"]


TOOLS = (
    Tool("bisect-acc", ours),
    Tool("git bisect run", lambda lab, folder: GitBisect(lab, folder).answer()),
    Tool("git-bayesect", lambda lab, folder: Bayesect(lab, folder).answer()),
    Tool("bisect-acc --steady", lambda lab, folder: ours(lab, folder, "--steady"), only_if_steady=True),
    Tool(
        "git bisect run, no repeats",
        lambda lab, folder: GitBisect(lab, folder, told_steady=True).answer(),
        only_if_steady=True,
    ),
)


def trial(tool: Tool, lab: StandIn, guilty: str) -> Trial:
    lab.ledger.write_text("")
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        named = tool.answer(lab, Path(folder))
        seconds = time.monotonic() - began
    verdict = {guilty: "right", None: "short"}.get(named, "wrong")
    return Trial(verdict, lab.count("build"), lab.count("check"), seconds)


def trials_of(history: History) -> Iterator[tuple[Tool, Trial]]:
    with tempfile.TemporaryDirectory() as folder:
        lab = history.create(Path(folder))
        for tool in TOOLS:
            if history.is_steady or not tool.only_if_steady:
                yield tool, trial(tool, lab, lab.shas[history.guilty])


def cells(trials: list[Trial]) -> list[object]:
    """Costs are means, since it is their sum that a team pays."""
    verdicts = [tried.verdict for tried in trials]
    builds = statistics.fmean(tried.builds for tried in trials)
    checks = statistics.fmean(tried.checks for tried in trials)
    seconds = statistics.fmean(tried.seconds for tried in trials)
    hours = (builds * BUILD_MINUTES + checks * CHECK_MINUTES) / 60
    return [*map(verdicts.count, ("right", "short", "wrong")), *(f"{n:.1f}" for n in (builds, checks, seconds, hours))]


def row(*parts: object) -> str:
    return f"| {' | '.join(map(str, parts))} |"


def main(count: int = HISTORIES, first_seed: int = 0) -> None:
    results: dict[tuple[str, Tool], list[Trial]] = defaultdict(list)
    for seed in range(first_seed, first_seed + count):
        history = History(seed)
        for tool, tried in trials_of(history):
            print(f"seed {seed}, {history.kind}, {tool.name}: {row(*cells([tried]))}", file=sys.stderr)
            results[history.kind, tool].append(tried)
            if history.is_steady:
                results["all but flaky", tool].append(tried)

    print(row(*COLUMNS), row(*["---"] * len(COLUMNS)), sep="\n")
    for kind in (*KINDS, "all but flaky"):
        for tool in TOOLS:
            if trials := results[kind, tool]:
                print(row(kind if tool is TOOLS[0] else "", tool.name, *cells(trials)))
    print(f"\nSeeds {first_seed} to {first_seed + count - 1}. Costs are means.", end=" ")
    print(f"Hours are modelled at {BUILD_MINUTES} minutes a build and {CHECK_MINUTES} a check.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
