"""Binaries that a case cannot use, such as a wheel with a dead link or a torch that its model cannot install with."""

from collections.abc import Collection
from typing import NamedTuple

from bisect_tool.host.trouble import BadWheelError
from bisect_tool.model import Binaries
from bisect_tool.report.words import short


class _Trouble(NamedTuple):
    base: Binaries
    error: Exception
    note: str


class SetAside:
    """The unusable binaries. They are not journaled, since the error may be gone by the next invocation."""

    def __init__(self) -> None:
        self._by_id: dict[str, _Trouble] = {}

    def __contains__(self, base: Binaries) -> bool:
        return base.id in self._by_id

    @property
    def ids(self) -> Collection[str]:
        return self._by_id.keys()

    def __len__(self) -> int:
        return len(self._by_id)

    def add(self, base: Binaries, commit: str, error: Exception) -> str:
        """Sets the binaries aside, and returns the note that tells the user so."""
        name = f"The wheel {base.version}"
        if base.is_built:
            name = f"The build of {short(commit)}"
        return self._by_id.setdefault(base.id, _Trouble(base, error, f"{name} was set aside: {error}")).note

    @property
    def notes(self) -> list[str]:
        return [trouble.note for trouble in self._by_id.values()]

    @property
    def _telling(self) -> list[_Trouble]:
        """The errors that say something about the case's set-up.

        A commit wheel's error does not, since the wheel was built for another machine.
        """
        return [trouble for trouble in self._by_id.values() if not trouble.base.is_of_one_commit]

    @property
    def first_error(self) -> Exception:
        return self._telling[0].error

    @property
    def commit_wheels(self) -> int:
        return len(self) - len(self._telling)

    @property
    def builds(self) -> int:
        return len([trouble for trouble in self._by_id.values() if trouble.base.is_built])

    @property
    def are_all_bad_wheels(self) -> bool:
        return all(isinstance(trouble.error, BadWheelError) for trouble in self._telling)
