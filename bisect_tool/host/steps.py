"""The set-up that is done once and then cached. It is shown as it goes, and timed apart from the checks."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Show = Callable[[str], AbstractContextManager[object]]


class Steps:
    def __init__(self, show: Show = nullcontext, note: Callable[[str], object] = lambda _: None) -> None:
        """`note` gets a sentence about trouble that a step has got past."""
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
        before = self.seconds  # read now, so that the steps inside this one are not counted twice
        try:
            with self._show(what):
                yield
        finally:
            self._thread.seconds = before + time.monotonic() - began
