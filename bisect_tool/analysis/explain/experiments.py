"""The probes that an explanation runs, all on the convicting binaries."""

import math
import statistics
from dataclasses import replace
from typing import Any

from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.history.changes import native_key
from bisect_tool.history.trees import MisfitError
from bisect_tool.model import Binaries, Outcome, Result, Revision, digest
from bisect_tool.search.evidence import Evidence

TIMINGS = 5
LUCK = 0.02


class Experiments:
    def __init__(self, hunt: CaseSearch, result: Result) -> None:
        conclusion, repository = hunt.conclusion, hunt.session.workshop.repository
        assert conclusion and conclusion.edge and repository
        self.hunt, self.result, self.session, self.course = hunt, result, hunt.session, hunt.course
        self.repository, self.kinds, self.edge = repository, hunt.session.workshop.kinds, conclusion.edge
        self.step, (self.passing, self.failing) = hunt.course.step(self.edge), conclusion.pairs[0]
        self.evidence = Evidence(hunt.course.space, hunt.goal, hunt.state())
        bad = [tally for tally in self.evidence.tallies if tally.fails]
        rate = sum(t.fails for t in bad) / max(1, sum(t.fails + t.passes for t in bad))
        self.tries = 1 if rate in (0, 1) else math.ceil(math.log(LUCK) / math.log(1 - min(rate, 0.7)))

    def revision(self, position: int) -> Revision:
        return self.course.line.revisions[position]

    def outcome(
        self,
        revision: Revision,
        base: Binaries,
        *,
        repeat: int = 0,
        case: dict[str, Any] | None = None,
        probing: dict[str, Any] | None = None,
    ) -> Outcome:
        subject = self.hunt.subject
        spec = replace(subject.spec, case=replace(subject.case, **case or {}), probing=probing or {})
        aside = f"explain:{digest(revision.id, repeat, case, probing)}"
        exact = (
            base.key == self.course.line.keys[self.course.line.positions[Revision(revision.commit, revision.pins).id]]
        )
        seen = self.session.probe_once(
            replace(subject, spec=spec), self.course, revision, base, aside, exact=exact, key=self.hunt.key
        )
        return seen.outcome

    def fails(self, revision: Revision, base: Binaries, **changes: Any) -> bool | None:
        """Whether it has the failure that was hunted; None if something else hides that."""
        if self.hunt.goal.timing:
            return self._is_slow(revision, base, changes)
        trouble = self.first_trouble(revision, base, **changes)
        if trouble is None:
            return False
        return True if self.evidence.is_the_failure(trouble) else None

    def first_trouble(self, revision: Revision, base: Binaries, **changes: Any) -> Outcome | None:
        """None if it passes as often as luck demands."""
        outcomes = (self.outcome(revision, base, repeat=repeat, **changes) for repeat in range(self.tries))
        return next((outcome for outcome in outcomes if outcome.verdict != "pass"), None)

    def _is_slow(self, revision: Revision, base: Binaries, changes: dict[str, Any]) -> bool | None:
        """Measured in turn with the last fast commit, so that drift cancels."""
        step, rises = math.log((self.result.change or {})["ratio"]), []
        for repeat in range(TIMINGS):
            own = int(digest(revision.id, changes), 16) + repeat
            fast = self.outcome(self.revision(self.passing.position), self.passing.base, repeat=own).figure
            figure = self.outcome(revision, base, repeat=repeat, **changes).figure
            if not fast or not figure:
                return None
            rises.append(math.log(figure / fast) / step)
        return statistics.median(rises) > 0.5

    def build_of(self, revision: Revision) -> Binaries | None:
        """Binaries for native edits, if they exist or the user's --max-builds leaves room."""
        try:
            key = native_key(self.repository, self.kinds, self.session.workshop.tree(revision))
        except MisfitError:
            return None
        allowed = f"build-{key}" in self.session.built or self.session.may_build
        return Binaries(f"build-{key}", "build", key, self.edge) if allowed else None
