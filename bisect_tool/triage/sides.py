"""Which side each ref is on, going by its sentence, its table's headings, or the label above it."""

import re
from dataclasses import dataclass
from itertools import pairwise

from bisect_tool.errors import InputError
from bisect_tool.triage.blocks import Line
from bisect_tool.triage.claims import Place
from bisect_tool.triage.columns import Column
from bisect_tool.triage.figures import HIGHER, better_way, is_a_loss, measure_in, number_in
from bisect_tool.triage.plan import MAIN
from bisect_tool.triage.refs import OTHER, Ref, Strength, commit_form, may_hold_ref, project_in, refs_in
from bisect_tool.triage.table import Row, Table
from bisect_tool.triage.verdicts import marks_for, marks_in, side_of, without_urls
from bisect_tool.triage.versions import Form, is_nightly, is_older, is_same
from bisect_tool.triage.vocabulary import BAD, GOOD, blanked, fails, find, meaning_of, without, word_count, words

# A report is anyone's text, and refs are compared with each other. docs/triage.md gives users this limit.
MOST_REFS = 300
# With more words than this beside its refs, a line is a sentence, and not a label such as `Last baseline SW info`.
MOST_WORDS_IN_LABEL = 8
# A log's line names a ref only in a label: `SHA1: 1a2b3c4`, `[pip3] torch==2.7.1`, `torch   2.7.1`.
# Or it is just a wheel's version, as a script prints it.
_LOG_LABEL = re.compile(
    r"(?i)[12]\.\d+\.\d+(\.dev\d+|a0)?\+\S+$|[^\n]{0,60}?(torch|triton|ops|transformers|timm|numpy|commit|sha1?\b|good|bad|base|pass|fail|work)"
)
_LONGEST_LOG_LABEL = 250
# A log says near its start what it runs on, and these lines are slow to read.
_MOST_LOG_LABELS = 1000
# What joins the two refs of a range, with the first one's lead: "A -> B", "from A (fast) to B", "to B from A".
_ARROW = re.compile(r"\W*(->|→|=>|\.\.\.?)\W*([\w-]+\W+)?")
_VERSUS = re.compile(r"(?i)\W*(vs|versus)\W+([\w-]+\W*)?")
_RANGES = (("from", "to"), ("between", "and"), ("to", "from"))
# "It worked before 2.5" says that 2.5 does not.
_BOUNDARY = re.compile(r"(?i)\b(before|prior to|older than|earlier than|below) ((py)?torch[ =]*)?(version )?$")
# "A regression from 2.5" says that 2.5 works.
_ORIGIN = re.compile(r"(?i)\bregress\w* from ((py)?torch[ =]*)?(version )?$")
# "It needs more memory compared to 2.5" says so too, though no word of it is a verdict.
_YARDSTICK = re.compile(r"(?i)\b(compared (to|with)|relative to) ((py)?torch[ =]*)?(version )?$")
# In characters. Of a sentence that leads to a ref, only the end speaks of that.
_LAST_CLAUSE = 50
# The nightly teams' title over the failing run's commits. They call the good run's "Reference SW info".
_SOFTWARE_OF_THE_RUN = "sw info"
_SUSPECTED = "a suspected cause or a fix is neither end"


@dataclass
class _Section:
    """What a heading or a label says of the lines below it."""

    side: str | None = None
    owner: str = ""
    is_of_suspects: bool = False
    # The projects whose refs the label itself gave.
    given: tuple[str, ...] = ()
    # A sentence that ends in a colon speaks only of what comes right after it.
    is_brief: bool = False


class Sides:
    """Reads a report's lines and tables in order, and keeps their refs."""

    def __init__(self) -> None:
        self.refs: list[Ref] = []
        self._section = _Section()
        self._is_in_log = False
        self._kept: set[tuple[object, ...]] = set()
        self._log_labels = 0

    @property
    def side(self) -> str | None:
        """The end that the lines now being read are about."""
        return None if self._section.is_brief else self._section.side

    @property
    def introduced(self) -> str | None:
        """The same, or the side of a sentence that leads to them, such as "These still pass:"."""
        return self._section.side

    def _keep(self, refs: list[Ref]) -> None:
        # Nobody looks for the versions of Python or a driver in a plan, but a hash might have been meant as an end.
        for ref in refs:
            fact = (ref.text, ref.form, ref.owner, ref.side, ref.strength, ref.objection, ref.is_stated)
            if (ref.owner != OTHER or ref.form > Form.VERSION) and fact not in self._kept:
                self._kept.add(fact)
                self.refs.append(ref)
        if len(self.refs) > MOST_REFS:
            raise InputError(f"the report names more than {MOST_REFS:,} refs, which is the limit; shorten it")

    def read_line(self, line: Line, *, is_title: bool) -> None:
        text = line.text
        if self._section.is_brief and self._is_in_log and not line.is_log:
            self._section = _Section()
        self._is_in_log = line.is_log
        if line.is_log and not (len(text) < _LONGEST_LOG_LABEL and may_hold_ref(text) and _LOG_LABEL.match(text)):
            return
        self._log_labels += line.is_log
        if line.is_log and self._log_labels > _MOST_LOG_LABELS:
            return
        if line.is_heading:
            self._section = _Section()

        refs = refs_in(text, line.place, self._section.owner)
        if line.is_log:
            refs = [ref for ref in refs if ref.form >= Form.VERSION and (ref.owner or not _is_figure(ref))]
        rest = blanked(without_urls(text), [ref.word for ref in refs])
        is_label = word_count(rest) <= MOST_WORDS_IN_LABEL
        _read_sentences(text, refs)
        if is_label:
            self._recall_sides(refs)
            self._apply_section(refs)
        for ref in refs:
            ref.is_in_title = is_title
        self._keep_of_a_line(text, refs, is_a_field=not is_title and _is_plain(rest) and _is_a_field(text, refs))
        if not (is_title and line.is_heading) and (refs or not line.is_log) and line.number:
            self._open_section(line, rest, refs, is_label)

    def _keep_of_a_line(self, text: str, refs: list[Ref], *, is_a_field: bool) -> None:
        """A date may be that of a post, unless its line speaks of builds."""
        is_of_builds = is_a_field or find("builds", text) or any(is_nightly(ref.text) for ref in refs)
        for ref in refs:
            ref.is_stated = is_a_field and self._has_a_stated_side(ref)
        self._keep([ref for ref in refs if ref.form is not Form.DATE or is_of_builds])

    def _has_a_stated_side(self, ref: Ref) -> bool:
        if ref.strength is Strength.SECTION:
            return ref.side == self.side
        return ref.strength in (Strength.ROLE, Strength.VERDICT)

    def _recall_sides(self, refs: list[Ref]) -> None:
        """A ref that a sentence has judged keeps its side where it heads a list."""
        for ref in refs:
            same = [old for old in self.refs if old.text == ref.text and old.repo == ref.repo]
            sides = {old.side for old in same if old.strength is Strength.VERDICT and not old.objection}
            if not ref.side and len(sides) == 1:
                ref.put(sides.pop(), Strength.SECTION)

    def _apply_section(self, refs: list[Ref]) -> None:
        section = self._section
        for ref in refs:
            if section.is_of_suspects and not ref.side:
                ref.objection = _SUSPECTED
            elif not ref.side and ref.repo not in section.given and ref.form > Form.MOVING:
                ref.put(section.side, Strength.SECTION)

    def _open_section(self, line: Line, rest: str, refs: list[Ref], is_label: bool) -> None:
        """`rest` is the line without its refs."""
        sides = {mark.side for mark in marks_in(rest)}
        side = side_of(rest) if is_label or len(sides) == 1 else None
        if not side and words(rest) == _SOFTWARE_OF_THE_RUN:
            side = BAD
        is_plain = _is_plain(rest)
        # "Last known good for resnet18" is a label too.
        is_qualified = is_label and side and not refs and _is_plain(re.split(r"\b(?:for|of)\b", rest)[0])
        introduces = line.is_heading or rest.rstrip(" *_").endswith(":") or is_qualified
        if refs and is_label:
            heads_a_list = len(refs) == 1 and refs[0].form is Form.VERSION and not words(rest)
            if heads_a_list and refs[0].side:
                self._section = _Section(refs[0].side, self._section.owner)
            elif side and all(ref.side == side for ref in refs):
                given = tuple(ref.repo for ref in refs if ref.form >= Form.VERSION)
                self._section = _Section(side, self._section.owner, given=given)
        elif is_label and words(rest) and (is_plain or introduces):
            owner = project_in(rest) if is_plain else ""
            if side and not line.is_heading:
                owner = owner or self._section.owner
            self._section = _Section(side, owner, bool(find("suspicions", rest)), is_brief=not is_plain)
        elif introduces:
            self._section = _Section(side, is_of_suspects=bool(find("suspicions", rest[-_LAST_CLAUSE:])), is_brief=True)
        elif self._section.is_brief and not is_label:
            self._section = _Section()

    def read_headings(self, columns: list[Column]) -> None:
        """For a table of results whose columns are headed by refs."""
        self._keep([ref for column in columns for ref in (column.ref, *column.compared) if ref])

    def read_table(self, table: Table) -> bool:
        """For a table that has projects down the side and ends along the top, or the other way round.

        Returns whether it held any ref.
        """
        count = len(self.refs)
        # A table of two columns may have no header at all.
        for number, row in enumerate([table.header, *table.rows]):
            place = Place(table.line, " | ".join(row), number)
            for heading, cell in zip(table.header, row, strict=False):
                if may_hold_ref(cell):
                    self._keep(self._cell_refs(cell, heading if number else "", row, place))
        _side_by_figures(table, self.refs[count:])
        return len(self.refs) > count

    def _cell_refs(self, cell: str, heading: str, row: Row, place: Place) -> list[Ref]:
        name = "" if cell is row[0] or meaning_of("days", row[0]) else row[0]
        owner = _project_of_row(name) or project_in(heading)
        if not owner and words(without(name, "ref_words", "marks", "lead_words")) and not may_hold_ref(name):
            owner = OTHER
        refs = refs_in(cell, place, owner or self._section.owner)
        holds_refs = owner or find("ref_words", f"{heading} {name}")
        refs = [ref for ref in refs if ref.form >= Form.VERSION and (holds_refs or ref.owner or not _is_figure(ref))]
        _read_sentences(cell, refs)
        statuses = {fails(other) for other in row} - {None}
        for ref in refs:
            if ref.form is Form.COMMIT:
                ref.form = commit_form(f"{heading} {name}")
            if "branch" in words(heading) or find("suspicions", f"{heading} {name}"):
                ref.objection = f"it stands under {heading or name}"
            if not ref.side and len(statuses) == 1:
                ref.put(BAD if True in statuses else GOOD, Strength.VERDICT)
            if not ref.side:
                ref.put(side_of(heading) or side_of(name), Strength.ROLE)
        self._apply_section(refs)
        is_a_field = _is_plain(f"{heading} {name}") and not words(
            blanked(without_urls(cell), [ref.word for ref in refs])
        )
        for ref in refs:
            ref.is_stated = is_a_field and self._has_a_stated_side(ref)
        return refs

    def end_table(self) -> None:
        """A caption speaks of one table."""
        self._section = _Section()


def _side_by_figures(table: Table, refs: list[Ref]) -> None:
    """In a table with one figure for each of PyTorch's commits, the best is the good end and the worst the bad."""
    columns = [index for index, heading in enumerate(table.header) if better_way(heading) and measure_in(heading)]
    commits = [ref for ref in refs if ref.repo == MAIN and ref.form >= Form.COMMIT and ref.place.row]
    if len(columns) != 1 or len(commits) != len(table.rows) or any(ref.strength > Strength.SECTION for ref in commits):
        return
    cells = ["".join(table.rows[ref.place.row - 1][columns[0] :][:1]) for ref in commits]
    figures = [figure for cell in cells if (figure := number_in(cell.partition(" (")[0]))]
    heading = table.header[columns[0]]
    if not figures or len(figures) < len(commits) or not is_a_loss(min(figures), max(figures), measure_in(heading)):
        return
    is_a_merit = better_way(heading) == HIGHER
    commits[figures.index(min(figures))].put(BAD if is_a_merit else GOOD, Strength.ORDER)
    commits[figures.index(max(figures))].put(GOOD if is_a_merit else BAD, Strength.ORDER)


def _project_of_row(name: str) -> str | None:
    """A remark in brackets may follow the project's name, or hold it: `Triton (our fork)`, `Compiler (triton)`."""
    projects = (meaning_of("projects", without(part, "ref_words", "marks")) for part in (name, *name.split("(")))
    return next(filter(None, projects), None)


def _is_plain(label: str) -> bool:
    """Whether it speaks only of sides, projects and refs."""
    return not words(without(label, "marks", "ref_words", "lead_words", "projects", "suspicions"))


def _is_a_field(text: str, refs: list[Ref]) -> bool:
    """Whether each ref follows a label's colon, or only its project's name."""
    starts = [0, *(ref.word.end for ref in refs)]
    leads = [without_urls(text[start : ref.word.start]) for start, ref in zip(starts, refs, strict=False)]
    is_labelled = (":" in lead or not words(without(lead, "projects", "ref_words")) for lead in leads)
    return bool(refs) and all(is_labelled) and not find("negations", text) and not marks_in(text[starts[-1] :])


def _is_figure(ref: Ref) -> bool:
    return bool(re.fullmatch(r"\d+\.\d+", ref.text))


def _read_sentences(text: str, refs: list[Ref]) -> None:
    if not refs:
        return
    marks = marks_for(text, [ref.word for ref in refs])
    start = 0
    for ref in refs:
        lead = re.split(r"[.;!]\s", without_urls(text[start : ref.word.start]))[-1]
        start = ref.word.end
        if mark := marks.get(ref.word):
            ref.put(mark.side, Strength.VERDICT if mark.is_verdict else Strength.ROLE)
        _read_surroundings(ref, lead, text[start:])
    if not marks:
        _read_label_roles(text, refs)
    for repo in {ref.repo for ref in refs}:
        own = [ref for ref in refs if ref.repo == repo and ref.form > Form.MOVING]
        # A date beside a hash only says when that was. Beside a nightly, it may be another nightly.
        if not any(is_nightly(ref.text) for ref in own) or len(own) > 2:
            own = [ref for ref in own if ref.form > Form.DATE] or own
        for first, second in pairwise(own):
            _read_range(text, first, second)


def _read_surroundings(ref: Ref, lead: str, rest: str) -> None:
    """Some phrases overrule the nearest mark."""
    if _BOUNDARY.search(lead):
        ref.put(BAD, Strength.ROLE)
    elif _ORIGIN.search(lead) or (not ref.side and _YARDSTICK.search(lead)):
        ref.put(GOOD, Strength.ROLE)
    elif ref.strength is not Strength.VERDICT and meaning_of("cures", _next_clause(rest)):
        ref.put(GOOD, Strength.VERDICT)
    elif find("fixes", lead) or _is_suspected(ref, lead, rest):
        ref.objection = _SUSPECTED


def _next_clause(rest: str) -> str:
    return re.split(r"[,.;]", rest[:_LAST_CLAUSE].lstrip(",`* "))[0]


def _read_label_roles(text: str, refs: list[Ref]) -> None:
    """As in `Last week pytorch: A triton: B`. Within a sentence, as in "it began last week in A", they are no roles."""
    for role in find("label_roles", text):
        later = [ref for ref in refs if ref.word.start >= role.end]
        is_in_a_sentence = re.search(r"\b[a-z]+ $", text[: role.start])
        if later and not is_in_a_sentence and _is_plain(without_urls(text[role.end : later[0].word.start])):
            for ref in later:
                ref.put(role.meaning, Strength.ROLE)


def _is_suspected(ref: Ref, lead: str, rest: str) -> bool:
    """A version in which a bug was introduced is a bad end. A commit is called one only in so many words."""
    if rest.startswith(" is the first bad commit"):  # git's own words, at the end of someone's bisection
        return True
    if ref.form <= Form.VERSION or re.search(r"\b(good|bad)\b", words(lead)[-30:]):
        return False
    clause = re.split(r"[.;,]\s", without_urls(rest[:60]))[0]
    return bool(find("suspicions", lead) or (not ref.side and find("suspicions", clause)))


def _read_range(text: str, first: Ref, second: Ref) -> None:
    """Of two refs that span a range, the older is the good one. Only where they are hashes does their order decide."""
    between = text[first.word.end : second.word.start]
    lead = re.split(r"[.;!]\s", text[max(0, first.word.start - 80) : first.word.start])[-1]
    is_told_apart = first.side and second.side and first.side != second.side
    both_work = first.side == second.side == GOOD and side_of(lead) == GOOD
    is_versus = _VERSUS.fullmatch(between)
    opening = _range_opening(words(lead).split()[-6:], between)
    if both_work or is_same(first.text, second.text) or not (is_versus or opening):
        return
    # In "slower: A vs B" and "upgraded to B from A", the marks are not those of each ref.
    if is_told_apart and Strength.VERDICT in (first.strength, second.strength) and marks_in(between):
        return
    good, bad = (second, first) if opening == "to" else (first, second)
    if is_older(bad.text, good.text):
        good, bad = bad, good
        if opening:
            good.note = f"The report goes from {bad.text} to {good.text}; the older is taken for the good end."
    elif is_versus and not is_older(good.text, bad.text):
        return
    good.put(GOOD, Strength.ORDER)
    bad.put(BAD, Strength.ORDER)
    good.objection = bad.objection = ""


def _range_opening(lead_words: list[str], between: str) -> str | None:
    if _ARROW.fullmatch(between):
        return "from"
    if re.search(r"[.;!]\s", between) or word_count(between) > MOST_WORDS_IN_LABEL:
        return None
    for opening, joint in _RANGES:
        if opening in lead_words and joint in words(between).split():
            return opening
    return "from" if words(between) == "to" else None
