"""What a table's columns mean."""

import re

from bisect_tool.triage.vocabulary import words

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
# Headings as they stand in a row whose separators have become plain spaces.
SPACED_HEADING = re.compile(
    r"(?i)\s*(reason\s*\(reference only\)|(?:(?:eager|inductor|compilation_latency)[\s_]+ratio"
    r"|ratio\s+speedup)\s*\(\w+/\w+\)"
    r"|(?:nightly|main|target|refer|reference)[\s_]+(?:commit|branch)|model\s+name|\w+_(?:new|old)"
    r"|name|model|suite|category|threads?|dtype|precision|mode|device|shape|wrapper|backend"
    r"|scenario|accuracy|perf(?:ormance)?|reason|new|reference|result|status|sw|item|commit|branch)(?=\s|$)"
)


def role_of(heading: str) -> str | None:
    plain = words(heading)
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, plain)), None)


def is_header(cells: list[str]) -> bool:
    roles = {role_of(cell) for cell in cells} - {None}
    return len(cells) > 1 and (
        ("model" in roles and len(roles) > 1) or any(re.search(r"\bcommit$", words(c)) for c in cells[1:])
    )
