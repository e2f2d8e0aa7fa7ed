"""The usual axis: the project's commits, with the wheels that were made from some of them."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from bisect_tool.engine.range import Axis, Blame, CheckPlan, Range, doubling_distances, space_of
from bisect_tool.environments.commit_wheels.ci_environments import environments_at
from bisect_tool.environments.commit_wheels.found import CI, CommitWheels
from bisect_tool.environments.venvs.requirements import cutoff_after
from bisect_tool.environments.wheels.span import WheelSpan, span_of_commits
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.errors import InputError
from bisect_tool.history import hunks
from bisect_tool.history.changes import PathKinds
from bisect_tool.history.line import Survey, oldest_within, survey
from bisect_tool.history.pinned import entry_at, revision_key
from bisect_tool.history.repository import Repository
from bisect_tool.history.trees import is_reverted
from bisect_tool.host.remote import TimeLimitError
from bisect_tool.investigate.forecast.estimates import most_builds
from bisect_tool.investigate.pins.named import pin_named
from bisect_tool.investigate.planner import Pins, Planner
from bisect_tool.investigate.relevance import relevance_of
from bisect_tool.model import Binaries, End, Line, Revision
from bisect_tool.search.problem import SearchSpace

DAY = 86400
# The most time between two wheels that bracket a commit: neighbouring nightlies, allowing for a missing one.
# Between wheels further apart, too much native code changes.
WIDEST_BRACKET = 2 * DAY

# Returns the range from a good commit to a bad one, extended by the further commits in the mapping (with their times).
Between = Callable[[str, str, Mapping[str, int]], Range]


@dataclass(frozen=True)
class CommitAxis(Axis):
    unit = "commit"
    repository: Repository

    @property
    def project_repository(self) -> Repository:
        return self.repository

    def end(self, search_range: Range, position: int) -> End:
        commit = search_range.line.revisions[position].commit
        wheel = search_range.wheel_at(position)
        if not wheel:
            return End(commit)
        return End(commit, wheel.version)

    def blame(self, search_range: Range, edge: int) -> Blame:
        sha = search_range.step(edge).commit
        is_merge = len(self.repository.parents(sha)) > 1
        return Blame(
            self.end(search_range, edge - 1), self.end(search_range, edge), self.repository.commit(sha), is_merge
        )


@dataclass(frozen=True)
class ProjectAxis(CommitAxis):
    """The project's own commits, whose merges can be entered."""

    is_the_projects_history = True
    planner: "CommitPlanner"

    def through_merge(self, search_range: Range, edge: int, good: int) -> Iterator[Range]:
        return along_merged_branches(self.repository, self.planner.between, search_range.line, search_range, edge, good)


def along_merged_branches(
    repository: Repository,
    between: Between,
    line: Line,
    search_range: Range,
    edge: int,
    good: int,
    at: int | None = None,
) -> Iterator[Range]:
    """Implements `Axis.through_merge`. `line` holds the range's commits in `repository`.

    `at` is the merge's position on `line`, if that is not `edge`.
    """
    step = search_range.step(edge)
    if not step.forward or step.commit in search_range.merges_entered:
        return

    from_the_merge_on = {
        line.revisions[later].commit: line.times[later] for later in range(at or edge, len(line.revisions))
    }
    for parent in repository.parents(step.commit)[1:]:
        try:
            inside = between(line.revisions[good].commit, parent, from_the_merge_on)
        except InputError:  # the branch has its own root, so its commits lack the project's sources
            continue
        yield replace(inside, notes=search_range.notes, merges_entered=(*search_range.merges_entered, step.commit))


class CommitPlanner(Planner):
    @cached_property
    def end_commits(self) -> dict[str, str]:
        if self.good is None:
            return {"bad": self.bad}
        return {"good": self.good, "bad": self.bad}

    @cached_property
    def span(self) -> WheelSpan:
        return span_of_commits(self.refs, [self.oldest, self.bad], self.project.version_file)

    @cached_property
    def wheels(self) -> list[Wheel]:
        return self.wheel_choice.wheels(prefer_untagged=self.request.wheels == "pypi")

    @cached_property
    def commit_wheels(self) -> CommitWheels | None:
        source = self._source_of_commit_wheels() if self.uses_wheels else None
        if not source:
            return None
        return CommitWheels.of(source, self.setup, self.refs.repository, self.client, fresh=self.request.fresh)

    def _source_of_commit_wheels(self) -> str | None:
        """Returns `CI`, a URL or an absolute path template, or None if commit wheels are not used."""
        request = self.request
        given = request.commit_wheels
        if given:
            return given if given == CI or "://" in given else str(request.cwd / os.path.expanduser(given))
        # Without --commit-wheels, CI is tried only with the default indexes, and if the bad end has such workflows.
        if request.wheels is not None or request.own_packages or not self.project.ci:
            return None
        return CI if any(environments_at(self.refs.repository, self.bad, self.project.ci)) else None

    @property
    def as_of(self) -> str | None:
        return cutoff_after(self.refs.repository.time(self.bad))

    @cached_property
    def oldest(self) -> str:
        """The good end, or else the oldest commit within --lookback."""
        return self.good or oldest_within(self.refs.repository, self.bad, self.request.lookback)

    def plan(self) -> Range:
        if self.good is None:
            return self._walking_back()
        if self.good == self.bad and not self.request.pinned_ends:
            raise InputError(f"--good and --bad are the same commit, {self.good[:12]}; give two different ends")
        search_range = self.between(self.good, self.bad)
        steps = search_range.line.steps
        if steps and not any(step.python or step.native for step in steps):
            return search_range.with_notes(
                "Only files that never reach a wheel, such as tests, docs and other devices' kernels, "
                "differ between the ends."
            )
        return search_range

    def between(self, good: str, bad: str, then: Mapping[str, int] | None = None) -> Range:
        """Returns the range from `good` to `bad`. `then` extends it past `bad`, as in `survey`."""
        repository = self.refs.repository
        kinds = self.setup.path_kinds()
        surveyed = survey(repository, kinds, good, bad, then)
        wheels, notes = self._wheels_on(surveyed.line, kinds)
        patches_native_files = any(kinds.is_native(path) for patch in self.setup.patches for path in patch.paths)
        if wheels and patches_native_files:
            wheels = {replace(base, hint_only=True): wheel for base, wheel in wheels.items()}
            notes.append("The wheels lack what --patch does to native files, so they serve only as hints.")

        space = _space_of_commits(repository, kinds, surveyed, overlays=self.is_installable)
        search_range = Range(ProjectAxis(repository, self), surveyed.line, space, wheels, surveyed.pin_edges)
        seldom_used = self.project.paths_on(self.device.name).seldom_used
        relevance = relevance_of(surveyed, seldom_used)
        search_range = replace(search_range, relevance=relevance, native_paths=_native_paths(surveyed, kinds))
        if notes and surveyed.line.steps:
            notes[-1] += f" Expect up to {most_builds(search_range)} builds."
        if not patches_native_files:
            search_range = replace(search_range, commit_wheels=self.commit_wheels)
        if self.request.commit_wheels and self.uses_wheels and not search_range.commit_wheels:
            reason = "with a --patch to native files" if patches_native_files else f"on {self.device.name}"
            notes.append(f"--commit-wheels has no effect {reason}.")
        return search_range.with_notes(*notes)

    def plan_check(self, over: str | None, pins: Pins) -> CheckPlan:
        revision = Revision(self.bad, pins)
        binaries_of = revision
        if over:
            binaries_of = Revision(self.resolve(over))
        search_range = self.between(binaries_of.commit, binaries_of.commit)
        base = self._named_commit_wheel(search_range, binaries_of) or self.cheapest_exact_base(
            search_range, binaries_of
        )
        exact = not over or self.cheapest_exact_base(search_range, revision).key == base.key
        return CheckPlan(search_range, revision, base, search_range.source(base, binaries_of), exact)

    def plan_ends(self) -> tuple[CheckPlan, CheckPlan]:
        ends = [(self.good or self.bad, self.request.good), (self.bad, self.request.bad)]
        good, bad = (Revision(commit, self._moved_pins(commit, refs)) for commit, refs in ends)
        checks = {}
        for revision in {good, bad}:
            search_range = self.between(revision.commit, revision.commit)
            base = self.cheapest_exact_base(search_range, revision)
            checks[revision] = CheckPlan(search_range, revision, base, search_range.source(base, revision), exact=True)
        return checks[good], checks[bad]

    def _moved_pins(self, commit: str, refs: Mapping[str, str]) -> Pins:
        """Returns the pins for which an end's `refs` name another commit than `commit` itself pins."""
        repository = self.refs.repository
        moved = []
        for name in self.request.pinned_ends:
            pin = pin_named(name, repository, commit, self.project, self.request.repos)
            with Repository.open(pin.location, self.cache) as pinned:
                sha = self.resolve_pinned(pinned, name, refs)
            if sha != entry_at(repository, commit, pin.path).value:
                moved.append((pin.path, sha))
        return tuple(moved)

    def _named_commit_wheel(self, search_range: Range, revision: Revision) -> Binaries | None:
        """Returns the commit's wheel only if --commit-wheels was given, since a single check cannot validate it."""
        if not self.request.commit_wheels or not search_range.commit_wheels or revision.pins:
            return None
        return search_range.commit_wheels.look_at(search_range.line, 0)

    def cheapest_exact_base(self, search_range: Range, revision: Revision) -> Binaries:
        """Returns the commit's own wheel, or another with the same native sources, or else a build."""
        key = revision_key(self.refs.repository, self.setup.path_kinds(), revision)
        wheels = [base for base in search_range.exact_wheels if base.key == key]
        if not wheels:
            return Binaries.build(key, position=0)
        return next((base for base in wheels if base.commit == revision.commit), wheels[0])

    def _wheels_on(self, line: Line, kinds: PathKinds) -> tuple[dict[Binaries, Wheel], list[str]]:
        """Returns the wheels placed on the line, and notes about those that are missing."""
        wheel_map = self.new_wheel_map()
        try:
            placed = dict(wheel_map.place([*self.wheels, *self._installed()], line, kinds, self.wheel_choice.nightlies))
        except TimeLimitError as error:
            return {}, [f"No wheel was read: {error}."]
        notes = [*self.wheel_choice.notes(), *wheel_map.notes]
        if not placed and not notes and any(wheel.is_remote for wheel in self.listed):
            notes.append(f"The index has no {self.device.name} wheel for this range.")
        return placed, notes

    def _walking_back(self) -> Range:
        if self.oldest == self.bad:
            raise InputError(f"{self.bad[:12]} is the first commit, so there is nothing older to try")
        search_range = self.between(self.oldest, self.bad)
        # If there are wheels, the walk back stops only at wheels, so the range starts at the oldest one.
        oldest_wheel = min(_wheel_positions(search_range), default=0)
        if oldest_wheel:
            search_range = self.between(search_range.line.revisions[oldest_wheel].commit, self.bad)
        stops = _stops_back(search_range.line.times, _wheel_positions(search_range) or range(search_range.space.last))
        return replace(search_range, space=replace(search_range.space, walk_back=stops))


def _space_of_commits(repository: Repository, kinds: PathKinds, surveyed: Survey, *, overlays: bool) -> SearchSpace:
    line = surveyed.line

    def commit_of(base: Binaries) -> str:
        return base.commit or line.revisions[base.position].commit

    @cache
    def brackets(older: Binaries, newer: Binaries) -> bool:
        start, end = commit_of(older), commit_of(newer)
        if abs(repository.time(start) - repository.time(end)) > WIDEST_BRACKET:
            return False
        return hunks.native_code_moves_one_way(repository, kinds, start, end)

    @cache
    def kernels_change_on_both_sides(older: Binaries, position: int, newer: Binaries) -> bool:
        middle = line.revisions[position].commit
        return all(hunks.kernels_change(repository, kinds, commit_of(base), middle) for base in (older, newer))

    space = replace(
        space_of(line, overlays=overlays), brackets=brackets, kernels_change_on_both_sides=kernels_change_on_both_sides
    )
    return with_history(space, repository, kinds, surveyed)


def with_history(space: SearchSpace, repository: Repository, kinds: PathKinds, surveyed: Survey) -> SearchSpace:
    """Returns `space` with callables that ask git which commits touch the same lines or revert each other."""
    line = surveyed.line

    @cache
    def same_lines(edge: int) -> list[int]:
        return hunks.edges_on_same_lines(repository, surveyed, edge)

    @cache
    def reverted_by(edge: int) -> int | None:
        step = line.steps[edge - 1]
        for later in same_lines(edge):
            if step.forward and later > edge and is_reverted(repository, kinds, step.commit, line.revisions[later]):
                return later
        return None

    return replace(
        space,
        same_lines=same_lines,
        reverted_by=reverted_by,
        can_undo=lambda edge: line.steps[edge - 1].forward,
    )


def _native_paths(surveyed: Survey, kinds: PathKinds) -> dict[int, list[str]]:
    paths: dict[int, list[str]] = {}
    for path in filter(kinds.is_native, surveyed.edges_by_path):
        for edge in surveyed.edges_by_path[path]:
            paths.setdefault(edge, []).append(path)
    return paths


def _wheel_positions(search_range: Range) -> list[int]:
    return [base.position for base in search_range.exact_wheels if 0 <= base.position < search_range.space.last]


def _stops_back(times: Sequence[int], positions: Sequence[int]) -> list[int]:
    """Returns the newest of `positions` that are 1, 2, 4... days older than the bad end, and then the oldest."""
    stops = []
    for days in doubling_distances():
        old_enough = [position for position in positions if times[position] <= times[-1] - days * DAY]
        stops.append(max(old_enough, default=min(positions)))
    return list(dict.fromkeys(stops))
