"""Progress on stderr: a live line on a terminal, plain lines elsewhere."""

from collections.abc import Callable
from types import TracebackType

from rich.console import Console
from rich.progress import Progress as Display
from rich.progress import SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column
from rich.text import Text

from bisect_tool.model import Observation
from bisect_tool.model.events import Event, Note, Probed, SetUpBegan, SetUpEnded, Working
from bisect_tool.report.terminal import wrapped
from bisect_tool.report.words import NOTABLE_SECONDS, count, duration, printable, probe_words

COLOURS = {"pass": "green", "fail": "red", "skip": "yellow"}


class Progress:
    """A callback for `on_progress`. Use it as a context manager to get the live line."""

    def __init__(self, listener: Callable[[str], None] | None = None) -> None:
        """`listener` is called with each new text of the live line. The bot uses it to update its comment."""
        self.listener = listener
        self.console = Console(stderr=True, highlight=False)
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

    def __call__(self, event: Event) -> None:
        match event:
            case Working(left=int(left)):
                self.step(event.doing, (left, event.unit), event.seconds_left)
            case Working():
                self.step(event.doing)
            case SetUpBegan():
                self._show(_set_up_words(event.what))
            case SetUpEnded():
                self._end_set_up(event)
            case Note():
                self.line(event.text, event.seconds)
            case Probed():
                self.observed(event.observation)

    def step(self, doing: str, left: tuple[int, str] | None = None, seconds: float | None = None) -> None:
        outlook = []
        if left:
            outlook.append(f"{count(*left)} left")
        if seconds:
            outlook.append(f"about {duration(seconds)}")
        if outlook:
            doing = f"[{', '.join(outlook)}] {doing}"
        self._doing = printable(doing)
        self._show(self._doing)

    def line(self, text: str, seconds: float | None = None) -> None:
        if seconds:
            text += f" ({duration(seconds)})"
        self.console.print(Text(wrapped(self.console, printable(text))), soft_wrap=True)

    def observed(self, seen: Observation) -> None:
        verdict = seen.outcome.verdict
        words = wrapped(self.console, printable(probe_words(seen)), indent=len(f"  {verdict}  "))
        line = Text.assemble((f"  {verdict}", COLOURS[verdict]), f"  {words}")
        self.console.print(line, soft_wrap=True)

    def _show(self, text: str) -> None:
        self._display.update(self._task, description=text)
        if not self.console.is_terminal:
            self.console.print(Text(text), soft_wrap=True)
        if self.listener:
            self.listener(text)

    def _end_set_up(self, event: SetUpEnded) -> None:
        self._display.update(self._task, description=self._doing)
        if event.ok and event.seconds >= NOTABLE_SECONDS:
            self.line(_set_up_words(event.what), event.seconds)


def _set_up_words(what: str) -> str:
    return f"  set-up: {printable(what)}"
