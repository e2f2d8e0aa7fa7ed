"""Chooses one variant that suits this machine, and the wheels of that variant for the search to use."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import NamedTuple

from packaging.version import Version

from bisect_tool.environments.wheels import wheel_index
from bisect_tool.environments.wheels.nightlies import NightlyFolder, is_from_root, nightly_folder
from bisect_tool.environments.wheels.span import WheelSpan
from bisect_tool.environments.wheels.variants import Accelerator
from bisect_tool.environments.wheels.wheel_index import Wheel, is_untagged
from bisect_tool.host import remote
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.recipe import Device

# An index can have dozens of old variants, so a note shows why only a few of them are unusable.
MOST_REASONS_SHOWN = 3


class _Sample(NamedTuple):
    """An unlisted nightly to look for."""

    folder: NightlyFolder
    day: date


def _variants_of(wheels: Sequence[Wheel]) -> set[str]:
    return {wheel.version.local or "" for wheel in wheels if not is_untagged(wheel)}


class WheelChoice:
    """Chooses a variant. A `preferred` one (the run's first choice, or an end's variant) wins if it has wheels."""

    def __init__(
        self,
        listed: Sequence[Wheel],
        device: Device,
        python: Interpreter,
        span: WheelSpan,
        client: remote.Client,
        preferred: Sequence[str],
    ) -> None:
        self.listed, self.device, self.python = listed, device, python
        self.span, self.client, self.preferred = span, client, preferred
        self.fitting = wheel_index.fitting(listed, python)

    @cached_property
    def _accelerator(self) -> Accelerator:
        return Accelerator.here(self.device)

    @cached_property
    def _unlisted_days(self) -> list[date]:
        """The days of the span's sample nightlies that the index has stopped listing."""
        listed_days = {wheel.day for wheel in self.listed}
        return sorted(day for day in self.span.nightlies if day not in listed_days)

    @cached_property
    def _variants(self) -> set[str]:
        """The device's variants that the indexes have, or may still hold unlisted."""
        names = _variants_of(self.listed)
        if self._unlisted_days:
            roots = {wheel.index or "" for wheel in self.listed if wheel.day and is_from_root(wheel)}
            for root in roots:
                names.update(wheel_index.list_folders(root, self.client))
        own = {name for name in names if re.fullmatch(self.device.variant, name)}
        if own or self.device.proof:
            return own
        return _variants_of(self.fitting)  # any variant runs on the CPU

    @cached_property
    def _runnable(self) -> list[str]:
        # Trust an index with a single variant: the user chose it, and a container may supply newer driver libraries.
        if len(self._variants) == 1 and not any(is_from_root(wheel) for wheel in self.listed):
            return list(self._variants)
        return sorted(variant for variant in self._variants if not self._accelerator.why_unusable(variant))

    def _fitting_of(self, variant: str) -> list[Wheel]:
        return [wheel for wheel in self.fitting if wheel.version.local == variant]

    def _listed_coverage(self, variant: str) -> int:
        """How many of the span's versions are listed for the variant."""
        versions = {wheel.version.public for wheel in self._fitting_of(variant) if self.span.holds(wheel)}
        return len(versions)

    def _unlisted_samples(self, variants: Sequence[str]) -> list[Wheel]:
        """Returns the span's sample nightlies that the index still hosts but no longer lists."""
        samples = []
        for variant in variants:
            if folder := nightly_folder(variant, self.listed, self.python):
                samples += [_Sample(folder, day) for day in self._unlisted_days]
        package = self.listed[0].filename.partition("-")[0]

        def find(sample: _Sample) -> Wheel | None:
            release = self.span.nightlies[sample.day]
            return sample.folder.find(self.client, package, release, sample.day)

        return [wheel for wheel in remote.side_by_side(find, samples) if wheel]

    def _coverage(self, variants: Sequence[str]) -> dict[str, int]:
        """Estimates how many wheels each variant has in the span."""
        coverage = {variant: self._listed_coverage(variant) for variant in variants}
        for wheel in self._unlisted_samples(variants):
            # Each sample that is found counts for an equal share of the span's days.
            days_per_sample = self.span.length // len(self.span.nightlies)
            coverage[wheel.version.local or ""] += max(1, days_per_sample)
        return coverage

    @cached_property
    def variant(self) -> str | None:
        """The variant that the search uses, or None if no variant can run here."""
        if not self._runnable:
            return None
        if len(self._runnable) == 1:
            return self._runnable[0]
        coverage = self._coverage(self._runnable)
        if not any(coverage.values()):  # none is in the span, but wheels just outside it are still useful
            coverage = {variant: len(self._fitting_of(variant)) for variant in self._runnable}
        for variant in self.preferred:
            if coverage.get(variant):
                return variant
        return self._accelerator.best(coverage)

    @cached_property
    def nightlies(self) -> NightlyFolder | None:
        return nightly_folder(self.variant, self.listed, self.python)

    def wheels(self, *, mixed: bool = False, prefer_untagged: bool = False) -> list[Wheel]:
        """The wheels to use, oldest first. With `mixed`, other variants fill the gaps in the chosen one."""

        def is_usable(wheel: Wheel) -> bool:
            if is_untagged(wheel) or wheel.version.local == self.variant:
                return True
            # A local wheel costs no download, and any variant runs on the CPU.
            if not wheel.is_remote and not self.device.proof:
                return True
            return mixed and wheel.version.local in self._runnable

        usable = [wheel for wheel in self.fitting if is_usable(wheel)]
        return wheel_index.one_per_version(usable, self.device, variant=self.variant, prefer_untagged=prefer_untagged)

    @property
    def unusable_reasons(self) -> list[str]:
        """Why variants cannot run here. It covers the variants listed for the span, or all if none is listed."""
        variants = {variant for variant in self._variants if self._listed_coverage(variant)}
        reasons = []
        for variant in sorted(variants or self._variants):
            if reason := self._accelerator.why_unusable(variant):
                reasons.append(reason)
        return reasons

    def notes(self) -> list[str]:
        """What to tell the user about the choice of wheels."""
        reasons = ""
        if shown := self.unusable_reasons[-MOST_REASONS_SHOWN:]:
            reasons = f" ({'; '.join(shown)})"
        if self.listed and not self.wheels():
            return [f"No wheel fits Python {self.python.version} and {self.device.name}{reasons}; see --python."]
        notes = self._lacking_an_interpreter()
        if self.variant and (reasons or len(self._variants) > 1):
            notes.append(f"The wheels are {self.variant}{reasons}.")
        return notes

    def _lacking_an_interpreter(self) -> list[str]:
        """Returns a note if some versions in the span have wheels only for other Python versions."""
        served = {wheel.version.public for wheel in self.fitting}
        others = [wheel for wheel in self.listed if self.span.holds(wheel) and wheel.version.public not in served]
        minors = {int(minor) for wheel in others for minor in re.findall(r"-cp3(\d+)-cp", wheel.filename)}
        if not minors or Version(self.python.version).minor in minors:
            return []
        versions = ", ".join(sorted({wheel.version.public for wheel in others}, key=Version)[-MOST_REASONS_SHOWN:])
        pythons = ", ".join(f"3.{minor}" for minor in sorted(minors))
        advice = "give one of those with --python to use them"
        return [f"The wheels of {versions} are for Python {pythons}, not {self.python.version}; {advice}."]
