from dataclasses import dataclass, field
from pathlib import Path

from bisect_tool.model.probe import BuildRecord

# What a command is told of the commit that it tests.
COMMIT_VARIABLE = "BISECT_ACC_COMMIT"
SOURCE_VARIABLE = "BISECT_ACC_SOURCE"


@dataclass(frozen=True)
class Environment:
    """A place to run one check."""

    python: str
    env: dict[str, str]
    # It goes when the check ends.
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
    # Of the model zoo.
    checkout: Path | None = None
    # Its packages are the user's own, to which the tool adds none.
    is_own: bool = False
    # The store of compiled C++ that it shares with other checks.
    kernels: Path | None = None
    # A checkout of the project, for a check that needs one.
    source: Path | None = None
    # The packages that had to be built for it.
    builds: tuple[BuildRecord, ...] = ()
