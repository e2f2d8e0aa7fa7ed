"""A run's record on disk: one JSON object a line, only ever appended to."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bisect_tool.cache import out_folder
from bisect_tool.errors import InputError
from bisect_tool.files import parse_json
from bisect_tool.journal_migration import read_outcome
from bisect_tool.model import BuildRecord, Observation
from bisect_tool.model.binaries import ORIGINS
from bisect_tool.model.purpose import Purpose
from bisect_tool.model.result import FORMAT
from bisect_tool.redaction import redacted
from bisect_tool.validation import validated_json

NAME = "journal.jsonl"
RESULT_FILES = ("result.json", "guilty_commit.log", "report.md", "report.html", "cause.patch")


def _refuse_foreign_results(folder: Path) -> None:
    """Raises `InputError` if the folder has result files but no journal, since no run wrote those files."""
    if (folder / NAME).exists():
        return
    for name in RESULT_FILES:
        if (folder / name).exists():
            raise InputError(f"a run would overwrite {folder / name}, which is not its own; give another --out")


def _check_types(record: dict[str, Any], what: str) -> None:
    """Raises `InputError` for an invalid value, such as an unknown verdict, since the search trusts every record."""
    kinds = {"check": Observation, "build": BuildRecord}
    if record["type"] == "run":
        return
    kind = kinds[record["type"]]
    try:
        # Validate as JSON, because that mode is strict and does not convert a string to a number.
        validated_json(kind, json.dumps(record, ensure_ascii=False).encode(errors="replace"), what)
    except InputError as error:
        raise InputError(f"{error}; mend that line, or use another --out") from error


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path = folder / NAME
        self.observations: list[Observation] = []
        self.builds: list[BuildRecord] = []
        self.runs: list[dict[str, Any]] = []
        # Whether a crash left the last line without its newline.
        self._ends_mid_line = False
        if self.path.exists():
            self._read()

    @classmethod
    @contextmanager
    def open(cls, folder: Path) -> Iterator["Journal"]:
        """Yields the folder's journal, with the folder locked against other runs."""
        with out_folder(folder, f"another run is using {folder}; wait for it or give another --out"):
            _refuse_foreign_results(folder)
            yield cls(folder)

    def _read(self) -> None:
        content = self.path.read_bytes()
        self._ends_mid_line = content[-1:] not in (b"", b"\n")
        for number, line in enumerate(content.splitlines(), start=1):
            what = f"{self.path}, line {number}"
            try:
                record = parse_json(line, what)
            except ValueError:
                continue  # a crash cut this line short, so its probe was never counted
            try:
                _check_types(record, what)
                self._replay(record)
            except (TypeError, KeyError, AttributeError, ValueError, RecursionError) as error:
                raise InputError(f"{what}, is no record of this tool; use another --out") from error

    def _replay(self, record: dict[str, Any]) -> None:
        fields = {name: value for name, value in record.items() if name != "type"}
        if record["type"] == "run":
            if record["format"] > FORMAT:
                raise InputError(f"{self.path} was written by a newer bisect-acc; upgrade to open it")
            if record.get("fresh"):
                self.observations = []
                self.builds = []
            self.runs.append(fields)
        elif record["type"] == "build":
            self.builds.append(BuildRecord(**fields))
        else:
            fields["outcome"] = read_outcome(fields["outcome"])
            observation = Observation(**fields)
            # The engine parses `aside` and `base_kind` later, so reject unknown values here.
            Purpose.from_stored(observation.aside)
            if observation.base_kind not in ORIGINS:
                raise ValueError(observation.base_kind)
            self.observations.append(observation)

    def _append(self, record: dict[str, Any]) -> None:
        record = redacted(record)
        line = json.dumps(record) + "\n"
        if self._ends_mid_line:
            line = "\n" + line
        with self.path.open("a", encoding="utf-8") as file:
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._ends_mid_line = False
        self._replay(record)

    def begin(self, **facts: Any) -> None:
        self._append({"type": "run", "format": FORMAT, **facts})

    def add(self, record: Observation | BuildRecord) -> None:
        kind = "build" if isinstance(record, BuildRecord) else "check"
        self._append({"type": kind, **asdict(record)})
