"""Failing cases from a table's rows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from bisect_tool.triage.claims import Claim, Place
from bisect_tool.triage.columns import Column
from bisect_tool.triage.comparisons import (
    Figure,
    HarmlessRowError,
    Hints,
    UnreadableRowError,
    better_by_trend,
    compares,
    ratio_better_by_trend,
    worsenings,
)
from bisect_tool.triage.figures import better_way, measure_in, number_in, worsening
from bisect_tool.triage.table import Row, Table
from bisect_tool.triage.untrusted import LONGEST_VALUE_SHOWN, MODEL_NAME
from bisect_tool.triage.verdicts import side_of
from bisect_tool.triage.vocabulary import (
    BAD,
    GOOD,
    SUITES,
    Settings,
    kind_of,
    meanings,
    models_in,
    section,
    settings_in,
    status_of,
)

_ROWS_FOR_A_TREND = 100
_BLANK = ("", "/", "-", "n/a", "na", "nan")
# A cell says `single` or `cpp`, where `settings_in` knows "single thread" and "cpp wrapper".
_IMPLIED_WORDS = {"threads": " thread", "wrapper": " wrapper"}
# TorchBench names a result after its model, mode and figure: `alexnet-eval_throughput`.
_RESULT_NAME = re.compile(r"(?P<model>.+?)(?P<rest>-(?:eval|train)[-_]\w+)")
# `timm_models/dla102`
_SUITE_PREFIX = re.compile(rf"^({'|'.join(SUITES)}) ?[/:] ?")

# A row's cells that are not blank, each with its column.
Cells = list[tuple[Column, str]]
# Tables repeat their cells, and each is looked at in several ways.
_status_of = lru_cache(maxsize=1000)(status_of)
_settings_in = lru_cache(maxsize=1000)(settings_in)


def is_case_table(columns: list[Column]) -> bool:
    return any(column.role == "model" for column in columns)


def is_of_one_model(columns: list[Column]) -> bool:
    """Whether it has results by setting, and leaves the model to the text."""
    roles = {column.role for column in columns}
    has_results = "status" in roles or any(column.is_comparison or column.side for column in columns)
    has_settings = not roles.isdisjoint({"batch_size", *section("settings")})
    return has_results and has_settings and roles.isdisjoint({"model", "suite"})


def models_of(table: Table, columns: list[Column]) -> set[str]:
    """Those that pass too, in lower case."""
    index = [column.role for column in columns].index("model")
    return {name.lower() for row in table.rows for cell in row[index : index + 1] for name in _models(cell)}


def failures_in(
    table: Table, columns: list[Column], hints: Hints, unread: list[str], lost: list[Place]
) -> Iterator[Claim]:
    """Where rows of stars divide a table, those above the first ran on many threads and those below on one."""
    sample = [_figures(list(zip(columns, row, strict=False))) for row in table.rows[:_ROWS_FOR_A_TREND]]
    ratio_better = hints.ratio_better or ratio_better_by_trend(sample, hints)
    hints = hints._replace(by_trend=better_by_trend(sample), ratio_better=ratio_better)
    # In the nightly teams' templates, every heading is known, and none leaves it to the text what a figure means.
    is_a_template = all(column.role or column.side or column.numerator for column in columns)
    has_statuses = any(column.role == "status" or column.side == BAD for column in columns)
    needs_words = hints.better or hints.ratio_better or hints.measure not in (None, "latency")
    has_ratios = any(column.numerator for column in columns) and not needs_words
    has_ratios |= any(column.role == "measure" for column in columns)
    above: Settings = {}
    if hints.has_stars or any(_is_stars(row) for row in table.rows):
        above = {"threads": "multiple"}
    for number, row in enumerate(_filled_down(table.rows, columns), start=1):
        if _is_stars(row):
            above = {"threads": "single"}
            continue
        place = Place(table.line, " | ".join(row), number)
        try:
            cases = _cases_of_row(columns, row, hints)
        except UnreadableRowError as error:
            unread.append(place.unread(error))
            if not isinstance(error, HarmlessRowError):
                lost.append(place)
            continue
        for case in cases:
            is_listed = "suite" in case or [model.meaning for model in models_in(case["model"])] == [case["model"]]
            is_judged = has_ratios if case.get("kind") == "drop" else has_statuses
            yield Claim(above | case, place, is_stated=is_a_template and is_listed and is_judged)


def _filled_down(rows: list[Row], columns: list[Column]) -> Iterator[Row]:
    """A spreadsheet's merged cells come out empty below the first, at the start of a row."""
    above: Row = []
    for row in rows:
        empty = next((index for index, cell in enumerate(row) if cell), 0)
        if any(column.role == "status" or column.side for column in columns[:empty]) or len(above) < empty:
            empty = 0
        above = above[:empty] + row[empty:]
        yield above


def _is_stars(row: Row) -> bool:
    return set(row) - {""} == {"*"}


def _models(cell: str) -> list[str]:
    if result := _RESULT_NAME.fullmatch(cell):
        return [result["model"]]
    return re.split(r", ?", _SUITE_PREFIX.sub("", cell.partition(" (")[0]))


def _cases_of_row(columns: list[Column], row: Row, hints: Hints) -> list[Settings]:
    # A reason is free text, and may hold the table's separator.
    if any(row[len(columns) :]) and columns[-1].role != "reason":
        raise UnreadableRowError("it has more cells than the header")
    cells = [(column, cell) for column, cell in zip(columns, row, strict=False) if cell.lower() not in _BLANK]
    lacks_results = any(column.holds_results and column.heading for column in columns[len(row) :])
    if lacks_results and not any(column.holds_results or column.role == "reason" for column, _ in cells):
        raise UnreadableRowError("it ends before its result")
    name = _text_of(cells, "model")
    settings = _settings_in(name.partition(" (")[2]) | _settings(cells)
    if suite := _SUITE_PREFIX.match(name):
        settings["suite"] = suite[1]
    if result := _RESULT_NAME.fullmatch(name):
        settings = settings_in(result["rest"]) | settings
        hints = hints._replace(better=better_way(result["rest"]), measure=measure_in(result["rest"]))

    failures = _failures_or_recovery(columns, cells, hints)
    models = _models(name)
    if failures and not all(map(MODEL_NAME.fullmatch, models)):
        raise UnreadableRowError("it names no model")
    return [settings | {"model": model} | failure for model in models for failure in failures]


def _text_of(cells: Cells, role: str) -> str:
    return next((cell for column, cell in cells if column.role == role), "")


def _settings(cells: Cells) -> Settings:
    """A setting's own column beats a category, and any other column whose cell is only settings."""
    settings: Settings = {}
    own: Settings = {}
    for column, cell in cells:
        role = column.role
        is_category = role == "category" or (role == "mode" and _scenario(cell))
        if is_category or (role is None and not _status_of(cell) and number_in(cell) is None):
            settings |= _settings_in(cell) | _scenario(cell)
        elif role == "batch_size":
            own[role] = _whole_number(cell)
        elif role == "freezing":
            own[role] = cell
        elif role == "measure" and (measure := measure_in(cell)):
            own[role] = measure
        elif role and role in section("settings"):
            spelt_out = section("abbreviations").get(cell.lower(), cell)
            stated = _settings_in(spelt_out + _IMPLIED_WORDS.get(role, ""))
            settings |= stated
            own[role] = stated.get(role) or cell.lower()
    return settings | own


def _whole_number(cell: str) -> str:
    """A spreadsheet writes `64.0`, and `1,024` or `1 024`."""
    return re.sub(r"\.0$|\D", "", cell) if re.fullmatch(r"\d+\.0|\d{1,2}[,.' ]\d{3}", cell) else cell


def _scenario(text: str) -> Settings:
    named = meanings("measures", text)
    if "accuracy" in named:
        return {"scenario": "accuracy"}
    if "performance" in named:
        return {"scenario": "performance"}
    return {}


def _figures(cells: Cells) -> list[Figure]:
    return [figure for column, cell in cells if column.holds_results and (figure := _figure(column, cell))]


def _figure(column: Column, cell: str) -> Figure | None:
    if (value := number_in(cell)) is not None:
        return Figure(column, value, "%" in cell)
    # A cell such as `28% slower` says for itself which way it went.
    amount, _, verdict = cell.rpartition(" ")
    if (value := number_in(amount)) is not None and amount.endswith(("%", "x")) and (side := side_of(verdict)):
        traits = [trait for trait in column.traits if trait != "ratio"]
        return Figure(replace(column, traits=[*traits, "loss"]), value if side == BAD else 0, "%" in cell)
    return None


def _failures_or_recovery(columns: list[Column], cells: Cells, hints: Hints) -> list[Settings]:
    """A row that fails only at a ref between the ends makes no case, but the plan must say so."""
    try:
        failures = _failures(columns, cells, hints)
    except HarmlessRowError:
        _refuse_recovery(columns, cells, hints)
        raise
    if not failures:
        _refuse_recovery(columns, cells, hints)
    return failures


def _refuse_recovery(columns: list[Column], cells: Cells, hints: Hints) -> None:
    before_bad_end = [(column, cell) for column, cell in cells if column.side != BAD]
    for column, cell in cells:
        if column.side or not column.ref:
            continue
        try:
            failures = _failures(columns, [*before_bad_end, (replace(column, side=BAD), cell)], hints)
        except UnreadableRowError:
            continue
        if failures:
            raise HarmlessRowError(f"it fails at {column.ref.text} and has recovered at the bad end")


def _failures(columns: list[Column], cells: Cells, hints: Hints) -> list[Settings]:
    """The scenario and kind of each failure in a row. It can fail in both accuracy and performance."""
    results = [(column, cell) for column, cell in cells if column.holds_results]
    figures = _figures(cells)
    statuses = [(column, cell) for column, cell in results if _status_of(cell) and not _is_remark(column, cell)]
    reason = _text_of(cells, "reason")
    if compares(figures):
        # A word such as `regression` beside the figures adds nothing, but `fail_accuracy` does.
        named = [(column, cell) for column, cell in statuses if kind_of(cell) or column.role == "status"]
        failed = [failure for failure in _failures_by_status(named, reason) if "kind" in failure]
        return failed + worsenings(figures, hints)
    for column, cell in results:
        if (column.role == "status" or column.side) and not _status_of(cell) and column.side != GOOD:
            raise UnreadableRowError(f"{cell[:LONGEST_VALUE_SHOWN]!r} is no status")
    # Beside an error, a column that passes and is of no end is only a comparison, as with another card.
    is_aside = all(not (column.role or column.side) and _status_of(cell) == "passing" for column, cell in statuses)
    # With results for the good end alone, the table is a list of what fails now.
    only_passed_before = _judges_only_good_end(columns) and {_status_of(cell) for _, cell in statuses} == {"passing"}
    if only_passed_before:
        return [_listed_failure(figures, reason)]
    if statuses and not (is_aside and kind_of(reason)):
        return _failures_by_status(statuses, reason)
    if not reason and any(column.role == "status" or column.side for column in columns):
        raise UnreadableRowError("it has no status")
    if not kind_of(reason) and any(column.is_comparison for column in columns):
        raise UnreadableRowError("it has no figure to compare")
    return [_listed_failure(figures, reason)]


def _judges_only_good_end(columns: list[Column]) -> bool:
    return {column.side for column in columns if column.holds_results} == {GOOD}


def _is_remark(column: Column, cell: str) -> bool:
    """A link to a log, say, is no status, whatever its words."""
    return column.role is None and not column.side and "://" in cell


def _listed_failure(figures: list[Figure], reason: str) -> Settings:
    """A table without results is a list of what fails."""
    if kind := kind_of(reason):
        return {"kind": kind}
    measures = [figure.column.measure for figure in figures if figure.column.measure]
    if measures:
        return worsening(measures[0])
    if figures:
        raise UnreadableRowError("nothing says what its figures are")
    return {}


def _failures_by_status(statuses: Cells, reason: str) -> list[Settings]:
    """Columns that differ in their settings or scenario each make a case. The others judge one together."""
    groups: dict[str, Cells] = {}
    for column, cell in statuses:
        groups.setdefault(str(_column_settings(column)), []).append((column, cell))
    # Such as `reference`, or a `result` of `known_fail`, which speak for the whole row.
    general = groups.get(str({}), []) if len(groups) > 1 else []
    is_judged = [group for group in groups.values() if group is not general] or [general]
    if general and not any(column.side != GOOD for group in is_judged for column, _ in group):
        is_judged = [statuses]
    failures = [_failure(group, general, reason) for group in is_judged]
    return [failure for failure in failures if failure is not None]


def _column_settings(column: Column) -> Settings:
    settings = column.settings | _scenario(column.heading)
    if column.is_eager:
        settings["backend"] = "eager"
    return settings


def _failure(group: Cells, general: Cells, reason: str) -> Settings | None:
    judges = group + general
    failed_before = any(column.side == GOOD and _status_of(cell) != "passing" for column, cell in judges)
    # A ref's column that is neither end lies between them.
    now = [(column, cell) for column, cell in group if column.side != GOOD and (column.side or not column.ref)]
    failing = [(column, cell) for column, cell in now if _status_of(cell) == "failing"]
    is_excused = any(_status_of(cell) == "excused" for _, cell in judges)
    if not now and any(_status_of(cell) == "failing" and column.side != GOOD for column, cell in group):
        raise UnreadableRowError("nothing says which of its columns is the newer")
    unplaced = {_status_of(cell) for column, cell in now if not (column.role or column.side or column.settings)}
    if {"passing", "failing"} <= unplaced:
        raise UnreadableRowError("nothing says which of its columns is the newer")
    if failed_before or is_excused or not failing:
        return None

    settings = _column_settings(failing[0][0])
    kinds = [kind_of(text) for text in (*(cell for _, cell in failing + general), reason)]
    kind = next(filter(None, kinds), None)
    if settings.get("scenario") == "performance" and kind == "accuracy":  # the reason is about the other column
        kind = None
    return settings | {"kind": kind} if kind else settings
