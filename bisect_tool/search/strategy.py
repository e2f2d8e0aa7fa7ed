"""Finding one edge at which the failure begins. `Strategy.decide` has the rules, in the order in which they apply."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from bisect_tool.model.binaries import is_own_key
from bisect_tool.search import conviction, ends, episodes, fingerprints, relands, suspects, toolchains, unseen
from bisect_tool.search.evidence import Evidence
from bisect_tool.search.posterior import Posterior
from bisect_tool.search.problem import Ask, Conclusion, Probe
from bisect_tool.search.ranking import ProbeRanker
from bisect_tool.search.tally import Tally

# The most probes that are offered to run at once.
SIDE_BY_SIDE = 4

# These only steer: a poor value costs checks or builds, and convicts nobody. They were tuned on simulated histories.
# From this chance on, the likeliest edge's proof is pursued where no other check is worth running.
WORTH_PROVING = 0.35
# From this chance on, those of its probes that need no build come before any other check.
CLEAR_SUSPECT = 0.8
# Probes tell different things if more than this share of the posterior lies between them.
FAR_APART = 0.15
# With no more commits left than this, a build is as likely as not to be one that the proof needs.
NEARLY_THERE = 3
# How many of a range's likeliest suspects are followed through later commits.
SUSPECTS_AUDITED = 12
# Up to so many suspects are looked up in git for a revert, before the first build.
SUSPECTS_FOLLOWED = 60

BAD_END_ONLY_PASSED = "The bad end has only passed so far, so no commit is a suspect."

_VERIFYING_BAD_END = "verifying the bad end"
_NARROWING = "narrowing"
_CONFIRMING = "confirming the suspect"
AUDITING = "making sure that it was not fixed and broken again"
_SHORTENING = "shortening the list of suspects"

Answer = Ask | Conclusion


class Strategy:
    """Makes one decision."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.span, self._repeat_for_an_episode = episodes.live_span(evidence)
        self.posterior = Posterior(evidence, self.span)
        self.judge = self.posterior.judge

    def decide(self) -> Answer:
        rules = (
            self._compare_toolchains,
            self._verify_the_ends,
            self._follow_up_an_episode,
            self._prove_a_clear_suspect,
            self._run_the_best_check,
            self._run_the_best_build,
        )
        for rule in rules:
            if answer := rule():
                return self._complete(answer)
        return self._complete(self._settle_for_a_range())

    def give_up(self, note: str) -> Conclusion:
        evidence = self.evidence
        passes = sum(tally.passes for tally in evidence.tallies if tally.position == evidence.space.last)
        # Passes narrow the range only if there is a failure to find, and so far the bad end says that there is none.
        if passes and not any(tally.fails for tally in evidence.tallies):
            return Conclusion("range", notes=(note, BAD_END_ONLY_PASSED))
        return self._concluded(Conclusion("range", notes=(note,)))

    def without_a_build(self) -> Ask | None:
        """What is still worth running where the next step is a build, and none is allowed."""
        if self.evidence.signature is None:
            return None
        if probe := self._ranker.last_resort():
            return self.ask(_NARROWING, probe)
        repeat = suspects.shorten(self.judge, self.span)
        return self.ask(_SHORTENING, repeat) if repeat else None

    def _compare_toolchains(self) -> Answer | None:
        step = toolchains.compare_toolchains(self.judge)
        return self._answer("comparing a wheel with a build of the same commit", step)

    @cached_property
    def _ends(self) -> tuple[ends.Step, ends.Step]:
        """What the bad end and the good end still need."""
        if self.evidence.space.known_good is not None:
            return None, None
        return ends.verify_bad_end(self.evidence), ends.verify_good_end(self.posterior)

    def _verify_the_ends(self) -> Answer | None:
        """An end that needs a build waits for the cheaper checks, unless the search cannot start without it."""
        evidence = self.evidence
        bad_end, good_end = self._ends
        if isinstance(bad_end, Conclusion):
            return bad_end
        if isinstance(good_end, Conclusion):
            # What the good end does is no answer until the bad end is verified.
            return self._answer(_VERIFYING_BAD_END, bad_end or good_end)

        # Without a signature, no failure can be told from any other.
        if bad_end and (evidence.signature is None or not evidence.needs_build(bad_end)):
            why = _why_at_the_bad_end(evidence[bad_end])
            if good_end and not evidence.needs_build(good_end) and not evidence[good_end].decisive:
                return self.ask(why, bad_end, good_end)
            return self.ask(why, bad_end)
        if good_end and evidence.space.walk_back:
            return self.ask("walking back", good_end)
        if good_end and not evidence.needs_build(good_end) and not ends.good_end_can_wait(evidence):
            return self.ask("verifying the good end", good_end)
        return None

    def _follow_up_an_episode(self) -> Answer | None:
        return self._answer("seeing whether the failure came and went", self._repeat_for_an_episode)

    @cached_property
    def _next_in_proof(self) -> Answer | None:
        """Towards convicting the likeliest edge, if that is likely enough."""
        edge, chance = self.posterior.suspect
        # The edge `first` is no commit of the span, and nothing is convicted until both ends are verified.
        if chance < WORTH_PROVING or edge <= self.span.first or any(self._ends):
            return None
        proof = conviction.cheapest_proof(self.judge, edge)
        if proof is None:
            return None
        step = conviction.pursue(self.judge, proof, self.span)
        if isinstance(step, Conclusion):
            return replace(step, episode=self.span.episode)
        if chance < CLEAR_SUSPECT:
            return self.ask(_CONFIRMING, step)
        return replace(self.ask(_CONFIRMING, step), pairs=proof.pairs)

    def _prove_a_clear_suspect(self) -> Answer | None:
        answer = self._next_in_proof
        if isinstance(answer, Ask) and (not answer.pairs or self.evidence.needs_build(answer.probes[0])):
            return None
        return answer

    @cached_property
    def _ranker(self) -> ProbeRanker:
        """It keeps off the positions that are marked `skip` for as long as another probe would tell anything."""
        if skipped := self.evidence.goal.skipped:
            ranker = ProbeRanker(self.evidence, self.posterior, avoiding=skipped)
            if ranker.checks or ranker.fallback:
                return ranker
        return ProbeRanker(self.evidence, self.posterior)

    def _run_the_best_check(self) -> Answer | None:
        if self._ranker.checks:
            return self.ask(_NARROWING, *_checks_far_apart(self._ranker))
        answer = self._next_in_proof
        if isinstance(answer, Ask) and not self.evidence.needs_build(answer.probes[0]):
            return answer
        return None

    def _run_the_best_build(self) -> Answer | None:
        bad_end, good_end = self._ends
        if bad_end or good_end:
            return self._answer("verifying an end", bad_end or good_end)
        if wheel := self._later_wheel():
            return self.ask("checking a later wheel before building, in case it was fixed and broken again", wheel)
        build = self._ranker.fallback
        proof = self._next_in_proof
        # A commit's own build tells nothing of the other suspects, so it waits until they are cleared.
        is_early = isinstance(proof, Ask) and not proof.pairs and is_own_key(proof.probes[0].base.key)
        if build and (is_early or not proof):
            return self.ask(_NARROWING, self._clean_if_nearly_there(build.probe))
        return proof

    def _later_wheel(self) -> Probe | None:
        """If the oldest failure has the bad end's fingerprint, only a revert and a reland are likely to lie between."""
        evidence = self.evidence
        wheel = relands.check_later_wheels(self.judge, self.span.first)
        failing = [tally.probe for tally in evidence.exact if tally.position >= self.span.first and tally.fails]
        if not wheel or not failing or self.posterior.effective_size > SUSPECTS_FOLLOWED:
            return wheel
        if not unseen.is_one_bug(fingerprints.with_the_bad_end(evidence, failing[0]), evidence.goal):
            return wheel
        likeliest = self.posterior.by_edge.argsort()[::-1][: self.posterior.effective_size]
        return relands.check_wheels_after_reverts(self.judge, [int(edge) for edge in likeliest if edge])

    def _clean_if_nearly_there(self, probe: Probe) -> Probe:
        """One of the last builds is likely to be the parent's, which would otherwise be made again for the proof."""
        evidence = self.evidence
        is_nearly_there = self.posterior.effective_size <= NEARLY_THERE
        if evidence.space.builds_may_be_stale and is_nearly_there and evidence.needs_build(probe):
            return evidence.as_packaged(probe)
        return probe

    def _settle_for_a_range(self) -> Answer:
        """Hints have led to something that cannot be tested: see how near exact probes can get."""
        evidence = self.evidence
        ranker = ProbeRanker(evidence, Posterior(evidence, self.span, hints=False), hints=False)
        candidate = ranker.checks[0] if ranker.checks else ranker.fallback
        if candidate:
            return self.ask("finding the extent of an untestable stretch", candidate.probe)
        if repeat := suspects.shorten(self.judge, self.span):
            return self.ask(_SHORTENING, repeat)

        ranked = suspects.ranked_suspects(evidence, self.span)
        audited = () if evidence.space.seeks_fix else ranked[:SUSPECTS_AUDITED]
        if probe := relands.check_same_lines(self.judge, audited):
            return self.ask(AUDITING, probe)

        edges = list(ranked)
        for edge in audited:
            edges += relands.possible_relands(self.judge, edge)
        note = suspects.why_none_is_convicted(evidence, ranked)
        # The posterior knows nothing of a reland that cannot be tested, so with one its chances would mislead.
        chances = self._chances(ranked) if set(edges) == set(ranked) else {}
        return Conclusion("range", suspects=tuple(dict.fromkeys(edges)), notes=(note,), chances=chances)

    def _chances(self, edges: Sequence[int]) -> dict[int, float]:
        return {edge: float(self.posterior.by_edge[edge]) for edge in edges}

    def _complete(self, answer: Answer) -> Answer:
        if isinstance(answer, Conclusion):
            return self._concluded(answer)
        edge, chance = self.posterior.suspect
        if chance < CLEAR_SUSPECT or edge <= self.span.first or any(self._ends):
            return answer
        return replace(answer, suspect=edge, good=self._good_end)

    @property
    def _good_end(self) -> int:
        if not self.evidence.space.walk_back:
            return 0
        return ends.known_good(self.judge) or 0

    def _concluded(self, conclusion: Conclusion) -> Conclusion:
        """Fill in what the rule that concluded has left out."""
        evidence = self.evidence
        if conclusion.status == "range" and not conclusion.suspects:
            ranked = suspects.ranked_suspects(evidence, self.span)
            conclusion = replace(conclusion, suspects=ranked, chances=self._chances(ranked))
        if conclusion.status != "no_good_found":
            conclusion = replace(conclusion, good=self._good_end)
        return replace(conclusion, signature=evidence.signature)

    def _answer(self, why: str, step: Probe | Conclusion | None) -> Answer | None:
        if isinstance(step, Probe):
            return self.ask(why, step)
        return step

    def ask(self, why: str, *probes: Probe) -> Ask:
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


def _why_at_the_bad_end(bad_end: Tally) -> str:
    """Says early that the failure does not show, since the user may have the wrong case and want to stop."""
    if bad_end.passes > 1 and not bad_end.fails:
        return f"the bad end has passed {bad_end.passes} times; trying on in case the failure is flaky"
    return _VERIFYING_BAD_END


def _checks_far_apart(ranker: ProbeRanker) -> list[Probe]:
    """The best checks that are far enough apart to tell different things."""
    chance_bad = ranker.posterior.by_edge.cumsum()
    chosen: list[Probe] = []
    for candidate in ranker.checks:
        here = chance_bad[candidate.probe.position]
        if all(abs(here - chance_bad[other.position]) > FAR_APART for other in chosen):
            chosen.append(candidate.probe)
    return chosen[:SIDE_BY_SIDE]
