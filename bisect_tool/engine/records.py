"""The builds and observations of one toolchain. Only this module adds builds and checks to the journal."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from bisect_tool.engine import users_files
from bisect_tool.engine.build_prices import BuildPrices, prices_of
from bisect_tool.engine.mentions import Mentions
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.engine.range import Range
from bisect_tool.engine.tasks import Checked
from bisect_tool.engine.traces import Traces
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.journal import Journal
from bisect_tool.model import Binaries, BuildRecord, Observation, Revision
from bisect_tool.model.events import Listener, Note, Probed


class Records:
    def __init__(
        self,
        journal: Journal,
        environments: EnvironmentFactory,
        tell: Listener,
        builds_before: int,
        builds_at_hand: Callable[[], set[str]],
    ) -> None:
        """`builds_before` is how many of the journal's builds belong to earlier invocations."""
        self._builds_at_hand = builds_at_hand
        self._checks_before = len(journal.observations)
        self.out = journal.path.parent
        self.traces = Traces(self.out, environments.setup.path_kinds())
        self.mentions = Mentions(environments.setup.path_kinds())
        self._journal = journal
        self._environments = environments
        self._tell = tell
        self._builds_before = builds_before
        self._last_log = _highest_log_number(self.out)
        # The ids of the builds that are available, and of the wheels that are already downloaded.
        self.built = builds_at_hand()
        self.fetched: set[str] = set()
        self._prices: dict[str, BuildPrices] = {}

        edited = list(users_files.edited_since(journal.observations))
        self._outdated = {id(seen) for seen, _ in edited}
        # An earlier invocation that saw the same edit has said so already.
        if edited and edited[-1][0] is journal.observations[-1]:
            tell(Note(f"{edited[-1][1][0]} was edited, so the earlier checks that read it no longer count."))

    def observations(self, *keys: str) -> list[Observation]:
        return [seen for seen in self._journal.observations if seen.case in keys and id(seen) not in self._outdated]

    @property
    def builds(self) -> list[BuildRecord]:
        return [record for record in self._journal.builds if record.settings == self._environments.settings]

    @property
    def builds_tried_now(self) -> list[BuildRecord]:
        """The builds that were attempted in this invocation."""
        records = self._journal.builds[self._builds_before :]
        return [record for record in records if record.settings == self._environments.settings]

    def earlier_observations(self, key: str) -> list[Observation]:
        """Returns the case's observations from earlier invocations."""
        return [seen for seen in self._journal.observations[: self._checks_before] if seen.case == key]

    @property
    def builds_made(self) -> int:
        """The number of build attempts in this invocation, on any device."""
        return sum(record.attempts for record in self._journal.builds[self._builds_before :])

    def needs_build(self, base: Binaries) -> bool:
        return base.is_built and base.id not in self.built

    def look_for_builds(self) -> None:
        """Refreshes `built`, since another run may have made, evicted or replaced builds."""
        self.built = self._builds_at_hand()
        self._prices.clear()

    def build_prices(self, search_range: Range) -> BuildPrices:
        if search_range.id not in self._prices:
            inputs = self._environments.builder.inputs() if search_range.native_paths else None
            self._prices[search_range.id] = prices_of(search_range, inputs)
        return self._prices[search_range.id]

    def look_for_wheels(self, wheels: Iterable[Binaries]) -> None:
        self.fetched |= {base.id for base in wheels if self._environments.has(base)}

    def new_log(self, kind: str, revision: Revision) -> Path:
        self._last_log += 1
        return self.out / "logs" / f"{self._last_log:04}-{kind}-{revision.commit[:12]}.log"

    def add_build(self, probe: ProbeSpec, record: BuildRecord) -> None:
        # The log's path is stored as a relative one, so that the run's folder can be moved.
        log = ""
        if record.log:
            log = str(Path(record.log).relative_to(self.out))
        self._journal.add(replace(record, case=probe.key, settings=self._environments.settings, log=log))
        self.look_for_builds()

        verdict = "built"
        if not record.ok:
            verdict = f"does not build: {record.error} (see {self.out / log})"
        self._tell(Note(f"{record.commit[:12]} {verdict}", record.seconds))

    def add_check(self, probe: ProbeSpec, checked: Checked) -> Observation:
        for record in checked.builds:
            self._journal.add(replace(record, case=probe.key, settings=self._environments.settings))
        observation = self.observation(probe, checked)
        # A skipped check may have stopped long before the failure, so its trace would mislead.
        if checked.trace and checked.outcome.verdict != "skip":
            self.traces.add(probe.key, probe.revision.commit, checked.trace)
        self._journal.add(observation)
        if probe.base.is_fetched:
            self.fetched.add(probe.base.id)
        self._tell(Probed(observation))
        return observation

    def observation(self, probe: ProbeSpec, checked: Checked) -> Observation:
        origin = probe.base.origin.name
        log = None
        if checked.log and checked.log.exists():
            log = str(checked.log.relative_to(self.out))
        return Observation(
            case=probe.key,
            revision=probe.revision_id,
            commit=probe.revision.commit,
            native_key=probe.base.key,
            base=probe.base.id,
            base_kind=origin,
            rung="overlay" if checked.overlaid else origin,
            exact=probe.exact,
            outcome=checked.outcome,
            aside=probe.purpose.stored,
            course=probe.range_id,
            ran=checked.ran,
            seconds=round(checked.seconds, 3),
            setup_seconds=round(checked.setup_seconds, 3),
            install_seconds=round(checked.install_seconds, 3),
            version=checked.version,
            dependencies=checked.dependencies,
            torch=checked.torch,
            log=log,
            label=probe.label,
            read=checked.read,
            patched_with=list(checked.patched_with),
        )


def _highest_log_number(out: Path) -> int:
    numbers = [re.match(r"\d+", path.name) for path in out.glob("logs/*")]
    return max((int(number[0]) for number in numbers if number), default=0)
