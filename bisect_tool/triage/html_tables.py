"""Tables in HTML."""

from typing import NamedTuple

from bs4 import BeautifulSoup, Tag

from bisect_tool.triage.table import Row

# A report is anyone's text, and a huge colspan would fill the memory.
_WIDEST_CELL = 50


class _TallCell(NamedTuple):
    """A cell with a rowspan, whose text is repeated in the rows below it."""

    text: str
    rows_left: int


def html_rows(markup: str) -> list[Row]:
    tall_cells: dict[int, _TallCell] = {}
    return [_row(tr, tall_cells) for tr in BeautifulSoup(markup, "html.parser").find_all("tr")]


def _row(tr: Tag, tall_cells: dict[int, _TallCell]) -> Row:
    """`tall_cells` holds, by column, what reaches down from the rows above. It is updated for the rows below."""
    # Where a tag is left open, the parser puts the rows and cells that follow inside it.
    cells = [cell for cell in tr.find_all(["td", "th"]) if cell.find_parent("tr") is tr]
    row: Row = []
    while True:
        column = len(row)
        above = tall_cells.get(column)
        if above and above.rows_left > 0:
            tall_cells[column] = _TallCell(above.text, above.rows_left - 1)
            row.append(above.text)
        elif cells:
            cell = cells.pop(0)
            text = _own_text(cell)
            tall_cells[column] = _TallCell(text, _span(cell, "rowspan") - 1)
            width = min(_span(cell, "colspan"), _WIDEST_CELL)
            row.append(text)
            row.extend([""] * (width - 1))
        else:
            return row


def _own_text(cell: Tag) -> str:
    return "".join(part for part in cell.find_all(string=True) if part.find_parent(["td", "th"]) is cell)


def _span(cell: Tag, attribute: str) -> int:
    value = str(cell.get(attribute, ""))
    if value.isdecimal():
        return int(value)
    return 1
