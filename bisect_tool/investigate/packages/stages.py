"""Runs the successive searches that narrow down a package, all for the same failure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.engine.range import Range
from bisect_tool.errors import CannotRunError
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.packages.axes import PackageSetting
from bisect_tool.investigate.search_result import Answer
from bisect_tool.report.words import short


class PackageStage(NamedTuple):
    answer: Answer
    # The setting at each position. Empty for a range of commits.
    settings: Sequence[PackageSetting] = ()

    @property
    def edge(self) -> int | None:
        return self.answer.search.guilty_edge

    @property
    def pair(self) -> tuple[PackageSetting, PackageSetting]:
        """A setting that passes and one that fails, which differ only in what the guilty edge moves."""
        search = self.answer.search
        assert self.edge is not None and search.conclusion is not None
        before, after = self.settings[self.edge - 1], self.settings[self.edge]
        # The setting before the edge may fail for another reason, as when it has one of two packages that must match.
        fails_before = any(tally.fails for tally in search.evidence().exact if tally.position == self.edge - 1)
        if not fails_before or not search.conclusion.undo_passes:
            return before, after
        moved = after.packages.differing_from(before.packages)
        return self.settings[-1].with_(*(before.packages[name] for name in moved)), self.settings[-1]


@dataclass
class PackageStages:
    investigation: Investigation
    case: PreparedCase
    signature: str | None = None

    def run(self, search_range: Range, *, is_steering: bool = False) -> PackageStage:
        investigation = self.investigation.steering() if is_steering else self.investigation
        answer = investigation.search(
            search_range, self.case, self.signature, prepare=lambda: self._build_torch(search_range)
        )
        search = answer.search
        self.case = search.case  # the search may have found that the failure needs one thread
        if search.conclusion and search.guilty_edge:
            self.signature = search.conclusion.signature
        return PackageStage(answer)

    def along(
        self,
        settings: Sequence[PackageSetting],
        range_of: Callable[[Sequence[PackageSetting]], Range],
        *,
        is_steering: bool = False,
    ) -> PackageStage:
        """Searches the settings. An untestable setting is dropped, merging its two steps, and the search repeats."""
        while True:
            search_range = range_of(settings)
            stage = self.run(search_range, is_steering=is_steering)
            blocked = []
            if stage.answer.result.status == "range" and not stage.answer.result.timed_out:
                tallies = stage.answer.search.evidence().exact
                blocked = [
                    one.position for one in tallies if one.blocked and 0 < one.position < search_range.space.last
                ]
            if not blocked:
                return stage._replace(settings=settings)
            settings = [setting for position, setting in enumerate(settings) if position not in blocked]

    def _build_torch(self, search_range: Range) -> None:
        """Builds torch for each end that has no wheel, since a package search does not start builds itself."""
        engine = self.investigation.engine
        for position in (search_range.space.last, 0):
            if any(base.key == search_range.line.keys[position] for base in search_range.wheels):
                continue
            base = search_range.space.build_for(position)
            revision = search_range.line.revisions[position]
            if not engine.can_have(base):
                raise CannotRunError(f"{short(revision.commit)} needs a build, and --max-builds allows no more")
            probe = ProbeSpec(self.case, engine.key_of(self.case), revision, base, search_range.source(base, revision))
            self.investigation.probe(replace(probe, label=search_range.label(position)))
