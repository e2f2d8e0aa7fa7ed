"""Finds out whether the case still fails at the tip of the default branch, and if not, which commit fixed it."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from bisect_tool.engine.batch import Batch
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.probes import ProbeSpec
from bisect_tool.errors import CannotRunError
from bisect_tool.explain.experiments import Experiments
from bisect_tool.investigate.commits import CommitPlanner
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.search_result import SearchResult
from bisect_tool.model.explanation import Tip
from bisect_tool.report.words import short
from bisect_tool.search.problem import Probe


class FollowUp:
    def __init__(self, investigation: Investigation, planner: CommitPlanner, experiments: Experiments) -> None:
        self._investigation = investigation
        self._planner = planner
        self._experiments = experiments
        self._bad = experiments.range.line.revisions[-1]

    def first_checks(self) -> list[ProbeSpec]:
        """Returns the check that `run` will begin with, if any, so that it can run beside an earlier step's."""
        # An obstacle must not stop the earlier steps. It is met again in `run`.
        with suppress(CannotRunError):
            if self._is_the_tip_ahead and self._first_look:
                return [self._first_look]
        return []

    def run(self, script: Experiments | None) -> Tip | None:
        """Returns what the tip does, or None if the bad end has moved pins or is ahead of the tip."""
        investigation, experiments, tip = self._investigation, self._experiments, self._tip
        if tip == self._bad.commit:
            return Tip(tip, still_fails=True, is_exact=True)
        if not self._is_the_tip_ahead:
            return None

        if self._first_look:
            outcome = investigation.probe(self._first_look).outcome
            if experiments.is_the_failure(outcome) and not investigation.engine.may_build():
                return Tip(tip, still_fails=True, is_exact=self._first_look.exact)
            if outcome.verdict == "pass" and script and (fix := self._fix_by_the_script(script)):
                return Tip(tip, still_fails=False, is_exact=True, fixed_by=fix)
        answer = investigation.search(self._search.range, experiments.prepared, experiments.signature)
        return _tip_after(answer.search, tip)

    @cached_property
    def _tip(self) -> str:
        return self._planner.refs.repository.default_tip()

    @property
    def _is_the_tip_ahead(self) -> bool:
        return not self._bad.pins and not self._planner.refs.repository.is_ancestor(self._tip, self._bad.commit)

    @cached_property
    def _search(self) -> CaseSearch:
        """A search for the model's fix, with the tip as its good end. It is never started."""
        investigation, experiments = self._investigation, self._experiments
        search_range = self._planner.between(self._tip, self._bad.commit)
        batch = Batch(1, investigation.listener)
        return investigation.engine.new_search(
            search_range, experiments.prepared, batch, 1, experiments.signature, lambda _: False
        )

    @cached_property
    def _first_look(self) -> ProbeSpec | None:
        """A probe of the tip over the nearest existing binaries. There is none for a metric, which takes several."""
        evidence = self._search.evidence()
        free = evidence.free_probes(0)
        if not free or evidence.goal.measure.is_figure:
            return None
        return replace(self._of_the_model(free[0]), label=f"{short(self._tip)}, the tip of the default branch")

    def _of_the_model(self, probe: Probe) -> ProbeSpec:
        return ProbeSpec.on(self._search.range, probe, self._search.case, self._search.key)

    def _fix_by_the_script(self, script: Experiments) -> str | None:
        """Returns the commit that fixes the script, if the model passes there and fails at its parent too."""
        if script.tries > 1:
            return None
        investigation, search_range = self._investigation, self._search.range
        search = investigation.steering().search(search_range, script.prepared, script.signature).search
        fix = _fix_found_by(search)
        if not fix or not search.conclusion or search.range.id != search_range.id:
            return None

        for pair in search.conclusion.pairs:
            fixed, parent = map(self._of_the_model, pair)
            self._experiments.run_ahead([fixed, parent])
            is_fixed = investigation.probe(fixed).outcome.verdict == "pass"
            if not is_fixed or not self._experiments.is_the_failure(investigation.probe(parent).outcome):
                return None
        return fix


def _fix_found_by(search: SearchResult) -> str | None:
    if not search.conclusion or not search.conclusion.edge:
        return None
    step = search.range.step(search.conclusion.edge)
    return None if step.forward else step.commit


def _tip_after(search: SearchResult, tip: str) -> Tip:
    if fix := _fix_found_by(search):
        return Tip(tip, still_fails=False, is_exact=True, fixed_by=fix)

    evidence = search.evidence()
    at_tip = [tally for tally in evidence.tallies if tally.position == 0 and tally.decisive]
    if not at_tip or evidence.goal.measure.is_figure:
        return Tip(tip)
    best = [tally for tally in at_tip if tally.exact] or at_tip
    return Tip(tip, still_fails=any(tally.fails for tally in best), is_exact=best[0].exact)
