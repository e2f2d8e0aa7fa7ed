"""From a request to a course: refs, the interpreter, the wheels and the line."""

import math
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from bisect_tool.cache import Cache
from bisect_tool.driver.course import Course, growing_steps, source_course, wheel_course
from bisect_tool.driver.request import Request
from bisect_tool.driver.wheel_map import WheelMap, wheel_named
from bisect_tool.errors import InputError
from bisect_tool.history.line import oldest_within, survey
from bisect_tool.history.refs import Refs, date_in, tidy
from bisect_tool.history.repository import Repository
from bisect_tool.history.trees import read_patch
from bisect_tool.model import Case
from bisect_tool.provision import interpreter, wheel_index
from bisect_tool.provision.binaries import remembered_wheels
from bisect_tool.provision.installer import Installer
from bisect_tool.provision.interpreter import Interpreter
from bisect_tool.provision.remote import without_password
from bisect_tool.provision.setup import Setup
from bisect_tool.provision.wheel_facts import read_facts
from bisect_tool.provision.wheel_index import Wheel


class Chart:
    """For cases that share a device."""

    def __init__(
        self, request: Request, cases: Sequence[Case], repository: Repository | None, cache: Cache, out: Path
    ) -> None:
        self.request, self.cases, self.repository, self.cache, self.out = request, cases, repository, cache, out
        self.project, self.device = request.project, request.recipes.device(cases[0].device)
        self.uses_wheels = bool(self.project.package and not self.project.build and not request.no_wheels)

    @cached_property
    def refs(self) -> Refs:
        assert self.repository is not None
        return Refs(self.repository, self.project.nightly_branch)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        given = self.request.wheels
        if not self.uses_wheels or given is None:
            return tuple(self.device.indexes) * self.uses_wheels
        if given.lower() == "pypi":
            return tuple(Installer(self.cache, Interpreter.at(sys.executable)).sources())
        return (given if "://" in given else str(self.request.cwd / os.path.expanduser(given)),)

    @cached_property
    def listed(self) -> list[Wheel]:
        if not self.uses_wheels:
            return []
        listed = wheel_index.list_from_any(self.sources, self.project.package or "")
        return [*remembered_wheels(self.cache, tuple(map(without_password, self.sources))), *listed]

    def resolve(self, ref: str) -> str:
        try:
            sha = self.refs.resolve(ref)
        except InputError:
            wheel = wheel_named(ref, self.listed) if "." in ref else None
            sha = (wheel and WheelMap(self.refs, self.project, self.cache).commit_of(wheel)) or ""
            if not sha:
                raise
        if self.request.published_only and not self.refs.repository.is_published(sha):
            raise InputError(f"{sha[:12]} is on no branch or tag of the repository")
        return sha

    @cached_property
    def ends(self) -> tuple[str | None, str]:
        good = self.request.good.get("")
        return self.resolve(good) if good else None, self.resolve(self.request.bad[""])

    @cached_property
    def python(self) -> Interpreter:
        if self.request.python:
            return Interpreter.at(self.request.python)
        if self.repository and self.project.version_file:
            versions = [self.repository.read(end, self.project.version_file) or "" for end in self.ends if end]
        else:
            refs = [ends[""] for ends in (self.request.good, self.request.bad) if "" in ends]
            versions = [str(wheel.version) for ref in refs if (wheel := wheel_named(ref, self.listed))]
        return interpreter.choose(interpreter.supported_by(self.project, versions))

    @cached_property
    def wheels(self) -> list[Wheel]:
        fitting = wheel_index.fitting(self.listed, self.python)
        return wheel_index.one_per_version(fitting, self.device, prefer_untagged=self.request.wheels == "pypi")

    @cached_property
    def setup(self) -> Setup:
        request, repository = self.request, self.repository
        if request.wheels_only:
            wheel = self._end_wheels[1]
            day = wheel.day and datetime.combine(wheel.day, datetime.min.time(), timezone.utc)
            date = wheel.uploaded or day
        else:
            date = datetime.fromtimestamp(self.refs.repository.time(self.ends[1]), timezone.utc)
        return Setup(
            project=self.project,
            device=self.device,
            python=self.python,
            python_was_chosen=bool(request.python),
            cache=self.cache.root,
            out=self.out,
            repo=None if request.wheels_only else request.location,
            other_repos={name: location for name, location in request.repos.items() if name},
            patches=tuple(read_patch(repository, path) for path in request.patches if repository),
            wheel_sources=self.sources,
            requirements=request.requirements,
            runner=request.runner,
            watch_runner=any(case.uses_runner for case in self.cases),
            torchbench=request.torchbench,
            pins_from=None if request.wheels_only else self.ends[1],
            as_of=f"{date + timedelta(days=1):%Y-%m-%dT%H:%M:%SZ}" if date else None,
        )

    def course(self) -> Course:
        if self.request.wheels_only:
            return self._wheels_only()
        good, bad = self.ends
        if good is None:
            return self._walking_back(bad)
        if good == bad and len(self.request.bad) == 1:
            raise InputError(f"--good and --bad are the same commit, {good[:12]}; give two different ends")
        course = self.between(good, bad)
        if course.line.steps and not any(step.python or step.native for step in course.line.steps):
            course.notes.append("Only files that never reach a wheel, such as tests and docs, differ between the ends.")
        return course

    def between(self, good: str, bad: str) -> Course:
        repository, setup = self.refs.repository, self.setup
        kinds = setup.path_kinds()
        surveyed, wheel_map = survey(repository, kinds, good, bad), WheelMap(self.refs, self.project, self.cache)
        installed = wheel_index.installed_wheel(self.python, setup.package) if self.uses_wheels else None
        usable = [*self.wheels, *wheel_index.one_per_version([installed] if installed else [], self.device)]
        placed = dict(wheel_map.place(usable, surveyed.line, kinds))
        if any(kinds.is_native(path) for patch in setup.patches for path in patch.paths) and placed:
            placed = {replace(base, hint_only=True): wheel for base, wheel in placed.items()}
            wheel_map.notes.append("The wheels lack what --patch does to native files, so they serve only as hints.")
        course = source_course(repository, kinds, surveyed, placed, overlays=not self.project.build)
        course.notes += wheel_map.notes
        if self.listed and not self.wheels:
            course.notes.append(f"No wheel fits Python {self.python.version} and {self.device.name}; see --python.")
        if course.notes:
            course.notes[-1] += f" Expect up to {most_builds(course)} builds."
        return course

    def _walking_back(self, bad: str) -> Course:
        oldest = oldest_within(self.refs.repository, bad, self.request.lookback)
        if oldest == bad:
            raise InputError(f"{bad[:12]} is the first commit, so there is nothing older to try")
        course = self.between(oldest, bad)
        if oldest_wheel := min(_wheel_places(course), default=0):
            course = self.between(course.line.revisions[oldest_wheel].commit, bad)
        course.terrain.walk_back = growing_steps(course.line.times, _wheel_places(course) or range(course.terrain.last))
        return course

    def _wheel_for(self, ref: str) -> Wheel:
        wheel = wheel_named(ref, self.wheels) or self._unlisted(ref)
        if wheel is None and self.repository:
            wheel_map, sha = WheelMap(self.refs, self.project, self.cache), self.resolve(ref)
            wheel = next((wheel for wheel in self.wheels if wheel_map.commit_of(wheel) == sha), None)
        if wheel:
            return wheel
        if wheel_named(ref, self.listed):
            raise InputError(
                f"{ref} has no wheel for Python {self.python.version} and {self.device.name}; see --python"
            )
        offer = f"there are {self.wheels[0].version} to {self.wheels[-1].version}" if self.wheels else "there are none"
        raise InputError(f"--wheels-only needs each end to be a wheel's version or date, and {ref} is not; {offer}")

    def _unlisted(self, ref: str) -> Wheel | None:
        listed = next((wheel for wheel in self.wheels if wheel.is_remote and wheel.day), None)
        release, dev, _ = tidy(ref).partition(".dev")
        day = date_in(tidy(ref))
        return wheel_index.unlisted_nightly(listed, release, day) if listed and dev and day else None

    @cached_property
    def _end_wheels(self) -> tuple[Wheel | None, Wheel]:
        good = self.request.good.get("")
        return self._wheel_for(good) if good else None, self._wheel_for(self.request.bad[""])

    def wheel_alone(self) -> Wheel:
        return self._end_wheels[1]

    def _wheels_only(self) -> Course:
        good, bad = self._end_wheels
        nightly = bool(bad.day or (good and good.day))
        pool = [wheel for wheel in self.wheels if bool(wheel.day) == nightly]
        if good is None:
            since = bad.day and bad.day - timedelta(days=self.request.lookback)
            older = [w for w in pool if w.version < bad.version and not (since and w.day and w.day < since)]
            if bad.uploaded and not bad.day:
                recent = [w for w in older if w.uploaded and (bad.uploaded - w.uploaded).days <= self.request.lookback]
                older = recent or older[-1:]
            wheels = [*older, bad]
        else:
            low, high = sorted([good, bad], key=lambda wheel: wheel.version)
            inside = [wheel for wheel in pool if low.version < wheel.version < high.version]
            wheels = [low, *self._with_unlisted(inside, low, high), high] if low != high else [low]
            wheels = wheels if low == good else wheels[::-1]
        return wheel_course(wheels, walk_back=good is None)

    def _with_unlisted(self, inside: list[Wheel], low: Wheel, high: Wheel) -> list[Wheel]:
        if not (low.day and high.day and low.is_remote) or low in self.wheels:
            return inside
        first_listed = (inside[0].day if inside else None) or high.day
        days = [low.day + timedelta(days=count) for count in range(1, (first_listed - low.day).days)]
        releases = dict.fromkeys([low.version.base_version, high.version.base_version])
        found = (wheel_index.unlisted_nightly(low, release, day) for release in releases for day in days)
        return [*filter(None, found), *inside]

    def commit_of(self, wheel: Wheel) -> str | None:
        if self.repository:
            return WheelMap(self.refs, self.project, self.cache).commit_of(wheel)
        return read_facts(wheel, self.project.package or "", self.cache).git_version


def _wheel_places(course: Course) -> list[int]:
    return [base.position for base in course.wheels if 0 <= base.position < course.terrain.last and not base.hint_only]


def most_builds(course: Course) -> int:
    """If the check is steady, every commit builds, and the cause is native and lies in the widest gap."""
    terrain = course.terrain
    if terrain.wheels_only:
        return 0
    exact = [base for base in course.wheels if not base.hint_only]
    cuts = sorted({0, terrain.last, *(base.position for base in exact if 0 <= base.position <= terrain.last)})
    widest = max((sum(terrain.native[low:high]) for low, high in pairwise(cuts)), default=0)
    bare_ends = len({terrain.keys[0], terrain.keys[-1]} - {base.key for base in exact})
    return bare_ends + (math.ceil(math.log2(widest)) + 1 if widest else 0)
