"""The watch's own time and disk use with a long history. Usage: watch.py [CASES [NIGHTS [FOLDER]]]

It makes up the history, and then times a pass on the stand-in project. Give FOLDER to keep the page for a look.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from standin import StandIn

from bisect_tool.model import Case, End
from bisect_tool.watch.folder import WatchFolder
from bisect_tool.watch.state import Night, Search, State, StoredRegression, Track, id_of

# The stand-in's only nightly is of the day after.
LAST_DAY = date(2026, 2, 28)
CASES_IN_A_REGRESSION = 4


def made_up(cases: list[Case], count: int) -> State:
    """Every tenth group of cases has a regression, of which half are fixed. A few cases are flaky."""
    rng, state = random.Random(0), State()
    nightlies = [f"2.50.0.dev{LAST_DAY - timedelta(days=before):%Y%m%d}+cpu" for before in reversed(range(count))]
    nightlies = [nightly for nightly in nightlies if rng.random() > 0.03]
    for start in range(0, len(cases), CASES_IN_A_REGRESSION):
        group = cases[start : start + CASES_IN_A_REGRESSION]
        states = ["passing"] * len(nightlies)
        if rng.random() < 0.1:
            first, fix = sorted(rng.sample(range(max(1, len(states) - 80), len(states)), 2))
            states[first:fix] = ["new", *["failing"] * (fix - first - 1)]
            states[fix] = "fixed"
            state.regressions.append(regression(state, group, nightlies[first], nightlies[fix] if fix % 2 else None))
        for case in group:
            flakiness = 0.2 * (rng.random() < 0.03)
            nights = [
                Night(nightly, "flaky" if rng.random() < flakiness else said, value(case, said, rng))
                for nightly, said in zip(nightlies, states, strict=True)
            ]
            state.tracks[id_of(case)] = Track(case.as_dict(), nights, last_good=nightlies[-1])
    return state


def value(case: Case, said: str, rng: random.Random) -> float | None:
    return round(rng.gauss(10, 0.1) * (1.2 if said in ("new", "failing") else 1), 3) if case.metric else None


def regression(state: State, cases: list[Case], first: str, closed: str | None) -> StoredRegression:
    state.last_number += 1
    sha, ids = f"{random.Random(first).getrandbits(160):040x}", [id_of(case) for case in cases]
    return StoredRegression(
        *(state.last_number, sha, sha, "[inductor] Fuse reductions across a split (#123456)", "", 0, first),
        *(End(sha), End(sha), dict.fromkeys(ids, "fail_accuracy"), Search("searches/a", first, first, ids), 0),
        report="searches/a/01-run/report.md",
        is_explained=True,
        closed=closed,
        ending=f"It passes again, fixed by {sha}.",
    )


def main(count: str = "300", nights: str = "365", kept: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        lab = StandIn(Path(temporary), {}, commits=0)
        out = Path(kept or lab.root / "watch").absolute()
        timed = {"metric": r"took (\d+)", "measure": "latency"}
        plan = [{"run": f"echo model_{n} took 10", **(timed if n % 5 == 0 else {})} for n in range(int(count))]
        (lab.root / "plan.json").write_text(json.dumps({"cases": plan}))
        with WatchFolder.open(out) as folder:
            folder.state = made_up([Case.parse(case) for case in plan], int(nights))
            folder.save()
        command = [sys.executable, "-m", "bisect_tool", "watch", lab.root / "plan.json", *lab.places, "--out", out]
        for what in ("A quiet night", "No new nightly"):
            began = time.monotonic()
            subprocess.run([*map(str, command), "--own-packages"], check=True, capture_output=True)
            print(f"{what}: {time.monotonic() - began:.1f} s")
        for name in ("watch.json", "index.html"):
            print(f"{name}: {(out / name).stat().st_size / 1e6:.1f} MB")
        print(f"A night's logs: {sum(path.stat().st_size for path in out.glob('nights/**/*.*')) / 1e6:.1f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
