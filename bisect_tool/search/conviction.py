"""The one place that decides what convicts a commit."""

from dataclasses import dataclass
from typing import NamedTuple

from bisect_tool.model.purpose import Purpose, Question
from bisect_tool.model.result import Grade
from bisect_tool.search import rates
from bisect_tool.search.evidence import PASSES_THAT_OUTWEIGH_A_FAILURE, Evidence
from bisect_tool.search.posterior import TINY, Posterior, Span
from bisect_tool.search.problem import Conclusion, Probe

# The doubt must fall to this share of what the confidence allows. Stopping right at the stated confidence would meet
# it on average over rates, but not at each rate.
SAFETY = 0.35
# A suspect's overlay is taken not to have the failure once the chance that it passed by luck is under this.
# Tuned on simulated histories.
TOO_LUCKY_FOR_A_SUSPECT = 0.02
# A failure that shows at under this rate counts as flaky, in choosing which side to repeat.
# Tuned on simulated histories.
FLAKY_RATE = 0.5


class Pair(NamedTuple):
    """Two probes that are compared: one that should be good, and a later one that should be bad."""

    before: Probe
    after: Probe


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


def cheapest_proof(evidence: Evidence, edge: int) -> Proof | None:
    """The cheapest proof of an edge that the results so far have not refuted."""
    for proof in _possible_proofs(evidence, edge):
        if not _is_refuted(evidence, proof):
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

    before = evidence.build_probe(edge - 1)
    after = evidence.build_probe(edge)
    if before and after:
        proofs.append(Proof(edge, "exact", (Pair(before, after),)))
    return proofs


def _bracketed_proof(evidence: Evidence, edge: int) -> Proof | None:
    """The same flip over the nearest older and the nearest newer binaries."""
    if evidence.goal.exact_only:
        return None
    older, newer = evidence.neighbours(edge, hint_only=False)
    if older is None or newer is None or not evidence.space.brackets(older, newer):
        return None
    pairs = tuple(Pair(Probe(edge - 1, base), Probe(edge, base)) for base in (older, newer))
    return Proof(edge, "bracketed", pairs)


def _is_refuted(evidence: Evidence, proof: Proof) -> bool:
    """Whether a probe of the proof cannot be tested, or does the opposite of what the proof needs."""
    for pair in proof.pairs:
        parent = evidence[pair.before]
        suspect = evidence[pair.after]
        if parent.blocked or suspect.blocked:
            return True

        stray_failures_allowed = 0
        if parent.exact:
            stray_failures_allowed = parent.passes // PASSES_THAT_OUTWEIGH_A_FAILURE
        if parent.fails > stray_failures_allowed:
            return True

        # Passes of an exact probe move the posterior off the edge. Those of a hint may not, so they are judged here.
        if suspect.clean and not suspect.exact:
            record = _record_if_guilty(evidence, proof.edge)
            luck = rates.chance_of_passing(suspect.passes, record, steady=evidence.goal.measure.is_noisy)
            return luck < TOO_LUCKY_FOR_A_SUSPECT
    return False


def _record_if_guilty(evidence: Evidence, edge: int, trusted: frozenset[Probe] = frozenset()) -> rates.Record:
    """The failures and passes of the probes that are known to have the failure, if this edge is guilty."""
    later = [tally for tally in evidence.tallies if tally.position >= edge]
    bad = [tally for tally in later if tally.exact or tally.fails or tally.probe in trusted]
    return rates.Record(fails=sum(tally.fails for tally in bad), passes=sum(tally.passes for tally in bad))


def pursue(evidence: Evidence, proof: Proof, span: Span) -> Probe | Conclusion:
    """The next probe that the proof needs, or the conviction."""
    missing = [probe for probe in proof.suspects if not evidence[probe].fails]
    missing += [probe for probe in proof.parents if not evidence[probe].passes]
    if missing:
        # Builds come last.
        return min(missing, key=lambda probe: (evidence.needs_build(probe), evidence[probe].passes))

    posterior = Posterior(evidence, span, convicting=True, trusted=proof.probes)
    record = _record_if_guilty(evidence, proof.edge, proof.probes)
    parent_passes = sum(evidence[probe].passes for probe in proof.parents)
    doubts = _Doubts(
        earlier_edge=float(posterior.by_edge[: proof.edge].sum()),
        later_edge=float(posterior.by_edge[proof.edge + 1 :].sum()),
        parent_was_lucky=rates.chance_of_passing(parent_passes, record, steady=evidence.goal.measure.is_noisy),
    )
    if doubts.overall > SAFETY * (1 - evidence.goal.confidence):
        side = _side_to_repeat(proof, posterior, record, doubts)
        return min(side, key=lambda probe: evidence[probe].verdicts)

    found = Conclusion("found", proof.edge, proof.grade, confidence=1 - doubts.overall, pairs=proof.pairs)
    return _with_equal_dependencies(evidence, found)


def _side_to_repeat(proof: Proof, posterior: Posterior, record: rates.Record, doubts: _Doubts) -> list[Probe]:
    """The suspect's probes or its parent's, whichever do more against the largest doubt."""
    if doubts.later_edge > max(doubts.earlier_edge, doubts.parent_was_lucky):
        return proof.suspects

    if doubts.earlier_edge > doubts.parent_was_lucky and not record.passes:
        # An earlier edge may be possible only if the failure is flaky. Another failure shows that it is steady, which
        # can do more for the parent than another pass.
        weighted_rates = posterior.per_edge(posterior.weights * posterior.rates)
        rate_if_earlier = weighted_rates[: proof.edge].sum() / (doubts.earlier_edge + TINY)
        if rate_if_earlier < FLAKY_RATE:
            return proof.suspects
    return proof.parents


def _with_equal_dependencies(evidence: Evidence, found: Conclusion) -> Probe | Conclusion:
    """Two builds may ask for different packages; the parent must then pass with the suspect's."""
    before, after = found.pairs[0]
    if evidence.space.prebuilt or evidence[before].dependencies == evidence[after].dependencies:
        return found

    purpose = Purpose(Question.DEPENDENCIES, label=after.base.id)
    swapped = evidence[Probe(before.position, before.base, purpose)]
    if swapped.fails:
        note = "The commit changes what torch requires, and its parent fails too with those packages."
        return Conclusion("outside_source", pairs=found.pairs, notes=(note,))
    if swapped.blocked:
        note = "Its parent cannot be tested with the packages that this commit requires."
        return Conclusion("range", suspects=(after.position,), notes=(note,))
    # The confidence rests on the parent's passes, so it needs as many with these packages.
    if swapped.passes < evidence[before].passes:
        return swapped.probe
    return found
