from bisect_tool.api import Case, Progress, Request
from bisect_tool.commands import doctor as command

Finding = command.Finding


def examine(request: Request, case: Case, progress: Progress | None = None) -> list[Finding]:
    return command.examine(request, case, progress or Progress())
