"""What `--dry-run` forecasts against what the same command then costs, on the stand-in project."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from offline import bisect_acc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from standin import NATIVE_BUG, PYTHON_BUG, SLOWDOWN, TIMING, StandIn

COMMITS, PER_DAY, GUILTY = 200, 50, 123


class Case(NamedTuple):
    name: str
    bug: Callable[[dict[str, str]], object]
    # The key of the forecast's `by_cause` that the bug falls under. With `--build`, every commit counts as native.
    cause: str
    flags: tuple[str, ...] = ()
    has_own_build: bool = False


CASES = (
    Case("Python cause", PYTHON_BUG, "python"),
    Case("native cause", NATIVE_BUG, "native"),
    Case("Python, `--no-wheels`", PYTHON_BUG, "python", ("--no-wheels",)),
    Case("native, `--no-wheels`", NATIVE_BUG, "native", ("--no-wheels",)),
    Case("`--build`", PYTHON_BUG, "native", has_own_build=True),
    Case("a timing", SLOWDOWN, "python", TIMING),
    Case("a timing, `--build`", SLOWDOWN, "native", TIMING, has_own_build=True),
)


def row(case: Case, folder: Path) -> str:
    lab = StandIn(folder / "project", {GUILTY: case.bug}, commits=COMMITS, per_day=PER_DAY)
    flags = [*(lab.own_build_flags() if case.has_own_build else lab.flags()), *case.flags]
    forecast = bisect_acc(folder, *flags, "--dry-run")["by_cause"][case.cause]
    if bisect_acc(folder, *flags)["guilty"] != lab.shas[GUILTY]:
        raise SystemExit(f"{case.name}: the search did not name the planted commit")
    checks, builds = (f"{forecast[f'{what}s']} / {lab.count(what)}" for what in ("check", "build"))
    return f"| {case.name} | {checks} | {builds} |"


def main() -> None:
    print("| case | checks | builds |\n|---|---|---|")
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            print(row(case, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
