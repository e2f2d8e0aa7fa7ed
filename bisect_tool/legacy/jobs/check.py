from collections.abc import Sequence

from bisect_tool.api import Case, CheckResult, Progress, Request
from bisect_tool.commands import check as command
from bisect_tool.plan.commit_axis import CommitPlanner
from bisect_tool.report import serialise, terminal

Verdict = CheckResult
# It took the inner state of a search, as its successor does.
cheapest_exact_base = CommitPlanner.cheapest_exact_base


def check(
    request: Request,
    case: Case,
    progress: Progress,
    *,
    at: str | None = None,
    over: str | None = None,
    pins: Sequence[str] = (),
) -> Verdict:
    return command.check(request, case, progress, at, over, pins)


def check_json(verdict: Verdict) -> serialise.Json:
    return serialise.check_json(verdict)


def check_text(verdict: Verdict) -> str:
    return terminal.check_text(verdict)
