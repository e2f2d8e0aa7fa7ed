"""The `explain` command, which resumes a finished run to explain its result."""

from dataclasses import replace

from bisect_tool.commands.bisect import run_cases
from bisect_tool.model import BisectResult
from bisect_tool.model.events import Listener
from bisect_tool.request.stored import StoredSearch, require_secrets, with_secrets


def explain(stored: StoredSearch, tell: Listener, seconds: float | None, builds: int | None) -> list[BisectResult]:
    """Replays the journal to bring the search back to its answer, and then explains that answer."""
    request = stored.request
    require_secrets(*request.requirements, request.build, request.wheels)
    cases = [with_secrets(case) for case in stored.cases]
    request = replace(request, explain=True, explain_time=seconds or request.explain_time, max_builds=builds or 0)
    return run_cases(request, cases, tell, is_batch=stored.is_batch, is_answered=True, explain_only=stored.chosen)
