"""The search's rules, in the order in which they apply, for a check that passes or fails."""

import math
from dataclasses import replace

from bisect_tool.search import audit, contradictions, conviction, ends, relands, suspects
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.posterior import Posterior, Span
from bisect_tool.search.problem import Ask, Conclusion, Probe
from bisect_tool.search.ranking import ProbeRanker

OUT_OF_BUILDS = "The limit on builds was reached. Run it again, with --max-builds above 0, to go on."

# So that a search ends even if its check is too noisy to settle anything.
MOST_CHECKS = 1500
# Where so many builds have failed and none has worked, the trouble is taken to be the machine's.
HOPELESS_AFTER_FAILED_BUILDS = 5
# The most probes that are offered to run at once.
SIDE_BY_SIDE = 4

# The rest were tuned on simulated histories.
# From this chance on, the likeliest edge's proof is pursued where no other check is worth running.
WORTH_PROVING = 0.35
# From this chance on, those of its probes that need no build come before any other check.
CLEAR_SUSPECT = 0.8
# Probes tell different things if more than this share of the posterior lies between them.
FAR_APART = 0.15
# With no more commits left than this, the build at hand may well be one that the proof needs.
NEARLY_THERE = 40
# So many failures without a pass make a check look steady.
FAILURES_THAT_LOOK_STEADY = 6
# Until then, a pass is repeated only once there are more than so many failures for each time that it has passed.
FAILURES_PER_PASS = 3
# How many of a range's likeliest suspects are followed through later commits.
SUSPECTS_AUDITED = 12

_VERIFYING_BAD_END = "verifying the bad end"
_NARROWING = "narrowing"
_CONFIRMING = "confirming the suspect"
_AUDITING = "making sure that it was not fixed and broken again"
_SHORTENING = "shortening the list of suspects"


class Strategy:
    """Makes one decision. Its span and posterior are filled in once the rules get as far as needing them."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.span = Span(0, evidence.space.last)
        self.posterior: Posterior | None = None

    def decide(self) -> Ask | Conclusion:
        answer = self._apply_rules()
        if isinstance(answer, Conclusion):
            return self._complete(answer)
        if len(self.evidence.state.results) >= MOST_CHECKS:
            return self.give_up(f"{MOST_CHECKS} checks did not settle it: the check is too noisy.")
        if self.evidence.needs_build(answer.probes[0]):
            return self._before_building(answer)
        return answer

    def give_up(self, note: str) -> Conclusion:
        span = contradictions.live_span(self.evidence)
        if isinstance(span, Span):
            self.span = span
        return self._complete(Conclusion("range", notes=(note,)))

    def _apply_rules(self) -> Ask | Conclusion:
        evidence = self.evidence
        if step := contradictions.wheels_against_builds(evidence):
            return self._answer("comparing a wheel with a build of the same commit", step)

        bad_end = ends.verify_bad_end(evidence)
        if isinstance(bad_end, Conclusion):
            return bad_end
        good_end = ends.verify_good_end(evidence)
        if isinstance(good_end, Conclusion):
            # What the good end does is no answer until the bad end is verified.
            if bad_end:
                return self._ask(_VERIFYING_BAD_END, bad_end)
            return good_end
        if ask := self._ends_that_cannot_wait(bad_end, good_end):
            return ask

        span = contradictions.live_span(evidence)
        if isinstance(span, Probe):
            return self._ask("repeating a pass that follows a failure", span)
        self.span = span
        self.posterior = Posterior(evidence, span)
        return self._search(self.posterior, unverified_end=bad_end or good_end)

    def _ends_that_cannot_wait(self, bad_end: Probe | None, good_end: Probe | None) -> Ask | None:
        """An end that needs a build waits for the cheaper checks, unless the search cannot start without it."""
        evidence = self.evidence
        # Without a signature, no failure can be told from any other.
        if bad_end and (evidence.signature is None or not evidence.needs_build(bad_end)):
            if good_end and not evidence.needs_build(good_end) and not evidence[good_end].decisive:
                return self._ask(_VERIFYING_BAD_END, bad_end, good_end)
            return self._ask(_VERIFYING_BAD_END, bad_end)
        if good_end and evidence.space.walk_back:
            return self._ask("walking back", good_end)
        if good_end and not evidence.needs_build(good_end):
            return self._ask("verifying the good end", good_end)
        return None

    def _search(self, posterior: Posterior, unverified_end: Probe | None) -> Ask | Conclusion:
        """Go on with the proof of the likeliest edge if that is clear enough, and else narrow the range."""
        evidence = self.evidence
        edge, chance = posterior.suspect
        # The edge `first` is no commit of the span, and nothing is convicted until both ends are verified.
        proof = None
        if chance >= WORTH_PROVING and edge > self.span.first and not unverified_end:
            proof = conviction.cheapest_proof(evidence, edge)
        if proof is None:
            return self._narrow(posterior, unverified_end=unverified_end)

        step = conviction.pursue(evidence, proof, self.span)
        if isinstance(step, Conclusion):
            return self._audit(step)
        if chance >= CLEAR_SUSPECT and not evidence.needs_build(step):
            return replace(self._ask(_CONFIRMING, step), pairs=proof.pairs)
        return self._narrow(posterior, for_proof=step)

    def _audit(self, conclusion: Conclusion) -> Ask | Conclusion:
        if conclusion.status != "found":
            return conclusion
        found = replace(conclusion, episode=self.span.episode)
        return self._answer(_AUDITING, audit.audit(self.evidence, found, self.span.first))

    def _narrow(
        self, posterior: Posterior, *, unverified_end: Probe | None = None, for_proof: Probe | None = None
    ) -> Ask | Conclusion:
        """Choose between the best checks, the probes that an end or a proof waits for, and the best build."""
        evidence = self.evidence
        ranker = ProbeRanker(evidence, posterior)
        if ranker.checks:
            best, *others = _checks_far_apart(ranker)
            if failure := self._failure_to_repeat_instead(best):
                best = failure
            return self._ask(_NARROWING, best, *others)
        if for_proof and not evidence.needs_build(for_proof):
            return self._ask(_CONFIRMING, for_proof)

        # What is left to do mostly needs a build.
        if unverified_end:
            return self._ask("verifying an end", unverified_end)
        if wheel := relands.check_later_wheels(evidence, self.span.first):
            return self._ask("checking a later wheel before building, in case it was fixed and broken again", wheel)
        if for_proof:
            return self._ask(_CONFIRMING, for_proof)
        if ranker.fallback:
            return self._ask(_NARROWING, ranker.fallback.probe)
        return self._settle_for_a_range()

    def _failure_to_repeat_instead(self, wanted: Probe) -> Probe | None:
        """Passes are repeated for fear of a flaky failure, which is quicker to dispel by seeing it again."""
        evidence = self.evidence
        if evidence.goal.measure.is_noisy or not evidence[wanted].clean:
            return None

        failing = [tally for tally in evidence.tallies if tally.fails]
        is_known_to_be_flaky = any(tally.passes for tally in failing)
        if is_known_to_be_flaky:
            return None
        fails = sum(tally.fails for tally in failing)
        if fails >= FAILURES_THAT_LOOK_STEADY or fails > FAILURES_PER_PASS * evidence[wanted].passes:
            return None

        for tally in failing:
            if not evidence.needs_build(tally.probe) and not tally.hidden:
                return tally.probe
        return None

    def _settle_for_a_range(self) -> Ask | Conclusion:
        """Hints have led to something that cannot be tested: see how near exact probes can get."""
        evidence = self.evidence
        ranker = ProbeRanker(evidence, Posterior(evidence, self.span, hints=False), hints=False)
        candidate = ranker.checks[0] if ranker.checks else ranker.fallback
        if candidate:
            return self._ask("finding the extent of an untestable stretch", candidate.probe)
        if repeat := suspects.shorten(evidence, self.span):
            return self._ask(_SHORTENING, repeat)

        ranked = suspects.ranked_suspects(evidence, self.span)
        audited = () if evidence.space.seeks_fix else ranked[:SUSPECTS_AUDITED]
        if probe := relands.check_for_later_fix(evidence, audited, self.span.first):
            return self._ask(_AUDITING, probe)

        edges = list(ranked)
        for edge in audited:
            edges += relands.possible_relands(evidence, edge)
        note = "Commits that cannot be built or tested hide the cause."
        return Conclusion("range", suspects=tuple(dict.fromkeys(edges)), notes=(note,))

    def _before_building(self, answer: Ask) -> Ask | Conclusion:
        """An answer that needs a build, unless something must come first or no build is to be had."""
        evidence = self.evidence
        state = evidence.state
        if repeat := self._repeat_before_the_build_is_replaced(answer):
            return replace(answer, probes=[repeat])

        a_build_has_worked = any(base.is_built for base in state.bases)
        if not a_build_has_worked and len(state.unbuildable) >= HOPELESS_AFTER_FAILED_BUILDS:
            return self.give_up("Every build failed. See the build logs, and `bisect-acc doctor`.")
        if state.may_build:
            return answer

        if evidence.signature and (repeat := suspects.shorten(evidence, self.span)):
            return self._ask(_SHORTENING, repeat)
        return self.give_up(OUT_OF_BUILDS)

    def _repeat_before_the_build_is_replaced(self, answer: Ask) -> Probe | None:
        """Where each build replaces the last, a repeat that may be needed later would cost a build then."""
        evidence = self.evidence
        if not evidence.space.one_build_at_a_time or evidence.goal.measure.is_noisy:
            return None
        if answer.commits_left > NEARLY_THERE:
            return None

        for tally in evidence.exact:
            if evidence.needs_build(tally.probe) or tally.hidden:
                continue
            # One failure may be a stray one.
            if tally.fails == 1:
                return tally.probe
            if tally.clean and contradictions.chance_of_luck(evidence, [tally]) > contradictions.SETTLED:
                return tally.probe
        return None

    def _complete(self, conclusion: Conclusion) -> Conclusion:
        """Fill in what the rule that concluded has left out."""
        evidence = self.evidence
        if conclusion.status == "range" and not conclusion.suspects:
            conclusion = replace(conclusion, suspects=suspects.ranked_suspects(evidence, self.span))
        if evidence.space.walk_back and conclusion.status != "no_good_found":
            conclusion = replace(conclusion, good=ends.known_good(evidence) or 0)
        return replace(conclusion, signature=evidence.signature)

    def _answer(self, why: str, step: Probe | Conclusion) -> Ask | Conclusion:
        if isinstance(step, Conclusion):
            return step
        return self._ask(why, step)

    def _ask(self, why: str, *probes: Probe) -> Ask:
        if self.posterior is None:
            return Ask(probes, why, commits_left=self.span.last - self.span.first)
        commits_left = self.posterior.effective_size
        return Ask(probes, why, commits_left, self._builds_left(commits_left, self.posterior.chance_native))

    def _builds_left(self, commits_left: int, chance_native: float) -> float:
        """A rough estimate, for the progress line: a bisection of the native commits between two known binaries."""
        if self.evidence.space.prebuilt:
            return 0
        bases_among_them = commits_left * len(self.evidence.bases) / max(1, self.span.last)
        commits_between_bases = commits_left / max(1, bases_among_them)
        native_commits = commits_between_bases * chance_native
        # A native cause takes at least one build.
        builds_if_native = math.log2(max(2, native_commits))
        return chance_native * builds_if_native


def _checks_far_apart(ranker: ProbeRanker) -> list[Probe]:
    """The best checks that are far enough apart to tell different things."""
    chance_bad = ranker.posterior.by_edge.cumsum()
    chosen: list[Probe] = []
    for candidate in ranker.checks:
        here = chance_bad[candidate.probe.position]
        if all(abs(here - chance_bad[other.position]) > FAR_APART for other in chosen):
            chosen.append(candidate.probe)
    return chosen[:SIDE_BY_SIDE]
