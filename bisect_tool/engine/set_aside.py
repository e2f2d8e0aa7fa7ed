"""Binaries that a case cannot use, such as a dead link or a torch that its model cannot be installed over."""

from collections.abc import Iterable

from bisect_tool.host.trouble import BadWheelError
from bisect_tool.model import Binaries
from bisect_tool.report.words import short

# Where this many have failed and none has worked, the trouble is the machine's or the network's.
MOST_BEFORE_ONE_WORKS = 3


class SetAside:
    """For this invocation only: the trouble may have passed by the next."""

    def __init__(self) -> None:
        self.errors: dict[str, Exception] = {}
        self.notes: list[str] = []
        self._builds = 0

    def __contains__(self, base: Binaries) -> bool:
        return base.id in self.errors

    def add(self, base: Binaries, commit: str, error: Exception) -> None:
        if base in self:
            return
        name = f"The wheel {base.version}" if base.kind == "wheel" else f"The build of {short(commit)}"
        self.errors[base.id] = error
        self.notes.append(f"{name} was set aside: {error}")
        self._builds += base.kind == "build"

    def usable(self, bases: Iterable[Binaries]) -> list[Binaries]:
        return [base for base in bases if base not in self]

    @property
    def first_error(self) -> Exception:
        return next(iter(self.errors.values()))

    @property
    def are_many(self) -> bool:
        return len(self.errors) >= MOST_BEFORE_ONE_WORKS

    @property
    def are_many_builds(self) -> bool:
        return self._builds >= MOST_BEFORE_ONE_WORKS

    @property
    def a_build_could_help(self) -> bool:
        """It takes the place of a lost wheel, but needs the same set-up and the same device."""
        return all(isinstance(error, BadWheelError) for error in self.errors.values())
