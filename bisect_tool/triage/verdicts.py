"""Which side a line puts each of its subjects on, by the nearest word that marks one.

A subject is a ref, a setting or a model. "Works in A and B, but C fails" has three clauses, of which the second borrows
its verdict from the first.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from bisect_tool.triage.vocabulary import BAD, GOOD, Word, blanked, find, meanings, spaced, without, words

# A subject is masked with this, so that its own dots and words count for nothing. vocabulary.yaml knows it too.
_MASK = "0"
# A URL may hold brackets that it closes itself.
URL = re.compile(r"https?://(?:[^\s()>\]]|\([^\s()]{0,100}\))+")
_SENTENCE_END = re.compile(r"(?<!\bvs)(?<!\be\.g)[.!?;](?=\s|$)|\s[-•]\s(?=[A-Z*])")
# A remark in brackets right behind a subject, with no subject of its own.
_ASIDE = re.compile(rf"(?<={_MASK})[`* ]{{0,3}}\([^(){_MASK}]{{1,80}}\)")
# A longer one that stands elsewhere, and says nothing of the subject after it.
_REMARK = re.compile(
    rf"(?<![{_MASK}`*] )(?<!{_MASK})\((?:[^() {_MASK}]{{1,30}} ){{3,20}}[^(){_MASK}]{{1,30}}\)(?=[`* ]*{_MASK})"
)
_BRACKET = re.compile(r"\([^()]{1,80}\)")
_SUBJECT = re.compile(rf"(?<![\w.]){_MASK}{{3,}}(?!\w)")
_NEGATION_REACH = 3
# No list of subjects is longer, and the limit bounds the work on a line of commas.
_CLAUSES_IN_REACH = 10


class Mark(NamedTuple):
    """A verdict says how its subject fares (`works`), and a role only which run it was (`baseline`)."""

    side: str
    is_verdict: bool
    start: int
    end: int

    @property
    def opposite(self) -> "Mark":
        return self._replace(side=GOOD if self.side == BAD else BAD)


@dataclass
class _Clause:
    # How it is joined to the clause before: `and`, `but`, `unlike`, or `.` at the start of a sentence.
    joint: str
    items: list[Mark | Word] = field(default_factory=list)

    @property
    def marks(self) -> list[Mark]:
        return [item for item in self.items if isinstance(item, Mark)]

    @property
    def has_subject(self) -> bool:
        return len(self.marks) < len(self.items)


def without_urls(text: str) -> str:
    return URL.sub(lambda url: " " * len(url[0]), text)


def marks_in(text: str) -> list[Mark]:
    marks: list[Mark] = []
    negations = find("negations", text)
    for word in find("marks", text):
        side, _, sort = word.meaning.partition("_")
        mark = Mark(side, sort == "verdict", word.start, word.end)
        negation = None
        while negations and negations[0].end <= word.start:
            negation = negations.pop(0)
        if mark.is_verdict and negation and _reaches(text[negation.end : word.start]):
            mark = mark.opposite
        elif marks and mark.is_verdict and marks[-1].is_verdict and _continues(text[marks[-1].end : word.start]):
            mark = mark._replace(side=marks[-1].side)
        marks.append(mark)
    return marks


def _reaches(between: str) -> bool:
    is_one_clause = not re.search(r"[,.;:]", between) and not find("joints", between)
    return is_one_clause and len(spaced(between).split()) <= _NEGATION_REACH


def _continues(between: str) -> bool:
    """In "no error occurs" and "does not work correctly", the two words are one verdict."""
    return between.strip() in ("", "is", "was", "are", "an", "any", "this")


def side_of(text: str) -> str | None:
    """The side of a label or a heading."""
    if marks := marks_in(text):
        return _strongest(marks).side
    roles = meanings("label_roles", text)
    return roles[0] if len(roles) == 1 else None


def _strongest(nearest_first: list[Mark]) -> Mark:
    return max(nearest_first, key=lambda mark: mark.is_verdict)


def marks_for(text: str, subjects: list[Word]) -> dict[Word, Mark]:
    """The mark of each subject that has one."""
    masked = blanked(without_urls(text), subjects, _MASK)
    marks = _marks_in_asides(masked, subjects)
    # What an aside says is about its own subject alone.
    masked = blanked(masked, [Word("", mark.start, mark.end) for mark in marks.values()])
    masked = _REMARK.sub(lambda remark: " " * len(remark[0]), masked)
    clauses = _clauses(masked, subjects)
    for index, clause in enumerate(clauses):
        if clause.marks:
            marks |= _own_marks(clause.items)
        elif clause.items and (borrowed := _borrowed(clauses, index)):
            marks |= {item: borrowed for item in clause.items if isinstance(item, Word)}
    return marks


def _marks_in_asides(masked: str, subjects: list[Word]) -> dict[Word, Mark]:
    """As in "A (last build, fine)". In "fails in A (eager is fine)", the aside is about something else."""
    by_end = {subject.end: subject for subject in subjects}
    marks = {}
    for aside in _ASIDE.finditer(masked):
        last_part = aside[0].rpartition(",")[2]
        is_only_marks = "," in aside[0] and not spaced(without(last_part, "marks")).strip()
        if is_only_marks and aside.start() in by_end and (own := marks_in(last_part)):
            offset = aside.end() - len(last_part)
            marks[by_end[aside.start()]] = _strongest(own)._replace(start=offset, end=aside.end())
    return marks


def _clauses(masked: str, subjects: list[Word]) -> list[_Clause]:
    joints = [(word.start, word.meaning) for word in find("joints", masked)]
    joints += [(comma.start(), "and") for comma in re.finditer(",", masked)]
    joints = _with_brackets(joints, masked)
    joints += [(end.start(), ".") for end in _SENTENCE_END.finditer(masked)]
    items: list[Mark | Word] = [*subjects, *marks_in(masked)]
    events: list[tuple[int, str | Mark | Word]] = [*joints, *((item.start, item) for item in items)]

    clauses = [_Clause(".")]
    for _, event in sorted(events, key=lambda event: event[0]):
        if not isinstance(event, str):
            clauses[-1].items.append(event)
        elif clauses[-1].items or event == ".":
            clauses.append(_Clause(event))
        elif event == "unlike" or (event == "but" and clauses[-1].joint != "."):  # as in ", but"
            clauses[-1].joint = event
    for clause in clauses:
        _drop_trailing_roles(clause, masked)
    return clauses


def _with_brackets(joints: list[tuple[int, str]], masked: str) -> list[tuple[int, str]]:
    """A bracket with a subject and its verdict is a clause. One with neither, as `(PVC, driver 8)`, divides nothing."""
    for bracket in _BRACKET.finditer(masked):
        has_subject = _SUBJECT.search(bracket[0])
        has_marks = marks_in(bracket[0])
        if has_subject and has_marks and "," not in bracket[0]:
            joints = [*joints, (bracket.start(), "but")]
        elif not (has_subject or has_marks):
            joints = [joint for joint in joints if not bracket.start() < joint[0] < bracket.end()]
    return joints


def _drop_trailing_roles(clause: _Clause, masked: str) -> None:
    """A role stands before its subject or right behind it. In "A was used after a rerun", `after` is no role."""
    has_subject = clause.has_subject
    while has_subject and isinstance(last := clause.items[-1], Mark) and not last.is_verdict:
        if words(masked[clause.items[-2].end : last.start]) in ("", "the", "is", "as"):
            return
        clause.items.pop()


def _own_marks(items: list[Mark | Word]) -> dict[Word, Mark]:
    """Marks come before their subjects ("good A bad B") or after them ("A works B fails"). Else the nearest counts."""
    starts_with_mark = isinstance(items[0], Mark)
    ends_with_mark = isinstance(items[-1], Mark)
    before = _latest_marks(items)
    after = _latest_marks(items[::-1])
    marks = before | after
    for subject in before.keys() & after.keys():
        left, right = before[subject], after[subject]
        between = [other for other in before if before[other] == left]
        if starts_with_mark != ends_with_mark:
            takes_left = starts_with_mark
        elif len(between) > 1:  # "fails in B (A works)"
            takes_left = subject != between[-1]
        else:
            # Words such as these stand between a mark and the subject after it.
            takes_left = subject.start - left.end - len(" with torch ") <= right.start - subject.end
        if takes_left:
            marks[subject] = left
    return marks


def _latest_marks(items: list[Mark | Word]) -> dict[Word, Mark]:
    """For each subject, the strongest of the last run of marks before it."""
    latest = {}
    run: list[Mark] = []
    mark = None
    for item in items:
        if isinstance(item, Mark):
            run.append(item)
            continue
        if run:
            mark = _strongest(run[::-1])
            run = []
        if mark:
            latest[item] = mark
    return latest


class _Neighbour(NamedTuple):
    clause: _Clause
    # The joints on the way to it.
    joints: set[str]


def _neighbour(clauses: list[_Clause], joints: list[str]) -> _Neighbour | None:
    for distance, clause in enumerate(clauses, start=1):
        if clause.marks:
            return _Neighbour(clause, set(joints[:distance]))
    return None


def _borrowed(clauses: list[_Clause], index: int) -> Mark | None:
    """The mark for a clause that has none."""
    clause = clauses[index]
    earlier = clauses[max(0, index - _CLAUSES_IN_REACH) : index][::-1]
    later = clauses[index + 1 : index + _CLAUSES_IN_REACH]
    before = _neighbour(earlier, [other.joint for other in (clause, *earlier)])
    after = _neighbour(later, [other.joint for other in later])
    if before and "." in before.joints:
        before = None

    if before and "unlike" in before.joints:  # "slower in B than in A"
        return _strongest(before.clause.marks[::-1]).opposite
    if clause.joint == "unlike":  # "compared to A, B is slower"
        return _strongest(after.clause.marks).opposite if after and "." not in after.joints else None
    if before and before.joints == {"and"} and _is_open_ended(before.clause):  # "works in A and B"
        return _strongest(before.clause.marks[::-1])
    if after and not after.clause.has_subject:  # "I tried A, and it works"
        is_next = after.clause is later[0]
        return _strongest(after.clause.marks) if "." not in after.joints or is_next else None
    if after and after.joints == {"and"} and isinstance(after.clause.items[0], Word):  # "A and B fail"
        return _strongest(after.clause.marks)
    return None


def _is_open_ended(clause: _Clause) -> bool:
    return isinstance(clause.items[-1], Word) or not clause.has_subject
