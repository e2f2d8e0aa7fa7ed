"""The wheels that a search uses, of all that its indexes offer: those of one variant that suits this machine."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import product

from bisect_tool.binaries import wheel_index
from bisect_tool.binaries.nightlies import NightlyFolder, is_from_root, nightly_folder
from bisect_tool.binaries.variants import Accelerator
from bisect_tool.binaries.wheel_index import Wheel, is_untagged
from bisect_tool.host import remote
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.plan.span import Span
from bisect_tool.recipe import Device


class Offer:
    """`preferred` are variants to keep to if they serve: the one that the run began with, or that an end names."""

    def __init__(
        self,
        listed: Sequence[Wheel],
        device: Device,
        python: Interpreter,
        span: Span,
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
    def _unlisted_days(self) -> bool:
        """Whether the index has stopped listing some of the span's nightlies."""
        return bool(self.span.nightlies.keys() - {wheel.day for wheel in self.listed})

    @cached_property
    def _variants(self) -> set[str]:
        """The device's variants that the indexes have, or may still hold unlisted."""
        names = {wheel.version.local or "" for wheel in self.listed if not is_untagged(wheel)}
        if self._unlisted_days:
            roots = {wheel.index or "" for wheel in self.listed if wheel.day and is_from_root(wheel)}
            names |= {name for root in roots for name in wheel_index.list_folders(root, self.client)}
        own = {name for name in names if re.fullmatch(self.device.variant, name)}
        if own or self.device.proof:
            return own
        return {wheel.version.local or "" for wheel in self.fitting if not is_untagged(wheel)}  # any runs on the cpu

    @cached_property
    def _runnable(self) -> list[str]:
        if len(self._variants) == 1 and not any(map(is_from_root, self.listed)):
            return list(self._variants)  # the user's own choice, and a container may bring a newer driver's libraries
        return sorted(variant for variant in self._variants if not self._accelerator.objection(variant))

    def _listed_coverage(self, variant: str) -> set[str]:
        own = (wheel for wheel in self.fitting if wheel.version.local == variant)
        return {wheel.version.public for wheel in own if self.span.holds(wheel)}

    def _coverage(self, variants: Sequence[str]) -> dict[str, int]:
        """About how many of the span's wheels each has. Unlisted ones are estimated from the span's samples."""
        coverage = {variant: len(self._listed_coverage(variant)) for variant in variants}
        unlisted = sorted(self.span.nightlies.keys() - {wheel.day for wheel in self.listed})
        folders = [folder for variant in variants if (folder := nightly_folder(variant, self.listed, self.python))]
        samples = list(product(folders, unlisted))
        package = self.listed[0].filename.partition("-")[0]
        found = remote.side_by_side(
            lambda sample: sample[0].find(self.client, package, self.span.nightlies[sample[1]], sample[1]), samples
        )
        for wheel in filter(None, found):
            coverage[wheel.version.local or ""] += max(1, self.span.length // len(self.span.nightlies))
        return coverage

    @cached_property
    def variant(self) -> str | None:
        if len(self._runnable) <= 1:
            return next(iter(self._runnable), None)
        coverage = self._coverage(self._runnable)
        if not any(coverage.values()):  # wheels just beyond the ends are of some use too
            coverage = {name: sum(wheel.version.local == name for wheel in self.fitting) for name in coverage}
        kept = next((variant for variant in self.preferred if coverage.get(variant)), None)
        return kept or self._accelerator.best(coverage)

    @cached_property
    def nightlies(self) -> NightlyFolder | None:
        return nightly_folder(self.variant, self.listed, self.python)

    def wheels(self, *, mixed: bool = False, prefer_untagged: bool = False) -> list[Wheel]:
        """Oldest first. With `mixed`, other variants stand in for the versions that the chosen one lacks."""

        def is_usable(wheel: Wheel) -> bool:
            if is_untagged(wheel) or wheel.version.local == self.variant:
                return True
            # A file that the user has put in a folder costs no download, and any runs on the cpu.
            at_hand = not wheel.is_remote and not self.device.proof
            return at_hand or (mixed and wheel.version.local in self._runnable)

        usable = [wheel for wheel in self.fitting if is_usable(wheel)]
        return wheel_index.one_per_version(usable, self.device, variant=self.variant, prefer_untagged=prefer_untagged)

    @property
    def objections(self) -> list[str]:
        """Against the variants that are listed for the span, or else against any."""
        variants = [name for name in self._variants if self._listed_coverage(name)] or self._variants
        return [text for name in sorted(variants) if (text := self._accelerator.objection(name))]

    def notes(self) -> list[str]:
        reasons = f" ({'; '.join(self.objections[-3:])})" if self.objections else ""
        if self.listed and not self.wheels():
            return [f"No wheel fits Python {self.python.version} and {self.device.name}{reasons}; see --python."]
        if self.variant and (reasons or len(self._variants) > 1):
            return [f"The wheels are {self.variant}{reasons}."]
        return []
