"""A report's table, and what the readers of its several notations share."""

import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

from bisect_tool.errors import InputError
from bisect_tool.triage.headings import is_header, is_heading, role_of

# Only a title or two stands above a header, so a later row that looks like one is data.
_ROWS_SEARCHED_FOR_HEADER = 5
# A header is short. The limit keeps the search for one quick on a log's very long lines.
LONGEST_HEADER = 3000
# Below the csv module's limit for a field, at which it raises an error.
LONGEST_ROW = 100_000

# A cell may hold a whole log, of which the start says enough.
LONGEST_CELL = 2000
# A report is anyone's text, and every cell is looked at. docs/triage.md gives users these limits.
MOST_ROWS = 5000
MOST_CELLS = 50_000

Row = list[str]


@dataclass(frozen=True)
class Table:
    header: Row
    rows: list[Row]
    # The number of its first line in the report.
    line: int = 0


# What a table's reader finds: the table, and the text around it.
Block = str | Table


class Reading(NamedTuple):
    """The blocks that some of a report's lines make, and the index of the first line after those."""

    blocks: list[Block]
    end: int


def refuse_excess(rows: int, cells: int) -> None:
    if rows > MOST_ROWS or cells > MOST_CELLS:
        limits = f"{MOST_ROWS:,} rows or {MOST_CELLS:,} cells"
        raise InputError(f"the report's tables have more than {limits}, which is the limit; keep the rows that fail")


def table_blocks(raw_rows: list[Row]) -> list[Block]:
    """The table that the rows make. Rows above its header, such as a merged title, become lines."""
    refuse_excess(len(raw_rows), sum(map(len, raw_rows)))
    rows = [_tidied(row) for row in raw_rows]
    rows = [row for row in rows if any(row)]
    if not rows:
        return []
    start = _header_index(rows)
    header = rows[start]
    above = rows[:start]
    if above and len(above[-1]) == len(header) and sum(map(bool, above[-1])) > 1:
        header = _under_groups(header, above.pop())
    titles = [" ".join(row) for row in above]
    # A long table may repeat its header.
    body = [row for row in rows[start + 1 :] if row != rows[start]]
    return [*titles, Table(header, body)]


def _under_groups(header: Row, groups: Row) -> Row:
    """The row above a header can name groups of columns, each in its group's first cell."""
    headings = []
    group = ""
    for heading, above in zip(header, groups, strict=True):
        group = above or group
        is_own = role_of(heading) not in (None, "status") or "ratio" in heading.lower()
        headings.append(heading if is_own else f"{group} {heading}".strip())
    return headings


def _tidied(row: Row) -> Row:
    return [" ".join(unicodedata.normalize("NFKC", cell[:LONGEST_CELL]).split()) for cell in row]


def _header_index(rows: list[Row]) -> int:
    for index, row in enumerate(rows[:_ROWS_SEARCHED_FOR_HEADER]):
        if is_header(row):
            return index
    # Under a row that names groups of columns, and so has gaps.
    if len(rows) > 1 and "" in rows[0][1:] and all(map(is_heading, rows[1])):
        return 1
    return 0


def unfolded_rows(cells: list[str], width: int) -> list[Row]:
    """The rows of a table whose line breaks became spaces, or none if the cells do not make rows of this width.

    Each row's last cell has run into the next row's first: the cells `a`, `b c`, `d` are the rows `a, b` and `c, d`.
    """
    step = width - 1
    if step < 1 or (len(cells) - 1) % step:
        return []
    rows = []
    first = cells[0]
    for start in range(1, len(cells), step):
        *middle, last = cells[start : start + step]
        next_first = ""
        if start + step < len(cells):
            last, _, next_first = last.strip().rpartition(" ")
        rows.append([first, *middle, last])
        first = next_first
    return rows


def split_caption(cells: list[str]) -> tuple[str, Row]:
    """The caption and the header, where a caption may have run into the first heading."""
    if role_of(cells[0]):
        return "", cells
    caption, _, first_heading = cells[0].strip().rpartition(" ")
    return caption, [first_heading, *cells[1:]]
