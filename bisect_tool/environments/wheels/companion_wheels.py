"""Finding the wheel of a native companion, such as torchvision, that works with a given torch."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta, timezone

from packaging.requirements import Requirement
from packaging.version import Version

from bisect_tool.environments.setup import Setup
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.wheels.wheel_facts import read_facts
from bisect_tool.environments.wheels.wheel_index import Wheel, fitting, list_from_any
from bisect_tool.errors import InputError
from bisect_tool.host.remote import Client
from bisect_tool.host.trouble import BadWheelError
from bisect_tool.recipe import Companion

# Reading a remote wheel's metadata costs a request or two, so the number of wheels tried is limited.
MOST_WHEELS_TRIED = 12
# A companion's nightly is built after torch's, and may be dated the next day.
DAYS_LATER = (0, 1)
# Offsets to try from the expected minor version. A companion's version bump follows torch's, and torchaudio's has
# lagged by two releases.
MINOR_STEPS = (0, -1, -2, -3, 1)


def paired_release(companion: Companion, torch: Version) -> Version | None:
    """Returns the companion's version that is released together with this version of torch, or None if unknown."""
    if not companion.numbering:
        return None
    known = Version(companion.numbering.ours)
    known_torch = Version(companion.numbering.torch)
    if torch.major != known_torch.major:
        return None
    minor = known.minor + torch.minor - known_torch.minor
    if minor < 0:
        return None
    return Version(f"{known.major}.{minor}.0")


def _release(version: Version) -> Version:
    return Version(version.base_version)


def _on_stable_abi(companion: Companion, wheel: Wheel, torch: Version) -> bool:
    """Returns whether both versions are new enough that the companion uses only torch's stable ABI."""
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
        """The companion's wheel for a wheel of torch, or for a build if `torch` is None."""
        key = (name, torch.id if torch else None)
        if key not in self._chosen:
            if torch:
                self._chosen[key] = self._first_suitable(name, self._candidates(name, torch), torch.version)
            else:
                self._chosen[key] = self._for_builds(name)
        return self._chosen[key]

    def _for_builds(self, name: str) -> Wheel | None:
        """Returns one wheel for all of a search's builds, so that it never differs between a commit and its parent."""
        if not self.setup.oldest_release or not self.setup.variant:
            return None
        companion = self.setup.project.companions[name]
        # A build before the 2.14.0 release has version 2.14.0a0, and may lack what `torch>=2.14.0` relies on.
        oldest = Version(f"{Version(self.setup.oldest_release).base_version}a0")
        listed = self._listed_wheels(name, self.setup.variant)
        stable = [wheel for wheel in listed if _on_stable_abi(companion, wheel, oldest)]
        return self._first_suitable(name, _newest_first(stable)[:MOST_WHEELS_TRIED], oldest)

    def _listed_wheels(self, name: str, variant: str | None) -> list[Wheel]:
        if (name, variant) not in self._listed:
            self._listed[name, variant] = self._list(name, variant)
        return self._listed[name, variant]

    def _list(self, name: str, variant: str | None) -> list[Wheel]:
        sources = list(self.setup.wheel_sources)
        if not variant:  # wheels without a variant are published on PyPI
            sources += self.installer.sources()
        try:
            wheels = list_from_any(sources, name, Client())
        except InputError:  # no source answered for this package, as when an index has only torch
            return []
        return [wheel for wheel in fitting(wheels, self.setup.python) if _is_of_variant(wheel, variant)]

    def _candidates(self, name: str, torch: Wheel) -> Iterator[Wheel]:
        """Yields the wheels to try, likeliest first. It is lazy, since the later ones cost requests."""
        companion = self.setup.project.companions[name]
        listed = _nearest_first(self._listed_wheels(name, torch.version.local), torch)
        if torch.day:
            for days in DAYS_LATER:
                day = torch.day + timedelta(days=days)
                of_that_day = [wheel for wheel in listed if wheel.day == day]
                if of_that_day:
                    yield from of_that_day
                else:
                    yield from self._unlisted(name, torch, day)
        else:
            releases = [wheel for wheel in listed if not wheel.day]
            if torch.uploaded:  # only with an upload date is the right wheel near the front of the list
                releases = releases[:MOST_WHEELS_TRIED]
            yield from releases
        stable = [wheel for wheel in listed if _on_stable_abi(companion, wheel, torch.version)]
        yield from stable[:MOST_WHEELS_TRIED]

    def _unlisted(self, name: str, torch: Wheel, day: date) -> Iterator[Wheel]:
        """Yields the companion's nightlies for `day` that the index still hosts but no longer lists."""
        paired = paired_release(self.setup.project.companions[name], torch.version)
        folder = self.setup.nightlies
        if not folder or not paired or folder.variant != torch.version.local:
            return
        nightlies = [wheel for wheel in self._listed_wheels(name, folder.variant) if wheel.day]
        folder = folder.with_tags_of(nightlies)
        for step in MINOR_STEPS:
            minor = paired.minor + step
            if minor < 0:
                continue
            if wheel := folder.find(Client(), name, f"{paired.major}.{minor}.0", day):
                yield wheel

    def _first_suitable(self, name: str, wheels: Iterable[Wheel], torch: Version) -> Wheel | None:
        for wheel in wheels:
            if self._suits(name, wheel, torch):
                return wheel
        return None

    def _suits(self, name: str, wheel: Wheel, torch: Version) -> bool:
        try:
            facts = read_facts(wheel, name, self.installer.cache)
        except BadWheelError:
            return False
        specifiers = []
        for row in facts.requires:
            requirement = Requirement(row)
            if requirement.name == self.setup.package and requirement.specifier:
                specifiers.append(requirement.specifier)
        if not specifiers:
            return _on_stable_abi(self.setup.project.companions[name], wheel, torch)
        return any(specifier.contains(torch, prereleases=True) for specifier in specifiers)


def _is_of_variant(wheel: Wheel, variant: str | None) -> bool:
    """A companion must have torch's variant, since they share C++ symbols. A local wheel may have no variant."""
    if wheel.version.local == variant:
        return True
    return not wheel.version.local and not wheel.is_remote


def _newest_first(wheels: list[Wheel]) -> list[Wheel]:
    return sorted(wheels, key=lambda wheel: wheel.version, reverse=True)


def _nearest_first(wheels: list[Wheel], torch: Wheel) -> list[Wheel]:
    """Sorts wheels by how close their publication date is to torch's. Ties go to the newest version."""
    now = datetime.now(timezone.utc)
    torch_published = torch.published or now

    def distance(wheel: Wheel) -> timedelta:
        return abs((wheel.published or now) - torch_published)

    return sorted(_newest_first(wheels), key=distance)
