"""Which variants of a wheel, such as cu128 or rocm7.1, can run on this machine, and which suits it best."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bisect_tool import process
from bisect_tool.host import machine
from bisect_tool.recipe import Device
from bisect_tool.recipe.schema import VariantLimit

# A variant with less than this fraction of the best-covered variant's wheels is a last resort. Each missing wheel may
# cost builds, which is worse than any mismatch with the toolkit.
SPARSE_SHARE = 0.5


def runtime_of(variant: str) -> Version:
    """Returns a variant's runtime version: 12.8 for cu128, 6.2.4 for rocm6.2.4, and 0 if it has no number."""
    found = re.search(r"\d+(\.\d+)*", variant)
    if not found:
        return Version("0")
    number = found[0]
    if "." not in number and len(number) > 1:
        number = f"{number[:-1]}.{number[-1]}"
    return Version(number)


def _version_in(text: str, pattern: str | None) -> Version | None:
    if not pattern:
        return None
    found = re.search(pattern, text)
    if not found:
        return None
    return Version(found[1])


class _Drawbacks(NamedTuple):
    """The sort key for variants, with the most important field first. Lower is better."""

    is_sparse: bool
    # torch refuses to compile extensions, such as detectron2's, with a toolkit of another major version.
    is_other_major: bool
    missing_wheels: int
    minors_from_toolkit: int
    # The tie-breaker: an older runtime works with more drivers.
    runtime: Version


@dataclass(frozen=True)
class Accelerator:
    """What is known about this machine's GPUs. A value that could not be detected rules out no variant."""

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

    def why_unusable(self, variant: str) -> str | None:
        """Why the variant cannot run here, or None if it can."""
        for limit in self.device.variant_limits:
            if runtime_of(variant) in SpecifierSet(limit.runtime):
                continue
            if architecture := self._architecture_under(limit):
                return f"{variant} has no kernels for this card ({architecture})"
            if limit.driver and self.driver and self.driver in SpecifierSet(limit.driver):
                return f"{variant} needs a newer driver than {self.driver}"
        return None

    def _architecture_under(self, limit: VariantLimit) -> str | None:
        """The first of this machine's architectures that the limit applies to."""
        if not limit.architecture:
            return None
        for architecture in self.architectures:
            if re.fullmatch(limit.architecture, architecture):
                return architecture
        return None

    def best(self, coverage: Mapping[str, int]) -> str:
        """Returns the best variant. `coverage` maps each runnable variant to its number of wheels in the range."""
        return min(sorted(coverage), key=lambda variant: self._drawbacks(variant, coverage))

    def _drawbacks(self, variant: str, coverage: Mapping[str, int]) -> _Drawbacks:
        most = max(coverage.values())
        runtime = runtime_of(variant)
        is_other_major = self.toolkit is not None and runtime.major != self.toolkit.major
        minors_from_toolkit = 0
        if self.toolkit and not is_other_major:
            minors_from_toolkit = abs(runtime.minor - self.toolkit.minor)
        return _Drawbacks(
            is_sparse=coverage[variant] < most * SPARSE_SHARE,
            is_other_major=is_other_major,
            missing_wheels=most - coverage[variant],
            minors_from_toolkit=minors_from_toolkit,
            runtime=runtime,
        )
