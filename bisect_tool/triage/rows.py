"""Failing cases from a table's rows."""

import re
from collections.abc import Iterator

from bisect_tool.triage.columns import role_of
from bisect_tool.triage.plan import unread_entry
from bisect_tool.triage.table import Row, Table
from bisect_tool.triage.vocabulary import Settings, fails, kind_of, settings_in, words

# `hf_T5`, or with its owner, `openai/whisper-tiny`.
MODEL_NAME = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)?", re.ASCII)
# The roles of the columns that say how a model did.
_RESULT_ROLES = {"accuracy", "performance", "new", "result", "ratio", "new_speedup", "reason"}
_SETTING_ROLES = ("suite", "mode", "dtype", "device", "threads", "shape", "wrapper", "backend")
_BLANK = ("", "/", "-", "n/a", "na", "nan")
# A cell says `single` or `cpp`, where `settings_in` knows "single thread" and "cpp wrapper".
_IMPLIED_WORDS = {"threads": " thread", "wrapper": " wrapper"}

# A row's cells that are not blank, by the role of their column.
Cells = dict[str, str]


class UnreadableRowError(Exception):
    """Its text says what is wrong with the row."""


def is_case_table(table: Table) -> bool:
    roles = {role_of(heading) for heading in table.header}
    return "model" in roles and not roles.isdisjoint({*_RESULT_ROLES, "suite", "category"})


def cases_in(table: Table, unread: list[str]) -> Iterator[Settings]:
    """Where rows of stars divide a table, those above the first ran on many threads and those below on one."""
    roles = [role_of(heading) for heading in table.header]
    threads: Settings = {}
    if any(_is_stars(row) for row in table.rows):
        threads = {"threads": "multiple"}
    for row in table.rows:
        if _is_stars(row):
            threads = {"threads": "single"}
            continue
        try:
            cases = _cases_of_row(roles, row)
        except UnreadableRowError as error:
            unread.append(unread_entry(" | ".join(row), error))
            continue
        for case in cases:
            yield threads | case


def _is_stars(row: Row) -> bool:
    return set(row) - {""} == {"*"}


def _cases_of_row(roles: list[str | None], row: Row) -> list[Settings]:
    # A reason is free text, and may hold the table's separator.
    if any(row[len(roles) :]) and roles[-1] != "reason":
        raise UnreadableRowError("it has more cells than the header")

    cells: Cells = {}
    ratios = []
    for role, cell in zip(roles, row, strict=False):
        if not role or cell.lower() in _BLANK:
            continue
        cells.setdefault(role, cell)
        if role == "ratio":
            ratios.append(cell)

    # A table without results is a list of what fails.
    failures: list[Settings] = [{}]
    if _RESULT_ROLES.intersection(roles):
        failures = _failures(cells, ratios)
    if failures and not MODEL_NAME.fullmatch(cells.get("model", "")):
        raise UnreadableRowError("it names no model")
    return [{**_settings(cells), "model": cells["model"], **failure} for failure in failures]


def _settings(cells: Cells) -> Settings:
    settings = settings_in(cells.get("category", ""))
    for role in _SETTING_ROLES:
        if role in cells:
            stated = settings_in(cells[role] + _IMPLIED_WORDS.get(role, ""))
            settings[role] = stated.get(role) or cells[role].lower()
    return settings


def _failures(cells: Cells, ratios: list[str]) -> list[Settings]:
    """The scenario and kind of each failure in a row. It can fail in both accuracy and performance."""
    if ratios:
        return _slowdowns([_number(ratio) for ratio in ratios])
    if "new_speedup" in cells and "old_speedup" in cells:
        new = _number(cells["new_speedup"])
        old = _number(cells["old_speedup"]) or 1
        return _slowdowns([new / old])
    if "reference" in cells and fails(cells["reference"]):  # it is no regression
        return []
    if "new" in cells:
        return _failures_by_status(cells, cells["new"])
    if "result" in cells and "accuracy" not in cells:
        return _failures_by_status(cells, cells["result"])
    if "accuracy" in cells or "performance" in cells:
        return _failures_by_scenario(cells)
    if "reason" in cells or "scenario" in cells:
        return [_failure(_scenario(cells), _kind("", cells))]
    raise UnreadableRowError("it has no status")


def _slowdowns(ratios: list[float]) -> list[Settings]:
    """Each ratio is the new speed over the old. A model that did not run has a speed of 0."""
    worst = min(ratios)
    if worst == 0:
        return [_failure("performance", "crash")]
    if worst < 1:
        return [_failure("performance", "drop")]
    return []


def _failures_by_status(cells: Cells, status: str) -> list[Settings]:
    """For a row with one status. A result beside it, such as `xfail`, can excuse it."""
    is_excused = "result" in cells and fails(cells["result"]) is False
    if not _is_failing(status) or is_excused:
        return []
    return [_failure(_scenario(cells), _kind(status, cells))]


def _failures_by_scenario(cells: Cells) -> list[Settings]:
    """For a row with a column for accuracy, for performance, or for each."""
    failures = []
    for scenario in ("accuracy", "performance"):
        if scenario not in cells or not _is_failing(cells[scenario]):
            continue
        kind = _kind(cells[scenario], cells)
        if scenario == "performance" and kind == "accuracy":  # the reason is about the other column
            kind = None
        failures.append(_failure(scenario, kind))
    return failures


def _failure(scenario: str, kind: str | None) -> Settings:
    if kind is None:
        return {"scenario": scenario}
    return {"scenario": scenario, "kind": kind}


def _scenario(cells: Cells) -> str:
    if any("perf" in words(cells.get(role, "")) for role in ("scenario", "category")):
        return "performance"
    return "accuracy"


def _kind(status: str, cells: Cells) -> str | None:
    return kind_of(status) or kind_of(cells.get("reason", ""))


def _number(cell: str) -> float:
    """Reads `0.85`, `0.85x` or `0,85`."""
    try:
        return float(cell.lower().removesuffix("x").replace(",", "."))
    except ValueError:
        raise UnreadableRowError(f"{cell!r} is no number") from None


def _is_failing(cell: str) -> bool:
    failing = fails(cell)
    if failing is None:
        raise UnreadableRowError(f"{cell!r} is no status")
    return failing
