"""A report as a sequence of lines and tables, whichever way its tables were written or mangled."""

import csv
import html
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from bisect_tool.triage.columns import SPACED_HEADING, is_header, role_of
from bisect_tool.triage.repro import SUITES

_HTML_TABLE = re.compile(r"(?is)<table\b.*?(?:</table\s*>|\Z)")
_UNSEEN = re.compile(r"(?is)<(style|head)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)|<html\b[^>]*>")
_BREAKS = re.compile(r"(?i)</?(?:p|br|div|h\d|li|ul|pre|table|body|html|details|summary)\b[^<>]*>")
_INLINE = re.compile(r"(?i)</?(?:a|b|i|em|strong|span|code|font|meta|link)\b[^<>]*>")
_LOG_NOISE = re.compile(r"^(?:[^\t]*\t[^\t]*\t)?\d{4}-\d\d-\d\d[Tt][\d:.]+[Zz] ?|\x1b\[[\d;]*m")
_QUOTED = re.compile(r"^(?: {0,3}>(?: |$))+")
_RULER = re.compile(r"\|?\s*:?-+:?\s*(?:\|\s*:?-+:?\s*)+\|?")
_SOFTWARE = re.compile(r"(?i)(py)?torch[\w-]*|dynamo_benchmarks|triton|transformers|timm")


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]


Block = str | Table


def _table(rows: list[list[str]]) -> Iterator[Block]:
    """Rows above the header, such as a merged title, are lines."""
    rows = [[" ".join(cell.split()) for cell in row] for row in rows if any(cell.strip() for cell in row)]
    start = next((index for index, row in enumerate(rows[:5]) if is_header(row)), 0)
    yield from (" ".join(row) for row in rows[:start])
    if rows:
        yield Table(rows[start], [row for row in rows[start + 1 :] if row != rows[start]])


def _html_rows(markup: str) -> list[list[str]]:
    rows: list[list[str]] = []
    spanning: dict[int, tuple[str, int]] = {}
    for tr in BeautifulSoup(markup, "html.parser").find_all("tr"):
        cells, row = [cell for cell in tr.find_all(["td", "th"]) if cell.find_parent("tr") is tr], list[str]()
        while cells or spanning.get(len(row), ("", 0))[1]:
            text, left = spanning.get(len(row), ("", 0))
            width = 1
            if not left:
                cell = cells.pop(0)
                left, width = (
                    int(n) if (n := str(cell.get(span, ""))).isdecimal() else 1 for span in ("rowspan", "colspan")
                )
                text = "".join(part for part in cell.find_all(string=True) if part.find_parent(["td", "th"]) is cell)
            spanning[len(row)] = (text, max(left - 1, 0))
            row += [text] + [""] * (min(width, 50) - 1)
        rows.append(row)
    return rows


def _markdown_cells(line: str) -> list[str]:
    parser = MarkdownIt()
    cells = re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))

    def text(cell: str) -> str:
        if not re.search(r"[*`\[\\&<]", cell):
            return cell
        tokens = parser.parseInline(cell.strip())[0].children or []
        return "".join(token.content for token in tokens if token.type in ("text", "code_inline", "text_special"))

    return list(map(text, cells))


def _unfold(cells: list[str], width: int) -> list[list[str]] | None:
    """Rows whose line breaks became spaces, so that each last cell runs into the next row's first."""
    if width < 2 or (len(cells) - 1) % (width - 1):
        return None
    rows, first = [], cells[0]
    for start in range(1, len(cells), width - 1):
        *middle, last = cells[start : start + width - 1]
        last, _, following = last.strip().rpartition(" ") if start + width - 1 < len(cells) else (last, "", "")
        rows.append([first, *middle, last])
        first = following
    return rows


def _caption_and_header(cells: list[str]) -> tuple[str, list[str]]:
    caption, _, first = cells[0].strip().rpartition(" ")
    return (caption, [first, *cells[1:]]) if not role_of(cells[0]) else ("", cells)


def _folded_pipes(line: str, ruler: re.Match[str]) -> Iterator[Block]:
    width = len(re.findall(r"-+", ruler[0]))
    before, body = re.split(r"(?<!\\)\|", line[: ruler.start()].strip().strip("|")), line[ruler.end() :].strip()
    caption, header = (before[0], before[1 : width + 1]) if len(before) > width else _caption_and_header(before)
    cells = _markdown_cells(body)
    if body.startswith("|"):
        rows = [cells[start : start + width] for start in range(0, len(cells), width + 1)]
    else:
        rows = _unfold(cells, width) or _unfold([*cells, ""], width) or [cells]
    yield caption
    yield from _table([header, *rows])


def _tabbed(lines: list[str]) -> Iterator[Block]:
    rows = list(csv.reader((line[:100_000] for line in lines), delimiter="\t", quoting=csv.QUOTE_NONE))
    cells = lines[0].split("\t")
    for width in range(2, min(len(cells), 40)) if len(lines) == 1 else ():
        if len(cells) % width == 0 and SPACED_HEADING.fullmatch(cells[width - 1]):  # the breaks became tabs
            unfolded = [cells[start : start + width] for start in range(0, len(cells), width)]
            unfolded = [] if role_of(cells[width]) or SPACED_HEADING.match(cells[width]) else unfolded
        else:
            unfolded = _unfold(cells, width) or []
        if unfolded and all(row[0] for row in unfolded) and unfolded[0][-1]:
            caption, header = _caption_and_header(unfolded[0])
            if is_header(header) and not role_of(unfolded[1][0]):
                yield caption
                rows = [header, *unfolded[1:]]
                break
    yield from _table(rows)


def _spaced_header(line: str) -> tuple[str, list[str], str] | None:
    """A caption, headings, and whatever follows them on the line."""
    for start in re.finditer(r"(?i)(?<!\S)(?=(?:name|model|suite|sw|item)\s)", line[:300]):
        header, end = list[str](), start.start()
        while found := SPACED_HEADING.match(line, end):
            header, end = [*header, found[1]], found.end()
        if is_header(header) and (len(header) > 2 or header[0].lower() in ("sw", "item", "name")):
            return line[: start.start()], header, line[end:]
    return None


def _spaced_rows(header: list[str], line: str) -> list[list[str]]:
    """A row starts a fixed number of words before each suite's or package's name, and its last cell takes the rest."""
    tokens, roles = line.split(), list(map(role_of, header))
    offset = roles.index("suite") if "suite" in roles else 0
    starts: list[int] = []
    for index, token in enumerate(tokens):
        stars = tokens[index : index + len(header)] == ["*"] * len(header)
        anchor = token.lower() in SUITES if "suite" in roles else _SOFTWARE.fullmatch(token)
        start = index if stars else index - offset
        if (stars or anchor) and start >= (starts[-1] + len(header) - (not stars) if starts else 0):
            starts.append(start)
    if not starts and "model" in roles and len(tokens) >= len(header) - 1 and not line.rstrip().endswith((".", ":")):
        starts = (
            [0]
            if re.search(r"(?i)\b(x|pass|fail\w*)\b|√|\d\.\d", line) and "/" not in tokens[0] and ".sh" not in line
            else []
        )
    rows = [tokens[start:end] for start, end in zip(starts, [*starts[1:], len(tokens)], strict=False)]
    return [[*row[: len(header) - 1], " ".join(row[len(header) - 1 :])] for row in rows] if starts[:1] == [0] else []


def _text_blocks(text: str) -> Iterator[Block]:
    text = html.unescape(_INLINE.sub("", _BREAKS.sub("\n", _UNSEEN.sub("", text)))).replace("\u00a0", " ")
    lines = [_LOG_NOISE.sub("", line.strip(" ")) for line in re.sub(r"\\[ \t]*\n\s*", " ", text).split("\n")]
    lines, index = [line for line in lines if line.strip()], 0

    def run_of(mark: str, start: int) -> int:
        """The end of the table's rows: the next line without the mark, or the next table's header."""
        for end in range(start, len(lines)):
            if mark not in lines[end].strip(" ") or (
                mark == "|" and end + 1 < len(lines) and _RULER.fullmatch(lines[end + 1].strip())
            ):
                return end
            if mark == "\t" and (not any(lines[end].split("\t")[1:]) or is_header(lines[end].split("\t"))):
                return end
        return len(lines)

    while index < len(lines):
        line, following, end = lines[index], lines[index + 1].strip() if index + 1 < len(lines) else "", index + 1
        if "|" in line and _RULER.fullmatch(following):
            end = run_of("|", index + 2)
            header, *rows = map(_markdown_cells, (line, *lines[index + 2 : end]))
            yield from _table([header, *((_unfold(rows[0], len(header)) if len(rows) == 1 else None) or rows)])
        elif "|" in line[:3000] and (ruler := _RULER.search(line[:3000])) and "|" in line[: ruler.start()]:
            yield from _folded_pipes(line, ruler)
        elif "\t" in line.strip() and (is_header(line.split("\t")[:40]) or _spaced_header(line)):
            end = run_of("\t", end)
            yield from _tabbed(lines[index:end])
        elif spaced := _spaced_header(line):
            caption, header, rest = spaced
            rows = _spaced_rows(header, rest)
            while end < len(lines) and (more := _spaced_rows(header, lines[end])):
                rows, end = rows + more, end + 1
            rows = rows or [[rest]] * (len(header) > 3 and bool(rest.strip()))  # to be reported as unread
            yield from (caption, Table(header, rows)) if rows else (line,)
        else:
            yield line
        index = end


def spreadsheet_rows(text: str, separators: str = ",;") -> list[list[str]]:
    """The rows of a CSV file from its header on, or none if the text is something else."""
    lines = [line[:100_000] for line in text.splitlines() if line.strip(" ,;\t") and not line.startswith("```")]
    for start, line in enumerate(lines[:6]):
        if re.search(r"\.(sh|py)\b", line):  # a transcript that shows the runner's file
            break
        for separator in separators:
            if is_header(line[:3000].split(separator)):
                return list(csv.reader(lines[start:], delimiter=separator))
    return []


def blocks(text: str) -> Iterator[Block]:
    text, start = textwrap.dedent("\n".join(_QUOTED.sub("", line) for line in text.splitlines())), 0
    if rows := spreadsheet_rows(text):
        yield from _table(rows)
        return
    for found in _HTML_TABLE.finditer(text):
        yield from _text_blocks(text[start : found.start()])
        yield from _table(_html_rows(found[0]))
        start = found.end()
    yield from _text_blocks(text[start:])
