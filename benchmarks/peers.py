"""bisect-acc, `git bisect run` and git-bayesect on the same planted histories of 350 commits and 8 nightlies.

The peers get a careful step: a build only when the commit changes, and exit 125 where it fails. git-bayesect has no
way to skip, so for it that is a failure. It stops at 99%, as bisect-acc does, or after 300 steps.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from standin import BREAK_BUILD, COMPILER, MEND_BUILD, NATIVE_BUG, OPS, PYTHON_BUG, PYTHON_FIX, StandIn, change, git

BUILD_MINUTES, CHECK_MINUTES = 40, 3
BIN = Path(sys.executable).parent
CRASH = "import random\nraise KeyError\n"
HISTORIES = {
    "python": ({226: PYTHON_BUG}, 226),
    "native": ({119: NATIVE_BUG}, 119),
    "unbuildable stretch": ({165: BREAK_BUILD, 183: MEND_BUILD, 191: NATIVE_BUG}, 191),
    "another crash": (
        {
            150: change(COMPILER, "import random\n", CRASH),
            196: change(COMPILER, CRASH, "import random\n"),
            280: PYTHON_BUG,
        },
        280,
    ),
    "revert and reland": ({104: PYTHON_BUG, 218: PYTHON_FIX, 262: PYTHON_BUG}, 262),
    "new symbol, then bug": (
        {
            207: change(OPS, "int op", "int helper;\nint op"),
            212: change(COMPILER, "OFFSET = 0", "OFFSET = not hasattr(torch.ops, 'helper')"),
            238: PYTHON_BUG,
        },
        238,
    ),
    "flaky, 70%": ({306: change(COMPILER, "FLAKE = 0", "FLAKE = 0.7")}, 306),
    "flaky, 40%": ({74: change(COMPILER, "FLAKE = 0", "FLAKE = 0.4")}, 74),
}
STEP = """
[ "$(wc -l <../steps)" -lt 300 ] || kill $PPID
echo >>../steps
if [ "$(cat ../built)" != "$(git rev-parse HEAD)" ]; then
  git rev-parse HEAD >../built; rm -rf build dist; {python} -S setup.py
fi >/dev/null 2>&1
[ -d dist ] || exit 125
PYTHONPATH=build/lib {python} -BS ../check.py
"""


def output(lab: StandIn, *command: object) -> str:
    env = os.environ | {"BISECT_ACC_CACHE": str(lab.root / "cache")}
    return subprocess.run(list(map(str, command)), cwd=lab.repo, env=env, capture_output=True, text=True).stdout


def ours(lab: StandIn) -> str:
    return json.loads(output(lab, BIN / "bisect-acc", *lab.flags(), "--json"))["guilty"] or ""


def git_bisect(lab: StandIn) -> str:
    git(lab.repo, "bisect", "start", lab.shas[-1], lab.shas[0])
    found = re.search(r"(\w{40}) is the first bad commit", output(lab, "git", "bisect", "run", "sh", "../step"))
    git(lab.repo, "bisect", "reset")
    return found[1] if found else ""


def git_bayesect(lab: StandIn) -> str:
    output(lab, BIN / "git-bayesect", "start", "--old", lab.shas[0], "--new", lab.shas[-1])
    found = re.search(
        r"converged to (\w+)", output(lab, BIN / "git-bayesect", "run", "--confidence=0.99", "sh", "../step")
    )
    return git(lab.repo, "rev-parse", found[1]) if found else ""


def main() -> None:
    tools = {"bisect-acc": ours, "git bisect run": git_bisect, "git-bayesect": git_bayesect}
    totals = {name: [0, 0, 0] for name in tools}
    print(f"| history | {' | '.join(tools)} |\n|---|---|---|---|")
    for title, (edits, guilty) in HISTORIES.items():
        with tempfile.TemporaryDirectory() as folder:
            lab, cells = StandIn(Path(folder), edits, commits=350, per_day=50), []
            (lab.root / "step").write_text(STEP.format(python=sys.executable))
            for name, tool in tools.items():
                for state in ("ledger", "built", "steps"):
                    (lab.root / state).write_text("")
                named = tool(lab)
                score = [named == lab.shas[guilty], lab.count("build"), lab.count("check")]
                totals[name] = [total + part for total, part in zip(totals[name], score, strict=True)]
                cells.append(
                    f"{'right' if score[0] else '**wrong**' if named else 'no answer'}, {score[1]} / {score[2]}"
                )
        print(f"| {title} | {' | '.join(cells)} |", flush=True)
    print(
        f"| all {len(HISTORIES)} | "
        + " | ".join("{} right, {} / {}".format(*total) for total in totals.values())
        + " |"
    )
    hours = [(builds * BUILD_MINUTES + checks * CHECK_MINUTES) / 60 for _, builds, checks in totals.values()]
    print("| hours | " + " | ".join(f"{spent:.0f}" for spent in hours) + " |")


if __name__ == "__main__":
    main()
