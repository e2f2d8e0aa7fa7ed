"""Failing cases from a table's rows."""

import re
from collections.abc import Iterator

from bisect_tool.triage.blocks import Table
from bisect_tool.triage.columns import role_of
from bisect_tool.triage.vocabulary import Settings, fails, kind_of, settings_in, words

MODEL_NAME = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)?", re.ASCII)
_VERDICTS = {"accuracy", "performance", "new", "result", "ratio", "new_speedup", "reason"}
_BLANK = ("", "/", "-", "n/a", "na", "nan")
_SPELT_OUT = {"threads": "{} thread", "wrapper": "{} wrapper"}


class UnreadableRowError(Exception):
    pass


def is_case_table(table: Table) -> bool:
    roles = set(map(role_of, table.header))
    return "model" in roles and bool(roles & (_VERDICTS | {"suite", "category"}))


def _number(cell: str) -> float:
    try:
        return float(cell.lower().removesuffix("x").replace(",", "."))
    except ValueError:
        raise UnreadableRowError(f"{cell!r} is no number") from None


def _status(cell: str) -> bool:
    failing = fails(cell)
    if failing is None:
        raise UnreadableRowError(f"{cell!r} is no status")
    return failing


def _settings(cells: dict[str, str]) -> Settings:
    settings = settings_in(cells.get("category", ""))
    for key in ("suite", "mode", "dtype", "device", "threads", "shape", "wrapper", "backend"):
        if cell := cells.get(key):
            settings[key] = settings_in(_SPELT_OUT.get(key, "{}").format(cell)).get(key) or cell.lower()
    return settings


def _failures(cells: dict[str, str], ratios: list[str]) -> Iterator[Settings]:
    reason, context = cells.get("reason", ""), words(f"{cells.get('scenario')} {cells.get('category')}")
    scenario = "performance" if "perf" in context else "accuracy"
    if ratios or {"new_speedup", "old_speedup"} <= cells.keys():
        values = list(map(_number, ratios)) or [_number(cells["new_speedup"]) / (_number(cells["old_speedup"]) or 1)]
        if min(values) < 1:
            yield {"scenario": "performance", "kind": "drop" if min(values) else "crash"}
    elif "reference" in cells and fails(cells["reference"]):
        return
    elif status := cells.get("new") or (cells.get("result") if "accuracy" not in cells else None):
        if _status(status) and fails(cells.get("result", "x")) is not False:
            yield {"scenario": scenario, "kind": kind_of(status) or kind_of(reason)}
    elif "accuracy" in cells or "performance" in cells:
        for column in ("accuracy", "performance"):
            if column in cells and _status(cells[column]):
                kind = kind_of(cells[column]) or kind_of(reason)
                yield {"scenario": column, "kind": None if (column, kind) == ("performance", "accuracy") else kind}
    elif reason or "scenario" in cells:
        yield {"scenario": scenario, "kind": kind_of(reason)}
    else:
        raise UnreadableRowError("it has no status")


def cases_in(table: Table, unread: list[str]) -> Iterator[Settings]:
    """Where rows of stars divide a table, those above the first ran on many threads and those below on one."""
    roles = list(map(role_of, table.header))
    starred = [set(row) - {""} == {"*"} for row in table.rows]
    first_star = starred.index(True) if True in starred else None
    for number, row in enumerate(table.rows):
        if starred[number]:
            continue
        filled = [(role, cell) for role, cell in zip(roles, row, strict=False) if role and cell.lower() not in _BLANK]
        cells = dict(reversed(filled))
        threads = {} if first_star is None else {"threads": "multiple" if number < first_star else "single"}
        try:
            if len(row) > len(roles) and any(row[len(roles) :]) and roles[-1] != "reason":
                raise UnreadableRowError("it has more cells than the header")
            listed_only = not set(roles) & _VERDICTS
            failures = (
                [{}] if listed_only else list(_failures(cells, [cell for role, cell in filled if role == "ratio"]))
            )
            if failures and not MODEL_NAME.fullmatch(cells.get("model", "")):
                raise UnreadableRowError("it names no model")
        except UnreadableRowError as error:
            unread.append(f"{' | '.join(row)[:200]} ({error})")
            continue
        for failure in failures:
            yield {**threads, **_settings(cells), "model": cells["model"], **{k: v for k, v in failure.items() if v}}
