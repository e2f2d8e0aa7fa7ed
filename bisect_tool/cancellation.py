"""Stopping work that is under way, from another thread."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# How often a wait checks whether it has been cancelled.
POLL_SECONDS = 0.05


class CancelledError(Exception):
    """The work was cancelled. Finished steps are kept, so repeating the request resumes from there."""


class Cancellation:
    """A cancellation token for one piece of work. Cancelling `parent` cancels this token too, but not the reverse."""

    def __init__(self, parent: "Cancellation | None" = None) -> None:
        self._parent = parent
        # Not a `threading.Event`: a signal handler could deadlock on a lock that its own thread holds.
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
        """Within this context, this thread's waits for processes, locks and servers obey this cancellation."""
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


# Each thread has its own value, so two runs in one program never cancel each other.
_in_scope: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)
_is_shielded = ContextVar("is_shielded", default=False)


def nested() -> Cancellation:
    """Returns a child of the cancellation in scope, for work on other threads. It can also be cancelled alone."""
    return Cancellation(_in_scope.get())


def postponed(seconds: float) -> Cancellation:
    """Returns a child of the cancellation in scope that takes effect no sooner than `seconds` from now.

    Use it for short work that is worth finishing after a cancellation.
    """
    return _Postponed(_in_scope.get(), seconds)


def is_cancelled() -> bool:
    current = _in_scope.get()
    return current is not None and current.is_cancelled


def raise_if_cancelled() -> None:
    if is_cancelled():
        raise CancelledError


@contextmanager
def shielded() -> Iterator[None]:
    """Within this context, Ctrl-C only cancels and raises no `KeyboardInterrupt`, so every wait must poll.

    Use it around work with other threads: a `KeyboardInterrupt` can land between a lock's acquisition and its `with`
    block, and then nothing releases the lock.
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
    """Sleeps, but raises `CancelledError` as soon as the work is cancelled."""
    wake = time.monotonic() + seconds
    while (left := wake - time.monotonic()) > 0:
        raise_if_cancelled()
        time.sleep(min(left, POLL_SECONDS))
