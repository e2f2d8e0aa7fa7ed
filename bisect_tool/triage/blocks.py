"""A report as a sequence of lines, tables and scripts, however they were written or mangled."""

import html
import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

from bisect_tool.errors import InputError
from bisect_tool.triage.claims import Place
from bisect_tool.triage.html_tables import html_rows
from bisect_tool.triage.markdown_tables import read_markdown_table, read_one_line_markdown_table
from bisect_tool.triage.plain_tables import read_aligned_table, read_spaced_table, read_tabbed_table, spreadsheet_rows
from bisect_tool.triage.scripts import Script, is_script, parses
from bisect_tool.triage.table import Block, Reading, Table, refuse_excess, table_blocks

# A report is anyone's text, and every line is looked at. docs/triage.md gives users these limits.
MOST_LINES = 50_000
MOST_TABLES = 500
# Each is parsed, so later blocks of code are read as logs.
_MOST_SCRIPTS = 8

# From `<table>` to `</table>`, or to the end of a report that was cut short.
_HTML_TABLE = re.compile(r"(?is)<table\b.*?(?:</table\s*>|\Z)")
# What a browser does not show: `<style>...</style>`, `<head>...</head>`, `<!-- ... -->` and `<html ...>`.
_HIDDEN_HTML = re.compile(r"(?is)<(style|head)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)|<html\b[^<>]*>")
# Tags are listed by name, since logs have angle brackets too, as in `<module>`.
_LINE_BREAKING_TAG = re.compile(r"(?i)</?(?:p|br|div|h\d|li|ul|pre|table|head|body|html|details|summary)\b[^<>]*>")
_INLINE_TAG = re.compile(r"(?i)</?(?:a|b|i|em|strong|span|code|font|meta|link|img)\b[^<>]*>")
# A CI log's `job<tab>step<tab>2026-01-01T00:00:00.1Z ` at the start of a line, and a terminal's colour codes.
_TIME_STAMP = re.compile(r"(?:[^\t]*\t[^\t]*\t)?\d{4}-\d\d-\d\d[Tt][\d:.]+[Zz] ?")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# The `> ` or `> > ` before a quoted line.
_QUOTE_MARKS = re.compile(r"(?m)^(?: {0,3}>(?: |$)){1,20}")
# More spaces than any layout needs, which would slow the patterns down.
_SOME_PADDING = " " * 200
_PADDING = re.compile(f"{_SOME_PADDING} +")
# The line that opens or closes a block of code. With a second fence on it, it is a code span.
_FENCE = re.compile(r"\s*(?:```+|~~~+)[^`]{0,40}")
# The top, the bottom or a ruler of a table that is drawn as a box.
_BORDER = re.compile(r"\s*(?:\+[-=+]+\+|[\u2500-\u257f]{4,}|-{2,}(?: +-{2,})+)\s*")
_BOX_SIDE = re.compile(r"[│┃║]")
# A sentence that is wrapped just before a ref, or before the "to" that leads to one.
_DANGLING = re.compile(r" (?:from|to|between|and|in|on|with|than|since) ?$")
_LEADING_REF = re.compile(r"(?P<joint>to )?[\[`]{0,2}(?:v?\d\.\d|[0-9a-f]{7})[^|\t]*$")
_FLAG = re.compile(r"\s*(--[a-z]|-d )")
# Markdown's other block of code, where it holds a script.
_INDENTED_SCRIPT = re.compile(r"(?m)^(?: {4}|\t)(?:import|from) \w.*\n(?:(?: {4}|\t).*\n|\n)*")
# A heading, a sentence, or a label such as `Output:`. The code `B, H, W = 1, 2, 3` is none.
_PROSE = r"##|(?!.* = )[A-Z][a-z']*(?:,? [A-Za-z']+){2}|[A-Z][\w ]*[:.!]?$"
# A script with no marks around it.
_BARE_SCRIPT = re.compile(rf"(?m)^import torch\b.*\n(?:(?!{_PROSE}).*\n)*")
_HEADING = re.compile(r"#{1,6} |\*\*[^*]+\*\*:?$")
# collect_env's output, which is often pasted outside a block of code. It runs to the next heading.
_ENVIRONMENT = re.compile(r"(?i)collecting environment information|is debug build:")
_LOG_LINE = re.compile(r'File "|Traceback \(|\[(?:pip3?|conda|rank\d+)\]|[EWI]\d{4} \d\d:')

# The clearest notation is tried first.
_TABLE_READERS = (
    read_markdown_table,
    read_one_line_markdown_table,
    read_tabbed_table,
    read_spaced_table,
    read_aligned_table,
)
# Every table has a pipe, or one of these words in its header. Looking for them first is far quicker on a long log.
_SIGN_OF_A_TABLE = re.compile(r"\||name|model|benchmark|test|workload|network|commit")


class Line(NamedTuple):
    number: int
    text: str
    # A program printed it, or it is in a block of code. Its words are then not the reporter's.
    is_log: bool = False

    @property
    def place(self) -> Place:
        return Place(self.number, self.text)

    @property
    def is_heading(self) -> bool:
        return not self.is_log and bool(_HEADING.match(self.text))


def blocks(text: str) -> Iterator[Line | Table | Script]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # A tag can end a line too.
    if text.count("\n") + sum(1 for _ in islice(_LINE_BREAKING_TAG.finditer(text), MOST_LINES + 1)) > MOST_LINES:
        raise InputError(f"the report has more than {MOST_LINES:,} lines, which is the limit; keep the part that fails")
    if text.lower().count("<table") > MOST_TABLES:
        raise InputError(f"the report has more than {MOST_TABLES} tables, which is the limit; split it")
    rows = 0
    cells = 0
    for block in _Layout().blocks(textwrap.dedent(_QUOTE_MARKS.sub("", _PADDING.sub(_SOME_PADDING, text)))):
        if isinstance(block, Table):
            rows += 1 + len(block.rows)
            cells += len(block.header) * (1 + len(block.rows))
            refuse_excess(rows, cells)
        yield block


class _Layout:
    def __init__(self) -> None:
        self._is_fenced = False
        self._scripts = 0
        self._is_in_environment = False

    def blocks(self, text: str) -> Iterator[Line | Table | Script]:
        if rows := spreadsheet_rows(text):
            # The title and notes above a spreadsheet's header, and any text below its rows, have no separators.
            yield from self._spreadsheet(text, rows)
            return
        start = 0
        number = 1
        for table in _HTML_TABLE.finditer(text):
            before = text[start : table.start()]
            yield from self._text_blocks(before, number)
            number += before.count("\n")
            yield from _numbered(table_blocks(html_rows(table[0])), Line(number, ""))
            number += table[0].count("\n")
            start = table.end()
        yield from self._text_blocks(text[start:], number)

    def _spreadsheet(self, text: str, rows: list[list[str]]) -> Iterator[Line | Table | Script]:
        header = text.find(rows[0][0])
        above = text[:header].rpartition("\n")[0]
        yield from self._text_blocks(above, 1)
        first = Line(text.count("\n", 0, header) + 1, "")
        yield from _numbered(table_blocks([row for row in rows if len(row) > 1]), first)
        yield from _numbered([row[0] for row in rows if len(row) == 1], first)

    def _text_blocks(self, text: str, number: int) -> Iterator[Line | Table | Script]:
        """The blocks of text that holds no HTML table, and starts in the line with this number."""
        text = _HIDDEN_HTML.sub(lambda hidden: "\n" * hidden[0].count("\n"), text)
        raw_lines = text.split("\n")
        fences = [index for index, line in enumerate(raw_lines) if _FENCE.fullmatch(line)]
        start = 0
        for end in [*fences, len(raw_lines)]:
            read = self._stretch if self._is_fenced else self._unfenced
            yield from read(raw_lines[start:end], number + start)
            if end < len(raw_lines):
                self._is_fenced = not self._is_fenced
                self._is_in_environment = False
            start = end + 1

    def _unfenced(self, raw_lines: list[str], number: int) -> Iterator[Line | Table | Script]:
        """A script is read as if it had fences."""
        text = "\n".join(raw_lines) + "\n"
        start = 0
        for script in _unfenced_scripts(text):
            first = text.count("\n", 0, script.start())
            end = first + script[0].count("\n")
            yield from self._stretch(raw_lines[start:first], number + start)
            self._is_fenced = True
            yield from self._stretch(raw_lines[first:end], number + first)
            self._is_fenced = False
            start = end
        yield from self._stretch(raw_lines[start:], number + start)

    def _stretch(self, raw_lines: list[str], number: int) -> Iterator[Line | Table | Script]:
        """The blocks between two fences."""
        may_be_script = self._is_fenced and self._scripts < _MOST_SCRIPTS
        if may_be_script and is_script(source := textwrap.dedent("\n".join(raw_lines))):
            self._scripts += 1
            yield Script(source.strip("\n") + "\n", Place(number, "a script"))
            # Its comments may say where it works.
            raw_lines = [line.partition("# ")[2] for line in raw_lines]
        lines = list(self._plain_lines(raw_lines, number))
        texts = [line.text for line in lines]
        index = 0
        while index < len(lines):
            reading = _read_at(texts, index)
            yield from _numbered(reading.blocks, lines[index])
            index = reading.end

    def _plain_lines(self, raw_lines: list[str], first_number: int) -> Iterator[Line]:
        """The lines that are not blank, without tags, borders or a log's time stamps."""
        for number, raw in _continued(raw_lines, first_number):
            stamp = _TIME_STAMP.match(raw)
            if stamp:
                raw = raw[stamp.end() :]
            for text in _without_markup(raw):
                if _HEADING.match(text) or _ENVIRONMENT.match(text):
                    self._is_in_environment = not _HEADING.match(text)
                if text.strip() and not _BORDER.fullmatch(text):
                    is_log = self._is_fenced or self._is_in_environment or stamp or _LOG_LINE.match(text)
                    yield Line(number, text, bool(is_log))


def _unfenced_scripts(text: str) -> list[re.Match[str]]:
    """Only its syntax shows that a bare one has taken in no prose, and has kept its indentation."""
    bare = islice(_BARE_SCRIPT.finditer(text), _MOST_SCRIPTS)
    whole = [script for script in bare if is_script(script[0]) and parses(script[0])]
    return whole or list(islice(_INDENTED_SCRIPT.finditer(text), _MOST_SCRIPTS))


def _continued(raw_lines: list[str], first_number: int) -> Iterator[tuple[int, str]]:
    """A command that goes on after a backslash, or with flags on the next line, becomes one line. So does a range."""
    parts = []
    for number, (raw, following) in enumerate(pairwise([*raw_lines, "", ""]), start=first_number):
        if raw.rstrip(" \t").endswith("\\"):
            parts.append(raw.rstrip(" \t")[:-1])
        elif _FLAG.match(following) and (parts or ".py" in raw):
            parts.append(raw.rstrip(" \t^`"))  # the marks of Windows' two shells
        elif (ref := _LEADING_REF.match(following)) and raw and (ref["joint"] or _DANGLING.search(raw[-10:])):
            parts.append(raw)
        else:
            yield number - len(parts), " ".join([*parts, raw])
            parts = []


def _without_markup(raw: str) -> list[str]:
    if "<" in raw:
        raw = _INLINE_TAG.sub("", _LINE_BREAKING_TAG.sub("\n", raw))
    text = _COLOUR.sub("", html.unescape(raw))
    if not text.isascii():
        text = text.replace("\N{NO-BREAK SPACE}", " ")
        if not _BORDER.fullmatch(text):
            text = _BOX_SIDE.sub("|", text)
    # Tabs at a line's ends stay, since they stand for empty cells.
    return [line.strip(" ") for line in text.split("\n")]


def _read_at(lines: list[str], start: int) -> Reading:
    if _SIGN_OF_A_TABLE.search(lines[start].lower()):
        for read_table in _TABLE_READERS:
            if reading := read_table(lines, start):
                return reading
    return Reading([lines[start]], start + 1)


def _numbered(found: list[Block], first: Line) -> Iterator[Line | Table]:
    for block in found:
        if isinstance(block, Table):
            yield replace(block, line=first.number)
        elif block.strip():
            yield Line(first.number, block, first.is_log)
