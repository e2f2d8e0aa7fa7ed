"""What a case needs beside torch."""

from dataclasses import dataclass

from bisect_tool.environments.setup import Source
from bisect_tool.model.packages import Packages
from bisect_tool.recipe import Suite


@dataclass(frozen=True)
class Needs:
    """What a case needs beside torch. `pins_from` and `requirements_of` override where that is read from."""

    requirements: tuple[str, ...] = ()
    companions: tuple[str, ...] = ()
    suite: Suite | None = None
    model: str | None = None
    pins_from: str | None = None
    requirements_of: Source | None = None
    # These are added if they can be had.
    helpful: tuple[str, ...] = ()
    # A checkout of the project: of the tested revision, unless `source_of` names a commit.
    has_source: bool = False
    source_of: str | None = None
    # These are held at the user's versions.
    packages: Packages | None = None

    @property
    def held_names(self) -> set[str]:
        return set(self.packages.names) if self.packages else set()
