"""Failing cases from two folders of the runner's CSV files."""

from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from bisect_tool.errors import InputError
from bisect_tool.files import LARGEST_INPUT, read_text
from bisect_tool.triage.cases import Cases, UnusableCaseError
from bisect_tool.triage.claims import LONGEST_QUOTE
from bisect_tool.triage.figures import number_in
from bisect_tool.triage.plain_tables import spreadsheet_rows
from bisect_tool.triage.plan import Plan
from bisect_tool.triage.verdicts import side_of
from bisect_tool.triage.vocabulary import BAD, GOOD, Settings, fails, kind_of, settings_in

# A model has become slower if it takes this many times as long. The legacy bisect scripts draw the same line.
SLOWER = 1.1

# A row's cells, by the name of their column.
Cells = dict[str, str]
# A case's settings in a form that can be hashed.
CaseKey = tuple[tuple[str, str], ...]


def read_folder(folder: Path) -> Plan:
    """Reads a folder that holds the baseline's folder and the target's."""
    children = [path for path in sorted(folder.iterdir()) if path.is_dir()]
    baselines = [path for path in children if side_of(path.name) == GOOD]
    targets = [path for path in children if side_of(path.name) == BAD]
    if len(baselines) != 1 or len(targets) != 1:
        raise InputError(f"{folder} must hold one folder named baseline and one named target; or give the two folders")
    return read_folders(baselines[0], targets[0])


def read_folders(baseline: Path, target: Path) -> Plan:
    size = sum(path.stat().st_size for path in _files(baseline) + _files(target))
    if size > LARGEST_INPUT:
        raise InputError("the CSV files together are larger than the limit of 5 MB")
    plan = Plan(sources=[f"every case: the CSV files in {baseline} and {target}, with the settings in their paths"])
    cases = Cases(plan)
    for case in _regressions(baseline, target, plan.unread):
        try:
            cases.add(case)
        except UnusableCaseError as error:
            plan.unread.append(f"{case['model'][:LONGEST_QUOTE]} ({error})")
    return plan


def _files(folder: Path) -> list[Path]:
    tables = [path for path in folder.rglob("*") if path.suffix.lower() == ".csv"]
    # The runner writes one of these beside each file of results.
    return sorted(path for path in tables if "compilation_metrics" not in path.name)


def _rows_by_case(folder: Path, unread: list[str]) -> dict[CaseKey, dict[str, Cells]]:
    """Returns each case's row in each file. The runner appends, so a later row replaces an earlier one in its file."""
    rows: dict[CaseKey, dict[str, Cells]] = {}
    for path in _files(folder):
        shown_path, name = path.relative_to(folder.parent), path.relative_to(folder)
        table = spreadsheet_rows(read_text(path), ",;\t")
        if not table:
            unread.append(f"{shown_path} (it has no header with name and accuracy or speedup)")
            continue
        header = [heading.strip().lower() for heading in table[0]]
        for row in table[1:]:
            cells = {heading: cell.strip() for heading, cell in zip(header, row, strict=False)}
            if cells.get("name") and ("accuracy" in cells or "speedup" in cells):
                rows.setdefault(_case_key(name, cells), {})[str(name)] = cells
            else:
                unread.append(f"a row of {shown_path} (it has no name, accuracy or speedup)")
    return rows


def _case_key(path: Path, cells: Cells) -> CaseKey:
    # A folder may be named after several settings, of which the file's own name has one.
    case: Settings = {}
    for text in (*path.parts, cells.get("dev", "")):
        case |= {name: value for name, value in settings_in(text).items() if isinstance(value, str)}
    case["model"] = cells["name"]
    case["scenario"] = "accuracy" if "accuracy" in cells else "performance"
    return tuple(sorted(case.items()))


def _paired(before: dict[str, Cells], after: dict[str, Cells]) -> Iterator[tuple[str, Cells | None, Cells | None]]:
    """Pairs the files whose names are most alike. Names with the same settings may differ by a word, or by a date."""
    unpaired = dict(before)
    for name in sorted(after, key=lambda name: name not in before):
        likest = get_close_matches(name, unpaired, n=1, cutoff=0)
        yield name, unpaired.pop(likest[0]) if likest else None, after[name]
    yield from ((name, cells, None) for name, cells in unpaired.items())


def _regressions(baseline: Path, target: Path, unread: list[str]) -> Iterator[Settings]:
    before = _rows_by_case(baseline, unread)
    after = _rows_by_case(target, unread)
    for key in after | before:
        case = dict(key)
        for name, old, new in _paired(before.get(key, {}), after.get(key, {})):
            try:
                kind = _regression(old, new)
            except ValueError as error:
                unread.append(f"{' '.join(case.values())} ({error})")
                continue
            if kind:
                # PyTorch's dashboard names a file so when it gives the runner this flag.
                flags = ["--disable-cudagraphs"] if "no_cudagraphs" in name else []
                yield {**case, "kind": kind, "runner_args": flags}


def _regression(before: Cells | None, after: Cells | None) -> str | None:
    """How a case got worse, if it did. Raises ValueError where the rows do not tell."""
    if after is None:
        raise ValueError("the target has no row for it, so it may have crashed")
    if before is None:
        if fails(after.get("accuracy", "")):
            raise ValueError("it fails, but the baseline has no row for it")
        return None
    if "accuracy" in after:
        return _accuracy_regression(before["accuracy"], after["accuracy"])
    return _speed_regression(before, after)


def _accuracy_regression(old_status: str, new_status: str) -> str | None:
    failed_before = fails(old_status)
    fails_now = fails(new_status)
    if failed_before is None or fails_now is None:
        raise ValueError("its status is unknown")
    if failed_before or not fails_now:
        return None
    return kind_of(new_status) or "crash"


def _speed_regression(before: Cells, after: Cells) -> str | None:
    # The runner writes a speed-up of 0 for a model that did not run.
    old_speedup = _number(before["speedup"])
    new_speedup = _number(after["speedup"])
    if not old_speedup:
        return None
    if not new_speedup:
        return "crash"

    # Latency is the better measure, since a speed-up also moves when eager mode does.
    old_latency = _number(before.get("abs_latency") or "0")
    new_latency = _number(after.get("abs_latency") or "0")
    slowdown = old_speedup / new_speedup
    if old_latency and new_latency:
        slowdown = new_latency / old_latency
    if slowdown > SLOWER:
        return "drop"
    return None


def _number(cell: str) -> float:
    if (number := number_in(cell)) is None:
        raise ValueError(f"{cell[:LONGEST_QUOTE]!r} is no number")
    return number
