"""--wheels-only: the wheels themselves are the line."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import cached_property
from itertools import product

from bisect_tool.binaries.wheel_index import Wheel
from bisect_tool.errors import InputError
from bisect_tool.history.refs import date_in, tidy
from bisect_tool.host import remote
from bisect_tool.plan.offer import Offer
from bisect_tool.plan.request import Request
from bisect_tool.plan.search_plan import SearchPlan, wheel_course
from bisect_tool.plan.span import version_in
from bisect_tool.plan.wheel_map import wheel_named


class WheelLine:
    """`by_commit` finds the wheel of a ref that names a commit, where there is a repository to ask."""

    def __init__(
        self, request: Request, offer: Offer, by_commit: Callable[[str, Sequence[Wheel]], Wheel | None]
    ) -> None:
        self.request, self.offer, self.by_commit = request, offer, by_commit

    @cached_property
    def wheels(self) -> list[Wheel]:
        """Of one variant, unless none has lasted from one end to the other."""
        untagged = self.request.wheels == "pypi"
        alike = self.offer.wheels(prefer_untagged=untagged)
        mixed = self.offer.wheels(mixed=True, prefer_untagged=untagged)
        lacks_an_end = any(wheel_named(ref, mixed) and not wheel_named(ref, alike) for ref in self.request.end_refs)
        return mixed if lacks_an_end else alike

    @cached_property
    def ends(self) -> tuple[Wheel | None, Wheel]:
        good = self.request.good.get("")
        return self._wheel_for(good) if good else None, self._wheel_for(self.request.bad[""])

    def _wheel_for(self, ref: str) -> Wheel:
        version, day = version_in(ref), date_in(tidy(ref))
        wheel = wheel_named(ref, self.wheels)
        if not wheel and version and day:
            wheel = self._unlisted(version.base_version, day)
        if wheel := wheel or self.by_commit(ref, self.wheels):
            return wheel
        if wheel_named(ref, self.offer.listed):
            advice = "; ".join(self.offer.objections) or "see --python"
            machine = f"Python {self.offer.python.version} and {self.offer.device.name}"
            raise InputError(f"{ref} has no wheel for {machine}; {advice}")
        known = f"there are {self.wheels[0].version} to {self.wheels[-1].version}" if self.wheels else "there are none"
        raise InputError(f"--wheels-only needs each end to be a wheel's version or date, and {ref} is not; {known}")

    def _unlisted(self, release: str, day: date) -> Wheel | None:
        folder = self.offer.nightlies
        return folder.find(self.offer.client, self.request.project.package or "", release, day) if folder else None

    def course(self) -> SearchPlan:
        good, bad = self.ends
        nightly = bool(bad.day or (good and good.day))
        pool = [wheel for wheel in self.wheels if bool(wheel.day) == nightly]
        wheels = self._between(good, bad, pool) if good else self._back_from(bad, pool)
        course = wheel_course(wheels, walk_back=good is None)
        variants = sorted({wheel.version.local for wheel in wheels if wheel.version.local and wheel.is_remote})
        if len(variants) > 1:
            course.notes.append(f"No one variant has both ends, so the wheels are {' and '.join(variants)}.")
        else:
            course.notes += self.offer.notes()
        return course

    def _back_from(self, bad: Wheel, pool: list[Wheel]) -> list[Wheel]:
        lookback = timedelta(days=self.request.lookback)
        older = [wheel for wheel in pool if wheel.version < bad.version]
        if bad.day:
            older = [wheel for wheel in older if not wheel.day or wheel.day >= bad.day - lookback]
        elif bad.uploaded:
            recent = [w for w in older if w.uploaded and (bad.uploaded - w.uploaded).days <= lookback.days]
            older = recent or older[-1:]
        return [*older, bad]

    def _between(self, good: Wheel, bad: Wheel, pool: list[Wheel]) -> list[Wheel]:
        if good == bad:
            return [good]
        low, high = sorted([good, bad], key=lambda wheel: wheel.version)
        inside = [wheel for wheel in pool if low.version < wheel.version < high.version]
        wheels = [low, *self._before_the_listed(inside, low, high), *inside, high]
        return wheels if low == good else wheels[::-1]

    def _before_the_listed(self, inside: list[Wheel], low: Wheel, high: Wheel) -> list[Wheel]:
        if not (low.day and high.day and low.is_remote) or low in self.wheels:
            return []
        first_listed = (inside[0].day if inside else None) or high.day
        days = [low.day + timedelta(days=count) for count in range(1, (first_listed - low.day).days)]
        releases = dict.fromkeys([low.version.base_version, high.version.base_version])
        found = remote.side_by_side(lambda nightly: self._unlisted(*nightly), product(releases, days))
        return [wheel for wheel in found if wheel]
