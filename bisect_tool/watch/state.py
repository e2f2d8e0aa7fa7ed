"""What a watch remembers between passes. It is stored whole, so a field here is a key in users' files.

A nightly is known by its wheel's version, such as 2.10.0.dev20260105+cpu.
"""

import uuid
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

from bisect_tool.history.refs import date_in
from bisect_tool.model import Case, End, digest
from bisect_tool.model.watch import CaseState
from bisect_tool.redaction import redacted

FORMAT = 1


def day_of(nightly: str) -> date:
    day = date_in(nightly)
    assert day is not None
    return day


def id_of(case: Case) -> str:
    """A case keeps its history when the plan is reordered, and when a token among its variables is replaced."""
    return digest({name: value for name, value in redacted(case.as_dict()).items() if name != "kind"})


class Night(NamedTuple):
    nightly: str
    state: CaseState
    figure: float | None = None


@dataclass
class Episode:
    """One case's part in a regression, from the confirmed failure until its fix has been sought."""

    good: str
    first_bad: str
    last_bad: str
    # The kind of failure, or None if a metric has worsened from `before` to `after`.
    kind: str | None = None
    before: float | None = None
    after: float | None = None
    words: str = ""
    # The share of the runs that fail, once the search has counted it.
    rate: float = 1.0
    # The number of its regression, once the search for the cause has ended.
    regression: int | None = None
    # The nightly on which the case passes again.
    mended: str | None = None
    # Another regression of the case may have hidden this one's fix, so the commit that mends the case need not be it.
    may_have_ended_unseen: bool = False
    # The folder of the unfinished search that it waits for: for the cause, or else for the fix.
    search: str | None = None


@dataclass
class Track:
    """One case's history."""

    case: dict[str, Any]
    nights: list[Night] = field(default_factory=list)
    last_good: str | None = None
    # A metric is compared with its values from this nightly on. Earlier ones were of another level.
    level_since: str | None = None
    episodes: list[Episode] = field(default_factory=list)
    # These are about the latest night.
    note: str = ""
    log: str | None = None
    # How many passes have tried it, and whether the next must try it again.
    attempts: int = 0
    is_unsettled: bool = False
    # Whether a finished pass has reported it. `new` and `fixed` are said once.
    is_reported: bool = False

    @property
    def state(self) -> CaseState:
        return self.nights[-1].state if self.nights else "not_run"

    @property
    def active(self) -> list[Episode]:
        return [episode for episode in self.episodes if not episode.mended]

    def is_due(self, nightly: str) -> bool:
        """An index that has gone back to an older nightly must undo nothing."""
        if not self.nights:
            return True
        latest, day = day_of(self.nights[-1].nightly), day_of(nightly)
        return latest < day or (latest == day and self.is_unsettled)

    def correct(self, nightly: str, state: CaseState, note: str) -> None:
        """Changes what was said of a night, since a search has found out more."""
        self.nights = [night._replace(state=state) if night.nightly == nightly else night for night in self.nights]
        if self.nights and self.nights[-1].nightly == nightly:
            self.note = note


@dataclass
class Search:
    """A batch that has not finished. Its cases and their order are fixed, since they name the results' folders."""

    folder: str
    good: str
    bad: str
    cases: list[str]
    seeks_fix: bool = False
    # The passes in which one of its cases has ended in an error.
    errors: int = 0


@dataclass
class Issue:
    repository: str
    # When the first attempt to open it began, as GitHub writes times.
    since: str
    # None until GitHub's answer to that attempt is known.
    number: int | None = None
    url: str | None = None
    # A digest of what was last sent.
    sent: str = ""
    # The watch has closed it, or a person has deleted it. It is never touched again.
    is_over: bool = False


@dataclass
class StoredRegression:
    number: int
    # The cases of one regression share this: the guilty commit, or else whatever else the search found.
    cause: str
    guilty: str | None
    subject: str | None
    headline: str
    # When the guilty commit was made, or else the first bad nightly, in seconds since 1970.
    time: float
    first_bad: str
    good: End
    bad: End
    # How each of its cases failed, by the case's id.
    cases: dict[str, str]
    # The search that it came from, the place of its first case there, and that case's report.
    search: Search
    index: int
    report: str
    is_explained: bool = False
    # The nightly with which it ended, how, and the folder of the search for its fix.
    closed: str | None = None
    ending: str = ""
    fixed_by: str | None = None
    fix_search: str | None = None
    issue: Issue | None = None


@dataclass
class State:
    format: int = FORMAT
    # Tells this watch's issues from another's in the same tracker.
    name: str = field(default_factory=lambda: uuid.uuid4().hex)
    tracks: dict[str, Track] = field(default_factory=dict)
    regressions: list[StoredRegression] = field(default_factory=list)
    searches: list[Search] = field(default_factory=list)
    # The folders that passes have made, which are the only ones that a pass deletes.
    folders: list[str] = field(default_factory=list)
    # Regressions are numbered from 1, and a number is never used again.
    last_number: int = 0

    def episodes_of(self, regression: StoredRegression) -> list[tuple[str, Episode]]:
        """Returns the cases, by id, that still belong to the regression."""
        tracks = [(id, self.tracks[id]) for id in regression.cases if id in self.tracks]
        return [(id, one) for id, track in tracks for one in track.episodes if one.regression == regression.number]

    @property
    def oldest_cause_first(self) -> list[StoredRegression]:
        return sorted(self.regressions, key=lambda regression: (regression.time, regression.number))
