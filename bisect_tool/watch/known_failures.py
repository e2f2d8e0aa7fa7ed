"""Reads PyTorch's and torch-xpu-ops' expected-accuracy files, which list the models that are known to fail.

A file's name has its settings. PyTorch's have one `accuracy` column, and torch-xpu-ops' have one for each dtype.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bisect_tool.errors import InputError
from bisect_tool.files import read_text
from bisect_tool.model import Case
from bisect_tool.model.case_fields import CHOICES
from bisect_tool.triage.vocabulary import settings_in

# In these files' names, but in no report's vocabulary.
_EAGER_BACKENDS = {"aot_eager": "aot_eager", "dynamo_eager": "eager"}
_HEADER = re.compile(r"""(?i)(?:^|[,;\t])[\s"]*name[\s"]*(?:[,;\t]|$)""")


class _Column(NamedTuple):
    """The expected status of each model, under one choice of settings."""

    file: str
    settings: dict[str, str]
    statuses: dict[str, str]

    def is_about(self, case: Case) -> bool:
        actual = {name: str(getattr(case, name)).lower() for name in self.settings}
        if self.settings.get("dtype") in ("amp", "amp_bf16") and case.dtype in ("amp", "amp_bf16"):
            actual["dtype"] = self.settings["dtype"]
        # A case may leave its suite to be found from the model's name.
        if not case.suite and "suite" in actual:
            actual["suite"] = self.settings["suite"]
        return case.model in self.statuses and actual == self.settings


class KnownFailures:
    def __init__(self, files: Sequence[Path]) -> None:
        self._columns = [column for file in files for column in _read(file)]

    def of(self, case: Case) -> str | None:
        """Returns a sentence if the case is known to fail. The file whose name states the most settings decides."""
        columns = [column for column in self._columns if case.uses_runner and column.is_about(case)]
        if not columns:
            return None
        column = max(columns, key=lambda column: len(column.settings))
        status = column.statuses[case.model or ""]
        return None if not status or status.lower().startswith("pass") else f"{column.file} expects {status}."

    def unused_by(self, cases: Sequence[Case]) -> list[str]:
        used = {column.file for column in self._columns if any(map(column.is_about, cases))}
        return sorted({column.file for column in self._columns} - used)


def _read(file: Path) -> Iterator[_Column]:
    lines = [line for line in read_text(file).splitlines() if line.strip(" ,;\t") and not line.startswith("#")]
    start = next((index for index, line in enumerate(lines) if _HEADER.search(line)), None)
    if start is None:
        raise InputError(f"{file} is no expected-accuracy file: it has no header with a column `name`")
    separator = max(",;\t", key=lines[start].count)
    try:
        headings, *rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"cannot read {file} as CSV: {error}") from error
    header = [re.sub(r"\W+", "_", heading.strip().lower()) for heading in headings]
    records = [dict(zip(header, map(str.strip, row), strict=False)) for row in rows]

    wanted = [name for name in header if name in ("accuracy", *CHOICES["dtype"])]
    if not wanted:
        raise InputError(f"{file} is no expected-accuracy file: it has no column for `accuracy` or a dtype")
    for name in wanted:
        settings = _settings_of(file) | ({} if name == "accuracy" else {"dtype": name})
        yield _Column(file.name, settings, {one["name"]: one[name] for one in records if {"name", name} <= one.keys()})


def _settings_of(file: Path) -> dict[str, str]:
    """Returns what the name states. One that does not say `dynamic` is about static shapes."""
    settings = {name: value for name, value in settings_in(file.name).items() if isinstance(value, str)}
    for word, backend in _EAGER_BACKENDS.items():
        if word in file.name:
            settings["backend"] = backend
    if file.parent.name == "rocm":
        settings["device"] = "rocm"
    return {"shape": "static", **settings}
