"""Telling a table's header from its rows."""

import re
from functools import lru_cache

from bisect_tool.triage.vocabulary import find, meaning_of, meanings, without, words

# Headings as they stand in a row whose separators have become plain spaces. Most are one word; the others are
# like `reason(reference only)`, `Inductor Ratio(old/new)`, `Target commit`, `model name` and `speed_up_new`.
SPACED_HEADING = re.compile(
    r"(?i)\s*(reason\s*\(reference only\)|(?:(?:eager|inductor|compilation_latency)[\s_]+ratio"
    r"|ratio\s+speedup)\s*\(\w+/\w+\)"
    r"|(?:nightly|main|target|refer|reference)[\s_]+(?:commit|branch)|model\s+name|\w+_(?:new|old)"
    r"|name|model|suite|category|threads?|dtype|precision|mode|device|shape|wrapper|backend"
    r"|scenario|accuracy|perf(?:ormance)?|reason|new|reference|result|status|sw|item|commit|branch)(?=\s|$)"
)
# Longer than any heading.
_LONGEST_HEADING = 80


@lru_cache(maxsize=1000)
def role_of(heading: str) -> str | None:
    """What a column holds, or None for figures and the like. `Dtype / Mode` holds a category."""
    if len(heading) > _LONGEST_HEADING:
        return None
    if meaning_of("columns", heading.partition("(")[0]) == "model":
        return "model"
    if role := meaning_of("columns", heading):
        return role
    roles = set(meanings("columns", heading))
    if roles == {"suite", "model"} and not words(without(heading, "columns")):
        return "model"
    if len(roles) > 1 and roles.isdisjoint({"model", "status", "reason"}) and not words(without(heading, "columns")):
        return "category"
    return None


def is_heading(cell: str) -> bool:
    """Whether it has a role, or speaks of an end or a figure."""
    if len(cell) > _LONGEST_HEADING:
        return False
    is_of_an_end = any(word.meaning.endswith("role") for word in find("marks", cell)) or re.search(r"\d\.\d", cell)
    return bool(role_of(cell) or is_of_an_end or find("headings", cell) or find("measures", cell))


def is_header(cells: list[str]) -> bool:
    """Whether the cells head a table of models, or one of packages and their commits."""
    if any(role_of(cell) == "model" for cell in cells):
        return any(is_heading(cell) and role_of(cell) != "model" for cell in cells)
    return any(cell.lower().rstrip(" *`").endswith("commit") and len(cell) < _LONGEST_HEADING for cell in cells[1:])
