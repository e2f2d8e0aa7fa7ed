"""Gives a new search the checks that the night has already made of its two ends."""

import re
import shutil
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from bisect_tool.journal import Journal
from bisect_tool.model.purpose import SEARCH


def seed(search: Path, night: Path, cases: Collection[str]) -> None:
    """`cases` are ids, with which the names of their checks begin."""
    checks = [seen for seen in Journal(night).observations if seen.purpose.label.partition("-")[0] in cases]
    # An earlier attempt at the night may have been spoilt by the machine.
    attempts = {seen.case: seen.purpose.label.rpartition("-")[0] for seen in checks}
    checks = [seen for seen in checks if seen.purpose.label.rpartition("-")[0] == attempts[seen.case]]
    # A timing counts only in turn with the search's own.
    checks = [seen for seen in checks if seen.ran and seen.outcome.figure is None]
    with Journal.open(search) as journal:
        if journal.runs or not checks:
            return
        journal.begin(seeded_from=night.name)
        for name in ("dependencies", "logs", "traces"):
            (search / name).mkdir(exist_ok=True)
        shared = [*night.glob("dependencies/*"), *(path for key in attempts for path in night.glob(f"traces/{key}-*"))]
        for path in shared:
            shutil.copy(path, search / path.parent.name)
        for number, seen in enumerate(checks, start=1):
            log = None
            if seen.log and (night / seen.log).exists():
                log = re.sub(r"\d+", f"{number:04}", seen.log, count=1)
                shutil.copy(night / seen.log, search / log)
            journal.add(replace(seen, aside=SEARCH.stored, log=log, label=""))
