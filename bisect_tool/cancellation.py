"""Stopping work that is under way, from another thread."""

import threading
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
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        """Safe to call from any thread, and more than once."""
        self._cancelled.set()

    @property
    def is_cancelled(self) -> bool:
        if self._parent and self._parent.is_cancelled:
            return True
        return self._cancelled.is_set()

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Inside, this thread's waits for processes, locks and servers obey this cancellation."""
        previous = _in_scope.set(self)
        try:
            yield
        finally:
            _in_scope.reset(previous)


# Each thread has its own, so two runs in one program never stop each other.
_in_scope: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


def nested() -> Cancellation:
    """For work that is handed to other threads: it ends with the work that started it, or by itself."""
    return Cancellation(_in_scope.get())


def raise_if_cancelled() -> None:
    current = _in_scope.get()
    if current and current.is_cancelled:
        raise CancelledError


def sleep(seconds: float) -> None:
    """Raises CancelledError rather than sleep on."""
    wake = time.monotonic() + seconds
    while (left := wake - time.monotonic()) > 0:
        raise_if_cancelled()
        time.sleep(min(left, POLL_SECONDS))
