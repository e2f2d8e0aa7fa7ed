"""Tables with pipes between their cells: Markdown's, with or without their line breaks, and those drawn as boxes."""

import re

from bisect_tool.triage.headings import is_header
from bisect_tool.triage.table import (
    LONGEST_HEADER,
    Reading,
    Row,
    refuse_excess,
    split_caption,
    table_blocks,
    unfolded_rows,
)

# The line under a header: `| --- | :-: |` or `-- | --`.
_RULER = re.compile(r"(?<![-\s])\s*\|?\s*:?-+:?\s*(?:[|+]\s*:?-+:?\s*)+\|?")
_UNESCAPED_PIPE = re.compile(r"(?<!\\)\|")
# `[text](url)`, whose text is kept
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)")
# Emphasis, the ticks of a code span, and the backslash of an escape. A star by itself stays.
_MARKUP = re.compile(r"\*\*|`|\*(?=\w)|(?<=\w)\*|\\(?=[_*|\[\]])")


def read_markdown_table(lines: list[str], start: int) -> Reading | None:
    """The table whose header is the line at `start`, if it is one."""
    if _is_header_line(lines, start):
        first_row = start + 2
    elif _is_header_without_ruler(lines, start):
        first_row = start + 1
    else:
        return None
    end = first_row
    while end < len(lines) and "|" in lines[end] and not _is_header_line(lines, end):
        end += 1

    refuse_excess(end - first_row, sum(line.count("|") - 1 for line in lines[start:end]))
    header = _cells(lines[start])
    # Where the table has no pipe at its edge, one at the start of a line comes after an empty cell.
    has_edge = lines[start].lstrip().startswith("|")
    if has_edge and _RULER.fullmatch(lines[start + 1][:LONGEST_HEADER]) and len(_cells(lines[start + 1])) > len(header):
        header = ["", *header]
        has_edge = False
    rows = [_cells(line if has_edge or line.count("|") >= len(header) else f"|{line}") for line in lines[first_row:end]]
    if len(rows) == 1:  # it may be many, without their line breaks
        rows = unfolded_rows(rows[0], len(header)) or rows
    return Reading(table_blocks([header, *rows]), end)


def read_one_line_markdown_table(lines: list[str], start: int) -> Reading | None:
    """The table whose header, ruler and rows are all on the line at `start`, if there is one."""
    line = lines[start]
    if "|" not in line[:LONGEST_HEADER]:
        return None
    ruler = _RULER.search(line[:LONGEST_HEADER])
    if not ruler or "|" not in line[: ruler.start()]:
        return None

    refuse_excess(0, line.count("|"))
    width = len(re.findall(r"-+", ruler[0]))
    before_ruler = _UNESCAPED_PIPE.split(line[: ruler.start()].strip().strip("|"))
    if len(before_ruler) > width:
        caption = before_ruler[0]
        header = before_ruler[1 : width + 1]
    else:
        caption, header = split_caption(before_ruler)
    rows = _rows_on_one_line(line[ruler.end() :].strip(), width)
    return Reading([caption, *table_blocks([header, *rows])], start + 1)


def _is_header_line(lines: list[str], index: int) -> bool:
    if "|" not in lines[index] or index + 1 == len(lines):
        return False
    return bool(_RULER.fullmatch(lines[index + 1].strip()[:LONGEST_HEADER]))


def _is_header_without_ruler(lines: list[str], index: int) -> bool:
    """As in a box, whose borders have been dropped."""
    pipes = lines[index].count("|")
    if not pipes or index + 1 == len(lines) or lines[index + 1].count("|") != pipes:
        return False
    return len(lines[index]) < LONGEST_HEADER and is_header(lines[index].strip().strip("|").split("|"))


def _rows_on_one_line(text: str, width: int) -> list[Row]:
    cells = _cells(text)
    if text.startswith("|"):
        # Rows with pipes at both edges, `| a | b | | c | d |`, have an empty cell between them.
        return [cells[start : start + width] for start in range(0, len(cells), width + 1)]
    # The last cell may have been empty, and its pipe taken for the table's edge.
    for candidate in (cells, [*cells, ""]):
        if rows := unfolded_rows(candidate, width):
            return rows
    return [cells]


def _cells(line: str) -> Row:
    inside_edges = line.strip().removeprefix("|").removesuffix("|")
    return [_plain_text(cell) for cell in _UNESCAPED_PIPE.split(inside_edges)]


def _plain_text(cell: str) -> str:
    return _MARKUP.sub("", _LINK.sub(r"\1", cell))
