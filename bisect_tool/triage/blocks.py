"""A report as a sequence of lines and tables, whichever way its tables were written or mangled."""

import html
import re
import textwrap
from collections.abc import Iterator

from bisect_tool.triage.html_tables import html_rows
from bisect_tool.triage.markdown_tables import read_markdown_table, read_one_line_markdown_table
from bisect_tool.triage.plain_tables import read_spaced_table, read_tabbed_table, spreadsheet_rows
from bisect_tool.triage.table import Block, Reading, table_blocks

# From `<table>` to `</table>`, or to the end of a report that was cut short.
_HTML_TABLE = re.compile(r"(?is)<table\b.*?(?:</table\s*>|\Z)")
# What a browser does not show: `<style>...</style>`, `<head>...</head>`, `<!-- ... -->` and `<html ...>`.
_HIDDEN_HTML = re.compile(r"(?is)<(style|head)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)|<html\b[^>]*>")
# Tags are listed by name, since logs have angle brackets too, as in `<module>`.
_LINE_BREAKING_TAG = re.compile(r"(?i)</?(?:p|br|div|h\d|li|ul|pre|table|body|html|details|summary)\b[^<>]*>")
_INLINE_TAG = re.compile(r"(?i)</?(?:a|b|i|em|strong|span|code|font|meta|link)\b[^<>]*>")
# A CI log's `job<tab>step<tab>2026-01-01T00:00:00.1Z ` at the start of a line, and a terminal's colour codes.
_LOG_NOISE = re.compile(r"^(?:[^\t]*\t[^\t]*\t)?\d{4}-\d\d-\d\d[Tt][\d:.]+[Zz] ?|\x1b\[[\d;]*m")
# The `> ` or `> > ` before a quoted line.
_QUOTE_MARKS = re.compile(r"^(?: {0,3}>(?: |$))+")
# The backslash with which a command goes on in the next line.
_CONTINUATION = re.compile(r"\\[ \t]*\n\s*")

# The clearest notation is tried first.
_TABLE_READERS = (read_markdown_table, read_one_line_markdown_table, read_tabbed_table, read_spaced_table)


def blocks(text: str) -> Iterator[Block]:
    unquoted = [_QUOTE_MARKS.sub("", line) for line in text.splitlines()]
    text = textwrap.dedent("\n".join(unquoted))
    if rows := spreadsheet_rows(text):
        yield from table_blocks(rows)
        return
    start = 0
    for table in _HTML_TABLE.finditer(text):
        yield from _text_blocks(text[start : table.start()])
        yield from table_blocks(html_rows(table[0]))
        start = table.end()
    yield from _text_blocks(text[start:])


def _text_blocks(text: str) -> Iterator[Block]:
    """The blocks of text that holds no HTML table."""
    lines = _plain_lines(text)
    index = 0
    while index < len(lines):
        reading = _read_at(lines, index)
        yield from reading.blocks
        index = reading.end


def _read_at(lines: list[str], start: int) -> Reading:
    for read_table in _TABLE_READERS:
        if reading := read_table(lines, start):
            return reading
    return Reading([lines[start]], start + 1)


def _plain_lines(text: str) -> list[str]:
    """The lines that are not blank, without tags or a log's time stamps."""
    text = _HIDDEN_HTML.sub("", text)
    text = _LINE_BREAKING_TAG.sub("\n", text)
    text = _INLINE_TAG.sub("", text)
    text = html.unescape(text).replace("\N{NO-BREAK SPACE}", " ")
    text = _CONTINUATION.sub(" ", text)
    # Tabs at a line's ends stay, since they stand for empty cells.
    lines = [_LOG_NOISE.sub("", line.strip(" ")) for line in text.split("\n")]
    return [line for line in lines if line.strip()]
