"""Which variants of a wheel, such as cu128 or rocm7.1, can run on this machine, and which suits it best."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bisect_tool import process
from bisect_tool.host import machine
from bisect_tool.recipe import Device


def runtime_of(variant: str) -> Version:
    """cu128 is 12.8 and rocm6.2.4 is 6.2.4. One with no number is 0."""
    found = re.search(r"\d+(\.\d+)*", variant)
    if not found:
        return Version("0")
    number = found[0]
    if "." not in number and len(number) > 1:
        number = f"{number[:-1]}.{number[-1]}"
    return Version(number)


def _version_in(text: str, pattern: str | None) -> Version | None:
    found = re.search(pattern, text) if pattern else None
    return Version(found[1]) if found else None


@dataclass(frozen=True)
class Accelerator:
    """What could be found out about this machine's cards. What could not rules nothing out."""

    device: Device
    architectures: tuple[str, ...] = ()
    driver: Version | None = None
    toolkit: Version | None = None

    @classmethod
    def here(cls, device: Device) -> "Accelerator":
        return cls(
            device,
            architectures=tuple(sorted(set(process.answer(device.architecture).split()))),
            driver=_version_in(process.answer(device.driver), r"(\d+(?:\.\d+)*)"),
            toolkit=_version_in(machine.toolkit(device), device.toolkit_version),
        )

    def objection(self, variant: str) -> str | None:
        """Why the variant cannot run here."""
        for limit in self.device.variant_limits:
            if runtime_of(variant) in SpecifierSet(limit.runtime):
                continue
            for architecture in self.architectures:
                if limit.architecture and re.fullmatch(limit.architecture, architecture):
                    return f"{variant} has no kernels for this card ({architecture})"
            if limit.driver and self.driver and self.driver in SpecifierSet(limit.driver):
                return f"{variant} needs a newer driver than {self.driver}"
        return None

    def best(self, coverage: Mapping[str, int]) -> str:
        """Of variants that can run, each with the number of the range's wheels that it has."""
        most = max(coverage.values())

        def rank(variant: str) -> tuple[bool, bool, int, int, Version]:
            runtime = runtime_of(variant)
            # Each missing wheel may cost builds, which is worse than any mismatch with the toolkit.
            sparse = coverage[variant] < most / 2
            # torch refuses to compile extensions, such as detectron2's, with a toolkit of another major version.
            foreign = self.toolkit is not None and runtime.major != self.toolkit.major
            distance = abs(runtime.minor - self.toolkit.minor) if self.toolkit and not foreign else 0
            # Where nothing else decides, the oldest asks least of the driver.
            return sparse, foreign, -coverage[variant], distance, runtime

        return min(sorted(coverage), key=rank)
