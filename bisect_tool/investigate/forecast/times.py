"""Remembers in the cache how long checks, downloads and builds have taken on this machine."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bisect_tool.cache import Cache
from bisect_tool.engine.costs import Times, median_times
from bisect_tool.files import write_atomically
from bisect_tool.journal import Journal
from bisect_tool.model import BuildRecord, Case, Observation, digest
from bisect_tool.request.request import Request


class KnownTimes:
    """The times for one case. They apply to any range, and the build time applies to any case on the device."""

    def __init__(self, cache: Cache, request: Request, case: Case) -> None:
        self._case = case
        self._folder = cache.root / "times"
        project = [request.location, request.build, case.device]
        cwd = request.cwd if case.is_command else None
        self._names = {
            "check": digest(project, replace(case, kind=None).as_dict(), cwd),
            "fetch": digest(project, request.wheels),
            "build": digest(project),
        }

    def remember(self, observations: Sequence[Observation], builds: Sequence[BuildRecord]) -> None:
        self._folder.mkdir(exist_ok=True)
        for what, seconds in _updated(self._stored(), observations, builds).items():
            write_atomically(self._file(what), json.dumps(seconds))

    def measured(self, journal: Journal) -> Times:
        """Returns the stored times, updated from the journal, which has times even for a run that was killed."""
        if self.fills(journal):
            return _updated(self._stored(), journal.observations, journal.builds)
        return self._stored()

    def fills(self, journal: Journal) -> bool:
        """Returns whether this is the only case that has run in the journal's folder."""
        stored = [case for run in journal.runs for case in run.get("cases") or [run.get("check")]]
        return all(case and Case.parse(case) == self._case for case in stored)

    def _stored(self) -> Times:
        times = {}
        for what in self._names:
            with suppress(FileNotFoundError, ValueError):
                times[what] = float(self._file(what).read_text())
        return times

    def _file(self, what: str) -> Path:
        return self._folder / f"{what}-{self._names[what]}"


def _updated(earlier: Times, observations: Sequence[Observation], builds: Sequence[BuildRecord]) -> Times:
    times = earlier | median_times(observations, builds)
    # A run that found its wheels in the cache must not make a download look quick.
    if "fetch" in earlier:
        times["fetch"] = max(times["fetch"], earlier["fetch"])
    return times
