"""A probe as the loop runs it, and what the loop expects of whoever asks for probes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.environments.setup import Source
from bisect_tool.model import Binaries, Observation, Outcome, Revision
from bisect_tool.model.events import Working
from bisect_tool.model.purpose import SEARCH, Purpose


@dataclass(frozen=True)
class ParallelGroup:
    """Checks that may run on the same cores at once."""

    is_the_failure: Callable[[Outcome], bool]

    def may_have_spoilt(self, outcome: Outcome) -> bool:
        """Two checks can collide over a file, a port or memory. That shows as a skip, or as some other failure."""
        return outcome.verdict != "pass" and not self.is_the_failure(outcome)


@dataclass(frozen=True)
class ProbeSpec:
    """A case at a revision, over binaries that are built first if need be."""

    case: PreparedCase
    # The case key that it is filed under.
    key: str
    revision: Revision
    base: Binaries
    source: Source
    purpose: Purpose = SEARCH
    exact: bool = True
    # Of the search that asked for it, if one did.
    range_id: str = ""
    # Nothing else may run meanwhile.
    alone: bool = False
    # Nothing has shown yet that the case can run, so its prerequisites are looked for before a build.
    is_untried: bool = False
    group: ParallelGroup | None = None
    # What it runs of the project is recorded.
    traced: bool = False
    # As the range has its position, with nothing undone, and what it calls that.
    position_id: str = ""
    label: str = ""

    @property
    def revision_id(self) -> str:
        """As the journal has it. An undone commit or a diff is told by the purpose."""
        return (
            self.position_id or Revision(self.revision.commit, self.revision.pins, packages=self.revision.packages).id
        )


class Prober(Protocol):
    """A search, or a single question. It is asked only while none of its own probes is running."""

    @property
    def is_over(self) -> bool: ...

    def next_probes(self) -> Sequence[ProbeSpec]:
        """Best first; those after the first may run beside it. Empty once it is over."""

    def is_worth_building(self, probe: ProbeSpec, beside: ProbeSpec) -> bool:
        """Whether a build would tell much that another, which is under way, will not."""

    def announce(self, doing: str) -> Working: ...

    def observed(self, observation: Observation) -> None:
        """It is in the journal by now."""

    def could_not_check(self, probe: ProbeSpec, error: Exception) -> None:
        """No environment could be made for it."""

    def stop(self, error: Exception) -> None: ...

    def time_is_up(self) -> None: ...
