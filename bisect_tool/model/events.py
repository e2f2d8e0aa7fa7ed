"""The progress events that a run sends to its listener."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bisect_tool.model.probe import Observation


@dataclass(frozen=True)
class Working:
    """The run has begun a new step."""

    doing: str
    # How many commits, or other `unit`s, could still be the cause.
    left: int | None = None
    unit: str = "commit"
    seconds_left: float | None = None


@dataclass(frozen=True)
class SetUpBegan:
    """A one-time step whose result is cached, such as a download, has begun within the current step."""

    what: str


@dataclass(frozen=True)
class SetUpEnded:
    what: str
    seconds: float
    ok: bool


@dataclass(frozen=True)
class Note:
    """A message for the user, optionally with the duration of the work that it describes."""

    text: str
    seconds: float | None = None


@dataclass(frozen=True)
class Probed:
    observation: Observation


Event = Working | SetUpBegan | SetUpEnded | Note | Probed
Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener of a run that nobody watches."""


@contextmanager
def setting_up(tell: Listener, what: str) -> Iterator[None]:
    began = time.monotonic()
    tell(SetUpBegan(what))
    ok = False
    try:
        yield
        ok = True
    finally:
        tell(SetUpEnded(what, time.monotonic() - began, ok))
