"""Decides whether the code or the test is to blame, when the test has changed between the ends."""

from dataclasses import replace

from bisect_tool.check.pytest_check import TEST_FROM
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.range import Range
from bisect_tool.history.changes import changes_between
from bisect_tool.investigate.commits import CommitPlanner
from bisect_tool.investigate.investigation import Investigation
from bisect_tool.investigate.search_result import Answer
from bisect_tool.investigate.tests import repository_test
from bisect_tool.investigate.tests.repository_test import RepositoryTest
from bisect_tool.model import BisectResult
from bisect_tool.report.words import short

# The most commits that a note lists.
MOST_CHANGES_NAMED = 3


def with_the_tests_other_copy(investigation: Investigation, answer: Answer) -> Answer:
    planner, search, result = investigation.commits, answer.search, answer.result
    test = planner and RepositoryTest.of(search.case.case, planner.repository, planner.end_commits)
    if not planner or not test:
        return answer
    if not search.case.needs.source_of:
        return _with_the_bad_ends_copy(investigation, answer)

    changes = test.changes(search.range.line.revisions[0].commit)
    # There is nothing to add if the test is unchanged, or the user chose which copy to run.
    if not changes or TEST_FROM in dict(search.case.case.options):
        return answer
    named = ", ".join(map(short, changes[:MOST_CHANGES_NAMED]))
    if len(changes) > MOST_CHANGES_NAMED:
        named += " and more"
    answer = answer.with_notes(f"The test is new or changed in {named}, so the bad end's copy ran throughout.")
    if result.status == "found":
        return answer.with_notes("The code is to blame, and not the test.")
    if result.status not in ("good_fails", "no_good_found", "range") or result.timed_out:
        return answer
    return _with_own_copies(investigation, planner, answer, test, changes)


def _search_again(investigation: Investigation, earlier: Answer, search_range: Range, case: PreparedCase) -> Answer:
    again = investigation.search(search_range, case)
    return again.saying(replace(again.result, good=earlier.result.good or search_range.end(0)))


def _with_own_copies(
    investigation: Investigation, planner: CommitPlanner, answer: Answer, test: RepositoryTest, changes: list[str]
) -> Answer:
    """Searches again with each commit's own copy of the test, since the bad end's copy may not suit older code."""
    search = answer.search
    good = search.range.line.revisions[0].commit
    first = next((commit for commit in (good, *changes) if test.is_at(commit)), planner.bad)
    if first != planner.bad:
        investigation.tell("The search goes on with each commit's own copy of the test.")
        search_range = search.range if first == good else planner.between(first, planner.bad)
        own = _search_again(investigation, answer, search_range, search.case.with_source_of(None))
        if own.result.status == "found":
            return own.with_notes(_whose_fault(own.result, changes, answer.result))
        if own.result.status != "good_fails":
            return answer
    if first != good and answer.result.status != "range":
        note = f"The test is to blame, or an older bug: {short(first)} added it, and it has not been seen to pass."
        return answer.with_first_note(note)
    return answer


def _whose_fault(found: BisectResult, changes: list[str], with_bad_copy: BisectResult) -> str:
    if found.guilty not in changes:
        return "The bad end's copy of the test does not suit older code, so each commit ran its own."
    if with_bad_copy.status == "good_fails":
        return "The test is to blame: this commit changed it, and the bad end's copy fails at the good end too."
    return "This commit changed the test, so that may be to blame rather than the code."


def _with_the_bad_ends_copy(investigation: Investigation, answer: Answer) -> Answer:
    """Searches again with the bad end's copy of the tests, if the guilty commit changes only the tests' folder.

    A commit that changes only the test's helpers may have merely exposed an older bug.
    """
    planner, search, guilty = investigation.planner, answer.search, answer.result.guilty
    if not guilty or answer.result.pinned:
        return answer
    repository = planner.refs.repository
    folder = repository_test.folder_of(search.case.case)
    changes = changes_between(repository, repository.parent(guilty), guilty)
    if not all(change.path.startswith(f"{folder}/") for change in changes):
        return answer

    investigation.tell(f"{short(guilty)} changes only tests, so the search goes on with the bad end's copy.")
    again = _search_again(investigation, answer, search.range, search.case.with_source_of(planner.bad))
    if again.result.status == "found":
        return again.with_notes(
            f"The code is to blame. {short(guilty)} changed the tests, and only brought that to light."
        )
    return answer.with_notes("The test is to blame: this commit changes nothing but tests.")
