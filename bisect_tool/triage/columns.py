"""What a table's columns mean."""

import re

from bisect_tool.triage.vocabulary import words

# For each role, the headings that have it, as `words` spells them: `Ratio (New/Old)` is `ratio new old`.
_ROLES = {
    "model": r"(model|benchmark|test)s?( names?)?|name",
    "suite": r"(benchmark |test )?suites?",
    "category": r"category|config(uration)?",
    "threads": r"threads?( mode)?",
    "dtype": r"dtype|dt|precision|data ?type",
    "mode": r"mode|phase",
    "device": r"dev|device",
    "shape": r"shapes?",
    "wrapper": r"wrapper",
    "backend": r"backend",
    "scenario": r"scenario",
    "accuracy": r"accuracy|acc",
    "performance": r"perf|performance",
    "reason": r"(fail(ure)? )?(reason|error|message|log|comment|note)s?( .*)?",
    "ratio": r"(ratio speed ?up|speed ?up ratio|inductor ratio|ratio)( (new|old|target|baseline))*",
    "speedup": r"speed ?up",
    "new_speedup": r"speed ?up (new|target)|(new|target) speed ?up",
    "old_speedup": r"speed ?up (old|baseline|reference)|(old|baseline|reference) speed ?up",
    "new": r"(accuracy )?(new|target|actual|current)( (status|result|accuracy))?",
    "reference": r"(accuracy )?(reference|refer|ref|baseline|expected|old|previous)( (status|result|accuracy))?",
    "result": r"result|status",
}
# Headings as they stand in a row whose separators have become plain spaces. Most are one word; the others are
# like `reason(reference only)`, `Inductor Ratio(old/new)`, `Target commit`, `model name` and `speed_up_new`.
SPACED_HEADING = re.compile(
    r"(?i)\s*(reason\s*\(reference only\)|(?:(?:eager|inductor|compilation_latency)[\s_]+ratio"
    r"|ratio\s+speedup)\s*\(\w+/\w+\)"
    r"|(?:nightly|main|target|refer|reference)[\s_]+(?:commit|branch)|model\s+name|\w+_(?:new|old)"
    r"|name|model|suite|category|threads?|dtype|precision|mode|device|shape|wrapper|backend"
    r"|scenario|accuracy|perf(?:ormance)?|reason|new|reference|result|status|sw|item|commit|branch)(?=\s|$)"
)


def role_of(heading: str) -> str | None:
    plain = words(heading)
    for role, pattern in _ROLES.items():
        if re.fullmatch(pattern, plain):
            return role
    return None


def is_header(cells: list[str]) -> bool:
    """Whether the cells head a table of models, or one of packages and their commits."""
    roles = {role_of(cell) for cell in cells} - {None}
    if "model" in roles and len(roles) > 1:
        return True
    return any(re.search(r"\bcommit$", words(cell)) for cell in cells[1:])
