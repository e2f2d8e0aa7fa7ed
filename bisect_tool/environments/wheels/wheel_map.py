"""Maps each wheel to the commit that it was built from, and to a position on the line."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from bisect_tool.cache import Cache
from bisect_tool.environments.wheels.nightlies import NightlyFolder
from bisect_tool.environments.wheels.span import MARGIN, day_of, release_at
from bisect_tool.environments.wheels.wheel_facts import read_facts
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.history.changes import PathKinds, native_key
from bisect_tool.history.refs import Refs, date_in, tidy
from bisect_tool.host.remote import Client, side_by_side
from bisect_tool.host.trouble import BadWheelError
from bisect_tool.model import Binaries, Line
from bisect_tool.recipe import Project

# Reading a remote wheel costs a request or two. With more remote wheels than this, they are filtered by date first.
FEW_WHEELS = 16
# Finding an unlisted nightly also costs requests, so a range with more than this is sampled evenly.
MOST_UNLISTED = 400
# A release is tagged on its own branch, which may have left main months earlier.
RELEASE_DELAY = timedelta(days=120)


class _Placement(NamedTuple):
    """A wheel's position on the line. A wheel from a side branch gives only hints, never exact results."""

    position: int
    hint_only: bool


class _LineEnd(NamedTuple):
    """One end of a line. `ancestors_lie_beyond` says if extending it would reach ancestors or descendants."""

    commit: str
    time: int
    position_beyond: int
    ancestors_lie_beyond: bool


def _ends_of(line: Line) -> list[_LineEnd]:
    # A line runs backwards in history if the bad end is the older one, or until it reaches the ends' fork point.
    starts_forward = True
    ends_forward = True
    if line.steps:
        starts_forward = line.steps[0].forward
        ends_forward = line.steps[-1].forward
    last = len(line.revisions) - 1
    return [
        _LineEnd(line.revisions[0].commit, line.times[0], position_beyond=-1, ancestors_lie_beyond=starts_forward),
        _LineEnd(
            line.revisions[last].commit,
            line.times[last],
            position_beyond=last + 1,
            ancestors_lie_beyond=not ends_forward,
        ),
    ]


def wheel_named(ref: str, wheels: Sequence[Wheel]) -> Wheel | None:
    """The wheel that a version or a nightly's date stands for."""
    ref = tidy(ref)
    try:
        version = Version(ref)
    except InvalidVersion:
        version = None
    # A ref without a dot may be a hash or a date, and a ref with +git<sha> must match that exact commit.
    may_be_any_variant = "." in ref and "+git" not in str(version)
    if version and may_be_any_variant and (wheel := _of_version(version, wheels)):
        return wheel
    day = date_in(ref)
    for wheel in wheels:
        if wheel.version == version:
            return wheel
        if day and wheel.day == day:
            return wheel
    return None


def _of_version(version: Version, wheels: Sequence[Wheel]) -> Wheel | None:
    """Returns the wheel with exactly this version, or else the first that differs only in its variant."""
    public = Version(version.public)
    any_variant = [wheel for wheel in wheels if Version(wheel.version.public) == public]
    for wheel in any_variant:
        if wheel.version == version:
            return wheel
    return next(iter(any_variant), None)


class WheelMap:
    def __init__(self, refs: Refs, project: Project, cache: Cache, client: Client) -> None:
        self.refs = refs
        self.repository = refs.repository
        self.project = project
        self.cache = cache
        self.client = client
        self.notes: list[str] = []
        self._unreadable: set[str] = set()

    def commit_of(self, wheel: Wheel) -> str | None:
        """The commit that a wheel was built from. None if that is unknown, or the wheel cannot be read."""
        try:
            named = self._commit_named_by(wheel)
        except BadWheelError as error:
            self._unreadable.add(wheel.filename)
            self.notes.append(f"The wheel {wheel.version} was set aside: {error}.")
            return None
        if named and (sha := self.repository.find(named)):
            return self.refs.on_main(sha)
        if sha := self._tagged(str(wheel.version)):
            return sha
        if wheel.day:
            if named:  # the repository lacks the named commit, and guessing by date could be wrong
                return None
            return self.refs.nightlies.get(wheel.day)
        if wheel.commit:  # a source build is not the tagged release, even if it has the same version
            return None
        return self._tagged(wheel.version.public)

    def _commit_named_by(self, wheel: Wheel) -> str | None:
        # Prefer the hash in the version: PyTorch's CI reuses older wheels, and leaves their `git_version` stale.
        return wheel.commit or read_facts(wheel, self.project.package or "", self.cache, self.client).git_version

    def _tagged(self, version: str) -> str | None:
        return self.repository.find(f"refs/tags/v{version}")

    def _near(self, wheels: Sequence[Wheel], line: Line) -> list[Wheel]:
        """Returns the wheels whose dates could put them on the line, since an index has too many to read them all."""
        remote_wheels = [wheel for wheel in wheels if wheel.is_remote]
        if len(remote_wheels) <= FEW_WHEELS:
            return list(wheels)
        first = min(line.times) - MARGIN.total_seconds()
        last = max(line.times) + MARGIN.total_seconds()

        def is_near(wheel: Wheel) -> bool:
            if wheel.day:
                return day_of(first) <= wheel.day <= day_of(last)
            release = self._tagged(wheel.version.public)
            if not release:
                return False
            return first <= self.repository.time(release) <= last + RELEASE_DELAY.total_seconds()

        return [wheel for wheel in wheels if not wheel.is_remote or is_near(wheel)]

    def _unlisted(self, wheels: Sequence[Wheel], line: Line, folder: NightlyFolder) -> list[Wheel]:
        """Returns the nightlies of the line's commits that the index still hosts but no longer lists."""
        days_on_line = {day for day, sha in self.refs.nightlies.items() if sha in line.positions}
        listed_days = {wheel.day for wheel in wheels if wheel.day}
        unlisted_days = sorted(days_on_line - listed_days)
        stride = 1 + len(unlisted_days) // MOST_UNLISTED
        days = unlisted_days[::stride]

        def find(day: date) -> Wheel | None:
            release = release_at(self.refs, self.refs.nightlies[day], self.project.version_file)
            if not release:
                return None
            return folder.find(self.client, self.project.package or "", release, day)

        found = [wheel for wheel in side_by_side(find, days) if wheel]
        if missing := len(days) - len(found):
            self.notes.append(f"{missing} nightlies in this range are not on the index, which keeps about 60 days.")
        return found

    def _by_commit(self, wheels: Sequence[Wheel]) -> dict[str, Wheel]:
        """Maps each commit to the first of `wheels` that was built from it."""
        commits = side_by_side(self.commit_of, wheels)
        by_commit = {}
        lost = 0
        for wheel, commit in zip(reversed(wheels), reversed(commits), strict=True):
            if commit:
                by_commit[commit] = wheel
            elif wheel.day and wheel.filename not in self._unreadable:
                lost += 1
        if lost:
            self.notes.append(
                f"{lost} nightly wheels name commits that the repository lacks: `git fetch origin nightly`."
            )
        return by_commit

    def place(
        self, wheels: Sequence[Wheel], line: Line, kinds: PathKinds, nightlies: NightlyFolder | None
    ) -> list[tuple[Binaries, Wheel]]:
        """Returns the wheels on the line, the nearest wheel beyond each end, and releases that branch off the line."""
        near = self._near(wheels, line)
        if nightlies and self.project.version_file:
            near += self._unlisted(wheels, line, nightlies)
        by_commit = self._by_commit(near)

        places = {sha: _Placement(line.positions[sha], hint_only=False) for sha in by_commit if sha in line.positions}
        elsewhere = [sha for sha in by_commit if sha not in line.positions]
        places |= self._off_the_line(elsewhere, line)

        placed = []
        for sha, (position, hint_only) in places.items():
            wheel = by_commit[sha]
            key = self._native_key(sha, line, kinds)
            binaries = Binaries.wheel(wheel.id, key, position, sha, str(wheel.version), hint_only)
            placed.append((binaries, wheel))
        return placed

    def _native_key(self, sha: str, line: Line, kinds: PathKinds) -> str:
        if sha in line.positions:
            return line.keys[line.positions[sha]]
        return native_key(self.repository, kinds, sha)

    def _off_the_line(self, commits: list[str], line: Line) -> dict[str, _Placement]:
        """Returns placements for the commits that are just beyond an end, or on a branch that forks from the line."""
        if not commits:
            return {}
        tip = self.repository.default_tip()
        places = self._beyond_the_ends(commits, line, tip)
        last = len(line.revisions) - 1
        for sha in commits:
            if sha in places:
                continue
            fork = self.repository.git.maybe("merge-base", sha, tip)
            if not fork or fork == sha or fork not in line.positions:
                continue
            position = line.positions[fork]
            if 0 < position < last:
                places[sha] = _Placement(position, hint_only=True)
        return places

    def _beyond_the_ends(self, commits: list[str], line: Line, tip: str) -> dict[str, _Placement]:
        """Returns placements for the nearest commit before the line's start and the nearest one after its end."""
        times = {sha: self.repository.time(sha) for sha in commits}
        places = {}
        for end in _ends_of(line):
            by_distance = sorted(commits, key=lambda sha: abs(times[sha] - end.time))
            nearest = next((sha for sha in by_distance if self._is_beyond(sha, end)), None)
            if not nearest:
                continue
            end_is_on_main = self.repository.is_ancestor(end.commit, tip)
            leaves_main = end_is_on_main and not self.repository.is_ancestor(nearest, tip)
            places[nearest] = _Placement(end.position_beyond, hint_only=leaves_main)
        return places

    def _is_beyond(self, sha: str, end: _LineEnd) -> bool:
        if end.ancestors_lie_beyond:
            return self.repository.is_ancestor(sha, end.commit)
        return self.repository.is_ancestor(end.commit, sha)
