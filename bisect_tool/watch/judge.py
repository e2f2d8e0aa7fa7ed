"""Decides what a night's checks say about one case, or which check must run next. It has no I/O."""

from dataclasses import dataclass, field

from bisect_tool.model import Case, Outcome
from bisect_tool.model.failure import kind_of
from bisect_tool.search.failures import is_failure
from bisect_tool.search.rates import passes_that_rule_out
from bisect_tool.watch.finding import Again, Finding
from bisect_tool.watch.screening import Screening
from bisect_tool.watch.state import Episode, Track

# A change of state takes so many results in a row, as it does for PyTorch's auto-revert.
FAILURES_TO_CONFIRM = 3
PASSES_TO_CONFIRM = 2

FAILS_THERE_TOO = "It now fails on its last good nightly too, so the machine, a package or the case itself has changed."


@dataclass
class Judge:
    case: Case
    track: Track
    nightly: str
    confidence: float
    # A sentence, if the case is expected to fail.
    known_failure: str | None = None
    # The outcomes of this pass, by the nightly that they ran on.
    outcomes: dict[str, list[Outcome]] = field(default_factory=dict)

    def decide(self) -> Again | Finding:
        runs = self.outcomes.get(self.nightly)
        if not runs:
            return Again(self.nightly)
        latest = runs[-1]
        failures = list(filter(is_failure, runs))
        # A model that does not load has regressed only if it has loaded before.
        if latest.verdict == "skip" and not (latest.unloaded and self.track.last_good):
            return Finding("not_run", "; ".join(filter(None, [latest.words, latest.remedy])))
        if failures and len(failures) < len(runs):
            return Finding("flaky", f"It failed in {len(failures)} of {len(runs)} runs: {failures[0].words}")
        return self._of_failures(failures) if failures else self._of_passes(runs)

    @property
    def _failing_since(self) -> list[Episode]:
        return [episode for episode in self.track.active if episode.kind is not None]

    def _of_failures(self, failures: list[Outcome]) -> Again | Finding:
        words, kind = failures[0].words, kind_of(failures[0].signature)
        last_good = self.track.last_good
        if not last_good:
            return Finding("never_passed", " ".join(filter(None, [self.known_failure, words])))
        if any(episode.kind == kind for episode in self._failing_since):
            return Finding("failing", words, kind=kind)
        if self.known_failure:
            return Finding("failing", f"{self.known_failure} {words}")

        control = self.outcomes.get(last_good)
        if not control:
            return Again(last_good)
        if is_failure(control[0]):
            return self._while_the_last_good_fails(last_good, len(failures), words)
        # A last good nightly that cannot be run, as when its wheel is gone, is left to the search.
        if len(failures) < FAILURES_TO_CONFIRM:
            return Again(self.nightly, traced=len(failures) == 1 and self.case.scenario != "performance")
        # A case that was failing already is searched again, since another bug may have joined or replaced the first.
        episode = Episode(last_good, self.nightly, self.nightly, kind, words=words)
        return Finding("failing" if self._failing_since else "new", words, begun=episode, kind=kind)

    def _while_the_last_good_fails(self, last_good: str, failures: int, words: str) -> Again | Finding:
        """Two failures may be a flaky case's. On the first such night, both nightlies get another run."""
        control = self.outcomes[last_good]
        if any(outcome.verdict == "pass" for outcome in control):
            return Finding("flaky", f"It both passed and failed on its last good nightly: {words}")
        if self.track.state != "failing" and len(control) < PASSES_TO_CONFIRM:
            return Again(self.nightly if failures == len(control) else last_good)
        return Finding("failing", f"{FAILS_THERE_TOO} {words}")

    def _of_passes(self, passes: list[Outcome]) -> Again | Finding:
        mended = self._failing_since
        rates = [episode.rate for episode in mended]
        if mended and len(passes) < max(PASSES_TO_CONFIRM, passes_that_rule_out(min(rates), self.confidence)):
            return Again(self.nightly)

        finding = Finding("passing", f"It passes, though {self.known_failure}" if self.known_failure else "")
        if self.case.scenario == "performance" and all(outcome.figure is not None for outcome in passes):
            step = Screening(self.case, self.track, self.nightly, self.outcomes).decide()
            if isinstance(step, Again):
                return step
            finding = step
        state = "fixed" if mended and finding.state == "passing" else finding.state
        return finding._replace(state=state, mended=(*mended, *finding.mended), ran_well=True)
