"""Where a test has changed between the ends: is the code to blame, or the test?"""

from dataclasses import dataclass, replace

from bisect_tool.analysis.results import Results
from bisect_tool.check.pytest_check import TEST_FROM
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.engine.engine import Engine
from bisect_tool.history.changes import changes_between
from bisect_tool.model import BisectResult
from bisect_tool.model.events import Listener, Note
from bisect_tool.plan import tests
from bisect_tool.plan.cases import PreparedCase
from bisect_tool.plan.commit_axis import CommitPlanner
from bisect_tool.plan.search_plan import SearchPlan
from bisect_tool.plan.tests import RepositoryTest
from bisect_tool.report.words import short

Answer = tuple[CaseSearch, BisectResult]

# As many as fit in a note.
MOST_CHANGES_NAMED = 3


@dataclass(frozen=True)
class ChangedTests:
    planner: CommitPlanner
    engine: Engine
    results: Results
    tell: Listener

    def settle(self, search: CaseSearch, result: BisectResult) -> Answer:
        """It may answer with another search, which refiners then go on from."""
        planner = self.planner
        test = RepositoryTest.of(search.case.case, planner.repository, planner.end_commits)
        if not test:
            return search, result
        if not search.case.needs.source_of:
            return self._after_own_copies(search, result)

        changes = test.changes(search.plan.line.revisions[0].commit)
        # The user chose the copy.
        if not changes or TEST_FROM in dict(search.case.case.options):
            return search, result
        named = ", ".join(map(short, changes[:MOST_CHANGES_NAMED]))
        if len(changes) > MOST_CHANGES_NAMED:
            named += " and more"
        result = result.with_notes(f"The test is new or changed in {named}, so the bad end's copy ran throughout.")
        if result.status == "found":
            return search, result.with_notes("The code is to blame, and not the test.")
        if result.status not in ("good_fails", "no_good_found", "range") or result.timed_out:
            return search, result
        return self._with_own_copies(search, result, test, changes)

    def _search_again(self, earlier: Answer, plan: SearchPlan, case: PreparedCase) -> Answer:
        search, result = earlier
        again = self.engine.new_search(plan, case, signature=None)
        again.keys |= search.keys
        self.engine.run([again])
        search.keys |= again.keys
        return again, replace(self.results.of(again, result.out), good=result.good or plan.end(0))

    def _with_own_copies(
        self, search: CaseSearch, result: BisectResult, test: RepositoryTest, changes: list[str]
    ) -> Answer:
        """The bad end's copy does not pass on older code, which the copy of its day may have."""
        good = search.plan.line.revisions[0].commit
        first = next((commit for commit in (good, *changes) if test.is_at(commit)), self.planner.bad)
        if first != self.planner.bad:
            self.tell(Note("The search goes on with each commit's own copy of the test."))
            plan = search.plan if first == good else self.planner.between(first, self.planner.bad)
            own, found = self._search_again((search, result), plan, search.case.with_source_of(None))
            if found.status == "found":
                return own, found.with_notes(self._whose_fault(found, changes, result))
            result = self.results.recounted(result, search)
            if found.status != "good_fails":
                return search, result
        if first != good and result.status != "range":
            note = f"The test is to blame, or an older bug: {short(first)} added it, and it has not been seen to pass."
            result = result.with_first_note(note)
        return search, result

    def _whose_fault(self, found: BisectResult, changes: list[str], with_bad_copy: BisectResult) -> str:
        if found.guilty not in changes:
            return "The bad end's copy of the test does not suit older code, so each commit ran its own."
        if with_bad_copy.status == "good_fails":
            return "The test is to blame: this commit changed it, and the bad end's copy fails at the good end too."
        return "This commit changed the test, so that may be to blame rather than the code."

    def _after_own_copies(self, search: CaseSearch, result: BisectResult) -> Answer:
        """A commit that changes only the test's helpers may have done no more than bring a bug to light."""
        repository = self.planner.refs.repository
        if not result.guilty or result.pinned:
            return search, result
        folder = tests.folder_of(search.case.case)
        changes = changes_between(repository, repository.parent(result.guilty), result.guilty)
        if not all(change.path.startswith(f"{folder}/") for change in changes):
            return search, result

        self.tell(Note(f"{short(result.guilty)} changes only tests, so the search goes on with the bad end's copy."))
        again, found = self._search_again((search, result), search.plan, search.case.with_source_of(self.planner.bad))
        if found.status == "found":
            note = f"The code is to blame. {short(result.guilty)} changed the tests, and only brought that to light."
            return again, found.with_notes(note)
        result = self.results.recounted(result, search)
        return search, result.with_notes("The test is to blame: this commit changes nothing but tests.")
