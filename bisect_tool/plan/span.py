"""The dates and releases that a search's ends span, as far as the choice of wheels needs them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone

from packaging.version import InvalidVersion, Version

from bisect_tool.binaries.wheel_index import Wheel
from bisect_tool.history.refs import Refs, date_in, tidy

# A nightly is cut from a commit that has passed CI, which can take days.
MARGIN = timedelta(days=3)


@dataclass(frozen=True)
class Span:
    """`nightlies` are a few that were made in it, listed or not: the release that each day's was named after."""

    days: Sequence[date] = ()
    releases: Sequence[Version] = ()
    nightlies: dict[date, str] = field(default_factory=dict)

    def holds(self, wheel: Wheel) -> bool:
        if wheel.day:
            return bool(self.days) and min(self.days) - MARGIN <= wheel.day <= max(self.days) + MARGIN
        minors = [release.release[:2] for release in self.releases]
        return bool(minors) and min(minors) <= wheel.version.release[:2] <= max(minors)

    @property
    def length(self) -> int:
        """In days."""
        return (max(self.days) - min(self.days)).days + 1 if self.days else 0


def day_of(seconds: float) -> date:
    return datetime.fromtimestamp(seconds, timezone.utc).date()


def version_in(ref: str) -> Version | None:
    try:
        return Version(tidy(ref)) if re.match(r"v?\d{1,3}\.", tidy(ref)) else None
    except InvalidVersion:
        return None


def release_at(refs: Refs, commit: str, version_file: str | None) -> str | None:
    """The release that a commit leads up to, which its nightly is named after."""
    text = refs.repository.read(commit, version_file) if version_file else None
    found = re.match(r"\d+\.\d+\.\d+", text or "")
    return found[0] if found else None


def span_of_commits(refs: Refs, ends: Sequence[str], version_file: str | None) -> Span:
    days = [day_of(refs.repository.time(end)) for end in ends]
    releases = [Version(release) for end in ends if (release := release_at(refs, end, version_file))]
    made = sorted(day for day in refs.nightlies if min(days) <= day <= max(days) + timedelta(days=1))
    samples = {made[0], made[len(made) // 2], made[-1]} if made else set()
    named = {day: release_at(refs, refs.nightlies[day], version_file) for day in samples}
    return Span(days, releases, {day: release for day, release in named.items() if release})


def span_of_refs(ends: Sequence[str]) -> Span:
    """Without a repository, from what the ends say themselves."""
    days, releases, nightlies = [], [], {}
    for end in ends:
        day, version = date_in(tidy(end)), version_in(end)
        if day:
            days.append(day)
        if version:
            releases.append(version)
        if day and version:
            nightlies[day] = version.base_version
    return Span(days, releases, nightlies)
