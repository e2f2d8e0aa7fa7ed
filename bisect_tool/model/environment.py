from dataclasses import dataclass, field
from pathlib import Path

from bisect_tool.model.probe import BuildRecord

# The environment variables that tell a command which commit it tests, and where the checkout is.
COMMIT_VARIABLE = "BISECT_ACC_COMMIT"
SOURCE_VARIABLE = "BISECT_ACC_SOURCE"


@dataclass(frozen=True)
class Environment:
    """A place to run one check."""

    python: str
    env: dict[str, str]
    # A temporary folder that is deleted when the check ends.
    scratch: Path
    cwd: Path | None = None
    # A shell snippet to run first.
    setup: str | None = None
    # The site-packages that holds the torch under test, and that torch's version.
    site: Path | None = None
    version: str | None = None
    # How many files an overlay has changed.
    overlaid: int = 0
    # A digest of the other packages' pins, and the versions of all that are installed.
    dependencies: str = ""
    packages: dict[str, str] = field(default_factory=dict)
    runner: Path | None = None
    # The checkout of the model suite, such as TorchBench.
    checkout: Path | None = None
    # True if this is the user's own environment, into which the tool installs nothing.
    is_own: bool = False
    # The cache of compiled C++ kernels that this check shares with others.
    kernels: Path | None = None
    # A checkout of the project, for a check that needs one.
    source: Path | None = None
    # The builds of packages that this environment required.
    builds: tuple[BuildRecord, ...] = ()
