"""An expert's step for `git bisect run`. Usage, in a checkout: expert_step.py CHECK MESSAGE TRIES

It builds only native sources that it has no binaries of. It skips a commit that does not build or fails otherwise.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

GOOD, BAD, SKIP = 0, 1, 125
NATIVE = ("aten", "torch/csrc")
LIBRARY = "torch/libops.so"


def binaries_of(checkout: Path, commit: str) -> Path:
    """The folder for those with this commit's native sources. It is left empty if there are none to be had."""
    trees = subprocess.check_output(["git", "ls-tree", commit, *NATIVE], cwd=checkout)
    return checkout.parent / "binaries" / hashlib.sha256(trees).hexdigest()


def install(checkout: Path) -> bool:
    """Put the binaries beside the checkout's Python files. False if it does not build."""
    folder = binaries_of(checkout, "HEAD")
    if not folder.exists():
        (folder / LIBRARY).parent.mkdir(parents=True)
        if subprocess.run([sys.executable, "-S", "setup.py"], cwd=checkout, capture_output=True).returncode == 0:
            shutil.copy(checkout / "build" / "lib" / LIBRARY, folder / LIBRARY)
    if not (folder / LIBRARY).exists():
        return False
    shutil.copy(folder / LIBRARY, checkout / LIBRARY)
    return True


def failure(checkout: Path, check: Path) -> str:
    """Its last line, or nothing for a pass."""
    env = os.environ | {"PYTHONPATH": str(checkout)}
    done = subprocess.run([sys.executable, "-BS", check], env=env, capture_output=True, text=True)
    return done.stderr.splitlines()[-1] if done.returncode else ""


def step(checkout: Path, check: Path, message: str, tries: int) -> int:
    """One failure with this message makes a commit bad, and `tries` passes make it good."""
    if not install(checkout):
        return SKIP
    for _ in range(tries):
        if seen := failure(checkout, check):
            return BAD if seen == message else SKIP
    return GOOD


if __name__ == "__main__":
    sys.exit(step(Path.cwd(), Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])))
