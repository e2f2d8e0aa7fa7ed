"""One probe outside any search."""

from collections.abc import Sequence

from bisect_tool import cancellation
from bisect_tool.engine.limits import OutOfTimeError
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.engine.records import Records
from bisect_tool.engine.tasks import Checked
from bisect_tool.model import Observation
from bisect_tool.model.events import Working


class SingleProbe:
    """Runs one probe, unless the journal already has its result for the same purpose. A rerun thus repeats nothing.

    Those of `beside` for which there is room run at the same time, and are in the journal when their turn comes.
    """

    def __init__(self, probe: ProbeSpec, records: Records, beside: Sequence[ProbeSpec] = ()) -> None:
        self._probe = probe
        self._records = records
        self._beside = beside
        self._observation = self._in_the_journal(probe)
        self._error: Exception | None = None

    @property
    def ending(self) -> Observation | Exception:
        """The observation, or the error that kept the probe from running."""
        ending = self._error or self._observation
        assert ending is not None
        return ending

    def _in_the_journal(self, probe: ProbeSpec) -> Observation | None:
        # Retry a probe that could not run in an earlier invocation, since the obstacle may be gone.
        skipped = [seen for seen in self._records.earlier_observations(probe.key) if not seen.ran]
        for seen in reversed(self._records.observations(probe.key)):
            if any(seen is skip for skip in skipped):
                continue
            if _is_result_of(probe, seen):
                return seen
        return None

    @property
    def is_over(self) -> bool:
        return bool(self._observation or self._error)

    def next_probes(self) -> Sequence[ProbeSpec]:
        base = self._probe.base
        if not self._records.needs_build(base):
            at_hand = [probe for probe in self._beside if not self._records.needs_build(probe.base)]
            return [self._probe, *(probe for probe in at_hand if not self._in_the_journal(probe))]
        failures = [record for record in self._records.builds_tried_now if record.base == base.id and not record.ok]
        if failures:
            skipped = Checked.not_run(f"it does not build: {failures[-1].error}")
            self._observation = self._records.add_check(self._probe, skipped)
            return []
        return [self._probe]

    def is_worth_building(self, probe: ProbeSpec, beside: ProbeSpec) -> bool:
        return probe.base.id != beside.base.id

    def announce(self, doing: str) -> Working:
        return Working(doing)

    def observed(self, observation: Observation) -> None:
        if _is_result_of(self._probe, observation):
            self._observation = observation

    def could_not_check(self, probe: ProbeSpec, error: Exception) -> None:
        if probe is self._probe:
            self.stop(error)

    def stop(self, error: Exception) -> None:
        self._error = error

    def time_is_up(self) -> None:
        cancellation.raise_if_cancelled()
        self.stop(OutOfTimeError())


def _is_result_of(probe: ProbeSpec, seen: Observation) -> bool:
    return (seen.revision, seen.base, seen.aside) == (probe.revision_id, probe.base.id, probe.purpose.stored)
