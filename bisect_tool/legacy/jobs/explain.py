from pathlib import Path

from bisect_tool.api import Progress
from bisect_tool.commands.explain import explain
from bisect_tool.legacy.old_model import Result
from bisect_tool.plan.stored import StoredSearch


def explain_run(
    folder: Path, progress: Progress, *, seconds: float | None = None, builds: int | None = None
) -> tuple[list[Result], bool]:
    stored = StoredSearch.read(folder)
    return [Result.of(result) for result in explain(stored, progress, seconds, builds)], stored.is_batch
