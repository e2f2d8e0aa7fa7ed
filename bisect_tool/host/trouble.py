"""Trouble that lies with one set of binaries, so that a search can go on with the others."""

from collections.abc import Iterator
from contextlib import contextmanager

from bisect_tool.errors import CannotRunError, InputError


class BadWheelError(CannotRunError):
    """A wheel cannot be downloaded or unpacked."""


class SetUpError(CannotRunError):
    """What the case needs beside torch cannot be set up over these binaries."""


class AbsentDeviceError(InputError):
    """These binaries cannot run a kernel on the device."""


class SetUpFailures:
    """A companion's build takes minutes to fail. Each is tried once in a run, and again when the run is repeated."""

    def __init__(self) -> None:
        self._messages: dict[str, str] = {}

    @contextmanager
    def remembering(self, name: str) -> Iterator[None]:
        """Raises SetUpError if the block fails, and at once if a block of this name has failed before."""
        if name in self._messages:
            raise SetUpError(self._messages[name])
        try:
            yield
        except (CannotRunError, InputError) as error:
            self._messages[name] = str(error)
            raise SetUpError(str(error)) from error
