"""From a report to a plan, and from a plan to results."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bisect_tool.commands.bisect import bisect_all
from bisect_tool.errors import InputError
from bisect_tool.files import LARGEST_INPUT, decode, read_text, write_atomically
from bisect_tool.github import fetch_issue
from bisect_tool.model import Case, Result
from bisect_tool.model.case import normalised, overridden
from bisect_tool.plan.request import Request
from bisect_tool.report.markdown import batch_markdown
from bisect_tool.report.progress import Progress
from bisect_tool.triage.folders import read_folder, read_folders
from bisect_tool.triage.plan import MAIN, Plan, looks_like_plan, parse_plan
from bisect_tool.triage.report import read_report
from bisect_tool.triage.untrusted import as_data
from bisect_tool.triage.vocabulary import Settings

REPORTS, PLANS = (".md", ".txt", ".html", ".htm", ".log", ".csv", ".tsv"), (".json", ".yaml", ".yml")


def read_plan(sources: Sequence[str]) -> Plan:
    """Only a plan in a file can hold commands: what is piped in or saved as text may be an issue's body."""
    source, path = sources[0], Path(sources[0])
    if len(sources) > 1:
        if len(sources) > 2 or not all(Path(folder).is_dir() for folder in sources):
            raise InputError("give one report, or two folders: the baseline's and then the target's")
        return read_folders(path, Path(sources[1]))
    if source.startswith(("http://", "https://")):
        title, body = fetch_issue(source)
        return read_report(decode(body.encode(errors="replace"), source), title)
    if path.is_dir() and source != "-":
        return read_folder(path)
    text = decode(sys.stdin.buffer.read(LARGEST_INPUT + 1), "the input") if source == "-" else read_text(path)
    if path.suffix.lower() not in PLANS and (path.suffix.lower() in REPORTS or not looks_like_plan(text)):
        return read_report(text)
    plan = parse_plan(text, "the input" if source == "-" else source)
    if source == "-":
        plan.cases = [as_data(case, plan.notes) for case in plan.cases]
    return plan


def settled(plan: Plan, request: Request, flags: Settings) -> Plan:
    """With the flags, which override it. Raises if something is still missing."""
    good, bad = ({name or MAIN: ref for name, ref in ends.items()} for ends in (request.good, request.bad))
    cases = plan.cases
    if "run" in flags:
        cases = [{}]
    elif "model" in flags:
        cases = [case for case in cases if case.get("model") == flags["model"]] or [{}]
    cases = [normalised(overridden(case, flags)) for case in cases]
    plan = replace(plan, good=plan.good | good, bad=plan.bad | bad, cases=cases)
    missing = ["no failing case (give --model)"] * (not cases) + ["no bad commit (give --bad)"] * (MAIN not in plan.bad)
    if missing:
        unread = f"; it could not read {'; '.join(plan.unread[:3])}" if plan.unread else ""
        raise InputError(f"the report names {' and '.join(missing)}{unread}")
    return plan


def request_for(plan: Plan, request: Request) -> Request:
    good, bad = ({"" if name == MAIN else name: ref for name, ref in ends.items()} for ends in (plan.good, plan.bad))
    return replace(request, good=good, bad=bad)


def run_plan(plan: Plan, request: Request, progress: Progress) -> list[Result]:
    results = bisect_all(request_for(plan, request), [Case.parse(case) for case in plan.cases], progress)
    write_atomically(results[0].out.parent / "plan-as-run.json", json.dumps(plan.as_json(), indent=2) + "\n")
    write_atomically(results[0].out.parent / "report.md", batch_markdown(results, plan.unread))
    return results
