"""Errors that concern a single set of binaries, so that a search can continue with the others."""

from collections.abc import Iterator
from contextlib import contextmanager

from bisect_tool.errors import CannotRunError, InputError


class BadWheelError(CannotRunError):
    """A wheel cannot be downloaded or unpacked."""


class SetUpError(CannotRunError):
    """The packages or models that the case needs cannot be set up with these binaries."""


class AbsentDeviceError(InputError):
    """These binaries cannot run a kernel on the device."""


class SetUpFailures:
    """Remembers failed set-up steps, so that each is tried once per invocation. A build can take minutes to fail."""

    def __init__(self) -> None:
        self._messages: dict[str, str] = {}

    @contextmanager
    def remembering(self, name: str) -> Iterator[None]:
        """Raises `SetUpError` if the block fails, or immediately if a block with this name has already failed."""
        if name in self._messages:
            raise SetUpError(self._messages[name])
        try:
            yield
        except (CannotRunError, InputError) as error:
            self._messages[name] = str(error)
            raise SetUpError(str(error)) from error
