"""`ProbeSpec` describes a probe for the loop to run, and `Prober` is whatever asks the loop for probes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.range import CheckPlan, Range
from bisect_tool.environments.setup import Source
from bisect_tool.model import Binaries, Observation, Outcome, Revision
from bisect_tool.model.events import Working
from bisect_tool.model.purpose import SEARCH, Purpose, Question
from bisect_tool.search import steadiness
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.problem import Probe


@dataclass(frozen=True)
class ParallelGroup:
    """Checks that may run on the same cores at once."""

    # Whether a failure is one that these checks may show by themselves.
    is_expected: Callable[[Outcome], bool]

    @classmethod
    def if_safe(
        cls, evidence: Evidence, case: PreparedCase, is_expected: Callable[[Outcome], bool]
    ) -> "ParallelGroup | None":
        """Returns a group for the case's checks, or None where sharing cores could change what they show."""
        # Load changes a timing, and how often a race shows.
        if evidence.goal.measure.is_noisy or steadiness.is_contradicted(evidence.state.results):
            return None
        # Under the user's own time limit, a check that another has slowed would look just like the failure.
        if case.spec.has_time_limit:
            return None
        # A worktree that holds one build serves one check.
        return None if evidence.space.one_build_at_a_time else cls(is_expected)

    def may_have_spoilt(self, outcome: Outcome) -> bool:
        """Returns whether another check may have caused this outcome.

        Two checks can collide over a file, a port or memory, which shows as a skip or as a different failure.
        """
        return outcome.verdict != "pass" and not self.is_expected(outcome)


@dataclass(frozen=True)
class ProbeSpec:
    """A case to run at a revision, over binaries that are built first if necessary."""

    case: PreparedCase
    # The case key under which the journal stores the observation.
    key: str
    revision: Revision
    base: Binaries
    source: Source
    purpose: Purpose = SEARCH
    exact: bool = True
    # The id of the range being searched. Empty for a probe outside any search.
    range_id: str = ""
    # Whether the check must have the machine to itself.
    alone: bool = False
    # Whether the case has yet to run. If so, its prerequisites are checked before a build.
    is_untried: bool = False
    group: ParallelGroup | None = None
    # Whether to stop the check after `timeouts.PATIENCE`, without a verdict.
    is_impatient: bool = False
    # Whether to record which of the project's code the check runs.
    traced: bool = False
    # The id of the position's revision in the range, before any revert or edit, and the name to show for the probe.
    position_id: str = ""
    label: str = ""

    @classmethod
    def on(
        cls, search_range: Range, probe: Probe, case: PreparedCase, key: str, edited: Revision | None = None
    ) -> "ProbeSpec":
        """Returns the spec of a probe on a range, as yet outside any search. `edited` replaces the probe's sources."""
        line = search_range.line
        revision = edited or search_range.revision(probe)
        source = search_range.source(probe.base, revision)
        exact = probe.base.serves(line.keys[probe.position])
        position_id = line.revisions[probe.position].id
        return cls(case, key, revision, probe.base, source, probe.purpose, exact, position_id=position_id)

    @classmethod
    def single(cls, case: PreparedCase, key: str, target: CheckPlan, name: str) -> "ProbeSpec":
        """Returns a probe outside any search. It runs unless the journal has one of this `name` on that target."""
        purpose = Purpose(Question.CHECK, label=name)
        alone = case.case.scenario == "performance"
        return cls(
            case, key, target.revision, target.base, target.source, purpose, target.exact, alone=alone, is_untried=True
        )

    @property
    def revision_id(self) -> str:
        """The revision's id in the journal. It leaves out reverts and diffs, which `purpose` identifies instead."""
        return (
            self.position_id or Revision(self.revision.commit, self.revision.pins, packages=self.revision.packages).id
        )


class Prober(Protocol):
    """A search or a single probe. The loop asks it for probes only while none of its own is running."""

    @property
    def is_over(self) -> bool: ...

    def next_probes(self) -> Sequence[ProbeSpec]:
        """Returns probes, best first. The later ones may run beside the first. Empty once the prober is over."""

    def is_worth_building(self, probe: ProbeSpec, beside: ProbeSpec) -> bool:
        """Returns whether building `probe` would tell much more than the build under way for `beside`."""

    def announce(self, doing: str) -> Working: ...

    def observed(self, observation: Observation) -> None:
        """Called after the observation has been added to the journal."""

    def could_not_check(self, probe: ProbeSpec, error: Exception) -> None:
        """Called when no environment could be made for the probe, or an impatient probe was stopped."""

    def stop(self, error: Exception) -> None: ...

    def time_is_up(self) -> None: ...
