"""Keeps the tool off the network and away from the user's settings, in the tests and the benchmarks."""

import os

from standin import make_wheel

PACKAGES = ("numpy", "setuptools", "wheel", "pandas", "scipy", "psutil", "tqdm", "pyyaml", "pip", "pillow")


def variables_to_unset():
    prefixes = ("PIP_", "UV_", "GITHUB_", "GH_", "BISECT_ACC")
    # Without bytecode, each start of the tool would compile all of it.
    names = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    return [name for name in os.environ if name.startswith(prefixes) or name in names]


def make_home(folder):
    """Puts an index of stand-in packages in `folder`, and returns the variables that point the tool there."""
    for name in PACKAGES:
        make_wheel(folder / "index", name, "1.0")
    return {
        "BISECT_ACC_CACHE": str(folder / "cache"),
        "XDG_CONFIG_HOME": str(folder / "config"),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(folder / "index"),
        "GIT_ALLOW_PROTOCOL": "file",
    }
