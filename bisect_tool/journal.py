"""A run's record on disk: one JSON object a line, only ever appended to."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bisect_tool.cache import flock
from bisect_tool.errors import InputError
from bisect_tool.model import BuildRecord, Observation, Outcome
from bisect_tool.model.result import FORMAT

NAME = "journal.jsonl"
REPORTS = ("report.md", "report.html")


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path = folder / NAME
        self.observations: list[Observation] = []
        self.builds: list[BuildRecord] = []
        self.runs: list[dict[str, Any]] = []
        lines = self.path.read_bytes().split(b"\n") if self.path.exists() else [b""]
        self._torn = lines[-1] != b""
        for number, line in enumerate(lines, start=1):
            try:
                record = json.loads(line)
            except ValueError:
                continue  # cut short by a crash, so its probe never counted
            try:
                self._replay(record)
            except (TypeError, KeyError, AttributeError) as error:
                raise InputError(f"{self.path}, line {number}, is no record of this tool; use another --out") from error

    @classmethod
    @contextmanager
    def open(cls, folder: Path) -> Iterator["Journal"]:
        with ExitStack() as stack:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(flock(folder, wait=False))
            except BlockingIOError:
                raise InputError(f"another run is using {folder}; wait for it or give another --out") from None
            except (PermissionError, FileExistsError, NotADirectoryError) as error:
                raise InputError(f"cannot use {folder} for --out: {error.strerror}") from error
            foreign = (
                [] if (folder / NAME).exists() else [folder / name for name in REPORTS if (folder / name).exists()]
            )
            if foreign:
                raise InputError(f"a run would overwrite {foreign[0]}, which is not its own; give another --out")
            yield cls(folder)

    def _replay(self, record: dict[str, Any]) -> None:
        fields = {name: value for name, value in record.items() if name != "type"}
        if record["type"] == "run":
            if record["format"] > FORMAT:
                raise InputError(f"{self.path} was written by a newer bisect-acc; upgrade to open it")
            if record.get("fresh"):
                self.observations, self.builds = [], []
            self.runs.append(fields)
        elif record["type"] == "build":
            self.builds.append(BuildRecord(**fields))
        else:
            self.observations.append(Observation(**{**fields, "outcome": Outcome(**fields["outcome"])}))

    def _append(self, record: dict[str, Any]) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write("\n" * self._torn + json.dumps(record) + "\n")
            file.flush()
            os.fsync(file.fileno())
        self._torn = False
        self._replay(record)

    def begin(self, **facts: Any) -> None:
        self._append({"type": "run", "format": FORMAT, **facts})

    def add(self, record: Observation | BuildRecord) -> None:
        self._append({"type": "build" if isinstance(record, BuildRecord) else "check", **asdict(record)})
