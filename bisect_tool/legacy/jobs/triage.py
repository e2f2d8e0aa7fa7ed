from bisect_tool.api import Progress, Request
from bisect_tool.commands.bisect import bisect_all
from bisect_tool.commands.triage import cases_of, read_plan, request_for, settled, write_summary
from bisect_tool.legacy.old_model import Result
from bisect_tool.triage.plan import Plan

__all__ = ["read_plan", "request_for", "run_plan", "settled"]


def run_plan(plan: Plan, request: Request, progress: Progress) -> list[Result]:
    results = bisect_all(request_for(plan, request), cases_of(plan), progress)
    write_summary(plan, results)
    return [Result.of(result) for result in results]
