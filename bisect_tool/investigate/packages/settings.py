"""Turns a request's package ends into the good and the bad `PackageSetting` to search between."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.requirements import Requirement

from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.environments.venvs.chosen_packages import ChosenPackages
from bisect_tool.environments.venvs.installer import InstallError
from bisect_tool.environments.wheels.wheel_facts import read_facts
from bisect_tool.errors import InputError
from bisect_tool.host import remote
from bisect_tool.investigate.packages.axes import PackageSetting, Torch
from bisect_tool.investigate.packages.catalog import PackageCatalog, applicable, version_of
from bisect_tool.investigate.packages.ends import PackageEnd, PackageEnds
from bisect_tool.investigate.packages.moves import Side, in_order
from bisect_tool.investigate.planner import Planner
from bisect_tool.model.packages import TRITON, Package, Packages, package_name


@dataclass
class EndSettings:
    ends: PackageEnds
    planner: Planner
    catalog: PackageCatalog
    chosen: ChosenPackages
    # The good end's torch and the bad end's.
    torches: tuple[Torch, Torch]
    # Whether torch moves, or is named by --good or --bad. Packages tied to torch then follow it, not the environments.
    has_other_torch: bool

    @cached_property
    def settings(self) -> tuple[PackageSetting, PackageSetting]:
        """The good and the bad setting. Raises `InputError` if a package or a version is not available."""
        good, bad = self._listed()
        named = [self._named(end, torch) for end, torch in zip(self._ends, self.torches, strict=True)]
        preferred = self._requirements_in_their_day([*named[1], *named[0]])
        return (
            PackageSetting(self.torches[0], replace(good.with_(named[0]), preferred=preferred)),
            PackageSetting(self.torches[1], replace(bad.with_(named[1]), preferred=preferred)),
        )

    def for_case(self, prepared: PreparedCase) -> PreparedCase:
        """Adds native companions, such as torchvision, so that each torch gets the version that fits it.

        A companion is added if a named package (such as timm) requires it, or an environment's copy was dropped.
        """
        named = [
            package for setting in self.settings for package in setting.packages.chosen if package.brings_requirements
        ]
        wanted = self._followers | {
            package_name(one.name) for package in named for one in self.catalog.requires(package)
        }
        native = sorted(name for name, one in self.planner.project.companions.items() if one.native and name in wanted)
        needs = replace(prepared.needs, companions=tuple(dict.fromkeys([*prepared.needs.companions, *native])))
        return replace(prepared, needs=needs)

    @property
    def _ends(self) -> tuple[PackageEnd, PackageEnd]:
        return self.ends.good, self.ends.bad

    def _torch_requires(self, torch: Torch) -> list[Requirement]:
        """Returns the requirements of torch's wheel. A build's are not known before it is made."""
        planner = self.planner
        if not torch.wheel:
            return []
        facts = read_facts(torch.wheel, planner.package, planner.cache, planner.client)
        return applicable(facts.requires, planner.python.version)

    # Named packages.

    def _named(self, end: PackageEnd, torch: Torch) -> list[Package]:
        packages = []
        for name, ref in end.refs.items():
            distribution = name
            if name == TRITON:
                required = (one.name for one in self._torch_requires(torch) if package_name(one.name) == TRITON)
                distribution = next(required, name)
            packages.append(self.catalog.named(name, ref, distribution))
        return packages

    def _requirements_in_their_day(self, packages: Sequence[Package]) -> tuple[str, ...]:
        """Returns pins for the packages' requirements, resolved as of each package's release date.

        An old release seldom excludes the newer versions that break it. In a conflict, the later of `packages` wins.
        """
        pins: dict[str, str] = {}
        for package in packages:
            if package.requirement:
                try:
                    pins |= self.chosen.as_of(package.requirement, self.catalog.date_of(package))
                except InstallError as error:
                    raise InputError(f"{package.name} {package.ref} cannot be installed: {error}") from error
        return tuple(sorted(pin for pin in pins.values() if "==" in pin))

    # Environments.

    @cached_property
    def _followers(self) -> set[str]:
        """The names of the packages whose versions follow torch's, and so are not taken from the environments.

        A package is left out if an environment has another version than its torch requires.
        """
        if not self.has_other_torch:
            return set()
        project = self.planner.project
        globs = [TRITON, *project.followers, *(name for name, one in project.companions.items() if one.native)]
        following = set()
        astray = set()
        for end, torch in zip(self._ends, self.torches, strict=True):
            pins = end.listing.pins if end.listing else {}
            following |= {name for name in pins if any(fnmatch.fnmatch(name, glob) for glob in globs)}
            for requirement in filter(_is_exact, self._torch_requires(torch)):
                name = package_name(requirement.name)
                version = Package.pinned(pins.get(name, name)).version
                following.add(name)
                if version and self.ends.good != self.ends.bad and version not in requirement.specifier:
                    astray.add(name)
        return following - astray

    def _listed(self) -> tuple[Packages, Packages]:
        """Returns each environment's packages. A package that only the other has is listed as not installed."""
        sides: list[list[str]] = []
        for end, flag in zip(self._ends, ("--good-env", "--bad-env"), strict=True):
            if not end.listing:
                return Packages(), Packages()
            pins = [pin for name, pin in end.listing.pins.items() if name not in {*self._followers, *end.refs}]
            try:
                self.chosen.require_on_the_index(pins)
            except InstallError as error:
                raise InputError(f"{flag} has a package that cannot be installed here: {error}") from error
            if not end.listing.is_whole:
                pins = self.chosen.completed(pins, present=sides[0] if sides else [])
            sides.append([pin for pin in pins if package_name(pin) not in self._followers])

        absent = Packages().with_(Package(package_name(pin)) for pins in sides for pin in pins)
        good, bad = (absent.with_(map(Package.pinned, pins)) for pins in sides)
        return good, bad

    # The order of the changes from the good setting to the bad one.

    def moves(self) -> list[list[str]]:
        """Returns the groups of packages to move, in order.

        Torch moves first if it can, since old packages suit a new torch more often than the other way round.
        """
        good, bad = self.settings
        names = bad.packages.differing_from(good.packages)
        torch = self.planner.package
        if good.torch.identity != bad.torch.identity:
            names.insert(0, torch)
        if not names:
            what = "environments have the same packages" if self.ends.good.listing else "ends are the same"
            raise InputError(f"the two {what}. {self.ends.what_else_differs()}".rstrip(". "))
        if len(names) == 1:
            return [names]

        def sides(name: str) -> list[Side]:
            if name == torch:
                return [Side(one.base.version or "", self._torch_requires(one)) for one in self.torches]
            return [self._side(setting.packages[name]) for setting in (good, bad)]

        both = dict(zip(names, remote.side_by_side(sides, names), strict=True))
        return in_order({name: both[name][0] for name in names}, {name: both[name][1] for name in names})

    def _side(self, package: Package) -> Side:
        if not package.ref:
            return Side(None)
        version = package.version if version_of(package.version or "") else ""
        return Side(version, self.catalog.requires(package))


def _is_exact(requirement: Requirement) -> bool:
    return any(one.operator == "==" for one in requirement.specifier)
