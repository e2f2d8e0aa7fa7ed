"""The traces in a run's folder, and the weights that they give to a range's edges."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from bisect_tool.engine.range import Range
from bisect_tool.engine.trace_weights import TraceWeights
from bisect_tool.errors import InputError
from bisect_tool.files import write_atomically
from bisect_tool.history.changes import PathKinds
from bisect_tool.history.edits import Edits
from bisect_tool.history.git import GitError
from bisect_tool.model import Case, Outcome
from bisect_tool.model.trace import Trace
from bisect_tool.validation import validated


class Traces:
    """Stores one trace for each case key and bad end."""

    def __init__(self, out: Path, kinds: PathKinds) -> None:
        self._folder = out / "traces"
        self._kinds = kinds
        # `_edits` is keyed by the range's id. `_weights` is keyed by the trace's file, and then by the range's id.
        self._edits: dict[str, Edits] = {}
        self._weights: dict[Path, dict[str, dict[int, float]]] = {}

    def is_wanted(self, search_range: Range, case: Case, key: str, at_bad_end: Sequence[Outcome]) -> bool:
        """Returns whether to trace the next check of the bad end. `at_bad_end` are its exact outcomes so far."""
        # Tracing costs little, but even that would skew a timing.
        if case.scenario == "performance" or not search_range.axis.project_repository:
            return False
        # Trace only once, so that a failure which tracing happens to mask can still show in later checks.
        has_a_verdict = any(outcome.verdict != "skip" for outcome in at_bad_end)
        return not has_a_verdict or _read(self._path(key, search_range.line.revisions[-1].commit)) is None

    def add(self, key: str, commit: str, trace: Trace) -> None:
        path = self._path(key, commit)
        with suppress(OSError):  # the check must be journaled even if the trace is lost
            self._folder.mkdir(exist_ok=True)
            write_atomically(path, json.dumps(asdict(trace)))
        self._weights.pop(path, None)

    def relevance(self, search_range: Range, key: str) -> dict[int, float]:
        """Returns each edge's weight. Empty until the bad end has been traced."""
        path = self._path(key, search_range.line.revisions[-1].commit)
        by_range = self._weights.setdefault(path, {})
        if search_range.id not in by_range:
            by_range[search_range.id] = self._weigh(search_range, _read(path))
        return by_range[search_range.id]

    def _weigh(self, search_range: Range, trace: Trace | None) -> dict[int, float]:
        repository = search_range.axis.project_repository
        if not trace or not repository:
            return {}
        commits = [revision.commit for revision in search_range.line.revisions]
        edits = self._edits.setdefault(search_range.id, Edits(repository, commits))
        try:
            return TraceWeights(trace, edits, self._kinds).of_edges(search_range.line)
        except GitError:  # the search works without weights
            return {}

    def _path(self, key: str, commit: str) -> Path:
        return self._folder / f"{key}-{commit[:12]}.json"


def _read(path: Path) -> Trace | None:
    """Returns None if the trace is missing or damaged."""
    try:
        return validated(Trace, json.loads(path.read_bytes()), "")
    except (OSError, ValueError, InputError):
        return None
