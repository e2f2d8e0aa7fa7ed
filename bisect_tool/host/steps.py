"""Reports the progress of one-time set-up steps, such as downloads, and times them separately from checks."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Show = Callable[[str], AbstractContextManager[object]]


class Steps:
    def __init__(self, show: Show = nullcontext, note: Callable[[str], object] = lambda _: None) -> None:
        """`show` displays a step while it runs. `note` is called with a warning about a problem that was not fatal."""
        self._show = show
        self.note = note
        self._thread = threading.local()  # each check is set up in a thread of its own

    @property
    def seconds(self) -> float:
        """The time spent in this thread's steps so far."""
        return float(getattr(self._thread, "seconds", 0.0))

    @contextmanager
    def doing(self, what: str) -> Iterator[None]:
        began = time.monotonic()
        before = self.seconds  # read up front, so that nested steps are not counted twice
        try:
            with self._show(what):
                yield
        finally:
            self._thread.seconds = before + time.monotonic() - began
