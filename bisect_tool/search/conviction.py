"""The one place that decides what convicts a commit."""

from dataclasses import dataclass

from bisect_tool.model.purpose import Purpose, Question
from bisect_tool.model.result import Grade
from bisect_tool.search import rates
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.posterior import Posterior
from bisect_tool.search.problem import Conclusion, Probe

Pair = tuple[Probe, Probe]
# Stopping right at the stated confidence would meet it on average over rates, but not at each rate.
SAFETY = 0.35
PASSES_THAT_OUTWEIGH_A_FAILURE = 20


@dataclass(frozen=True)
class Proof:
    """The pairs (before the edge, after it) that must pass and fail for an edge to be convicted."""

    edge: int
    evidence: Grade
    pairs: tuple[Pair, ...]


def bad_record(evidence: Evidence, edge: int, trusted: frozenset[Probe] = frozenset()) -> dict[str, int]:
    """Failures and passes of the probes known to have the failure, if this edge is guilty."""
    bad = [t for t in evidence.tallies if t.position >= edge and (t.exact or t.fails or t.probe in trusted)]
    return {"fails": sum(t.fails for t in bad), "passes": sum(t.passes for t in bad)}


def proof(evidence: Evidence, edge: int) -> Proof | None:
    """The cheapest evidence that is still open for an edge."""
    space = evidence.space
    candidates = []
    if space.prebuilt:
        pair = (evidence.exact_probes(edge - 1)[0], evidence.exact_probes(edge)[0])
        candidates.append(Proof(edge, "exact", (pair,)))
    elif not space.native[edge - 1]:
        for after in evidence.exact_probes(edge):
            candidates.append(Proof(edge, "exact", ((Probe(edge - 1, after.base), after),)))
        older, newer = evidence.neighbours(edge, hint_only=False)
        if not candidates and not evidence.goal.exact_only and older and newer and space.brackets(older, newer):
            pairs = tuple((Probe(edge - 1, base), Probe(edge, base)) for base in (older, newer))
            candidates.append(Proof(edge, "bracketed", pairs))
    built_before, built_after = evidence.build_probe(edge - 1), evidence.build_probe(edge)
    if built_before and built_after and not (candidates and candidates[0].evidence == "exact"):
        candidates.append(Proof(edge, "exact", ((built_before, built_after),)))
    return next((candidate for candidate in candidates if not _collapsed(evidence, candidate)), None)


def _collapsed(evidence: Evidence, proof: Proof) -> bool:
    record = bad_record(evidence, proof.edge)
    for before, after in proof.pairs:
        parent, suspect = evidence[before], evidence[after]
        tolerated = parent.passes // PASSES_THAT_OUTWEIGH_A_FAILURE if parent.exact else 0
        if parent.blocked or suspect.blocked or parent.fails > tolerated:
            return True
        if not suspect.exact and suspect.clean:
            return rates.chance_of_passing(suspect.passes, **record, steady=evidence.goal.measure.is_noisy) < 0.02
    return False


def pursue(evidence: Evidence, proof: Proof, span: tuple[int, int]) -> Probe | Conclusion:
    """The next probe that the proof needs, or the conviction."""
    befores, afters = [pair[0] for pair in proof.pairs], [pair[1] for pair in proof.pairs]
    missing = [p for p in afters if not evidence[p].fails] + [p for p in befores if not evidence[p].passes]
    if missing:
        return min(missing, key=lambda probe: (evidence.needs_build(probe), evidence[probe].passes))

    trusted = frozenset(befores + afters)
    posterior = Posterior(evidence, span, convicting=True, trusted=trusted)
    earlier, later = posterior.by_edge[: proof.edge].sum(), posterior.by_edge[proof.edge + 1 :].sum()
    record, passes = bad_record(evidence, proof.edge, trusted), sum(evidence[probe].passes for probe in befores)
    parent_was_lucky = rates.chance_of_passing(passes, **record, steady=evidence.goal.measure.is_noisy)
    doubt = max(float(earlier + later), parent_was_lucky)
    if doubt > SAFETY * (1 - evidence.goal.confidence):
        # Another failure shows that the check is steady, which can do more for the parent than another pass.
        rate_if_earlier = posterior.per_edge(posterior.weights * posterior.rates)[: proof.edge].sum() / (
            earlier + 1e-300
        )
        steadiness_helps = earlier > parent_was_lucky and rate_if_earlier < 0.5 and not record["passes"]
        side = afters if steadiness_helps or later > max(earlier, parent_was_lucky) else befores
        return min(side, key=lambda probe: evidence[probe].passes + evidence[probe].fails)
    found = Conclusion("found", proof.edge, proof.evidence, 1 - doubt, proof.pairs)
    return _with_equal_dependencies(evidence, found)


def _with_equal_dependencies(evidence: Evidence, found: Conclusion) -> Probe | Conclusion:
    """Two builds may ask for different packages; the parent must then pass with the suspect's."""
    before, after = found.pairs[0]
    if evidence.space.prebuilt or evidence[before].dependencies == evidence[after].dependencies:
        return found
    swapped = evidence[Probe(before.position, before.base, Purpose(Question.DEPENDENCIES, label=after.base.id))]
    if swapped.fails:
        note = "The commit changes what torch requires, and its parent fails too with those packages."
        return Conclusion("outside_source", pairs=found.pairs, notes=(note,))
    if swapped.blocked:
        note = "Its parent cannot be tested with the packages that this commit requires."
        return Conclusion("range", suspects=(after.position,), notes=(note,))
    return found if swapped.passes >= evidence[before].passes else swapped.probe
