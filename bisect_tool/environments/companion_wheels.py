"""Finding the wheel of a native companion, such as torchvision, that works with a given torch."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta, timezone

from packaging.requirements import Requirement
from packaging.version import Version

from bisect_tool.binaries.setup import Setup
from bisect_tool.binaries.wheel_facts import read_facts
from bisect_tool.binaries.wheel_index import Wheel, fitting, list_from_any
from bisect_tool.errors import InputError
from bisect_tool.host.installer import Installer
from bisect_tool.host.remote import Client
from bisect_tool.host.trouble import BadWheelError
from bisect_tool.recipe import Companion

# Each look inside a wheel on an index costs a request or two.
MOST_WHEELS_TRIED = 12
# A companion's nightly is built after torch's, and may be dated the next day.
DAYS_LATER = (0, 1)
# A companion's version is raised after torch's, and torchaudio's has lagged by two releases.
MINOR_STEPS = (0, -1, -2, -3, 1)


def paired_release(companion: Companion, torch: Version) -> Version | None:
    """The companion's release that comes out with this one of torch."""
    if not companion.numbering:
        return None
    ours, theirs = Version(companion.numbering.ours), Version(companion.numbering.torch)
    minor = ours.minor + torch.minor - theirs.minor
    return Version(f"{ours.major}.{minor}.0") if torch.major == theirs.major and minor >= 0 else None


def _release(version: Version) -> Version:
    return Version(version.base_version)


def _outlives_torch(companion: Companion, wheel: Wheel, torch: Version) -> bool:
    """Whether both are from the time since the companion uses only torch's stable ABI."""
    if not companion.any_torch_from:
        return False
    first_torch = Version(companion.any_torch_from)
    first = paired_release(companion, first_torch) or first_torch
    return _release(torch) >= first_torch and _release(wheel.version) >= first


class CompanionWheels:
    def __init__(self, setup: Setup, installer: Installer) -> None:
        self.setup, self.installer = setup, installer
        self._listed: dict[tuple[str, str | None], list[Wheel]] = {}
        self._chosen: dict[tuple[str, str | None], Wheel | None] = {}

    def for_torch(self, name: str, torch: Wheel | None) -> Wheel | None:
        """`torch` is None for a build."""
        key = name, torch.id if torch else None
        if key not in self._chosen:
            self._chosen[key] = self._for_wheel(name, torch) if torch else self._for_builds(name)
        return self._chosen[key]

    def _for_wheel(self, name: str, torch: Wheel) -> Wheel | None:
        return next((wheel for wheel in self._candidates(name, torch) if self._suits(name, wheel, torch.version)), None)

    def _for_builds(self, name: str) -> Wheel | None:
        """One for all of a search's builds, so that it never differs between a commit and its parent."""
        setup, companion = self.setup, self.setup.project.companions[name]
        if not setup.oldest_release or not setup.variant:
            return None
        oldest = Version(setup.oldest_release)
        lasting = [wheel for wheel in self._on_offer(name, setup.variant) if _outlives_torch(companion, wheel, oldest)]
        lasting.sort(key=lambda wheel: wheel.version, reverse=True)
        return next((wheel for wheel in lasting[:MOST_WHEELS_TRIED] if self._suits(name, wheel, oldest)), None)

    def _on_offer(self, name: str, variant: str | None) -> list[Wheel]:
        """Of torch's variant, since they share C++ symbols. One in a folder of the user's may name none."""
        if (name, variant) not in self._listed:
            sources = [*self.setup.wheel_sources, *([] if variant else self.installer.sources())]
            try:
                wheels = fitting(list_from_any(sources, name, Client()), self.setup.python)
            except InputError:  # an index of torch alone
                wheels = []
            self._listed[name, variant] = [
                wheel
                for wheel in wheels
                if wheel.version.local == variant or not (wheel.version.local or wheel.is_remote)
            ]
        return self._listed[name, variant]

    def _candidates(self, name: str, torch: Wheel) -> Iterator[Wheel]:
        """The likeliest first, and lazily, since the later ones cost requests."""
        companion, listed = self.setup.project.companions[name], self._on_offer(name, torch.version.local)
        listed = _nearest_first(listed, torch)
        if torch.day:
            for day in (torch.day + timedelta(days=later) for later in DAYS_LATER):
                yield from [wheel for wheel in listed if wheel.day == day] or self._unlisted(name, torch, day)
        else:
            releases = [wheel for wheel in listed if not wheel.day]
            yield from releases[:MOST_WHEELS_TRIED] if torch.uploaded else releases
        lasting = [wheel for wheel in listed if _outlives_torch(companion, wheel, torch.version)]
        yield from lasting[:MOST_WHEELS_TRIED]

    def _unlisted(self, name: str, torch: Wheel, day: date) -> Iterator[Wheel]:
        paired = paired_release(self.setup.project.companions[name], torch.version)
        folder = self.setup.nightlies
        if not folder or not paired or folder.variant != torch.version.local:
            return
        folder = folder.with_tags_of(wheel for wheel in self._on_offer(name, folder.variant) if wheel.day)
        for minor in (paired.minor + step for step in MINOR_STEPS if paired.minor + step >= 0):
            if wheel := folder.find(Client(), name, f"{paired.major}.{minor}.0", day):
                yield wheel

    def _suits(self, name: str, wheel: Wheel, torch: Version) -> bool:
        try:
            requires = map(Requirement, read_facts(wheel, name, self.installer.cache).requires)
        except BadWheelError:
            return False
        specifiers = [one.specifier for one in requires if one.name == self.setup.package and len(one.specifier)]
        if not specifiers:
            return _outlives_torch(self.setup.project.companions[name], wheel, torch)
        return any(specifier.contains(torch, prereleases=True) for specifier in specifiers)


def _nearest_first(wheels: list[Wheel], torch: Wheel) -> list[Wheel]:
    """By date, and else the newest first."""
    newest_first = sorted(wheels, key=lambda wheel: wheel.version, reverse=True)
    now = datetime.now(timezone.utc)
    return sorted(newest_first, key=lambda wheel: abs((wheel.published or now) - (torch.published or now)))
