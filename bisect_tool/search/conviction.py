"""The one place that decides when the failure is shown to begin at an edge."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from bisect_tool.model.purpose import Purpose, Question
from bisect_tool.model.result import FailureRate, FailureRates, Grade
from bisect_tool.search import budget, commit_wheels, fingerprints, unseen
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.judge import Judge
from bisect_tool.search.posterior import TINY, Posterior, Span
from bisect_tool.search.problem import Conclusion, Pair, Probe, State
from bisect_tool.search.steadiness import RUNS_IF_VOUCHED_FOR
from bisect_tool.search.tally import Tally

# A proof is given up at these odds against one of its probes. The next proof may cost a build, and a repeat does not.
REFUTED = 50.0
# So many passes of the parent are enough once the suspect's failures have shown that it is steady.
PASSES_IF_STEADY = 4


@dataclass(frozen=True)
class Proof:
    """The pairs across an edge that must pass and fail for it to be convicted."""

    edge: int
    grade: Grade
    pairs: tuple[Pair, ...]

    @property
    def parents(self) -> list[Probe]:
        return [pair.before for pair in self.pairs]

    @property
    def suspects(self) -> list[Probe]:
        return [pair.after for pair in self.pairs]

    @property
    def probes(self) -> frozenset[Probe]:
        return frozenset(self.parents + self.suspects)


class _Doubts(NamedTuple):
    """The chances of the ways in which a conviction could be wrong."""

    earlier_edge: float
    later_edge: float
    parent_was_lucky: float

    @property
    def overall(self) -> float:
        return max(self.earlier_edge + self.later_edge, self.parent_was_lucky)


def cheapest_proof(judge: Judge, edge: int) -> Proof | None:
    """The cheapest proof of an edge that the results so far have not refuted."""
    for proof in _possible_proofs(judge.evidence, edge):
        if not _is_refuted(judge, proof):
            return proof
    return None


def _possible_proofs(evidence: Evidence, edge: int) -> list[Proof]:
    """Cheapest first."""
    if evidence.space.prebuilt:
        pair = Pair(evidence.exact_probes(edge - 1)[0], evidence.exact_probes(edge)[0])
        return [Proof(edge, "exact", (pair,))]

    proofs = []
    if not evidence.is_native(edge):
        # The commit and its parent have the same native sources, so one base serves both.
        pairs = [Pair(Probe(edge - 1, after.base), after) for after in evidence.exact_probes(edge)]
        if pairs:
            return [Proof(edge, "exact", (pair,)) for pair in pairs]
        if bracketed := _bracketed_proof(evidence, edge):
            proofs.append(bracketed)
    elif wheels := commit_wheels.own_pair(evidence, edge):
        proofs.append(Proof(edge, "exact", (wheels,)))

    before = evidence.build_probe(edge - 1)
    after = evidence.build_probe(edge)
    if not before or not after:
        return proofs
    if evidence.is_native(edge):
        # Over two sets of binaries, an overlay on either would be one more difference between the two.
        before = evidence.as_packaged(before)
        after = evidence.as_packaged(after)
    return [*proofs, Proof(edge, "exact", (Pair(before, after),))]


def _bracketed_proof(evidence: Evidence, edge: int) -> Proof | None:
    """The same flip over the nearest older and the nearest newer binaries."""
    if evidence.goal.exact_only:
        return None
    older, newer = evidence.neighbours(edge, hint_only=False)
    if older is None or newer is None or not evidence.space.brackets(older, newer):
        return None
    pairs = tuple(Pair(Probe(edge - 1, base), Probe(edge, base)) for base in (older, newer))
    return Proof(edge, "bracketed", pairs)


def _is_refuted(judge: Judge, proof: Proof) -> bool:
    """Whether a probe of the proof cannot be tested, or does the opposite of what the proof needs."""
    evidence = judge.evidence
    for pair in proof.pairs:
        parent = evidence[pair.before]
        suspect = evidence[pair.after]
        if parent.blocked or suspect.blocked:
            return True
        # One failure may be a stray one.
        if parent.fails > 1 and judge.odds(parent) > REFUTED:
            return True
        # Passes of an exact probe move the posterior off the edge. Those of a hint may not, so they are judged here.
        if suspect.passes and not suspect.exact and judge.odds(suspect) < 1 / REFUTED:
            return True
    return proof.grade == "bracketed" and _binaries_may_take_part(evidence, proof)


def _binaries_may_take_part(evidence: Evidence, proof: Proof) -> bool:
    """Whether a bracketed suspect may fail through one kernel bug over the older binaries, and another over the newer.

    It would then pass on its own binaries, which have the first bug's fix and not yet the second bug. The two bugs
    can lie anywhere, so only a fingerprint that they are unlikely to share spares the build.
    """
    comparison = _across_the_binaries(evidence, proof)
    if comparison.changed_to:
        return True
    if evidence.goal.is_answered or comparison.repeat or not all(evidence[probe].fails for probe in proof.suspects):
        return False
    # On top of another bug, the error owes its digits to that bug, so they match whatever the kernels add.
    if unseen.is_one_bug(comparison, evidence.goal) and not evidence.goal.is_over_another_bug:
        return False
    older, newer = (probe.base for probe in proof.suspects)
    return evidence.space.kernels_change_on_both_sides(older, proof.edge, newer)


def _across_the_binaries(evidence: Evidence, proof: Proof) -> fingerprints.Comparison:
    return fingerprints.compare(evidence, proof.suspects[0], proof.suspects[-1])


def pursue(judge: Judge, proof: Proof, span: Span) -> Probe | Conclusion:
    """The next probe that the proof needs, or the conviction."""
    evidence = judge.evidence
    parents = [evidence[probe] for probe in proof.parents]
    suspects = [evidence[probe] for probe in proof.suspects]
    missing = [tally for tally in parents if not judge.looks_good(tally)]
    missing += [tally for tally in suspects if not judge.looks_bad(tally)]
    if at_hand := [tally for tally in missing if not evidence.needs_build(tally.probe)]:
        return _least_run(at_hand)
    if repeat := _across_the_binaries(evidence, proof).repeat:
        return repeat

    trusted = _trusted(evidence, proof)
    posterior = Posterior(evidence, span, convicting=True, trusted=trusted)
    # If the parent had the failure, the bad end would keep it with the suspect reverted.
    like_the_parent = [*parents, *filter(None, [evidence.reverts.get(proof.edge)])]
    doubts = _Doubts(
        earlier_edge=float(posterior.by_edge[: proof.edge].sum()),
        later_edge=_chance_of_a_later_edge(posterior, proof, span, trusted),
        parent_was_lucky=posterior.judge.odds(*like_the_parent) * posterior.prior_odds_against(proof.edge),
    )
    allowed = budget.for_luck(evidence.goal)
    if missing:
        return _repeat_while_at_hand(proof, posterior, doubts, allowed) or _next_to_build(evidence, missing)
    if doubts.overall > allowed:
        return _least_run(_side_to_repeat(proof, posterior, doubts))
    # Timings are taken in turn anyway.
    if not evidence.goal.measure.is_noisy and not _failures_after_the_parent_passed(parents, suspects):
        return _least_run(suspects)
    # Only a repeat can show that a check is not as steady as was said.
    for side in (parents, suspects):
        if evidence.goal.steady and sum(tally.runs for tally in side) < RUNS_IF_VOUCHED_FOR:
            return _least_run(side)

    rates = _failure_rates(posterior.judge, proof, span)
    found = Conclusion("found", proof.edge, proof.grade, 1 - doubts.overall, proof.pairs, rates=rates)
    return _with_equal_dependencies(judge, found)


def _chance_of_a_later_edge(posterior: Posterior, proof: Proof, span: Span, trusted: set[Probe]) -> float:
    """Untrusted hints cannot lower it for a commit with Python files.

    The hints over every base flip at an innocent commit whose Python files begin to use a kernel that those binaries
    have broken and its own have not. The cause is then the later commit that breaks the kernel.
    """
    evidence = posterior.evidence
    chance = float(posterior.by_edge[proof.edge + 1 :].sum())
    if not evidence.space.python[proof.edge - 1]:
        return chance
    without_hints = Posterior(evidence, span, convicting=True, hints=False, trusted=trusted)
    from_the_edge_on = without_hints.by_edge[proof.edge :]
    return max(chance, float(from_the_edge_on[1:].sum() / (from_the_edge_on.sum() + TINY)))


def _trusted(evidence: Evidence, proof: Proof) -> set[Probe]:
    """Returns the proof's probes, and the other hints over its binaries if all of those flip at the same edge."""
    trusted = set(proof.probes)
    for pair in proof.pairs:
        hints = [tally for tally in evidence.tallies if tally.probe.base == pair.before.base and not tally.exact]
        if not any(tally.fails if tally.position < proof.edge else tally.passes for tally in hints):
            trusted.update(tally.probe for tally in hints)
    return trusted


def _least_run(tallies: list[Tally]) -> Probe:
    return min(tallies, key=lambda tally: tally.runs).probe


def _next_to_build(evidence: Evidence, missing: list[Tally]) -> Probe:
    """A side whose verdict is still open comes first, since it may clear the suspect and so spare the other's build."""
    known = {tally.position for tally in evidence.exact if tally.decisive}
    return min(missing, key=lambda tally: tally.position in known).probe


def _repeat_while_at_hand(proof: Proof, posterior: Posterior, doubts: _Doubts, allowed: float) -> Probe | None:
    """Where each build replaces the last, the parent gets the runs that it will need before the suspect is built."""
    evidence = posterior.evidence
    parent = evidence[proof.parents[0]]
    if not evidence.space.one_build_at_a_time or evidence.needs_build(parent.probe):
        return None
    if max(doubts.earlier_edge, doubts.parent_was_lucky) <= allowed:
        return None
    if parent.runs >= PASSES_IF_STEADY and _does_the_suspect_tell_more(posterior, proof, doubts):
        return None
    return parent.probe


def _side_to_repeat(proof: Proof, posterior: Posterior, doubts: _Doubts) -> list[Tally]:
    """The suspect's probes or its parent's, whichever do more against the largest doubt."""
    evidence = posterior.evidence
    parents = [evidence[probe] for probe in proof.parents]
    suspects = [evidence[probe] for probe in proof.suspects]
    later_edge_leads = doubts.later_edge > max(doubts.earlier_edge, doubts.parent_was_lucky)
    if not later_edge_leads and not _does_the_suspect_tell_more(posterior, proof, doubts):
        return parents
    # One more failure in a row would do little against an outage. A pass in between ends the streak.
    has_just_failed = evidence.is_the_failure(evidence.state.results[-1].outcome)
    if has_just_failed and not evidence.needs_build(parents[0].probe):
        return parents
    if not later_edge_leads and evidence.needs_build(suspects[0].probe) and parents[0].runs < PASSES_IF_STEADY:
        return parents
    return suspects


def _does_the_suspect_tell_more(posterior: Posterior, proof: Proof, doubts: _Doubts) -> bool:
    """Whether a run of the suspect does more against an earlier edge than a run of its parent.

    With an earlier edge, both fail at one rate. The side whose own rate is further from that one tells more. It is
    the suspect where the failure looks steady, and also where good commits fail at about that rate.
    """
    weighted_rates = posterior.per_edge(posterior.weights * posterior.rates)
    if_earlier = float(weighted_rates[: proof.edge].sum() / (doubts.earlier_edge + TINY))
    if_guilty = float(weighted_rates[proof.edge] / (posterior.by_edge[proof.edge] + TINY))
    # The rates of a conviction lean to flaky failures, but one that has never been missed will most likely repeat.
    if not any(tally.passes for tally in posterior.evidence.exact if tally.position >= proof.edge):
        if_guilty = 1.0
    return _divergence(if_guilty, if_earlier) > _divergence(posterior.false_failure, if_earlier)


def _divergence(rate: float, rival: float) -> float:
    """How much one run that fails at `rate` is expected to add to the log odds against the `rival` rate."""
    outcomes = ((rate, rival), (1 - rate, 1 - rival))
    return sum(chance * math.log((chance + TINY) / (other + TINY)) for chance, other in outcomes)


def _failures_after_the_parent_passed(parents: list[Tally], suspects: list[Tally]) -> list[int]:
    """Their streaks. With only earlier ones, whatever changed on the machine in between could be the cause."""
    first_pass = min(tally.first_passed_in for tally in parents if tally.first_passed_in is not None)
    return [streak for tally in suspects for streak in tally.failed_in if streak > first_pass]


def pass_after_the_failure(evidence: Evidence, found: Conclusion, whole: State) -> Probe | None:
    """The parent, unless some check has passed since the suspect failed and so shown that the machine still works."""
    if evidence.goal.measure.is_noisy:
        return None
    parents = [evidence[pair.before] for pair in found.pairs]
    suspects = [evidence[pair.after] for pair in found.pairs]
    passes = len([result for result in whole.results if result.outcome.verdict == "pass"])
    if min(_failures_after_the_parent_passed(parents, suspects)) < passes:
        return None
    return _least_run(parents)


def _failure_rates(judge: Judge, proof: Proof, span: Span) -> FailureRates | None:
    """As counted on either side of the edge, on the probes that tell the truth, and without an outage."""
    evidence = judge.evidence
    if evidence.goal.measure.is_noisy:
        return None

    def rate(first: int, last: int) -> FailureRate:
        inside = [tally for tally in evidence.tallies if first <= tally.position <= last]
        tallies = [tally for tally in inside if tally.exact or tally.probe in proof.probes]
        failures = len([streak for tally in tallies for streak in tally.failed_in if streak != judge.outage])
        return FailureRate(failures, runs=failures + sum(tally.passes for tally in tallies))

    return FailureRates(good=rate(span.first, proof.edge - 1), bad=rate(proof.edge, span.last))


def _with_equal_dependencies(judge: Judge, found: Conclusion) -> Probe | Conclusion:
    """Two builds may ask for different packages; the parent must then pass with the suspect's."""
    evidence = judge.evidence
    before, after = found.pairs[0]
    if evidence.space.prebuilt or evidence[before].dependencies == evidence[after].dependencies:
        return found

    purpose = Purpose(Question.DEPENDENCIES, label=after.base.id)
    swapped = evidence[Probe(before.position, before.base, purpose)]
    if swapped.fails > 1 and judge.is_seen_to_fail(swapped):
        note = "The commit changes what torch requires, and its parent fails too with those packages."
        return Conclusion("outside_source", pairs=found.pairs, notes=(note,))
    if swapped.blocked:
        note = "Its parent cannot be tested with the packages that this commit requires."
        return Conclusion("range", suspects=(after.position,), notes=(note,))
    # The confidence rests on the parent's passes, so it needs as many with these packages.
    if swapped.passes < evidence[before].passes:
        return swapped.probe
    return found
