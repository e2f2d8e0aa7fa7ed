from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Environment:
    """A place to run one check. `scratch` goes when the check ends; `setup` is a shell snippet to run first.

    `is_own` says that its packages are the user's own, to which the tool adds none.
    """

    python: str
    env: dict[str, str]
    scratch: Path
    cwd: Path | None = None
    setup: str | None = None
    site: Path | None = None
    version: str | None = None
    overlaid: int = 0
    dependencies: str = ""
    packages: dict[str, str] = field(default_factory=dict)
    runner: Path | None = None
    checkout: Path | None = None
    is_own: bool = False
