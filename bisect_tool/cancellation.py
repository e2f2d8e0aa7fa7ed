"""Stopping work that is under way, from another thread."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# How often a wait looks up to see whether it has been cancelled.
POLL_SECONDS = 0.05


class CancelledError(Exception):
    """The work was cancelled. What it had finished is kept, so the same request goes on from there."""


class Cancellation:
    """A switch for one piece of work. It is also thrown by its `parent`'s, but never throws that one."""

    def __init__(self, parent: "Cancellation | None" = None) -> None:
        self._parent = parent
        # No Event, whose lock a signal handler could find taken by its own thread.
        self._is_cancelled = False

    def cancel(self) -> None:
        """Safe to call from any thread or signal handler, and more than once."""
        self._is_cancelled = True

    @property
    def is_cancelled(self) -> bool:
        if self._parent and self._parent.is_cancelled:
            return True
        return self._is_cancelled

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Inside, this thread's waits for processes, locks and servers obey this cancellation."""
        previous = _in_scope.set(self)
        try:
            yield
        finally:
            _in_scope.reset(previous)


class _Postponed(Cancellation):
    def __init__(self, parent: Cancellation | None, seconds: float) -> None:
        super().__init__(parent)
        self._not_before = time.monotonic() + seconds

    @property
    def is_cancelled(self) -> bool:
        return super().is_cancelled and time.monotonic() >= self._not_before


# Each thread has its own, so two runs in one program never stop each other.
_in_scope: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)
_is_shielded = ContextVar("is_shielded", default=False)


def nested() -> Cancellation:
    """For work that is handed to other threads: it ends with the work that started it, or by itself."""
    return Cancellation(_in_scope.get())


def postponed(seconds: float) -> Cancellation:
    """For the little that is worth finishing after a cancellation: it reaches this one only after that long."""
    return _Postponed(_in_scope.get(), seconds)


def is_cancelled() -> bool:
    current = _in_scope.get()
    return current is not None and current.is_cancelled


def raise_if_cancelled() -> None:
    if is_cancelled():
        raise CancelledError


@contextmanager
def shielded() -> Iterator[None]:
    """For work with other threads. Inside, the command line's interrupts only cancel, so every wait must poll.

    A KeyboardInterrupt can land between a lock's acquisition and its `with` block, and then nothing releases it.
    """
    previous = _is_shielded.set(True)
    try:
        yield
    finally:
        _is_shielded.reset(previous)
    raise_if_cancelled()


def is_shielded() -> bool:
    return _is_shielded.get()


def sleep(seconds: float) -> None:
    """Raises CancelledError rather than sleep on."""
    wake = time.monotonic() + seconds
    while (left := wake - time.monotonic()) > 0:
        raise_if_cancelled()
        time.sleep(min(left, POLL_SECONDS))
