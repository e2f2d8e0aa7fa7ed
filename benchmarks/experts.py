"""`git bisect run` and git-bayesect, each in the hands of an expert. Commits are known by their index.

Both try the ends, bisect the nightlies and then the day's commits, and go on from the revert of what they find.
"""

import math
import random
import subprocess
import sys
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import expert_step
import numpy as np
from expert_step import BAD, SKIP
from git_bayesect import Bisector

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from standin import StandIn, git

# As bisect-acc's default.
CONFIDENCE = 0.99
# So many failures in a row at the bad end pass for a steady failure.
LOOKS_STEADY = 3
# After a pass there, the bad end is run so often, for its rate.
RUNS_FOR_A_RATE = 10
# The parent of the commit that git names is run so many more times, in case it passed by luck.
SECOND_LOOKS = 2
MOST_STEPS = 300


class Expert(ABC):
    def __init__(self, lab: StandIn, folder: Path, *, told_steady: bool = False) -> None:
        self.lab = lab
        self.told_steady = told_steady
        self.checkout = folder / "checkout"
        self.last = len(lab.shas) - 1
        git(folder, "clone", "-q", lab.repo, self.checkout)
        # Each nightly's commit, by the commit that it was made from.
        self.nightlies = {day * lab.per_day: commit for day, commit in enumerate(lab.nightly_commits)}
        self._download_nightlies()
        # What the bad end's runs gave: a message, or nothing for a pass.
        self.at_bad_end: list[str] = []
        self.message = ""

    def answer(self) -> str | None:
        """None if it stops short of one commit."""
        self._try_the_ends()
        good = 0
        while (found := self.find(good)) is not None:
            revert = self._revert_of(found)
            if revert is None:
                return self.lab.shas[found]
            good = revert
        return None

    @abstractmethod
    def find(self, good: int) -> int | None:
        """The first bad commit after this good one."""

    def step(self, index: int, tries: int = 1) -> int:
        git(self.checkout, "checkout", "-q", self.lab.shas[index])
        return expert_step.step(self.checkout, self.lab.script, self.message, tries)

    def run_bad_end(self, runs: int) -> None:
        """Until it has run so often, and has failed."""
        git(self.checkout, "checkout", "-q", self.lab.shas[-1])
        expert_step.install(self.checkout)
        while len(self.at_bad_end) < runs or not any(self.at_bad_end):
            self.at_bad_end.append(expert_step.failure(self.checkout, self.lab.script))
        self.message = next(filter(None, self.at_bad_end))

    def _try_the_ends(self) -> None:
        self.run_bad_end(1 if self.told_steady else LOOKS_STEADY)
        if not all(self.at_bad_end):
            self.run_bad_end(RUNS_FOR_A_RATE)
        if self.step(0) != expert_step.GOOD:
            raise SystemExit("the good end of a planted history does not pass")

    def _download_nightlies(self) -> None:
        """One that did not build has no wheel, and is skipped at no cost."""
        for day, commit in enumerate(self.nightlies.values(), start=1):
            folder = expert_step.binaries_of(self.checkout, commit)
            folder.mkdir(parents=True, exist_ok=True)
            for path in self.lab.wheels.glob(f"torch-*{day:02}+cpu-*.whl"):
                with zipfile.ZipFile(path) as wheel:
                    wheel.extract(expert_step.LIBRARY, folder)

    def _revert_of(self, index: int) -> int | None:
        shas = self.lab.shas
        subject = git(self.checkout, "show", "-s", "--format=%s", shas[index])
        revert = git(self.checkout, "rev-list", "-1", "-F", f'--grep=Revert "{subject}"', shas[-1])
        return shas.index(revert) if revert else None


class GitBisect(Expert):
    def find(self, good: int) -> int | None:
        found = self._bisect_in_two_stages(good)
        if found is None or self.told_steady or self._tries > 1 or self.step(found - 1, SECOND_LOOKS) != BAD:
            return found
        # It is flaky after all, and that parent has passed once.
        self.at_bad_end.append("")
        self.run_bad_end(RUNS_FOR_A_RATE)
        return self._bisect_in_two_stages(good)

    @property
    def _tries(self) -> int:
        """So many passes clear a commit, at the rate at which the bad end fails."""
        passes = self.at_bad_end.count("")
        if not passes:
            return 1
        chance_of_a_pass = (passes + 1) / (len(self.at_bad_end) + 2)
        return math.ceil(math.log(1 - CONFIDENCE, chance_of_a_pass))

    def _bisect_in_two_stages(self, good: int) -> int | None:
        bad = self.last
        if self.nightlies:
            that_morning = good - good % self.lab.per_day
            good_nightly, bad = self._bisect(self.nightlies, that_morning, bad)
            good = max(good, good_nightly)
        good, bad = self._bisect(dict(enumerate(self.lab.shas)), good, bad)
        return bad if bad - good == 1 else None

    def _bisect(self, commits: dict[int, str], good: int, bad: int) -> tuple[int, int]:
        """The last good and first bad of these commits. Skipped ones may lie between."""
        if not any(good < index < bad for index in commits):
            return good, bad
        git(self.checkout, "bisect", "start", commits[bad], commits[good])
        step = [sys.executable, "-BS", expert_step.__file__, str(self.lab.script), self.message, str(self._tries)]
        done = subprocess.run(["git", "bisect", "run", *step], cwd=self.checkout, capture_output=True, text=True)
        only_skipped_are_left = 2
        if done.returncode not in (0, only_skipped_are_left) or "Traceback" in done.stderr:
            raise SystemExit(f"git bisect run failed: {done.stderr}")

        def marked(refs: str) -> list[int]:
            shas = git(self.checkout, "for-each-ref", "--format=%(objectname)", f"refs/bisect/{refs}").split()
            return [index for index, commit in commits.items() if commit in shas]

        ends = max(marked("good-*")), min(marked("bad"))
        git(self.checkout, "bisect", "reset")
        return ends


class Bayesect(Expert):
    """It is driven through its model, since its `run` command can neither skip nor keep to the nightlies."""

    def answer(self) -> str | None:
        # Each check so far: its commit, and whether it failed.
        self._seen: list[tuple[int, bool]] = []
        self._skipped: set[int] = set()
        self._rng = random.Random(0)
        with np.errstate(divide="ignore", invalid="ignore"):  # it takes the logarithm of weights that are zero
            return super().answer()

    def find(self, good: int) -> int | None:
        self._seen = [(good, False), *((self.last, bool(seen)) for seen in self.at_bad_end)]
        ends: tuple[int, int] | None = (good, self.last)
        for commits in (self.nightlies, range(self.last)):
            if ends is None:
                return None
            good, bad = ends
            ends = self._narrow([bad, *(index for index in reversed(commits) if good < index < bad), good])
        return ends[1] if ends and ends[1] - ends[0] == 1 else None

    def _narrow(self, commits: Sequence[int]) -> tuple[int, int] | None:
        """The last good and first bad of these commits, which are given newest first."""
        has_just_skipped = False
        for _ in range(MOST_STEPS):
            left = [index for index in commits if index not in self._skipped]
            model = self._model(left)
            likeliest = int(model.distribution.argmax())
            if model.distribution[likeliest] >= CONFIDENCE:
                return left[likeliest + 1], left[likeliest]

            index = left[model.select()]
            if has_just_skipped:  # step well away, as git does
                index = left[self._rng.randint(*model.central_range(0.9))]
            verdict = self.step(index)
            has_just_skipped = verdict == SKIP
            if has_just_skipped:
                self._skipped.add(index)
            else:
                self._seen.append((index, verdict == BAD))
        return None

    def _model(self, commits: Sequence[int]) -> Bisector:
        """The oldest is known to be good. Checks beyond an end count as that end's, and so still tell of the rates."""
        model = Bisector([1.0] * (len(commits) - 1) + [0.0])
        for index, failed in self._seen:
            model.record(commits.index(min(max(index, commits[-1]), commits[0])), failed)
        return model
