"""Tables without markup: CSV, and cells with tabs or only spaces between them."""

import csv
import re
from typing import NamedTuple

from bisect_tool.errors import InputError
from bisect_tool.triage.headings import SPACED_HEADING, is_header, role_of
from bisect_tool.triage.table import (
    LONGEST_HEADER,
    LONGEST_ROW,
    Block,
    Reading,
    Row,
    Table,
    refuse_excess,
    split_caption,
    table_blocks,
    unfolded_rows,
)
from bisect_tool.triage.vocabulary import SUITES

# A spreadsheet may have a title and a few notes above its header.
_LINES_SEARCHED_FOR_HEADER = 6
# More than any report's table has. It bounds the work on a line that holds a whole table.
_MOST_COLUMNS = 40
# A header that shares its line with a caption starts within this many characters.
_LONGEST_CAPTION = 300
# Fewer known headings in a row than this can be prose, such as "model accuracy".
_FEWEST_SPACED_HEADINGS = 3
# With this many it is surely a header, even if no row can be made out after it.
_FEWEST_SURE_HEADINGS = 4

_GAP = re.compile(r" {2,}")
# A word that can be a table's first heading.
_FIRST_HEADING = re.compile(r"(?<!\S)(?:name|model|suite|sw|item)\s")
# What starts a row in a table of versions: `pytorch`, `torchvision`, `triton`.
_PACKAGE = re.compile(r"(?i)(py)?torch[\w-]*|dynamo_benchmarks|triton|transformers|timm")
# A status or a figure: `X`, `pass`, `fail_accuracy`, `√`, `0.85`.
_RESULT = re.compile(r"(?i)\b(x|pass|fail\w*)\b|√|\d\.\d")


class _SpacedHeader(NamedTuple):
    """A line in three parts: what precedes the headings, the headings, and what follows them."""

    caption: str
    headings: Row
    rest: str


def spreadsheet_rows(text: str, separators: str = ",;") -> list[Row]:
    """The rows of a CSV file from its header on, or none if the text is something else."""
    lines = [line[:LONGEST_ROW] for line in text.splitlines() if line.strip(" ,;\t") and not line.startswith("```")]
    for start, line in enumerate(lines[:_LINES_SEARCHED_FOR_HEADER]):
        if re.search(r"\.(sh|py)\b", line):  # a transcript that shows the runner's file
            break
        for separator in separators:
            if is_header(line[:LONGEST_HEADER].split(separator)):
                return _csv_rows(lines[start:], separator)
    return []


def _csv_rows(lines: list[str], separator: str) -> list[Row]:
    try:
        return list(csv.reader(lines, delimiter=separator))
    except csv.Error as error:  # such as a quotation mark that is never closed
        raise InputError(f"cannot read the table as CSV: {error}") from error


def read_tabbed_table(lines: list[str], start: int) -> Reading | None:
    """The table with tabs between its cells that begins on the line at `start`, if there is one."""
    line = lines[start]
    if "\t" not in line.strip():
        return None
    if not is_header(line.split("\t", _MOST_COLUMNS)) and not _spaced_header(line):
        return None
    refuse_excess(0, line.count("\t"))
    end = start + 1
    while end < len(lines) and _is_tabbed_row(lines[end]):
        end += 1

    if end == start + 1 and (blocks := _one_line_tabbed_table(line.split("\t"))):
        return Reading(blocks, end)
    rows = [row[:LONGEST_ROW].split("\t") for row in lines[start:end]]
    return Reading(table_blocks(rows), end)


def _is_tabbed_row(line: str) -> bool:
    cells = line.split("\t")
    return any(cells[1:]) and not is_header(cells[:_MOST_COLUMNS])


def _one_line_tabbed_table(cells: list[str]) -> list[Block]:
    """The table that has lost its line breaks, if these cells are one. Nothing gives its width, so each is tried."""
    for width in range(2, min(len(cells), _MOST_COLUMNS)):
        rows = _tabbed_rows_of_width(cells, width)
        if not rows or not all(row[0] for row in rows) or not rows[0][-1]:
            continue
        caption, header = split_caption(rows[0])
        # With too small a width, the second row starts with a heading.
        if is_header(header) and not role_of(rows[1][0]):
            return [caption, *table_blocks([header, *rows[1:]])]
    return []


def _tabbed_rows_of_width(cells: list[str], width: int) -> list[Row]:
    breaks_became_tabs = len(cells) % width == 0 and SPACED_HEADING.fullmatch(cells[width - 1])
    if not breaks_became_tabs:
        return unfolded_rows(cells, width)
    if role_of(cells[width]) or SPACED_HEADING.match(cells[width]):  # the header goes on
        return []
    return [cells[start : start + width] for start in range(0, len(cells), width)]


def read_aligned_table(lines: list[str], start: int) -> Reading | None:
    """The table with two spaces or more between its cells that begins on the line at `start`, if there is one."""
    if "  " not in lines[start] or len(lines[start]) > LONGEST_HEADER:
        return None
    header = _GAP.split(lines[start].strip())
    if not is_header(header):
        return None
    rows = []
    end = start + 1
    while end < len(lines) and len(row := _GAP.split(lines[end].strip(), len(header) - 1)) == len(header):
        rows.append(row)
        end += 1
    if not rows:
        return None
    return Reading(table_blocks([header, *rows]), end)


def read_spaced_table(lines: list[str], start: int) -> Reading | None:
    """The table with only spaces between its cells that begins on the line at `start`, if there is one."""
    header = _spaced_header(lines[start])
    if not header:
        return None
    rows = _spaced_rows(header.headings, header.rest)
    end = start + 1
    while end < len(lines) and (more := _spaced_rows(header.headings, lines[end])):
        rows.extend(more)
        end += 1

    if not rows and len(header.headings) >= _FEWEST_SURE_HEADINGS and header.rest.strip():
        rows = [[header.rest]]  # to be reported as unread
    if not rows:
        return None
    return Reading([header.caption, Table(header.headings, rows)], end)


def _spaced_header(line: str) -> _SpacedHeader | None:
    for first in _FIRST_HEADING.finditer(line[:_LONGEST_CAPTION].lower()):
        headings = []
        end = first.start()
        while found := SPACED_HEADING.match(line, end):
            headings.append(found[1])
            end = found.end()
        if len(headings) < 2 or not is_header(headings):
            continue
        if len(headings) >= _FEWEST_SPACED_HEADINGS or headings[0].lower() in ("sw", "item", "name"):
            return _SpacedHeader(line[: first.start()], headings, line[end:])
    return None


def _spaced_rows(header: Row, line: str) -> list[Row]:
    """The rows on a line, if it starts with one. Each word is a cell, and a row's last cell takes the rest."""
    tokens = line.split()
    roles = [role_of(heading) for heading in header]
    starts = _row_starts(roles, tokens)
    if not starts and _is_one_row(roles, line):
        starts = [0]
    if not starts or starts[0] != 0:
        return []

    last_column = len(header) - 1
    rows = []
    for start, end in zip(starts, [*starts[1:], len(tokens)], strict=True):
        row = tokens[start:end]
        rows.append([*row[:last_column], " ".join(row[last_column:])])
    return rows


def _row_starts(roles: list[str | None], tokens: list[str]) -> list[int]:
    """A row is known by its stars, by the name in its suite column, or else by the package that it starts with."""
    width = len(roles)
    starts: list[int] = []
    for index, token in enumerate(tokens):
        shortest_row = width - 1  # the last cell may be empty
        if tokens[index : index + width] == ["*"] * width:
            start = index
            shortest_row = width
        elif "suite" in roles and token.lower() in SUITES:
            start = index - roles.index("suite")
        elif "suite" not in roles and _PACKAGE.fullmatch(token):
            start = index
        else:
            continue
        # A name that comes sooner is a word of the row before.
        earliest = starts[-1] + shortest_row if starts else 0
        if start >= earliest:
            starts.append(start)
    return starts


def _is_one_row(roles: list[str | None], line: str) -> bool:
    """Whether a line that names no suite is a model's row, and not a sentence, a path or a command."""
    tokens = line.split()
    if "model" not in roles or len(tokens) < len(roles) - 1:
        return False
    if line.rstrip().endswith((".", ":")) or "/" in tokens[0] or ".sh" in line:
        return False
    return bool(_RESULT.search(line))
