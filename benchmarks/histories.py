"""Seeded random histories of the stand-in project, for peers.py. The kinds take turns, so each gets as many."""

import random
import sys
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from standin import (
    BREAK_BUILD,
    COMPILER,
    MEND_BUILD,
    NATIVE_BUG,
    NATIVE_FIX,
    PYTHON_BUG,
    PYTHON_FIX,
    StandIn,
    both,
    change,
    write,
)

COMMITS, PER_DAY = 350, 50
NATIVE_SHARE = 0.5
FLAKY_RATES = (0.35, 0.5, 0.7, 0.9)
KINDS = (
    "Python cause",
    "native cause",
    "no nightlies",
    "commits that do not build",
    "another crash",
    "reverted and relanded",
    "fixed, then a new bug",
    "flaky",
)

Edit = Callable[[dict[str, str]], object]
CRASH = "import random\nraise KeyError\n"
# The check runs every Python commit's code, so that a record of what it runs cannot single out the cause.
RUNS_THE_FILLER = both(write("torch/other.py", "N = 0\n"), change(COMPILER, "import torch\n", "import torch.other\n"))


class History:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.kind = KINDS[seed % len(KINDS)]
        self.is_steady = self.kind != "flaky"
        self._rng = random.Random(seed)
        self._edits = {index: self._filler(index) for index in range(1, COMMITS + 1)}
        self._edits[0] = RUNS_THE_FILLER
        self._messages: dict[int, str] = {}
        self._is_native = {"Python cause": False, "native cause": True}.get(self.kind, self._rng.random() < 0.5)
        self.guilty = self._plant()

    def create(self, root: Path) -> StandIn:
        nightlies = self.kind != "no nightlies"
        return StandIn(
            root, self._edits, commits=COMMITS, per_day=PER_DAY, nightlies=nightlies, messages=self._messages
        )

    def _filler(self, index: int) -> Edit:
        if self._rng.random() < NATIVE_SHARE:
            return write("aten/other.cpp", f"int n = {index};\n")
        return write("torch/other.py", f"N = {index}\n")

    def _plant(self) -> int:
        """Returns the commit that breaks the bad end."""
        bug, revert = (NATIVE_BUG, NATIVE_FIX) if self._is_native else (PYTHON_BUG, PYTHON_FIX)
        first, second, third = sorted(self._rng.sample(range(1, COMMITS + 1), 3))
        if self.kind == "reverted and relanded":
            self._edits |= {first: bug, second: revert, third: bug}
            self._messages = {first: "Tune the operator\n", second: 'Revert "Tune the operator"\n'}
            return third
        if self.kind == "fixed, then a new bug":
            new_bug = NATIVE_BUG if self._is_native else change(COMPILER, "FLAKE = 0", "FLAKE = 1")
            # A fix that offset the error could cancel the new one too, and then either commit would be a cause.
            self._edits |= {first: PYTHON_BUG, second: change(COMPILER, " * FACTOR", ""), third: new_bug}
            return third

        guilty = self._rng.randint(1, COMMITS)
        self._edits[guilty] = bug
        if self.kind == "commits that do not build":
            self._spoil_near(guilty, BREAK_BUILD, MEND_BUILD)
        if self.kind == "another crash":
            crash, mend = change(COMPILER, "import random\n", CRASH), change(COMPILER, CRASH, "import random\n")
            self._spoil_near(guilty, crash, mend)
        if self.kind == "flaky":
            rate = self._rng.choice(FLAKY_RATES)
            by_luck = f"def compiled(x):\n    if random.random() >= {rate}:\n        return x\n"
            self._edits[0] = both(RUNS_THE_FILLER, change(COMPILER, "def compiled(x):\n", by_luck))
        return guilty

    def _spoil_near(self, guilty: int, spoil: Edit, mend: Edit) -> None:
        """Within a day of the cause, so that searches meet it, and never over it, so that they can be right."""
        while True:
            start = guilty + self._rng.randint(-PER_DAY, PER_DAY)
            end = start + self._rng.randint(2, PER_DAY // 2)
            if 0 < start < end <= COMMITS and not start <= guilty <= end:
                self._edits |= {start: spoil, end: mend}
                return
