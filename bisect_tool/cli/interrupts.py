"""Ctrl-C, SIGTERM and SIGHUP. The first cancels the command, and a second ends the process at once."""

import os
import select
import signal
import threading
import time
from contextlib import suppress
from typing import NoReturn

from bisect_tool import cancellation
from bisect_tool.cancellation import Cancellation

MESSAGE = "interrupted; run the same command again to go on"
EXIT_CODE = 130  # as shells report an end by SIGINT
# `timeout`, `make` and a closing terminal each send one interrupt twice.
ECHO_SECONDS = 0.3
# A command that has not ended this long after a signal is stuck in a wait that ignores cancellation.
GRACE_SECONDS = 30
_STDERR = 2
_SHOW_CURSOR = "\x1b[?25h\n"


class Interrupts:
    """Handles the signals. Python runs a handler only when the main thread wakes, so another thread watches too."""

    def __init__(self) -> None:
        self.cancellation = Cancellation()
        self._has_handled_one = False
        self._signals = {signal.SIGINT, signal.SIGTERM}
        # Under nohup this signal is ignored, and must stay so.
        if signal.getsignal(signal.SIGHUP) in (signal.SIG_DFL, None):
            self._signals.add(signal.SIGHUP)

    def listen(self) -> None:
        """Installs the signal handlers for the rest of the process's life."""
        arrivals, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer)
        threading.Thread(target=self._watch, args=(arrivals,), daemon=True).start()
        for number in self._signals:
            signal.signal(number, self._handle)

    def _handle(self, *_: object) -> None:
        is_first = not self._has_handled_one
        self._has_handled_one = True
        self.cancellation.cancel()
        if is_first and not cancellation.is_shielded():
            raise KeyboardInterrupt

    def _watch(self, arrivals: int) -> None:
        while not self._arrives(arrivals, timeout=None):
            pass
        self.cancellation.cancel()
        first = time.monotonic()
        while (waited := time.monotonic() - first) < GRACE_SECONDS:
            if self._arrives(arrivals, GRACE_SECONDS - waited) and time.monotonic() - first > ECHO_SECONDS:
                break
        _end_at_once()

    def _arrives(self, arrivals: int, timeout: float | None) -> bool:
        """Returns whether an interrupt arrives in time. The pipe gets every handled signal, from any thread."""
        is_readable, _, _ = select.select([arrivals], [], [], timeout)
        return bool(is_readable) and os.read(arrivals, 1)[0] in self._signals


def _end_at_once() -> NoReturn:
    """Exits at once, as `kill -9` would. Takes no lock, not even a stream's, since the main thread may hold any."""
    line = f"bisect-acc: {MESSAGE}\n"
    if os.isatty(_STDERR):
        line = _SHOW_CURSOR + line  # the live progress line has hidden it
    with suppress(OSError):
        _, has_room, _ = select.select([], [_STDERR], [], 0)
        if has_room:
            os.write(_STDERR, line.encode())
    os._exit(EXIT_CODE)
