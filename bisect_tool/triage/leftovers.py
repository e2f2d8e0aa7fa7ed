"""What a plan has not used of its report, and that could rival what it has: a ref, a date or a variable."""

from collections.abc import Iterator

from bisect_tool.triage.commands import assignments
from bisect_tool.triage.facts import Facts
from bisect_tool.triage.plan import MAIN, Plan, Question, end_flag
from bisect_tool.triage.refs import OTHER, Ref, Strength
from bisect_tool.triage.verdicts import marks_in
from bisect_tool.triage.versions import Form, has_a_hash, is_loose_name_of, is_nightly, is_prerelease, is_same, series
from bisect_tool.triage.vocabulary import BAD, GOOD, section, written

# Each is a question, and after a few the rest are better answered by giving the end.
_MOST_RIVALS = 5


def leftovers(plan: Plan, facts: Facts) -> list[Question]:
    """Each has a question of its own, so that an answer about one settles no other."""
    questions = [*list(dict(_refs(plan, facts.sides.refs)).values())[:_MOST_RIVALS], *_packages(plan, facts.sides.refs)]
    return questions + list(dict(_variables(plan, facts)).values())


def _refs(plan: Plan, refs: list[Ref]) -> Iterator[tuple[str, Question]]:
    suspects = {ref.text for ref in refs if ref.objection}
    for ref in refs:
        ends = {side: ends.get(ref.repo) for side, ends in ((BAD, plan.bad), (GOOD, plan.good))}
        is_used = any(end and (is_same(ref.text, end) or is_loose_name_of(ref.text, end)) for end in ends.values())
        if is_used or ref.text in suspects or not ends[BAD]:
            continue
        for side, end in ends.items():
            flag = end_flag(side, ref.repo)
            is_asked = any(question.flags == [flag] for question in plan.questions)
            if ref.side in (None, side) and not is_asked and _rivals(ref, end):
                text = f"{ref.text} ({ref.place.name}) may be the {side} end"
                yield ref.text, Question(text, [flag, f"--without {ref.text}"])
                break


def _rivals(ref: Ref, end: str | None) -> bool:
    if ref.form is Form.MOVING and end and series(end):
        # The end may be only a loose name for this release candidate or nightly.
        return series(ref.text) == series(end) and not is_prerelease(end) and not end.startswith("release/")
    if end and (series(end) or has_a_hash(end)):
        # Only a commit that is said outright to pass or to fail, and that no date puts in order, rivals an exact end.
        return has_a_hash(ref.text) and has_a_hash(end) and ref.strength is Strength.VERDICT and not ref.day
    # The end is missing, or is only a day or a branch. A release on no side may be just the reporter's own.
    if ref.form is Form.MOVING and not ref.side:
        return False
    if ref.form < Form.VERSION:
        return not end or (ref.side is not None and end in ("main", "nightly"))
    return ref.form >= Form.COMMIT or is_nightly(ref.text)


def _packages(plan: Plan, refs: list[Ref]) -> Iterator[Question]:
    """Where nothing is seen to move, two refs of a package may be its ends."""
    if MAIN not in plan.bad or plan.good:
        return
    by_package: dict[str, list[Ref]] = {}
    for ref in refs:
        if not ref.objection and ref.repo not in (MAIN, OTHER, *section("followers")):
            by_package.setdefault(ref.repo, []).append(ref)
    for name, (first, *others) in by_package.items():
        # A version and a commit may be two names of one thing.
        alike = [ref for ref in others if (ref.form is Form.VERSION) == (first.form is Form.VERSION)]
        if other := next((ref for ref in alike if not is_same(ref.text, first.text)), None):
            text = f"{name} may be what changed: it has {first.text} ({first.place.name}) and {other.text}"
            yield Question(text, [end_flag(GOOD, name), f"--without {name}"])


def _variables(plan: Plan, facts: Facts) -> Iterator[tuple[str, Question]]:
    """A variable may be needed though it stands in no known command. One that makes the failure go away is not."""
    in_commands = {claim.place.line for claim in (*facts.transcript.commands, *facts.tests)}
    for place in facts.signs.assignments:
        is_a_workaround = {mark.side for mark in marks_in(place.text) if mark.is_verdict} == {GOOD}
        if not plan.cases or place.line in in_commands or is_a_workaround:
            continue
        for name, value in assignments(place.text).items():
            may_matter = written("variables.weighty").fullmatch(name) and not written("variables.idle").fullmatch(name)
            setting = section("variables.settings").get(name)
            is_used = setting and (value != "1" or any(case.keys() >= setting.keys() for case in plan.cases))
            if may_matter and not is_used:
                text = f"{place.name} sets {name}, which may matter and which a report cannot do"
                yield name, Question(text, [f"--env {name}", f"--without {name}"])
