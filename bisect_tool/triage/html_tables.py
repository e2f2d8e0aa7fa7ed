"""Tables in HTML."""

import html
import re
from typing import NamedTuple

from bisect_tool.triage.table import Row, refuse_excess

# Reports leave tags open, so a row or a cell runs until the next tag of any of these. A parser that builds a tree
# nests them instead, and takes seconds over a large table.
_ROW_OR_CELL = re.compile(r"(?i)<(?P<closes>/?)(?P<name>tr|td|th)\b(?P<attributes>[^<>]*)>")
_BREAK = re.compile(r"(?i)<(br|/p|/div)\b[^<>]*>")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
# A report is anyone's text, and a huge colspan would fill the memory.
_WIDEST_CELL = 50
# Of one cell. Spreadsheets wrap its text in long styles.
_LONGEST_MARKUP = 10_000


class _Cell(NamedTuple):
    text: str
    # The text of a cell with a rowspan is repeated in the rows below it.
    rows: int
    columns: int


def html_rows(markup: str) -> list[Row]:
    lowered = markup.lower()
    refuse_excess(lowered.count("<tr"), lowered.count("<td") + lowered.count("<th"))
    tall_cells: dict[int, _Cell] = {}
    rows = []
    count = 0
    for cells in _cells_by_row(markup):
        rows.append(_row(cells, tall_cells))
        count += len(rows[-1])
        refuse_excess(len(rows), count)
    return rows


def _cells_by_row(markup: str) -> list[list[_Cell]]:
    rows: list[list[_Cell]] = [[]]
    tags = list(_ROW_OR_CELL.finditer(markup))
    ends = [tag.start() for tag in tags[1:]] + [len(markup)]
    for tag, end in zip(tags, ends, strict=False):
        if tag["closes"]:
            continue
        if tag["name"].lower() == "tr":
            rows.append([])
            continue
        text = html.unescape(_TAG.sub("", _BREAK.sub(" ", markup[tag.end() : min(end, tag.end() + _LONGEST_MARKUP)])))
        rows[-1].append(_Cell(text, _span(tag["attributes"], "rowspan"), _span(tag["attributes"], "colspan")))
    return rows


def _row(cells: list[_Cell], tall_cells: dict[int, _Cell]) -> Row:
    """`tall_cells` holds, by column, what reaches down from the rows above. It is updated for the rows below."""
    remaining = iter(cells)
    row: Row = []
    while True:
        column = len(row)
        above = tall_cells.get(column)
        cell = above if above and above.rows > 0 else next(remaining, None)
        if cell is None:
            return row
        tall_cells[column] = cell._replace(rows=cell.rows - 1)
        row.append(cell.text)
        row.extend([""] * (min(cell.columns, _WIDEST_CELL) - 1))


def _span(attributes: str, name: str) -> int:
    if attributes and (value := re.search(rf"""(?i){name}\s*=\s*["']?([0-9]{{1,6}})""", attributes)):
        return int(value[1])
    return 1
