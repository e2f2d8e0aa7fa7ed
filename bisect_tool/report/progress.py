"""Progress on stderr: a live line on a terminal, plain lines elsewhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import TracebackType

from rich.console import Console
from rich.progress import Progress as Display
from rich.progress import SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column
from rich.text import Text

from bisect_tool.model import Observation
from bisect_tool.report.words import count, duration, printable, probe_words

COLOURS = {"pass": "green", "fail": "red", "skip": "yellow"}
SECONDS_WORTH_A_LINE = 1


class Progress:
    """`listener` also hears each step, as the bot's comment does."""

    def __init__(self, listener: Callable[[str], None] | None = None) -> None:
        self.console, self.listener = Console(stderr=True, highlight=False), listener
        text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
        columns = (SpinnerColumn(), TimeElapsedColumn(), text)
        self._display = Display(*columns, console=self.console, transient=True, expand=True, redirect_stdout=False)
        self._doing = "starting"
        self._task = self._display.add_task(self._doing)

    def __enter__(self) -> "Progress":
        if self.console.is_terminal:
            self._display.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if self.console.is_terminal:
            self._display.stop()

    def step(self, doing: str, left: tuple[int, str] | None = None, seconds: float | None = None) -> None:
        outlook = [f"{count(*left)} left"] if left else []
        outlook += [f"about {duration(seconds)}"] if seconds else []
        self._doing = printable(f"[{', '.join(outlook)}] {doing}" if outlook else doing)
        self._show(self._doing)

    def _show(self, text: str) -> None:
        self._display.update(self._task, description=text)
        if not self.console.is_terminal:
            self.console.print(Text(text), soft_wrap=True)
        if self.listener:
            self.listener(text)

    @contextmanager
    def preparing(self, what: str) -> Iterator[None]:
        """A step of the set-up, inside whatever is being done."""
        began, text = time.monotonic(), f"  set-up: {printable(what)}"
        self._show(text)
        try:
            yield
        finally:
            self._display.update(self._task, description=self._doing)
        if (seconds := time.monotonic() - began) >= SECONDS_WORTH_A_LINE:
            self.line(text, seconds)

    def line(self, text: str, seconds: float | None = None) -> None:
        self.console.print(Text(printable(text) + (f" ({duration(seconds)})" if seconds else "")), soft_wrap=True)

    def observed(self, seen: Observation) -> None:
        verdict = seen.outcome.verdict
        line = Text.assemble((f"  {verdict}", COLOURS[verdict]), f"  {printable(probe_words(seen))}")
        self.console.print(line, soft_wrap=True)
