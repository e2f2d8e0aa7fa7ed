"""Keeps what a run is doing in a file, which `status` and `mark` read. The run itself never reads the file."""

import json
import os
import socket
import threading
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bisect_tool import cancellation
from bisect_tool.errors import InputError
from bisect_tool.files import write_atomically
from bisect_tool.model import Case
from bisect_tool.model.events import Event, SetUpBegan, SetUpEnded, Working
from bisect_tool.model.status import OwnState
from bisect_tool.redaction import redacted
from bisect_tool.validation import validated_json

NAME = ".activity.json"
# The file is written at every step, and a batch may have thousands of suspects for each case.
MOST_SUSPECTS = 100


@dataclass(frozen=True)
class ActiveStep:
    doing: str
    began: float
    # Relative to the run's folder.
    log: str | None = None


@dataclass(frozen=True)
class Prospect:
    """The progress of one case's search."""

    likeliest: list[str]
    suspect_count: int
    # How many commits are left, and when the search should end. Both are None once the search has ended.
    left: int | None
    expected_end: float | None


@dataclass
class Snapshot:
    """The contents of the activity file. Times are in seconds since 1970."""

    host: str
    pid: int
    began: float
    updated: float
    state: OwnState = "running"
    error: str | None = None
    steps: list[ActiveStep] = field(default_factory=list)
    # Keyed by the case's index.
    prospects: dict[int, Prospect] = field(default_factory=dict)
    # The position names of each range that is not the project's own history. `mark` looks up refs in these lists.
    lines: list[list[str]] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> "Snapshot | None":
        """Returns None if the file is missing or invalid. Runs of earlier releases have no such file."""
        try:
            return validated_json(cls, (folder / NAME).read_bytes(), NAME)
        except (OSError, InputError):
            return None


class Activity:
    """Writes the activity file, starting when `published` is entered. Any thread may call its methods."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        now = time.time()
        self._snapshot = Snapshot(socket.gethostname(), os.getpid(), began=now, updated=now)
        self._is_published = False
        self._lock = threading.Lock()
        self._steps: dict[Hashable, ActiveStep] = {}
        # The latest `Working` event, shown while no step is running. It is cleared when a step begins.
        self._announced: list[ActiveStep] = []
        self._cases: dict[int, Case] = {}

    @contextmanager
    def published(self) -> Iterator[None]:
        """Starts writing the file, and records on exit how the run ended. Enter only while the folder is locked."""
        with self._changing():
            self._is_published = True
        try:
            yield
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) or cancellation.is_cancelled():
                self._end("interrupted")
            else:
                self._end("failed", str(error))
            raise
        self._end("ended")

    def _end(self, state: OwnState, error: str | None = None) -> None:
        with self._changing():
            self._snapshot.state = state
            self._snapshot.error = error
            self._steps = {}
            self._announced = []

    def hear(self, event: Event) -> None:
        match event:
            case Working():
                with self._changing():
                    self._announced = [ActiveStep(event.doing, time.time())]
            case SetUpBegan():
                self.step_began((threading.get_ident(), event.what), f"set-up: {event.what}")
            case SetUpEnded():
                self.step_ended((threading.get_ident(), event.what))

    def step_began(self, key: Hashable, doing: str, log: Path | None = None) -> None:
        name = str(log.relative_to(self._folder)) if log else None
        with self._changing():
            self._steps[key] = ActiveStep(doing, time.time(), name)
            self._announced = []

    def step_ended(self, key: Hashable) -> None:
        with self._changing():
            self._steps.pop(key, None)

    def turn_to(self, cases: Mapping[int, Case]) -> None:
        """Sets the cases, keyed by index, that the following searches are for."""
        self._cases = dict(cases)

    def searching(self, case: Case, suspects: Sequence[str], left: int | None, seconds_left: float | None) -> None:
        # A search may run a variant of its case, such as a single-threaded one, so a lone case always matches.
        indexes = [index for index, other in self._cases.items() if other == case or len(self._cases) == 1]
        expected_end = seconds_left and time.time() + seconds_left
        prospect = Prospect(list(suspects[:MOST_SUSPECTS]), len(suspects), left, expected_end)
        with self._changing():
            self._snapshot.prospects |= dict.fromkeys(indexes, prospect)

    def answered(self, index: int) -> None:
        """Drops a case's progress, once its result has been written to its folder."""
        self._cases.pop(index, None)
        with self._changing():
            self._snapshot.prospects.pop(index, None)

    def add_line(self, names: Sequence[str]) -> None:
        with self._changing():
            if list(names) not in self._snapshot.lines:
                self._snapshot.lines.append(list(names))

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            yield
            if not self._is_published:
                return
            self._snapshot.updated = time.time()
            self._snapshot.steps = list(self._steps.values()) or self._announced
            with suppress(OSError):  # failing to report progress must not stop the search
                write_atomically(self._folder / NAME, json.dumps(redacted(asdict(self._snapshot))))
