"""Progress on stderr: a live line on a terminal, plain lines elsewhere."""

from collections.abc import Callable
from types import TracebackType

from rich.console import Console
from rich.progress import Progress as Display
from rich.progress import SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column
from rich.text import Text

from bisect_tool.model import Observation
from bisect_tool.report.words import count, duration, printable, probe_words

COLOURS = {"pass": "green", "fail": "red", "skip": "yellow"}


class Progress:
    """`listener` also hears each step, as the bot's comment does."""

    def __init__(self, listener: Callable[[str], None] | None = None) -> None:
        self.console, self.listener = Console(stderr=True, highlight=False), listener
        text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
        columns = (SpinnerColumn(), TimeElapsedColumn(), text)
        self._display = Display(*columns, console=self.console, transient=True, expand=True, redirect_stdout=False)
        self._task = self._display.add_task("starting")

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
        text = printable(f"[{', '.join(outlook)}] {doing}" if outlook else doing)
        self._display.update(self._task, description=text)
        if not self.console.is_terminal:
            self.console.print(Text(text), soft_wrap=True)
        if self.listener:
            self.listener(text)

    def line(self, text: str, seconds: float | None = None) -> None:
        self.console.print(Text(printable(text) + (f" ({duration(seconds)})" if seconds else "")), soft_wrap=True)

    def observed(self, seen: Observation) -> None:
        verdict = seen.outcome.verdict
        line = Text.assemble((f"  {verdict}", COLOURS[verdict]), f"  {printable(probe_words(seen))}")
        self.console.print(line, soft_wrap=True)
