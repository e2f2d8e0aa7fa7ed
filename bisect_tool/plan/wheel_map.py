"""Which commit each wheel belongs to, and where that puts it on a line."""

import re
from collections.abc import Sequence
from datetime import date

from packaging.version import InvalidVersion, Version

from bisect_tool.binaries.nightlies import NightlyFolder
from bisect_tool.binaries.wheel_facts import read_facts
from bisect_tool.binaries.wheel_index import Wheel
from bisect_tool.cache import Cache
from bisect_tool.history.changes import PathKinds, native_key
from bisect_tool.history.refs import Refs, date_in, tidy
from bisect_tool.host.remote import Client, side_by_side
from bisect_tool.host.trouble import BadWheelError
from bisect_tool.model import Binaries, Line
from bisect_tool.plan.span import MARGIN, day_of, release_at
from bisect_tool.recipe import Project

FEW_WHEELS = 16
MOST_UNLISTED = 400


def wheel_named(ref: str, wheels: Sequence[Wheel]) -> Wheel | None:
    """The wheel that a version or a nightly's date stands for."""
    ref = tidy(ref)
    try:
        version = Version(ref)
    except InvalidVersion:
        version = None
    if version and "." in ref and not (version.local or "").startswith("git"):
        same = [wheel for wheel in wheels if Version(wheel.version.public) == Version(version.public)]
        if same:
            return next((wheel for wheel in same if wheel.version == version), same[0])
    day = date_in(ref)
    return next((wheel for wheel in wheels if wheel.version == version or (day and wheel.day == day)), None)


class WheelMap:
    def __init__(self, refs: Refs, project: Project, cache: Cache, client: Client) -> None:
        self.refs, self.repository, self.project, self.cache = refs, refs.repository, project, cache
        self.client = client
        self.notes: list[str] = []
        self._unreadable: set[str] = set()

    def commit_of(self, wheel: Wheel) -> str | None:
        """None for a wheel that cannot be read, too, which costs no more than that wheel."""
        local = re.search(r"(?:^|\.)git([0-9a-f]{7,40})", wheel.version.local or "")
        try:
            named = local[1] if local else self._git_version(wheel)
        except BadWheelError as error:
            self._unreadable.add(wheel.filename)
            self.notes.append(f"The wheel {wheel.version} was set aside: {error}.")
            return None
        if sha := named and self.repository.find(named):
            return self.refs.on_main(sha)
        if sha := self.repository.find(f"refs/tags/v{wheel.version}"):
            return sha
        if wheel.day:
            return None if named else self.refs.nightlies.get(wheel.day)
        return None if local else self.repository.find(f"refs/tags/v{wheel.version.public}")

    def _git_version(self, wheel: Wheel) -> str | None:
        return read_facts(wheel, self.project.package or "", self.cache, self.client).git_version

    def _near(self, wheels: Sequence[Wheel], line: Line) -> list[Wheel]:
        """An index has too many wheels to look inside each."""
        if sum(wheel.is_remote for wheel in wheels) <= FEW_WHEELS:
            return list(wheels)
        first, last = min(line.times) - MARGIN.total_seconds(), max(line.times) + MARGIN.total_seconds()

        def is_near(wheel: Wheel) -> bool:
            if wheel.day:
                return day_of(first) <= wheel.day <= day_of(last)
            tag = self.repository.find(f"refs/tags/v{wheel.version.public}")
            return bool(tag) and first <= self.repository.time(tag or "") <= last + 120 * 86400

        return [wheel for wheel in wheels if not wheel.is_remote or is_near(wheel)]

    def _unlisted(self, wheels: Sequence[Wheel], line: Line, folder: NightlyFolder) -> list[Wheel]:
        have = {wheel.day for wheel in wheels}
        days = [day for day, sha in self.refs.nightlies.items() if sha in line.positions and day not in have]
        days = sorted(days)[:: 1 + len(days) // MOST_UNLISTED]

        def find(day: date) -> Wheel | None:
            release = release_at(self.refs, self.refs.nightlies[day], self.project.version_file)
            return folder.find(self.client, self.project.package or "", release, day) if release else None

        found = [wheel for wheel in side_by_side(find, days) if wheel]
        if len(found) < len(days):
            self.notes.append(
                f"{len(days) - len(found)} nightlies in this range are not on the index, which keeps about 60 days."
            )
        return found

    def place(
        self, wheels: Sequence[Wheel], line: Line, kinds: PathKinds, nightlies: NightlyFolder | None
    ) -> list[tuple[Binaries, Wheel]]:
        """The wheels on the line, the nearest beyond each end, and releases that branch off it."""
        near = self._near(wheels, line)
        if nightlies and self.project.version_file:
            near += self._unlisted(wheels, line, nightlies)
        commits = side_by_side(self.commit_of, near)
        unplaced = [wheel for wheel, commit in zip(near, commits, strict=True) if not commit]
        if lost := sum(bool(wheel.day) and wheel.filename not in self._unreadable for wheel in unplaced):
            self.notes.append(
                f"{lost} nightly wheels name commits that the repository lacks: `git fetch origin nightly`."
            )
        by_commit = {commit: wheel for wheel, commit in reversed(list(zip(near, commits, strict=True))) if commit}
        places = {sha: (line.positions[sha], False) for sha in by_commit if sha in line.positions}
        places |= self._off_the_line([sha for sha in by_commit if sha not in places], line)
        placed = []
        for sha, (position, hint_only) in places.items():
            key = line.keys[position] if sha in line.positions else native_key(self.repository, kinds, sha)
            wheel = by_commit[sha]
            placed.append(
                (Binaries(f"wheel-{wheel.id}", "wheel", key, position, sha, str(wheel.version), hint_only), wheel)
            )
        return placed

    def _off_the_line(self, commits: list[str], line: Line) -> dict[str, tuple[int, bool]]:
        repository, last = self.repository, len(line.revisions) - 1
        if not commits:
            return {}
        tip, times = repository.default_tip(), {sha: repository.time(sha) for sha in commits}
        places: dict[str, tuple[int, bool]] = {}
        forwards = [step.forward for step in line.steps] or [True]
        for end, beyond, is_oldest in ((0, -1, forwards[0]), (last, last + 1, not forwards[-1])):
            sha = line.revisions[end].commit
            by_distance = sorted(commits, key=lambda other: abs(times[other] - line.times[end]))
            related = (o for o in by_distance if repository.is_ancestor(*((o, sha) if is_oldest else (sha, o))))
            if nearest := next(related, None):
                places[nearest] = (
                    beyond,
                    repository.is_ancestor(sha, tip) and not repository.is_ancestor(nearest, tip),
                )
        for sha in set(commits) - places.keys():
            fork = repository.git.maybe("merge-base", sha, tip)
            if fork != sha and 0 < line.positions.get(fork or "", 0) < last:
                places[sha] = (line.positions[fork or ""], True)
        return places
