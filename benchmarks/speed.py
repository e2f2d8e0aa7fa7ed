"""The tool's own time: --help, an overlay probe on the installed torch 2.13.0, and planning long ranges."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bisect_tool.demo import VERSION, commits_from
from bisect_tool.history.authoring import write_history

TOOL = str(Path(sys.executable).with_name("bisect-acc"))


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the largest process."""
    began = time.perf_counter()
    child = subprocess.Popen([TOOL, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 4), arguments
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def overlay_probes(folder: Path) -> None:
    site = next(Path(path) for path in sys.path if Path(path, "torch").is_dir())
    write_history(folder / "real", commits_from(site), f"v{VERSION}", int(time.time()))
    check = (
        'python -c \'import torch._decomp.decompositions as d; assert b"max=5)" not in open(d.__file__, "rb").read()\''
    )
    flags = ["--repo", folder / "real", "--wheels", folder / "none", "--good", VERSION, "--bad", "main", "--run", check]
    flags.append("--serial")  # checks that overlap would add up to more than the time that they took
    measure(*flags, "--out", folder / "first")
    seconds, _ = measure(*flags, "--out", folder / "second")
    probes = json.loads((folder / "second" / "result.json").read_text())["probes"]
    own = (seconds - sum(probe["seconds"] for probe in probes)) / len(probes)
    print(f"overlay probe    {own:6.2f} s   (all but the checks' time, over a search of {len(probes)} probes)")


def long_range(folder: Path, count: int) -> None:
    """20,000 files, as PyTorch has; each commit changes three, and half of the commits are native."""

    def commits():
        yield "Start", {path(number): b"0" for number in range(20_000)}
        for number in range(1, count + 1):
            yield f"Change {number}", {path((number * 7919 + 2002 * n) % 20_000): b"%d" % number for n in range(3)}

    def path(number: int) -> str:
        return f"aten/d{number % 200}/f{number}.cpp" if number % 2 else f"torch/d{number % 200}/f{number}.py"

    repo = folder / f"long-{count}"
    write_history(repo, commits(), "start", 1_000_000_000)
    subprocess.run(["git", "-C", repo, "repack", "-adq"], check=True)
    flags = ["--repo", repo, "--wheels", folder / "none", "--good", "start", "--bad", "main", "--run", "true"]
    seconds, megabytes = measure(*flags, "--max-builds", 0, "--out", folder / f"out-{count}")
    print(f"{count:7,} commits  {seconds:6.2f} s  {megabytes:4.0f} MB")


def main() -> None:
    print(f"--help           {statistics.median(measure('--help')[0] for _ in range(11)):6.2f} s")
    with tempfile.TemporaryDirectory() as name:
        folder, os.environ["BISECT_ACC_CACHE"] = Path(name), f"{name}/cache"
        (folder / "none").mkdir()
        overlay_probes(folder)
        for count in (10_000, 100_000):
            long_range(folder, count)


if __name__ == "__main__":
    main()
