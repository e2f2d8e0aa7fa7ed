"""The order of business for a check that passes or fails."""

import math
from dataclasses import replace

from bisect_tool.search import audit, contradictions, conviction, ends, suspects
from bisect_tool.search.contradictions import Span
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.posterior import Posterior
from bisect_tool.search.problem import Ask, Conclusion, Probe
from bisect_tool.search.ranking import ProbeRanker

OUT_OF_BUILDS = "The limit on builds was reached. Run it again, with --max-builds above 0, to go on."
CLEAR_SUSPECT = 0.8
WORTH_PROVING = 0.35
MOST_CHECKS = 1500
HOPELESS_AFTER_FAILED_BUILDS = 5
SIDE_BY_SIDE = 4
NEARLY_THERE = 40
FAILURES_THAT_LOOK_STEADY = 6
SUSPECTS_AUDITED = 12


class Strategy:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.span = Span(0, evidence.space.last)
        self.posterior: Posterior | None = None

    @property
    def bounds(self) -> tuple[int, int]:
        return self.span.first, self.span.last

    def decide(self) -> Ask | Conclusion:
        answer, state = self._next(), self.evidence.state
        if isinstance(answer, Conclusion):
            return self._complete(answer)
        if len(state.results) >= MOST_CHECKS:
            return self.give_up(f"{MOST_CHECKS} checks did not settle it: the check is too noisy.")
        if not self.evidence.needs_build(answer.probes[0]):
            return answer
        if repeat := self._before_it_is_replaced(answer):
            return replace(answer, probes=[repeat])
        never_built = not any(base.is_built for base in state.bases)
        if never_built and len(state.unbuildable) >= HOPELESS_AFTER_FAILED_BUILDS:
            return self.give_up("Every build failed. See the build logs, and `bisect-acc doctor`.")
        if state.may_build:
            return answer
        if self.evidence.signature and (repeat := suspects.shorten(self.evidence, self.bounds)):
            return self._ask("shortening the list of suspects", repeat)
        return self.give_up(OUT_OF_BUILDS)

    def _before_it_is_replaced(self, answer: Ask) -> Probe | None:
        """Where each build replaces the last, a repeat that may be needed later would cost a build then."""
        evidence = self.evidence
        if (
            not evidence.space.one_build_at_a_time
            or evidence.goal.measure.is_noisy
            or answer.commits_left > NEARLY_THERE
        ):
            return None
        for tally in (tally for tally in evidence.exact if not evidence.needs_build(tally.probe) and not tally.hidden):
            if tally.fails == 1 or (
                tally.clean and contradictions.chance_of_luck(evidence, [tally]) > contradictions.SETTLED
            ):
                return tally.probe
        return None

    def give_up(self, note: str) -> Conclusion:
        span = contradictions.live_span(self.evidence)
        self.span = span if isinstance(span, Span) else self.span
        return self._complete(Conclusion("range", notes=(note,)))

    def _complete(self, conclusion: Conclusion) -> Conclusion:
        evidence = self.evidence
        if conclusion.status == "range" and not conclusion.suspects:
            conclusion = replace(conclusion, suspects=suspects.ranked_suspects(evidence, self.bounds))
        if evidence.space.walk_back and conclusion.status != "no_good_found":
            conclusion = replace(conclusion, good=ends.known_good(evidence) or 0)
        return replace(conclusion, signature=evidence.signature)

    def _ask(self, why: str, *probes: Probe) -> Ask:
        if self.posterior is None:
            return Ask(probes, why, self.span.last - self.span.first)
        size, native = self.posterior.effective_size, float(self.posterior.weights @ self.posterior.native)
        among_wheels = size / max(1, size * len(self.evidence.anchors) / max(1, self.span.last))
        builds = 0 if self.evidence.space.prebuilt else native * math.log2(max(2, among_wheels * native))
        return Ask(probes, why, size, builds)

    def _answer(self, why: str, step: Probe | Conclusion) -> Ask | Conclusion:
        return self._ask(why, step) if isinstance(step, Probe) else step

    def _next(self) -> Ask | Conclusion:
        evidence = self.evidence
        if step := contradictions.wheels_against_builds(evidence):
            return self._answer("comparing a wheel with a build of the same commit", step)
        bad, good = ends.verify_bad_end(evidence), ends.verify_good_end(evidence)
        if isinstance(bad, Conclusion):
            return bad
        if bad and (evidence.signature is None or not evidence.needs_build(bad)):
            beside = [good] if isinstance(good, Probe) and not evidence.needs_build(good) else []
            return self._ask("verifying the bad end", bad, *(p for p in beside if not evidence[p].decisive))
        if isinstance(good, Conclusion):
            return self._answer("verifying the bad end", bad or good)
        if good and (evidence.space.walk_back or not evidence.needs_build(good)):
            return self._ask("walking back" if evidence.space.walk_back else "verifying the good end", good)

        span = contradictions.live_span(evidence)
        if isinstance(span, Probe):
            return self._ask("repeating a pass that follows a failure", span)
        self.span, self.posterior = span, Posterior(evidence, (span.first, span.last))
        return self._narrow(self.posterior, unverified_end=bad or good)

    def _narrow(self, posterior: Posterior, unverified_end: Probe | None) -> Ask | Conclusion:
        evidence = self.evidence
        edge, chance = posterior.suspect
        worth_proving = chance >= WORTH_PROVING and edge > self.span.first and not unverified_end
        proof = conviction.proof(evidence, edge) if worth_proving else None
        step = conviction.pursue(evidence, proof, self.bounds) if proof else None
        if isinstance(step, Conclusion):
            if step.status == "found":
                step = audit.audit(evidence, replace(step, episode=self.span.episode), self.span.first)
            return self._answer("making sure that it was not mended and broken again", step)
        if step and chance >= CLEAR_SUSPECT and not evidence.needs_build(step):
            return replace(self._ask("confirming the suspect", step), pairs=proof.pairs if proof else ())

        ranker = ProbeRanker(evidence, posterior)
        if ranker.checks:
            probes = self._apart(ranker)
            return self._ask("narrowing", self._steadiness_test(probes[0]) or probes[0], *probes[1:])
        if step and not evidence.needs_build(step):
            return self._ask("confirming the suspect", step)
        if unverified_end:
            return self._ask("verifying an end", unverified_end)
        if later_wheel := audit.sweep(evidence, self.span.first):
            return self._ask("looking for a mended stretch before building", later_wheel)
        if step:
            return self._ask("confirming the suspect", step)
        if ranker.fallback:
            return self._ask("narrowing", ranker.fallback.probe)
        return self._close()

    def _steadiness_test(self, wanted: Probe) -> Probe | None:
        """Passes are repeated for fear of a flaky failure, which is quicker to dispel by seeing it again."""
        evidence = self.evidence
        failing = [tally for tally in evidence.tallies if tally.fails]
        if evidence.goal.measure.is_noisy or not evidence[wanted].clean or any(tally.passes for tally in failing):
            return None
        at_hand = [tally.probe for tally in failing if not evidence.needs_build(tally.probe) and not tally.hidden]
        fails = sum(tally.fails for tally in failing)
        return (
            at_hand[0] if at_hand and fails < min(FAILURES_THAT_LOOK_STEADY, 3 * evidence[wanted].passes + 1) else None
        )

    def _apart(self, ranker: ProbeRanker) -> list[Probe]:
        """The best checks that are far enough apart to tell different things."""
        assert self.posterior is not None
        mass, chosen = self.posterior.by_edge.cumsum(), list[Probe]()
        for candidate in ranker.checks:
            if all(abs(mass[candidate.probe.position] - mass[other.position]) > 0.15 for other in chosen):
                chosen.append(candidate.probe)
        return chosen[:SIDE_BY_SIDE]

    def _close(self) -> Ask | Conclusion:
        """Hints have led to something that cannot be tested: see how near exact probes can get."""
        evidence = self.evidence
        posterior = Posterior(evidence, self.bounds, hints=False)
        ranker = ProbeRanker(evidence, posterior, hints=False)
        if candidate := ranker.checks[0] if ranker.checks else ranker.fallback:
            return self._ask("finding the extent of an untestable stretch", candidate.probe)
        if repeat := suspects.shorten(evidence, self.bounds):
            return self._ask("shortening the list of suspects", repeat)
        ranked = suspects.ranked_suspects(evidence, self.bounds)
        audited = () if evidence.space.seeks_fix else ranked[:SUSPECTS_AUDITED]
        if probe := audit.mended_later(evidence, audited, self.span.first):
            return self._ask("making sure that it was not mended and broken again", probe)
        relands = [reland for edge in audited for reland in audit.possible_relands(evidence, edge)]
        note = "Commits that cannot be built or tested hide the cause."
        return Conclusion("range", suspects=tuple(dict.fromkeys([*ranked, *relands])), notes=(note,))
