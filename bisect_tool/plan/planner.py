"""From a request to a course: refs, the interpreter, the wheels and the line."""

import math
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from bisect_tool.binaries import wheel_index
from bisect_tool.binaries.setup import Setup
from bisect_tool.binaries.store import remembered_wheels
from bisect_tool.binaries.wheel_facts import read_facts
from bisect_tool.binaries.wheel_index import Wheel
from bisect_tool.cache import Cache
from bisect_tool.errors import InputError
from bisect_tool.history.changes import PathKinds
from bisect_tool.history.line import oldest_within, survey
from bisect_tool.history.refs import Refs
from bisect_tool.history.repository import Repository
from bisect_tool.history.trees import read_patch
from bisect_tool.host import interpreter
from bisect_tool.host.installer import Installer
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.host.own_packages import OwnPackages
from bisect_tool.host.remote import Client, TimeLimitError
from bisect_tool.host.requirements import cutoff_after
from bisect_tool.host.trouble import BadWheelError
from bisect_tool.journal import Journal
from bisect_tool.model import Binaries, Case, Line
from bisect_tool.plan.earlier import variants_used
from bisect_tool.plan.offer import Offer
from bisect_tool.plan.request import Request
from bisect_tool.plan.search_plan import SearchPlan, growing_steps, source_course
from bisect_tool.plan.span import Span, span_of_commits, span_of_refs, version_in
from bisect_tool.plan.wheel_axis import WheelLine
from bisect_tool.plan.wheel_map import WheelMap, wheel_named
from bisect_tool.urls import without_password


class Planner:
    """For cases that share a device."""

    def __init__(
        self,
        request: Request,
        cases: Sequence[Case],
        repository: Repository | None,
        cache: Cache,
        out: Path,
        client: Client,
    ) -> None:
        self.request, self.cases, self.repository, self.cache, self.out = request, cases, repository, cache, out
        self.client = client
        self.project, self.device = request.project, request.recipes.device(cases[0].device)
        self.uses_wheels = bool(self.project.package and not self.project.build and not request.no_wheels)

    @cached_property
    def refs(self) -> Refs:
        assert self.repository is not None
        return Refs(self.repository, self.project.nightly_branch)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        given = self.request.wheels
        if not self.uses_wheels or (given is None and self.request.own_packages):
            return ()
        if given is None:
            return tuple(self.device.indexes)
        if given.lower() == "pypi":
            return tuple(Installer(self.cache, Interpreter.at(sys.executable)).sources())
        return (given if "://" in given else str(self.request.cwd / os.path.expanduser(given)),)

    @cached_property
    def listed(self) -> list[Wheel]:
        if not self.uses_wheels:
            return []
        listed = wheel_index.list_from_any(self.sources, self.project.package or "", self.client)
        return [*remembered_wheels(self.cache, tuple(map(without_password, self.sources))), *listed]

    def resolve(self, ref: str) -> str:
        try:
            sha = self.refs.resolve(ref)
        except InputError:
            wheel = wheel_named(ref, self.listed) if "." in ref else None
            sha = (wheel and self._wheel_map().commit_of(wheel)) or ""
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
        if self.request.own_packages:
            return interpreter.active()
        if self.repository and self.project.version_file:
            versions = [self.repository.read(end, self.project.version_file) or "" for end in self.ends if end]
        else:
            named = (version_in(ref) or wheel_named(ref, self.listed) for ref in self.request.end_refs)
            versions = [str(one.version if isinstance(one, Wheel) else one) for one in named if one]
        return interpreter.choose(interpreter.supported_by(self.project, versions))

    @cached_property
    def span(self) -> Span:
        if self.request.wheels_only:
            return span_of_refs(self.request.end_refs)
        good, bad = self.ends
        oldest = good or oldest_within(self.refs.repository, bad, self.request.lookback)
        return span_of_commits(self.refs, [oldest, bad], self.project.version_file)

    @cached_property
    def offer(self) -> Offer:
        versions = [version_in(ref) for ref in reversed(self.request.end_refs)]
        named = [version.local for version in versions if version and version.local]
        preferred = [*variants_used(self.request, Journal(self.out)), *named]
        return Offer(self.listed, self.device, self.python, self.span, self.client, preferred)

    @cached_property
    def wheel_line(self) -> WheelLine:
        return WheelLine(self.request, self.offer, self._wheel_at)

    @cached_property
    def wheels(self) -> list[Wheel]:
        if self.request.wheels_only:
            return self.wheel_line.wheels
        return self.offer.wheels(prefer_untagged=self.request.wheels == "pypi")

    def _wheel_map(self) -> WheelMap:
        return WheelMap(self.refs, self.project, self.cache, self.client)

    def _as_of(self) -> str | None:
        """The bad end's date."""
        if not self.request.wheels_only:
            return cutoff_after(self.refs.repository.time(self.ends[1]))
        published = self.wheel_line.ends[1].published
        return cutoff_after(published.timestamp()) if published else None

    def setup_for(self, course: SearchPlan) -> Setup:
        """With what only the choice of wheels tells."""
        wheels = {base.commit: wheel for base, wheel in course.wheels.items() if base.commit}
        oldest = str(min(self.span.releases)) if self.span.releases else None
        setup = replace(self.setup, wheels_by_commit=wheels, oldest_release=oldest)
        try:
            return replace(setup, variant=self.offer.variant, nightlies=self.offer.nightlies)
        except TimeLimitError:  # and so no probe will start
            return setup

    @cached_property
    def setup(self) -> Setup:
        request, repository = self.request, self.repository
        uses_own = request.own_packages and self.project.package and not self.project.build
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
            as_of=self._as_of(),
            own_packages=OwnPackages.of(self.python, self.project.package or "") if uses_own else None,
        )

    def course(self) -> SearchPlan:
        if self.request.wheels_only:
            return self.wheel_line.course()
        good, bad = self.ends
        if good is None:
            return self._walking_back(bad)
        if good == bad and len(self.request.bad) == 1:
            raise InputError(f"--good and --bad are the same commit, {good[:12]}; give two different ends")
        course = self.between(good, bad)
        if course.line.steps and not any(step.python or step.native for step in course.line.steps):
            course.notes.append("Only files that never reach a wheel, such as tests and docs, differ between the ends.")
        return course

    def between(self, good: str, bad: str) -> SearchPlan:
        repository, setup = self.refs.repository, self.setup
        kinds = setup.path_kinds()
        surveyed = survey(repository, kinds, good, bad)
        placed, notes = self._wheels_on(surveyed.line, kinds)
        if any(kinds.is_native(path) for patch in setup.patches for path in patch.paths) and placed:
            placed = {replace(base, hint_only=True): wheel for base, wheel in placed.items()}
            notes.append("The wheels lack what --patch does to native files, so they serve only as hints.")
        course = source_course(repository, kinds, surveyed, placed, overlays=not self.project.build)
        if notes:
            notes[-1] += f" Expect up to {most_builds(course)} builds."
        course.notes += notes
        return course

    def _wheels_on(self, line: Line, kinds: PathKinds) -> tuple[dict[Binaries, Wheel], list[str]]:
        """With notes on what is missing."""
        wheel_map = self._wheel_map()
        try:
            placed = dict(wheel_map.place([*self.wheels, *self._installed()], line, kinds, self.offer.nightlies))
        except TimeLimitError as error:
            return {}, [f"No wheel was read: {error}."]
        notes = [*self.offer.notes(), *wheel_map.notes]
        if not placed and not notes and any(wheel.is_remote for wheel in self.listed):
            notes.append(f"The index has no {self.device.name} wheel for this range.")
        return placed, notes

    def _installed(self) -> list[Wheel]:
        """The interpreter's own torch, unless it is of another variant. A vendor's build names none that we know."""
        wheel = wheel_index.installed_wheel(self.python, self.setup.package) if self.uses_wheels else None
        if wheel is None:
            return []
        local = wheel.version.local or ""
        if not self.device.proof or local == self.offer.variant:
            return [wheel]
        if re.fullmatch(self.device.variant, local):
            return [] if self.offer.variant else [wheel]
        is_foreign = any(re.fullmatch(device.variant, local) for device in self.request.recipes.devices.values())
        return [] if is_foreign else [wheel]

    def _walking_back(self, bad: str) -> SearchPlan:
        oldest = oldest_within(self.refs.repository, bad, self.request.lookback)
        if oldest == bad:
            raise InputError(f"{bad[:12]} is the first commit, so there is nothing older to try")
        course = self.between(oldest, bad)
        if oldest_wheel := min(_wheel_places(course), default=0):
            course = self.between(course.line.revisions[oldest_wheel].commit, bad)
        course.space.walk_back = growing_steps(course.line.times, _wheel_places(course) or range(course.space.last))
        return course

    def _wheel_at(self, ref: str, wheels: Sequence[Wheel]) -> Wheel | None:
        if not self.repository:
            return None
        sha, wheel_map = self.resolve(ref), self._wheel_map()
        return next((wheel for wheel in wheels if wheel_map.commit_of(wheel) == sha), None)

    def commit_of(self, wheel: Wheel) -> str | None:
        if self.repository:
            return self._wheel_map().commit_of(wheel)
        try:
            return read_facts(wheel, self.project.package or "", self.cache, self.client).git_version
        except (BadWheelError, TimeLimitError):
            return None


def _wheel_places(course: SearchPlan) -> list[int]:
    return [base.position for base in course.wheels if 0 <= base.position < course.space.last and not base.hint_only]


def most_builds(course: SearchPlan) -> int:
    """If the check is steady, every commit builds, and the cause is native and lies in the widest gap."""
    space = course.space
    if space.wheels_only:
        return 0
    exact = [base for base in course.wheels if not base.hint_only]
    cuts = sorted({0, space.last, *(base.position for base in exact if 0 <= base.position <= space.last)})
    widest = max((sum(space.native[low:high]) for low, high in pairwise(cuts)), default=0)
    bare_ends = len({space.keys[0], space.keys[-1]} - {base.key for base in exact})
    return bare_ends + (math.ceil(math.log2(widest)) + 1 if widest else 0)
