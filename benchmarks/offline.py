"""Runs bisect-acc on the stand-in project, with nothing from the network or from the user's settings."""

import json
import os
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from isolation import make_home, variables_to_unset


def bisect_acc(folder: Path, *arguments: str | Path) -> dict:
    """Returns the JSON result. `folder` gets the cache, the run, and stand-ins for the packages beside torch."""
    unset = variables_to_unset()
    env = {name: value for name, value in os.environ.items() if name not in unset} | make_home(folder)
    words = [sys.executable, "-m", "bisect_tool", *arguments, "--out", folder / "out", "--json"]
    done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
    result = json.loads(done.stdout or "{}")
    if not result or result.get("status") == "error":
        raise SystemExit(f"bisect-acc failed: {done.stderr}")
    return result
