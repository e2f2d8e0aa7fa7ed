"""Runs bisect-acc on the stand-in project, with nothing from the network or from the user's settings."""

import json
import os
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from conftest import PACKAGES
from standin import make_wheel


def bisect_acc(folder: Path, *arguments: str | Path) -> dict:
    """Returns the JSON result. `folder` gets the cache, the run, and stand-ins for the packages beside torch."""
    for name in PACKAGES:
        make_wheel(folder / "index", name, "1.0")
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_", "BISECT_ACC"))}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each start of the tool compiles all of it
    env |= {
        "BISECT_ACC_CACHE": str(folder / "cache"),
        "XDG_CONFIG_HOME": str(folder / "config"),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(folder / "index"),
    }
    words = [sys.executable, "-m", "bisect_tool", *arguments, "--out", folder / "out", "--json"]
    done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
    result = json.loads(done.stdout or "{}")
    if not result or result.get("status") == "error":
        raise SystemExit(f"bisect-acc failed: {done.stderr}")
    return result
