"""What a case needs installed or checked out besides torch."""

from dataclasses import dataclass

from bisect_tool.environments.setup import Source
from bisect_tool.model.packages import Packages
from bisect_tool.recipe import Suite


@dataclass(frozen=True)
class Needs:
    """What a case needs besides torch.

    `pins_from` overrides the commit whose pin files are read. `requirements_of` takes torch's requirements from other
    binaries than the ones under test.
    """

    requirements: tuple[str, ...] = ()
    companions: tuple[str, ...] = ()
    suite: Suite | None = None
    model: str | None = None
    pins_from: str | None = None
    requirements_of: Source | None = None
    # Optional requirements, which are dropped if they cannot be resolved.
    helpful: tuple[str, ...] = ()
    # Whether the case needs a checkout. It is of the tested revision, unless `source_of` names another commit.
    has_source: bool = False
    source_of: str | None = None
    # Packages that are held at the versions that the user chose.
    packages: Packages | None = None

    @property
    def held_names(self) -> set[str]:
        return set(self.packages.names) if self.packages else set()
