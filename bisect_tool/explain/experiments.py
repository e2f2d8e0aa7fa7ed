"""Runs an explanation's probes, mostly on the binaries that convicted the commit."""

import math
import statistics
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from bisect_tool.check.output import ExpectedOutput
from bisect_tool.engine.engine import Engine
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.probes import ParallelGroup, ProbeSpec
from bisect_tool.investigate.search_result import SearchResult
from bisect_tool.model import Binaries, Observation, Outcome, Revision, digest
from bisect_tool.model.fingerprint import Fingerprint
from bisect_tool.model.purpose import Purpose, Question
from bisect_tool.model.reproducer import SCRIPT
from bisect_tool.report.words import joined, short
from bisect_tool.search import fingerprints
from bisect_tool.search.counts import as_verdict
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.problem import Probe
from bisect_tool.search.rates import passes_that_rule_out

# The median of five timings tolerates two outliers.
TIMINGS = 5
# The accepted chance that a flaky failure passes every try. An explanation blames no commit, so this can be lax.
LUCK = 0.02
# A flaky failure's rate is capped at this, since a few runs overstate it.
HIGHEST_FLAKY_RATE = 0.7


class Variation(NamedTuple):
    """Changes to the case's settings, and to the built-in check's internal ones. Both enter the probe's purpose."""

    # A description to follow a commit's name, such as "with backend eager".
    what: str
    case: dict[str, Any] | None = None
    probing: dict[str, Any] | None = None
    # For --compare-output: what to expect in place of the good end's output.
    expected_output: ExpectedOutput | None = None


AS_IT_IS = Variation("")


class ProbeSources(NamedTuple):
    """A position's revision, perhaps edited, over some binaries."""

    position: int
    revision: Revision
    base: Binaries
    # The probe's label. An edited parent may fail and a varied commit may pass, so a bare hash would mislead.
    name: str


class Experiments:
    def __init__(self, engine: Engine, search: SearchResult) -> None:
        assert search.conclusion and search.conclusion.edge
        self.conclusion = search.conclusion
        self.range = search.range
        self.prepared = search.case
        self.case = search.case.case
        self.edge = search.conclusion.edge
        self.step = self.range.step(self.edge)
        self.commit_name = joined(" ", self.step.repo, short(self.step.commit))
        self.passing, self.failing = search.conclusion.pairs[0]
        self.evidence = search.evidence()
        self.measure = self.evidence.goal.measure
        self.tries = _tries_against_luck(self.evidence)
        self._engine = engine
        self._key = search.key
        self.signature = search.conclusion.signature
        self.is_the_failure: Callable[[Outcome], bool] = self.evidence.is_the_failure
        # The guilty commit's fingerprint, if it repeats.
        self._usual = fingerprints.repeated_at(self.evidence, self.failing)
        self._script_stands_in = False

    def with_a_script(self, script: PreparedCase, failure: Outcome) -> "Experiments":
        """Returns experiments that run `script`, which has this failure at the guilty commit, in place of the case."""
        other = copy(self)
        other.prepared, other.case, other.signature = script, script.case, failure.signature
        other.is_the_failure = lambda outcome: outcome.verdict == "fail" and outcome.signature == failure.signature
        other._usual = self._usual and Fingerprint.of(failure)
        other._script_stands_in = True
        return other

    @property
    def out(self) -> Path:
        """The run's folder, to which an observation's log is relative."""
        return self._engine.out

    @property
    def seconds_left(self) -> float:
        return self._engine.limits.seconds_left

    def sources(self, probe: Probe) -> ProbeSources:
        """Returns the sources of one of the two convicting probes, `passing` or `failing`."""
        # In a search for a fix, the parent is the side that fails.
        is_the_commit = (probe == self.failing) == self.step.forward
        name = self.commit_name if is_the_commit else f"the parent of {self.commit_name}"
        if probe.purpose.undone:
            name += " (an earlier bug reverted)"
        return ProbeSources(probe.position, self.range.revision(probe), probe.base, name)

    def spec_of(self, probe: Probe, prepared: PreparedCase, *, what: str, identity: str) -> ProbeSpec:
        """Returns another case at a convicting probe. If the journal already has `identity`, its result is reused."""
        sources = self.sources(probe)
        return self._spec(sources, prepared, f"{sources.name}: {what}", digest(sources.revision.id, identity))

    def varied(self, sources: ProbeSources, variation: Variation, repeat: int = 0) -> ProbeSpec:
        prepared = self.prepared.with_settings(**variation.case or {})
        prepared = replace(prepared, spec=replace(prepared.spec, probing=variation.probing or {}))
        prepared = prepared.expecting(variation.expected_output or prepared.spec.expected_output)
        identity = digest(sources.revision.id, repeat, variation.case, variation.probing)
        label = joined(" ", sources.name, variation.what)
        if self._script_stands_in:
            identity, label = digest(identity, self.case.script), f"{label}: {SCRIPT}"
        return self._spec(sources, prepared, label, identity)

    def run(self, spec: ProbeSpec) -> Observation:
        return self._engine.probe(spec)

    def run_ahead(self, specs: Sequence[ProbeSpec], may_also_show: Callable[[Outcome], bool] = lambda _: False) -> None:
        """Runs the first, and beside it as many others as fit. Each is then in the journal when it is asked for.

        A check that shows neither the failure nor what it `may_also_show` is run again, alone.
        """

        def is_expected(outcome: Outcome) -> bool:
            return self.is_the_failure(outcome) or may_also_show(outcome)

        if group := ParallelGroup.if_safe(self.evidence, self.prepared, is_expected):
            first, *others = (replace(spec, group=group) for spec in specs)
            self._engine.probe(first, beside=others)

    def repeat(self, probe: Probe, variation: Variation) -> Outcome:
        """Runs one of the convicting probes once more, with a variation."""
        return self._outcome(self.sources(probe), variation, repeat=0)

    def fails(self, sources: ProbeSources) -> bool | None:
        """Returns whether the sources have the failure that was searched for, or None if they are untestable."""
        if self.measure.is_noisy:
            return self._is_slow(sources)
        trouble = self.first_trouble(sources, AS_IT_IS)
        if trouble is None:
            return False
        if self.is_the_failure(trouble):
            return True
        return None

    def fails_as_the_commit_does(self, sources: ProbeSources) -> bool:
        """A part of a commit may fail where the whole is sound, as half of a rename does. That is another bug."""
        if not self.fails(sources):
            return False
        usual = self._usual
        if not usual or self.measure.is_figure:
            return True
        trouble = self.first_trouble(sources, AS_IT_IS)
        assert trouble is not None
        is_alike = trouble.signature == usual.signature or trouble.symptom == "signal"
        return is_alike and not usual.differs_from(Fingerprint.of(trouble))

    def is_surely_the_commits(self, failure: Outcome) -> bool:
        """Returns whether a failure is so like the guilty commit's that it cannot well be another bug's."""
        return self._usual is not None and self._usual.chance_of_coincidence(Fingerprint.of(failure)) <= LUCK

    def first_trouble(self, sources: ProbeSources, variation: Variation) -> Outcome | None:
        """Returns the first outcome that is not a pass, or None if all `tries` runs pass."""
        for repeat in range(self.tries):
            outcome = self._outcome(sources, variation, repeat)
            if outcome.verdict != "pass":
                return outcome
        return None

    def _spec(self, sources: ProbeSources, prepared: PreparedCase, label: str, identity: str) -> ProbeSpec:
        position, revision, base, _ = sources
        probe = Probe(position, base, Purpose(Question.EXPLAIN, label=identity))
        # Use the original case's key, so that the probe counts towards the result's cost.
        return replace(ProbeSpec.on(self.range, probe, prepared, self._key, edited=revision), label=label)

    def _outcome(self, sources: ProbeSources, variation: Variation, repeat: int) -> Outcome:
        outcome = self.run(self.varied(sources, variation, repeat)).outcome
        counts = self.conclusion.counts
        if not counts or outcome.figure is None:
            return outcome
        return as_verdict(outcome, fails=abs(outcome.figure - counts.after) < abs(outcome.figure - counts.before))

    def _is_slow(self, sources: ProbeSources) -> bool | None:
        """Returns whether the sources measure nearer the slow side than the fast one, or None if a run gives no metric.

        Runs alternate with the last fast commit, so that drift cancels.
        """
        assert self.conclusion.change is not None
        whole_step = math.log(self.conclusion.change.ratio)
        fast_side = self.sources(self.passing)
        # The fast commit is timed afresh for each revision, so each revision gives its repeats different numbers.
        first_number = int(digest(sources.revision.id, {}), 16)
        shares = []
        for repeat in range(TIMINGS):
            fast = self._outcome(fast_side, AS_IT_IS, first_number + repeat).figure
            figure = self._outcome(sources, AS_IT_IS, repeat).figure
            if not fast or not figure:
                return None
            shares.append(math.log(figure / fast) / whole_step)
        is_nearer_the_slow_side = statistics.median(shares) > 0.5
        return is_nearer_the_slow_side


def _tries_against_luck(evidence: Evidence) -> int:
    failing = [tally for tally in evidence.tallies if tally.fails]
    fails = sum(tally.fails for tally in failing)
    passes = sum(tally.passes for tally in failing)
    if not passes:
        return 1
    rate = min(fails / (fails + passes), HIGHEST_FLAKY_RATE)
    return passes_that_rule_out(rate, 1 - LUCK)
