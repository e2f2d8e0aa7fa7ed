from typing import Any

from bisect_tool.api import Case, Progress, Request
from bisect_tool.commands import forecast as command

forecast_text = command.forecast_text


def forecast(request: Request, case: Case, progress: Progress) -> dict[str, Any]:
    return command.forecast(request, case, progress)
