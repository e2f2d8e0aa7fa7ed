"""Taking a finished run up again, to explain it."""

from dataclasses import replace
from pathlib import Path

from bisect_tool.commands.bisect import bisect, bisect_all
from bisect_tool.errors import InputError
from bisect_tool.journal import NAME, Journal
from bisect_tool.model import Case, Result
from bisect_tool.plan.stored import request_from
from bisect_tool.report.progress import Progress


def explain_run(
    folder: Path, progress: Progress, *, seconds: float | None = None, builds: int | None = None
) -> tuple[list[Result], bool]:
    """The results, and whether the run was a batch. Replaying the journal brings the search back to its answer."""
    folder = folder if (folder / NAME).exists() or not (folder.parent / NAME).exists() else folder.parent
    journal = Journal(folder)
    searches = [run for run in journal.runs if "request" in run]
    if not searches:
        raise InputError(f"{folder} holds no search; give the folder that a run printed as its Logs")
    stored = searches[-1]
    request = request_from(stored["request"], folder)
    request = replace(request, explain=True, explain_time=seconds or request.explain_time, max_builds=builds or 0)
    cases = [Case.parse(case) for case in stored["cases"]]
    if stored["batch"]:
        return bisect_all(request, cases, progress), True
    return [bisect(request, cases[0], progress)], False
