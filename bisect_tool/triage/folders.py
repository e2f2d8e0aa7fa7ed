"""Failing cases from two folders of the runner's CSV files."""

from collections.abc import Iterator
from pathlib import Path

from bisect_tool.errors import InputError
from bisect_tool.files import LARGEST_INPUT, read_text
from bisect_tool.triage.blocks import spreadsheet_rows
from bisect_tool.triage.plan import Plan
from bisect_tool.triage.report import add_cases
from bisect_tool.triage.vocabulary import BAD, GOOD, Settings, fails, kind_of, settings_in, side_of

SLOWER = 1.1
Row = dict[str, str]


def _files(folder: Path) -> list[Path]:
    return sorted(
        path for path in folder.rglob("*") if path.suffix.lower() == ".csv" and "compilation_metrics" not in path.name
    )


def _rows(folder: Path, unread: list[str]) -> dict[tuple[tuple[str, str], ...], Row]:
    """By case. The runner appends, so a later row replaces an earlier."""
    rows = {}
    for path in _files(folder):
        header, *table = spreadsheet_rows(read_text(path), ",;\t") or [[]]
        if not header:
            unread.append(f"{path.relative_to(folder.parent)} (it has no header with name and accuracy or speedup)")
        for cells in table:
            row = {name.strip().lower(): cell.strip() for name, cell in zip(header, cells, strict=False)}
            if not row.get("name") or not row.keys() & {"accuracy", "speedup"}:
                unread.append(f"a row of {path.relative_to(folder.parent)} (it has no name, accuracy or speedup)")
                continue
            case = settings_in(str(path.relative_to(folder))) | settings_in(row.get("dev", ""))
            case |= {"model": row["name"], "scenario": "accuracy" if "accuracy" in row else "performance"}
            rows[tuple(sorted(case.items()))] = row
    return rows


def _kind(before: Row, after: Row) -> str | None:
    """How it got worse, if it did."""
    if "accuracy" in after:
        if None in (fails(before["accuracy"]), fails(after["accuracy"])):
            raise ValueError("its status is unknown")
        return (
            (kind_of(after["accuracy"]) or "crash")
            if fails(after["accuracy"]) and not fails(before["accuracy"])
            else None
        )
    old, new = (float(row["speedup"].replace(",", ".")) for row in (before, after))
    if not old or not new:
        return "crash" if old else None
    latencies = [float((row.get("abs_latency") or "0").replace(",", ".")) for row in (before, after)]
    return "drop" if (latencies[1] / latencies[0] if all(latencies) else old / new) > SLOWER else None


def _regressions(baseline: Path, target: Path, unread: list[str]) -> Iterator[Settings]:
    before, after = _rows(baseline, unread), _rows(target, unread)
    for key in {**after, **before}:
        case = dict(key)
        try:
            if key not in after:
                raise ValueError("the target has no row for it, so it may have crashed")
            if key not in before and fails(after[key].get("accuracy", "")):
                raise ValueError("it fails, but the baseline has no row for it")
            if key in before and (kind := _kind(before[key], after[key])):
                yield {**case, "kind": kind}
        except ValueError as error:
            unread.append(f"{' '.join(case.values())} ({error})")


def read_folders(baseline: Path, target: Path) -> Plan:
    if sum(path.stat().st_size for folder in (baseline, target) for path in _files(folder)) > LARGEST_INPUT:
        raise InputError("the CSV files together are larger than the limit of 5 MB")
    plan = Plan()
    add_cases(plan, _regressions(baseline, target, plan.unread))
    return plan


def read_folder(folder: Path) -> Plan:
    sides = {
        side: [p for p in sorted(folder.iterdir()) if p.is_dir() and side_of(p.name) == side] for side in (GOOD, BAD)
    }
    if any(len(folders) != 1 for folders in sides.values()):
        raise InputError(f"{folder} must hold one folder named baseline and one named target; or give the two folders")
    return read_folders(sides[GOOD][0], sides[BAD][0])
