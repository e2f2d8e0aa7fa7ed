"""Applies the package versions that the user or the search chose, over those that would normally be installed."""

from collections.abc import Mapping, Sequence

from packaging.version import Version

from bisect_tool.environments.venvs.dependencies import Dependencies, read_pins, write_pins
from bisect_tool.environments.venvs.installer import InstallError
from bisect_tool.model import digest
from bisect_tool.model.packages import Package, Packages, package_name

Pins = dict[str, str]


def by_name(pins: Sequence[str]) -> Pins:
    return {package_name(pin): pin for pin in pins}


def not_chosen(rows: Sequence[str], packages: Packages) -> list[str]:
    """Drops the requirements on chosen packages, so that Triton, for example, can change while torch stays fixed."""
    return [row for row in rows if package_name(row) not in packages.names]


class ChosenPackages:
    def __init__(self, dependencies: Dependencies) -> None:
        self._dependencies = dependencies
        self._installer = dependencies.installer
        self._setup = dependencies.setup

    def on_top_of(self, usual: Sequence[str], packages: Packages) -> list[str]:
        pins = by_name(usual) | {
            package.name: package.requirement for package in packages.chosen if package.requirement
        }
        leading = {one.name: one.requirement for one in packages.chosen if one.requirement and one.brings_requirements}
        for row in leading.values():
            pins |= self._required_by(row, by_name(packages.preferred) | pins)
        pins |= leading

        # A package that is built from a commit gets its own layer, so it needs no pin.
        built = {package.name for package in packages.chosen if package.commit and not package.commit.over}
        return [pins[name] for name in sorted(pins) if name not in built]

    def _resolve(self, rows: Sequence[str], present: Mapping[str, str], *options: str) -> Pins:
        project = self._setup.project
        # Exclude packages that have their own layers, and those pinned to a URL, which the resolver would not reuse.
        never = {self._setup.package, *(name for name, companion in project.companions.items() if companion.native)}
        never |= {name for name, pin in present.items() if "==" not in pin}
        never -= {package_name(row) for row in rows}
        preferred = [pin for pin in present.values() if "==" in pin]
        attempts = [options, [*options, *self._dependencies.torch_sources]]
        return by_name(self._installer.resolve(rows, attempts, preferred=preferred, never=sorted(never)))

    def _required_by(self, row: str, present: Pins) -> Pins:
        """Returns pins for `row` and its dependencies, each as close as possible to its version in `present`."""
        record = self._dependencies.folder / f"resolved-{digest(row, present, self._setup.python.abi)}.txt"
        if not record.exists():
            with self._dependencies.steps.doing(f"resolving {row}"):
                pins = self._moving_least(row, present)
            record.parent.mkdir(parents=True, exist_ok=True)
            write_pins(record, list(pins.values()))
        return by_name(read_pins(record))

    def _moving_least(self, row: str, present: Pins) -> Pins:
        newest = self._resolve([row], present)
        # When a pin no longer fits, the resolver takes the newest version that does. That is the closest one for a
        # downgrade, but not for an upgrade, so upgrades are resolved again to their lowest versions.
        risen = [name for name in newest.keys() & present.keys() if _is_newer(newest[name], than=present[name])]
        if not risen:
            return newest
        floors = [present[name].replace("==", ">=") for name in risen]
        wheels_only = [f"--only-binary={name}" for name in risen]
        try:
            return self._resolve([row, *floors], present, "--resolution=lowest-direct", *wheels_only)
        except InstallError:
            return newest

    def as_of(self, row: str, date: str | None) -> Pins:
        """Returns pins for `row` and its dependencies as of `date`, or as of today if that cannot be resolved."""
        if date:
            try:
                return self._resolve([row], {}, "--exclude-newer", date, "--only-binary=:all:")
            except InstallError:
                pass
        return self._resolve([row], {})

    def completed(self, pins: Sequence[str], present: Sequence[str]) -> list[str]:
        """Returns `pins` plus their missing dependencies, or `pins` unchanged if they cannot be resolved together."""
        try:
            return list((self._resolve(pins, by_name(present)) | by_name(pins)).values())
        except InstallError:
            return list(pins)

    def require_on_the_index(self, pins: Sequence[str]) -> None:
        """Raises `InstallError` unless every `==` pin is available on the index."""
        self._resolve([pin for pin in pins if "==" in pin], {}, "--no-deps")


def _is_newer(pin: str, than: str) -> bool:
    new, old = Package.pinned(pin).version, Package.pinned(than).version
    return bool(new and old and Version(new) > Version(old) and not Version(old).local)
