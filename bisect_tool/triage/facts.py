"""Runs the readers over a report, and gathers their claims. Nothing is decided here."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from bisect_tool.errors import InputError
from bisect_tool.triage.blocks import Line, blocks
from bisect_tool.triage.claims import Claim, Failure, Place
from bisect_tool.triage.columns import Column, columns_of, with_model, with_true_header
from bisect_tool.triage.commands import assignments
from bisect_tool.triage.moves import side_by_figures
from bisect_tool.triage.node_ids import TEST_FILE, TEST_NAME, tests_in
from bisect_tool.triage.plan import MOST_CASES
from bisect_tool.triage.refs import may_hold_ref
from bisect_tool.triage.repro import with_variables
from bisect_tool.triage.rows import is_case_table, is_of_one_model
from bisect_tool.triage.scripts import Script
from bisect_tool.triage.sides import Sides
from bisect_tool.triage.signs import Signs
from bisect_tool.triage.statements import (
    Statement,
    Weight,
    holds_throughout,
    implied_settings,
    statements_in,
    weightiest,
)
from bisect_tool.triage.table import Table
from bisect_tool.triage.transcripts import Transcript, as_signal, benchmarks_in
from bisect_tool.triage.verdicts import marks_for, marks_in, without_urls
from bisect_tool.triage.vocabulary import (
    BAD,
    GOOD,
    Word,
    blanked,
    find,
    kind_of,
    models_in,
    status_of,
    word_count,
    words,
)

# Of a longer line, only the start is read. This keeps the patterns quick.
LONGEST_LINE = 5000
# In characters. It is more than an issue can hold, so what follows is read as a log. docs/triage.md gives both limits.
MOST_PROSE = 70_000
# A longer line above a table is prose, whose words need not be about the table.
_MOST_WORDS_IN_CAPTION = 14
# What a runner or a test framework prints for a failure.
_FAILURE = re.compile(r"fail_accuracy|fail_to_(?:run|load)|run_fail|two_runs_differ|\bFAIL(?:ED)?\b|❌")
_LONGEST_SHORT_LINE = 200
# A forwarded report may have a few lines, such as its labels, above its title.
_LINES_ABOVE_A_TITLE = 6
_COMMAND = re.compile(r"[$`> ]*(?:bash|sh|python[\d.]*|pytest) ")
_TEST_PASSED = re.compile(r"\b(?:PASSED|SKIPPED|XFAIL|XPASS)\b")
_STRUCK = re.compile(r"~~[^~]+~~")
_BULLET = re.compile(r"[-*•\s`]*(?:\[[ xX]\]|\d+[.)])?[\s`*]*")


class Captioned(NamedTuple):
    table: Table
    columns: list[Column]
    caption: Failure


class Mention(NamedTuple):
    """A model's name outside any table, command or output."""

    model: str
    # What its own line and that line's caption say.
    said: Failure
    side: str | None
    # The line is about this model alone: an item of a list, or its status.
    is_listed: bool


@dataclass
class Facts:
    unread: list[str]
    transcript: Transcript
    sides: Sides = field(default_factory=Sides)
    signs: Signs = field(default_factory=Signs)
    title: str = ""
    prose: list[Line] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    tables: list[Captioned] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    tests: list[Claim] = field(default_factory=list)
    test_files: list[Claim] = field(default_factory=list)
    # Lines of prose, and commands, that speak of a test without its whole id.
    test_names: list[Place] = field(default_factory=list)
    scripts: list[Script] = field(default_factory=list)
    # Lines that look like failures, and in which no model or test was made out.
    strays: list[Place] = field(default_factory=list)
    # The rows and lines that may be failures, and that made no case.
    left_out: list[Place] = field(default_factory=list)

    def leave_out(self, place: Place, reason: object) -> None:
        self.unread.append(place.unread(reason))
        self.left_out.append(place)


def gather(text: str, title: str, table_name: str) -> Facts:
    """Without a title, a heading of the first rank near the top is taken for it, or else the first line of prose."""
    unread: list[str] = []
    found = list(blocks(text))
    headings = [one.text for one in found[:_LINES_ABOVE_A_TITLE] if isinstance(one, Line) and one.is_heading]
    gatherer = _Gatherer(Facts(unread, Transcript(unread)), title or next((h for h in headings if h[:2] == "# "), ""))
    gatherer.facts.statements += statements_in(Line(0, table_name), is_title=True)
    if title:
        gatherer.read_line(Line(0, title))
    for block in found:
        if isinstance(block, Table):
            gatherer.read_table(block)
        elif isinstance(block, Script):
            gatherer.facts.scripts.append(block._replace(side=gatherer.facts.sides.introduced))
        else:
            gatherer.read_line(block)
    return gatherer.facts


class _Gatherer:
    def __init__(self, facts: Facts, title: str) -> None:
        self.facts = facts
        self._title = title
        self._prose_left = MOST_PROSE
        # What the latest heading states, and the latest short line that states anything.
        self._heading: Failure = []
        self._caption: Failure = []

    def read_table(self, table: Table) -> None:
        facts = self.facts
        table = with_true_header(table)
        columns = columns_of(table, facts.sides.refs)
        rows = [Place(table.line, " | ".join(row), number) for number, row in enumerate(table.rows, start=1)]
        for row in [Place(table.line, " | ".join(table.header)), *rows]:
            facts.signs.read(row, is_log=True)
        if table.rows and as_signal(table.rows[0]):
            self._read_signals(table, rows)
            return
        holds_tests = [self._read_tests(row, is_stated=False) for row in rows]
        holds_refs = not self._has_results(table, columns) and facts.sides.read_table(table)
        models = {mention.model for mention in facts.mentions}
        if len(models) == 1 and not holds_refs and is_of_one_model(columns):
            table = with_model(table, *models)
            columns = columns_of(table, facts.sides.refs)
        if is_case_table(columns) and not holds_refs and not any(holds_tests):
            facts.sides.read_headings(columns)
            facts.tables.append(Captioned(table, columns, self._caption + self._heading))
        else:
            unused = [row for row, has_test in zip(rows, holds_tests, strict=True) if not has_test]
            self._read_other_rows(table, unused, holds_refs)
        facts.sides.end_table()
        self._caption = []

    def _read_signals(self, table: Table, places: list[Place]) -> None:
        for row, place in zip(table.rows, places, strict=True):
            if signal := as_signal(row):
                self.facts.transcript.read_line(place._replace(text=signal), None)
            else:
                self.facts.unread.append(place.unread("it is no signal, as the first row is"))

    def _has_results(self, table: Table, columns: list[Column]) -> bool:
        """A table of software has a column `name` as well, but PyTorch is in it."""
        return is_case_table(columns) and not any(words(row[0]) in ("torch", "pytorch") for row in table.rows)

    def _read_other_rows(self, table: Table, rows: list[Place], holds_refs: bool) -> None:
        for row in rows:
            cells = row.text.split(" | ")
            if len(cells) == 2 and self._has_prose_left(row.text):  # such as `Device | XPU`
                self.facts.statements += statements_in(Line(table.line, ": ".join(cells)))
            if not holds_refs and ("fail" in row.text.lower() or models_in(row.text[:LONGEST_LINE])):
                self.facts.leave_out(row, "no column names the model")

    def _has_prose_left(self, text: str) -> bool:
        self._prose_left -= len(text)
        return self._prose_left > 0

    def read_line(self, line: Line) -> None:
        facts = self.facts
        may_be_title = self._title in ("", line.text)
        if len(line.text) > LONGEST_LINE:
            if not line.is_log:
                facts.unread.append(line.place.unread(f"only its first {LONGEST_LINE:,} characters are read"))
            line = line._replace(text=line.text[:LONGEST_LINE])
        if not line.is_log and not self._has_prose_left(line.text):
            line = line._replace(is_log=True)

        if "~~" in line.text and not line.is_log:
            line = self._without_struck_text(line)
        facts.signs.read(line.place, is_log=line.is_log)
        is_run = facts.transcript.read_line(line.place, facts.sides.side)
        is_title = may_be_title and not facts.title and not is_run and not line.is_log
        if is_title:
            facts.title = line.text
        facts.sides.read_line(line, is_title=is_title)
        if not is_run:
            self._read_words(line, is_title)
        if len(facts.mentions) + len(facts.tests) + len(facts.strays) > 2 * MOST_CASES:
            raise InputError(f"the report lists more than {2 * MOST_CASES:,} failures, which is the limit; split it")

    def _without_struck_text(self, line: Line) -> Line:
        """People strike out what has been fixed or was mistaken."""
        kept = _STRUCK.sub("", line.text)
        if kept != line.text:
            self.facts.unread.append(line.place.unread("what is struck out is not read"))
        return line._replace(text=kept)

    def _read_words(self, line: Line, is_title: bool) -> None:
        facts = self.facts
        facts.statements += implied_settings(line)
        # The command of a script that is not known here may still name a model and its settings.
        is_command = bool(_COMMAND.match(line.text)) and self._has_prose_left(line.text)
        is_own = is_command or not line.is_log
        stated = statements_in(line, is_title=is_title) if is_own else []
        if not line.is_log:
            facts.prose.append(line)
        if self._read_tests(line.place, is_stated=is_command or line.text.startswith("FAILED ")):
            return
        if "test_" in line.text and not line.is_log and (benchmarks := benchmarks_in(line.text)):
            facts.mentions += [Mention(case["model"], [Claim(case, line.place)], None, True) for case in benchmarks]
            return
        if is_own and TEST_NAME.search(line.text):
            facts.test_names.append(line.place)
        self._read_models(line, stated, is_title=is_title, is_command=is_command)

    def _read_tests(self, place: Place, *, is_stated: bool) -> bool:
        """Returns whether it names any."""
        text = place.text[:LONGEST_LINE]
        if "test" not in text:
            return False
        if ".py" in text and "test_" in text:
            self.facts.test_files += [Claim({"test": path}, place) for path in TEST_FILE.findall(text)]
        tests = tests_in(text)
        if tests and not _has_passed(text):
            variables = self.facts.transcript.variables | assignments(text)
            self.facts.tests += [Claim(with_variables({"test": test}, variables), place, is_stated) for test in tests]
        return bool(tests)

    def _read_models(self, line: Line, stated: list[Statement], *, is_title: bool, is_command: bool) -> None:
        """What a line states beside a listed model is about that model. Elsewhere it is about the report."""
        has_status = bool(_FAILURE.search(line.text))
        is_short = len(line.text) < _LONGEST_SHORT_LINE and word_count(line.text) <= _MOST_WORDS_IN_CAPTION
        models = []
        if has_status or is_command or not line.is_log or " " not in line.text:
            models = models_in(without_urls(line.text))
        is_item = bool(models) and is_short and _starts_with(line.text, models[0])
        is_listed = bool(models) and not is_title and (has_status or is_command or is_item)
        is_benchmark = is_command and any(said.name == "suite" for said in stated)
        if models:
            self._add_mentions(line, models, weightiest(stated), is_listed)
        elif (has_status and not is_title) or is_benchmark or (is_short and self._shows_loss(line)):
            self.facts.strays.append(line.place)
        if is_listed or (line.is_log and not is_benchmark):
            return
        self.facts.statements += filter(holds_throughout, stated)
        if line.is_heading:
            self._heading = [] if is_title else weightiest(stated)
            self._caption = []
        elif is_short and not is_title:
            self._caption = weightiest([said for said in stated if said.weight > Weight.IMPLIED]) or self._caption

    def _shows_loss(self, line: Line) -> bool:
        return not line.is_log and side_by_figures(line.text, self.facts.title) == BAD

    def _add_mentions(self, line: Line, models: list[Word], own: Failure, is_listed: bool) -> None:
        marks = marks_for(line.text, models)
        kind = kind_of(blanked(line.text, models))
        # A model's figures stand between its name and the next model's.
        bounds = [0, *(model.start for model in models[1:]), len(line.text)]
        for model, (start, end) in zip(models, pairwise(bounds), strict=True):
            mark = marks.get(model)
            side = mark.side if mark and mark.is_verdict else None
            side = side_by_figures(line.text[start:end], line.text, self.facts.title) or side
            if is_listed and not side and self.facts.sides.introduced == GOOD:
                side = GOOD
            said = [Claim({"model": model.meaning, **({"kind": kind} if kind else {})}, line.place), *own]
            if is_listed:
                said += self._caption + self._heading
            self.facts.mentions.append(Mention(model.meaning, said, side, is_listed))


def _has_passed(text: str) -> bool:
    if _TEST_PASSED.search(text) or {status_of(cell) for cell in text.split(" | ")} - {None} == {"passing"}:
        return True
    is_unharmed = bool(find("unharmed", text)) and not may_hold_ref(text)
    return is_unharmed and all(mark.side == GOOD for mark in marks_in(text))


def _starts_with(text: str, word: Word) -> bool:
    return bool(_BULLET.fullmatch(text[: word.start]))
