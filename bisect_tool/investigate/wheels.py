"""Plans a range whose positions are wheels and not commits, as --wheels-only does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from itertools import product

from bisect_tool.engine.range import Axis, Blame, CheckPlan, Range, doubling_distances, space_of
from bisect_tool.environments.venvs.requirements import cutoff_after
from bisect_tool.environments.wheels.span import WheelSpan, span_of_refs, version_in
from bisect_tool.environments.wheels.wheel_facts import read_facts
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.environments.wheels.wheel_map import wheel_named
from bisect_tool.errors import InputError
from bisect_tool.history.refs import date_in, tidy
from bisect_tool.host import remote
from bisect_tool.host.trouble import BadWheelError
from bisect_tool.investigate.planner import Pins, Planner
from bisect_tool.model import Binaries, End, Line, Revision, Step
from bisect_tool.request.request import PROJECT


@dataclass(frozen=True)
class WheelAxis(Axis):
    unit = "wheel"
    commit_of: Callable[[Wheel], str | None]

    def end(self, search_range: Range, position: int) -> End:
        base = search_range.wheel_at(position)
        assert base is not None
        return End(self.commit_of(search_range.wheels[base]), base.version)

    def blame(self, search_range: Range, edge: int) -> Blame:
        return Blame(self.end(search_range, edge - 1), self.end(search_range, edge))


class WheelPlanner(Planner):
    @property
    def end_commits(self) -> dict[str, str]:
        return {}

    @cached_property
    def span(self) -> WheelSpan:
        return span_of_refs(self.request.end_refs)

    @cached_property
    def wheels(self) -> list[Wheel]:
        """The wheels of one variant, or of several if the preferred variant lacks an end's wheel."""
        untagged = self.request.wheels == "pypi"
        alike = self.wheel_choice.wheels(prefer_untagged=untagged)
        mixed = self.wheel_choice.wheels(mixed=True, prefer_untagged=untagged)
        for ref in self.request.end_refs:
            if wheel_named(ref, mixed) and not wheel_named(ref, alike):
                return mixed
        return alike

    @property
    def as_of(self) -> str | None:
        _, bad = self._end_wheels
        if not bad.published:
            return None
        return cutoff_after(bad.published.timestamp())

    def plan(self) -> Range:
        good, bad = self._end_wheels
        # Nightlies and releases come from different branches, so they do not make one line.
        is_nightly = any(end.day for end in (good, bad) if end)
        pool = [wheel for wheel in self.wheels if bool(wheel.day) == is_nightly]
        if good:
            search_range = self._range_of(self._between(good, bad, pool))
        else:
            search_range = _walking_back(self._range_of(self._back_from(bad, pool)))

        variants = {
            wheel.version.local for wheel in search_range.wheels.values() if wheel.is_remote and wheel.version.local
        }
        if len(variants) > 1:
            return search_range.with_notes(
                f"No one variant has both ends, so the wheels are {' and '.join(sorted(variants))}."
            )
        return search_range.with_notes(*self.wheel_choice.notes())

    def plan_check(self, over: str | None, pins: Pins) -> CheckPlan:
        return self.plan_ends()[1]

    def plan_ends(self) -> tuple[CheckPlan, CheckPlan]:
        good, bad = self._end_wheels
        return self._check_of(good or bad), self._check_of(bad)

    def _check_of(self, wheel: Wheel) -> CheckPlan:
        search_range = self._range_of([wheel, wheel])
        revision = search_range.line.revisions[0]
        base = next(iter(search_range.wheels))
        return CheckPlan(search_range, revision, base, search_range.source(base, revision), exact=True)

    def _range_of(self, wheels: Sequence[Wheel]) -> Range:
        """Returns the range of `wheels`, good end first. Journals and results name each revision by its version."""
        if len(wheels) < 2:
            raise InputError("--wheels-only needs two different wheels; give ends further apart")
        names = [str(wheel.version) for wheel in wheels]
        forward = wheels[0].version < wheels[-1].version
        line = Line(
            revisions=[Revision(name) for name in names],
            keys=[wheel.id for wheel in wheels],
            times=[0 for _ in wheels],
            steps=[Step(name, python=False, native=True, forward=forward) for name in names[1:]],
        )
        bases = {}
        for position, wheel in enumerate(wheels):
            bases[Binaries.wheel(wheel.id, wheel.id, position, commit=None, version=names[position])] = wheel
        space = replace(space_of(line, overlays=False), prebuilt=True)
        return Range(WheelAxis(self._commit_of), line, space, bases)

    def _commit_of(self, wheel: Wheel) -> str | None:
        if self.repository:
            return self.new_wheel_map().commit_of(wheel)
        try:
            return read_facts(wheel, self.package, self.cache, self.client).git_version
        except (BadWheelError, remote.TimeLimitError):
            return None

    @cached_property
    def _end_wheels(self) -> tuple[Wheel | None, Wheel]:
        good = None
        if self.request.good.get(PROJECT):
            good = self._wheel_for(self.request.good[PROJECT])
        if PROJECT not in self.request.bad:
            return good, self._usual_wheel()
        return good, self._wheel_for(self.request.bad[PROJECT])

    def _usual_wheel(self) -> Wheel:
        """Returns the torch to use when the ends name only packages.

        That is the installed torch, unless there is none or --wheels has wheels. Then it is the newest release.
        """
        installed = self._installed()
        has_given_wheels = self.request.wheels not in (None, "pypi") and self.wheels
        if installed and not has_given_wheels:
            return installed[0]
        releases = [wheel for wheel in self.wheels if not wheel.version.is_prerelease]
        wheels = releases or self.wheels or installed
        if not wheels:
            raise InputError(f"there is no wheel of {self.package} to hold still; name one with --bad, or see --wheels")
        return wheels[-1]

    def _wheel_for(self, ref: str) -> Wheel:
        wheel = wheel_named(ref, self.wheels) or self._unlisted_named(ref) or wheel_named(ref, self._installed())
        wheel = wheel or self._wheel_of_commit(ref)
        if wheel:
            return wheel
        choice = self.wheel_choice
        if wheel_named(ref, choice.listed):
            advice = "; ".join(choice.unusable_reasons) or "see --python"
            raise InputError(
                f"{ref} has no wheel for Python {choice.python.version} and {choice.device.name}; {advice}"
            )
        known = "there are none"
        if self.wheels:
            known = f"there are {self.wheels[0].version} to {self.wheels[-1].version}"
        if not self.request.wheels_only:
            raise InputError(f"{self.package} has no wheel {ref}; {known}. For a build, give its commit or --repo")
        raise InputError(f"--wheels-only needs each end to be a wheel's version or date, and {ref} is not; {known}")

    def _wheel_of_commit(self, ref: str) -> Wheel | None:
        if not self.repository:
            return None
        sha = self.resolve(ref)
        wheel_map = self.new_wheel_map()
        return next((wheel for wheel in self.wheels if wheel_map.commit_of(wheel) == sha), None)

    def _unlisted_named(self, ref: str) -> Wheel | None:
        version = version_in(ref)
        day = date_in(tidy(ref))
        if not version or not day:
            return None
        return self._unlisted(version.base_version, day)

    def _unlisted(self, release: str, day: date) -> Wheel | None:
        if not self.wheel_choice.nightlies:
            return None
        return self.wheel_choice.nightlies.find(self.client, self.package, release, day)

    def _back_from(self, bad: Wheel, pool: list[Wheel]) -> list[Wheel]:
        days = self.request.lookback
        older = [wheel for wheel in pool if wheel.version < bad.version]
        if bad.day:
            earliest = bad.day - timedelta(days=days)
            older = [wheel for wheel in older if not wheel.day or wheel.day >= earliest]
        elif bad.uploaded:
            recent = [wheel for wheel in older if wheel.uploaded and (bad.uploaded - wheel.uploaded).days <= days]
            older = recent or older[-1:]  # releases can lie further apart than --lookback
        return [*older, bad]

    def _between(self, good: Wheel, bad: Wheel, pool: list[Wheel]) -> list[Wheel]:
        if good == bad:
            return [good]
        low, high = sorted([good, bad], key=lambda wheel: wheel.version)
        inside = [wheel for wheel in pool if low.version < wheel.version < high.version]
        wheels = [low, *self._before_the_listed(inside, low, high), *inside, high]
        if low != good:
            wheels.reverse()
        return wheels

    def _before_the_listed(self, inside: list[Wheel], low: Wheel, high: Wheel) -> list[Wheel]:
        """Returns the nightlies after `low` that the index has stopped listing, if `low` is such a nightly itself."""
        if not low.day or not high.day or not low.is_remote or low in self.wheels:
            return []
        first_listed = high.day
        if inside and inside[0].day:
            first_listed = inside[0].day
        days = [low.day + timedelta(days=count) for count in range(1, (first_listed - low.day).days)]
        releases = dict.fromkeys([low.version.base_version, high.version.base_version])
        found = remote.side_by_side(lambda nightly: self._unlisted(*nightly), product(releases, days))
        return [wheel for wheel in found if wheel]


def _walking_back(search_range: Range) -> Range:
    stops = [max(0, search_range.space.last - distance) for distance in doubling_distances()]
    return replace(search_range, space=replace(search_range.space, walk_back=list(dict.fromkeys(stops))))
