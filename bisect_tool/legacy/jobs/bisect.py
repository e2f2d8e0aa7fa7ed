from collections.abc import Sequence

from bisect_tool.api import Case, Progress, Request
from bisect_tool.commands import bisect as command
from bisect_tool.legacy.old_model import Result


def bisect(request: Request, case: Case, progress: Progress) -> Result:
    return Result.of(command.bisect(request, case, progress))


def bisect_all(request: Request, cases: Sequence[Case], progress: Progress) -> list[Result]:
    return [Result.of(result) for result in command.bisect_all(request, cases, progress)]
