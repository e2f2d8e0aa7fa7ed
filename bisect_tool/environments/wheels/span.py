"""The range of dates and releases between a search's ends, which guides the choice of wheels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone

from packaging.version import InvalidVersion, Version

from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.history.refs import Refs, date_in, tidy

# A nightly is cut from a commit that has passed CI, which can take days.
MARGIN = timedelta(days=3)
# The nightly that holds an end's commit may be dated the next day.
NEXT_DAY = timedelta(days=1)


@dataclass(frozen=True)
class WheelSpan:
    """The days and releases of the ends. `nightlies` maps a few sample days in between to their nightly's release."""

    days: Sequence[date] = ()
    releases: Sequence[Version] = ()
    nightlies: dict[date, str] = field(default_factory=dict)

    def holds(self, wheel: Wheel) -> bool:
        """Whether the wheel lies in the span: a nightly by its day, and a release by its minor version."""
        if wheel.day:
            if not self.days:
                return False
            return min(self.days) - MARGIN <= wheel.day <= max(self.days) + MARGIN
        if not self.releases:
            return False
        minors = [_major_and_minor(release) for release in self.releases]
        return min(minors) <= _major_and_minor(wheel.version) <= max(minors)

    @property
    def length(self) -> int:
        """The number of days, with both ends."""
        if not self.days:
            return 0
        return (max(self.days) - min(self.days)).days + 1


def _major_and_minor(version: Version) -> tuple[int, ...]:
    return version.release[:2]


def day_of(seconds: float) -> date:
    return datetime.fromtimestamp(seconds, timezone.utc).date()


def version_in(ref: str) -> Version | None:
    """Returns the version in a ref such as v2.7.1 or 2.6.0.dev20241112, or None if the ref is not a version."""
    ref = tidy(ref)
    # A hash of digits alone, or a date such as 2024.11.12, would parse as a version too.
    if not re.match(r"v?\d{1,3}\.", ref):
        return None
    try:
        return Version(ref)
    except InvalidVersion:
        return None


def release_at(refs: Refs, commit: str, version_file: str | None) -> str | None:
    """Returns the upcoming release at a commit, such as 2.6.0. The commit's nightly is named after it."""
    if not version_file:
        return None
    text = refs.repository.read(commit, version_file) or ""  # such as 2.6.0a0
    found = re.match(r"\d+\.\d+\.\d+", text)
    if not found:
        return None
    return found[0]


def span_of_commits(refs: Refs, ends: Sequence[str], version_file: str | None) -> WheelSpan:
    days = [day_of(refs.repository.time(end)) for end in ends]
    releases = []
    for end in ends:
        if release := release_at(refs, end, version_file):
            releases.append(Version(release))

    nightly_days = sorted(day for day in refs.nightlies if min(days) <= day <= max(days) + NEXT_DAY)
    nightlies = {}
    for day in _first_middle_and_last(nightly_days):
        if release := release_at(refs, refs.nightlies[day], version_file):
            nightlies[day] = release
    return WheelSpan(days, releases, nightlies)


def _first_middle_and_last(days: Sequence[date]) -> set[date]:
    if not days:
        return set()
    return {days[0], days[len(days) // 2], days[-1]}


def span_of_refs(ends: Sequence[str]) -> WheelSpan:
    """Returns the span from the dates and versions in the refs themselves, for a search with no repository."""
    days = []
    releases = []
    nightlies = {}
    for end in ends:
        day = date_in(tidy(end))
        version = version_in(end)
        if day:
            days.append(day)
        if version:
            releases.append(version)
        if day and version:
            nightlies[day] = version.base_version
    return WheelSpan(days, releases, nightlies)
